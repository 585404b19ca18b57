from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs
from muemo_cli.features.audio.options import AudioOptions
from muemo_cli.features.encoders.options import EncoderOptions
from muemo_cli.features.options import BarCuts
from muemo_cli.tables.options import Labelling


def command(
    paths: Inputs = None,
    *,
    audio: AudioOptions,
    encoding: EncoderOptions,
    cuts: BarCuts,
    labelling: Labelling,
    batch: Batch,
) -> None:
    """Measure audio, MIDI, lyrics and physiology: one row per id.

    Files are told apart by extension, and files with one name, such as 004.mp3 and 004.txt, share a row. A MIDI file
    with no recording is also played, to give the audio features.

    \b
      muemo extract clips/ lyrics/ -o features.parquet
    """
    from muemo_cli.api.extract import extract

    table = extract(paths or [], audio=audio, encoding=encoding, cuts=cuts, labelling=labelling, batch=batch)
    batch.finish(table, piped="parquet")
