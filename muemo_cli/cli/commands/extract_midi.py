from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Inputs
from muemo_cli.features.options import BarCuts
from muemo_cli.tables.options import Labelling


def command(paths: Inputs = None, *, cuts: BarCuts, labelling: Labelling, batch: Batch) -> None:
    """Measure the notes of MIDI files: rhythm, dynamics, melody, harmony and instruments.

    \b
      muemo extract-midi scores/ --bars -o bars.parquet
    """
    from muemo_cli.api.extract_midi import extract_midi

    table = extract_midi(paths or [], cuts=cuts, labelling=labelling, batch=batch)
    batch.finish(table, piped="parquet")
