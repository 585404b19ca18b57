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
    """How timecode is counted."""

    fps: "float | str | None" = option(
        None, "RATE", "For timecode: 23.976, 24, 25, 29.97, 29.97df...; else the video's.", kind=str
    )
    timecode: str | None = option(None, "HH:MM:SS:FF", "The timecode of the file's start; else its own, or zero.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fps is not None or self.timecode is not None:
            from muemo_cli.tables.timecode import split_label, track_of

            split_label(label := self.timecode or "0:00:00")
            if self.fps is not None:
                track_of(self.fps, [label]).frame(label)


@dataclass(kw_only=True)
class Labelling(OwnIds):
    """Labels to join to the rows."""

    labels: "TableLike | None" = option(None, "FILE", "A table of ratings or classes, by id.", kind=Path)
