"""The files that `classify-film` writes besides its table: markers, a web page and a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from muemo_cli.batch.inputs import as_paths
from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.film.markers import WRITERS
from muemo_cli.film.scoring import Listener
from muemo_cli.film.soundtrack import FilmCutting
from muemo_cli.film.words import Row, top_emotions
from muemo_cli.messages import log
from muemo_cli.tables.columns import failed
from muemo_cli.tables.files import PathLike, check_output, replacing
from muemo_cli.tables.rows import Source
from muemo_cli.tables.write import write_table

if TYPE_CHECKING:
    from muemo_cli.report.film_cue import Cue

PATH_WINDOW = 12.0
PATH_POINTS = 300
_SUFFIXES = {
    "--export": (".csv", ".tsv", ".json", ".parquet", *WRITERS),
    "--report": (".html", ".htm"),
    "--plot": (".png", ".svg", ".pdf", ".jpg", ".jpeg"),
}


@dataclass(frozen=True)
class FilmFiles:
    """Where they go."""

    exports: list[Path]
    report: Path | None
    plot: Path | None

    @classmethod
    def checked(
        cls,
        export: PathLike | Sequence[PathLike] | None,
        report: PathLike | None,
        plot: PathLike | None,
        inputs: list[Path],
    ) -> "FilmFiles":
        """Stop now if one could not be written."""
        named = {option: as_paths(given or []) for option, given in zip(_SUFFIXES, (export, report, plot), strict=True)}
        for option, paths in named.items():
            for path in paths:
                if path.suffix.lower() not in _SUFFIXES[option]:
                    raise UsageError(f"{option} {path}: the name must end in one of {listing(_SUFFIXES[option])}")
                check_output(path, inputs)
        return cls(named["--export"], Path(report) if report else None, Path(plot) if plot else None)

    @property
    def need_timecode(self) -> bool:
        """True if one is an EDL."""
        return any(path.suffix.lower() == ".edl" for path in self.exports)

    def check_count(self, recordings: int) -> None:
        """Stop if markers are wanted for several recordings at once."""
        if recordings > 1 and any(path.suffix.lower() in WRITERS for path in self.exports):
            raise UsageError(f"a marker file belongs to one recording, but there are {recordings}; name only one")

    def write(self, table: pa.Table, sources: Sequence[Source], listener: Listener, *, whole: bool) -> None:
        """Write them all, unless every input failed. `whole` says that the rows are whole files, not passages."""
        if failed(table).all():
            return
        rows = table.to_pylist()
        recordings = len({(row["id"], row.get("path")) for row in rows})
        self.check_count(recordings)
        for path in self.exports:
            _export(table, rows, path)
            log.info("wrote %s", path)
        if not (self.report or self.plot):
            return
        single = recordings == 1 and (len(sources) == 1 or (not sources and rows[0].get("start") is not None))
        cue = _cue(rows, sources, listener, whole=whole, playable=bool(self.report)) if single else None
        if self.report:
            from muemo_cli.report.film_page import cue_page, library_page

            _write_text(self.report, cue_page(cue) if cue else library_page(rows))
            log.info("wrote %s", self.report)
        if self.plot:
            from muemo_cli.report.film_figure import save_picture

            save_picture(rows, cue, self.plot)
            log.info("wrote %s", self.plot)


def _export(table: pa.Table, rows: list[Row], path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix not in WRITERS:
        write_table(table, path)
        return
    if any(row.get("start") is None or row.get("end") is None for row in rows):
        raise MuemoError("markers need a start and an end in every row; save the table with --timeline")
    if suffix == ".edl" and not all(row.get(name) for row in rows for name in ("timecode_in", "timecode_out", "fps")):
        raise UsageError("an EDL needs a frame rate to count timecode in; give one, as in --fps 24")
    if not any(map(top_emotions, rows)):
        log.warning("no passage has an emotion, so %s has no markers", path)
    _write_text(path, WRITERS[suffix](rows))


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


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
