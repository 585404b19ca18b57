"""The timecode options, and the columns that they add to a table of passages. Light to import."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from muemo_cli.errors import UsageError
from muemo_cli.tables.options import Timecodes

if TYPE_CHECKING:
    import pyarrow as pa

    from muemo_cli.film.words import Row
    from muemo_cli.tables.rows import Source
    from muemo_cli.tables.timecode import TimecodeTrack

TIMECODES = ("timecode_in", "timecode_out", "fps")


@dataclass(kw_only=True)
class Timing(Timecodes):
    """How to count the timecode of passages."""

    def check(self, path: Path, *, needed: bool = False) -> None:
        """Stop now if timecode is asked for, or `needed`, and this file cannot have it."""
        if path.is_file() and (needed or self.given()):
            from muemo_cli.film.timecode import timecode_track

            if timecode_track(path, self.fps, self.timecode) is None:
                raise UsageError(f"{path} has no standard frame rate to count timecode in; give one, as in --fps 24")

    def added(self, table: "pa.Table", sources: Sequence["Source"]) -> "pa.Table":
        """The table with the timecode of each row whose file has a frame rate. A saved table keeps its own."""
        import pyarrow as pa

        from muemo_cli.tables.arrow import arrow_array

        names = table.column_names
        if not {"start", "end"} <= set(names) or (TIMECODES[0] in names and not self.given()):
            return table
        paths = {source.shown_path: source.path for source in sources}
        tracks: dict[tuple[str, str | None], TimecodeTrack | None] = {}
        cells: list[tuple[str | None, ...]] = []
        for row in table.select([n for n in ("id", "path", "start", "end", *TIMECODES) if n in names]).to_pylist():
            if row["start"] is None or row["end"] is None:
                cells.append((None, None, None))
                continue
            if (file := (row["id"], row.get("path"))) not in tracks:
                tracks[file] = self._track(row, paths.get(row.get("path"), Path(row.get("path") or "")))
            track = tracks[file]
            cells.append((track.at(row["start"]), track.at(row["end"]), track.name) if track else (None, None, None))
        if any(tracks.values()):
            table = table.drop_columns([name for name in TIMECODES if name in names])
            for index, name in enumerate(TIMECODES):
                column = arrow_array([cell[index] for cell in cells], pa.string())
                table = table.add_column(table.column_names.index("end") + 1 + index, name, column)
        return table

    def _track(self, row: "Row", path: Path) -> "TimecodeTrack | None":
        """What the options leave open comes from a saved row's timecode, if it has one, or else from the file."""
        from muemo_cli.film.timecode import saved_track, timecode_track

        if saved := saved_track(row):
            return timecode_track(None, self.fps or saved.name, self.timecode or saved.at(0))
        return timecode_track(path, self.fps, self.timecode)
