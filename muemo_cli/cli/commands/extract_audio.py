from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs
from muemo_cli.features.audio.options import AudioOptions, Framing
from muemo_cli.features.encoders.options import EncoderOptions
from muemo_cli.features.options import BarCuts
from muemo_cli.tables.options import Labelling


def command(
    paths: Inputs = None,
    *,
    audio: AudioOptions,
    encoding: EncoderOptions,
    framing: Framing,
    cuts: BarCuts,
    labelling: Labelling,
    batch: Batch,
) -> None:
    """Measure the sound of audio, video and MIDI files.

    A MIDI file is played with FluidSynth, unless there is a recording with the same id.

    \b
      muemo extract-audio clips/ --set emotion,mir39 --window 10 -o audio.parquet
      muemo extract-audio scores/ --set mir12 --bars --summarise -o excerpts.csv
    """
    from muemo_cli.api.extract_audio import extract_audio

    table = extract_audio(
        paths or [], audio=audio, encoding=encoding, framing=framing, cuts=cuts, labelling=labelling, batch=batch
    )
    batch.finish(table, piped="parquet")
