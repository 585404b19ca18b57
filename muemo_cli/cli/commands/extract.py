from muemo_cli.cli.bars import Bars, Playing
from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Cuts, Inputs, Labelling, Sets


def command(
    paths: Inputs = None,
    *,
    sets: Sets = "emotion",
    cuts: Cuts,
    barring: Bars,
    playing: Playing,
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

    options = vars(cuts) | vars(barring) | vars(playing) | vars(labelling) | batch.options()
    batch.finish(extract(paths or [], sets=sets, **options), piped="parquet")
