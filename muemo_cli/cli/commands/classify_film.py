from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import Cuts, IdColumn, Inputs


def command(paths: Inputs = None, *, cuts: Cuts, id_column: IdColumn = None, batch: Batch) -> None:
    """Name the emotions of film music, with their colours.

    \b
      muemo classify-film cue.wav
    """
    from muemo_cli.api.classify_film import classify_film

    batch.finish(classify_film(batch.inputs(paths), id_column=id_column, **vars(cuts), **batch.options()), piped="csv")
