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
class Timecodes(Options):
    """How the timecode in a table of segments is counted."""

    fps: "str | float | None" = option(None, "RATE", "The frame rate of timecode, such as 24 or 29.97df.", kind=str)
    timecode: str | None = option(None, "HH:MM:SS:FF", "The timecode at which the recording starts.")


@dataclass(kw_only=True)
class Labelling(OwnIds):
    """Labels to join to the rows."""

    labels: "TableLike | None" = option(None, "FILE", "A table of ratings or classes, by id.", kind=Path)
