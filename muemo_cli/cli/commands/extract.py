from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Cuts, Inputs, Labelling, Sets


def command(paths: Inputs = None, *, sets: Sets = "emotion", cuts: Cuts, labelling: Labelling, batch: Batch) -> None:
    """Measure audio, MIDI, lyrics and physiology: one row per id.

    Files are told apart by extension, and files with one name, such as 004.mp3 and 004.txt, share a row.

    \b
      muemo extract clips/ lyrics/ -o features.parquet
    """
    from muemo_cli.api.extract import extract

    batch.finish(extract(paths or [], sets=sets, **vars(cuts), **vars(labelling), **batch.options()), piped="parquet")
