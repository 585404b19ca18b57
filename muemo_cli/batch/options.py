"""The options of every command that reads many files."""

from typing import TypedDict

from muemo_cli.tables.files import PathLike


class BatchOptions(TypedDict, total=False):
    """Keyword arguments shared by `extract*`, `predict` and `classify_film`."""

    root: PathLike | None
    """Ids are paths below this folder."""
    id: str
    """`name` (the default), or `path` for ids that are whole paths with their extensions."""
    jobs: int | None
    """Worker processes; all usable cores by default."""
    output: PathLike | None
    """Where the caller will write the table, so that it is never taken for an input."""
