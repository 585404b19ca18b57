"""The options that name people's own tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from muemo_cli.options import Options, option

if TYPE_CHECKING:
    from muemo_cli.tables.read import TableLike


@dataclass(kw_only=True)
class OwnIds(Options):
    """Where a person's table has its ids."""

    id_column: str | None = option(None, "COLUMN", "The column of your own table that holds the ids.")


@dataclass(kw_only=True)
class Labelling(OwnIds):
    """Labels to join to the rows."""

    labels: "TableLike | None" = option(None, "FILE", "A table of ratings or classes, by id.", kind=Path)
