from typing import Annotated

from typer import Option

from muemo_cli.cli.bars import Bars, Playing
from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Cuts, Inputs, Labelling, Sets

Frames = Annotated[bool, Option("--frames", help="Give a row for each analysis frame, in place of summaries.")]


def command(
    paths: Inputs = None,
    *,
    sets: Sets = "emotion",
    frames: Frames = False,
    cuts: Cuts,
    barring: Bars,
    playing: Playing,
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

    options = vars(cuts) | vars(barring) | vars(playing) | vars(labelling) | batch.options()
    batch.finish(extract_audio(paths or [], sets=sets, frames=frames, **options), piped="parquet")
