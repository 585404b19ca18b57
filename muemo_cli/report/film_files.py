"""Checking and writing the files that `classify-film` makes besides its table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import pyarrow as pa

from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError, require
from muemo_cli.film.cues import by_recording, cue_sheet
from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.playlist import with_links
from muemo_cli.film.scoring import Listener
from muemo_cli.film.soundtrack import FilmCutting
from muemo_cli.film.timing import TIMECODES, Timing
from muemo_cli.film.words import Row, top_emotions
from muemo_cli.messages import log
from muemo_cli.report.options import FilmFiles as Files
from muemo_cli.report.options import Writer, writer_of
from muemo_cli.tables.columns import failed
from muemo_cli.tables.files import check_output, replacing
from muemo_cli.tables.rows import Source
from muemo_cli.tables.write import write_table

if TYPE_CHECKING:
    from muemo_cli.report.film_cue import Cue

PATH_WINDOW = 12.0
PATH_POINTS = 300
_SHOWN = (
    *("id", "path", "start", "end", *TIMECODES, "rank", "match", "error", "notes"),
    *(f"share_{name}" for name in EMOTIONS),
    *("valence", "energy", "moods", "why", "title", "artist", "album", "duration", "bpm", "key"),
)


def check_files(files: Files, inputs: Sequence[Path], sources: Sequence[Source], timing: Timing) -> None:
    """Stop before any listening if a file could not be written. A table has no `sources`."""
    for _, path in files.named():
        check_output(path, [*inputs, *(source.path for source in sources)])
    for writer in filter(None, map(writer_of, files.exports)):
        _check_count(writer, len(sources))
        if writer.module:
            require(writer.module, extra="editors")
        if writer.timecode and sources:
            timing.check(sources[0].path, needed=True)


def write_files(
    files: Files,
    table: pa.Table,
    chosen: pa.Table,
    *,
    inputs: Sequence[Path],
    sources: Sequence[Source],
    scorer: Listener,
    whole: bool,
) -> None:
    """Write them all, unless every input failed.

    `table` has every row, and `chosen` those that a search kept, in its order. `whole` says that the rows are whole
    recordings just heard, not passages.
    """
    if table.num_rows and failed(table).all():
        return
    rows = _rows(chosen)
    for path in files.exports:
        if writer := writer_of(path):
            _export(writer, rows if writer.markers else with_links(rows, path, sources, inputs), path)
        else:
            write_table(chosen, path)
        log.info("wrote %s", path)
    if files.cue_sheet:
        sheet = cue_sheet(_timed(_rows(table), "a cue sheet needs"))
        write_table(sheet, files.cue_sheet)
        log.info("wrote %s: %s of music", files.cue_sheet, sheet["length"][-1].as_py())
    if not (files.report or files.plot):
        return
    single = len(by_recording(rows)) == 1 and (len(sources) == 1 or (not sources and rows[0].get("start") is not None))
    cue = _cue(rows, sources, scorer, whole=whole, playable=bool(files.report)) if single else None
    if files.report:
        from muemo_cli.report.film_page import cue_page, library_page

        _write(Path(files.report), cue_page(cue) if cue else library_page(rows))
        log.info("wrote %s", files.report)
    if files.plot:
        from muemo_cli.report.film_figure import save_picture

        save_picture(rows, cue, Path(files.plot))
        log.info("wrote %s", files.plot)


def _rows(table: pa.Table) -> list[Row]:
    return list(table.select([name for name in _SHOWN if name in table.column_names]).to_pylist())


def _check_count(writer: Writer, recordings: int) -> None:
    if writer.markers and recordings > 1:
        raise UsageError(f"a marker file belongs to one recording, but there are {recordings}; name only one")


def _timed(rows: list[Row], what_needs: str) -> list[Row]:
    """The rows that did not fail, which must be passages."""
    rows = [row for row in rows if not row.get("error")]
    if any(row.get("start") is None or row.get("end") is None for row in rows):
        raise MuemoError(f"{what_needs} a start and an end in every row; save the table with --timeline")
    return rows


def _export(writer: Writer, rows: list[Row], path: Path) -> None:
    if writer.markers:
        _check_count(writer, len(by_recording(rows)))
        rows = _timed(rows, "markers need")
        if not rows:
            raise MuemoError(f"no passage is left to mark in {path}; widen the search")
    elif rows and not any(row["link"] for row in rows):
        raise MuemoError(f"{path} needs a path column to find the files by; give the table that classify-film wrote")
    if writer.timecode and not all(row.get(name) for row in rows for name in TIMECODES):
        raise UsageError(f"{path} needs a frame rate to count timecode in; give one, as in --fps 24")
    if not any(map(top_emotions, rows)):
        log.warning("nothing has an emotion, so %s lists nothing", path)
    _write(path, resolve_name(f"muemo_cli.film.{writer.home}")(rows))


def _write(path: Path, content: str | bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def _cue(rows: list[Row], sources: Sequence[Source], listener: Listener, *, whole: bool, playable: bool) -> "Cue":
    """All that the page and the picture show of one recording. A saved table comes without its sound."""
    from muemo_cli.report.film_cue import Cue, preview

    overall = rows[0] if whole else None
    if whole:
        rows = listener.timeline(sources, BatchOptions()).to_pylist()
        if rows[0]["error"]:  # too short for a timeline
            rows = listener.score(sources, BatchOptions(), window=PATH_WINDOW).to_pylist()
    cue = Cue(sorted((row for row in rows if row.get("end") is not None), key=lambda row: row["start"]), overall)
    if not sources:
        return cue
    seconds = cue.end - cue.start
    hop = max(1.0, seconds / PATH_POINTS, min(seconds / 40, PATH_WINDOW / 3))
    listener = replace(listener, fragment=replace(listener.fragment, start=cue.start, end=cue.end))
    windows = listener.score(sources, BatchOptions(), window=PATH_WINDOW, hop=hop).to_pylist()
    with FilmCutting(fragment=listener.fragment, keep_centre=True).open(sources[0]) as tape:
        spectrogram, mp3 = preview(tape, seconds, playable=playable)
    return replace(cue, windows=windows, spectrogram=spectrogram, mp3=mp3)


class FilmFiles(Files):
    """The calls that api/classify_film.py makes until it has moved to the two functions above."""

    @classmethod
    def checked(cls, export, report, plot, inputs):  # type: ignore[no-untyped-def]
        check_files(files := cls(export=export, report=report, plot=plot), inputs, [], Timing())
        return files

    @property
    def need_timecode(self) -> bool:
        return any(writer.timecode for writer in filter(None, map(writer_of, self.exports)))

    def check_count(self, recordings: int) -> None:
        for writer in filter(None, map(writer_of, self.exports)):
            _check_count(writer, recordings)

    def write(self, table, sources, listener, *, whole):  # type: ignore[no-untyped-def]
        write_files(self, table, table, inputs=[], sources=sources, scorer=listener, whole=whole)
