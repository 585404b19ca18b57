from muemo_cli.cli.bars import Bars
from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Cuts, Inputs, Labelling


def command(paths: Inputs = None, *, cuts: Cuts, barring: Bars, labelling: Labelling, batch: Batch) -> None:
    """Measure the notes of MIDI files: rhythm, dynamics, melody, harmony and instruments.

    \b
      muemo extract-midi scores/ --bars -o bars.parquet
    """
    from muemo_cli.api.extract_midi import extract_midi

    table = extract_midi(paths or [], **vars(cuts), **vars(barring), **vars(labelling), **batch.options())
    batch.finish(table, piped="parquet")
