"""`extract-physio`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from muemo_cli.batch.extraction import run_extraction
from muemo_cli.batch.inputs import Paths, as_paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.features.physio.job import features, job
from muemo_cli.features.physio.plans import (
    with_usual_headers,
)
from muemo_cli.features.physio.sessions import Pattern, Session, is_pattern, session_of
from muemo_cli.features.physio.settings import Pairs, checked
from muemo_cli.kinds import SUFFIXES
from muemo_cli.messages import count, log
from muemo_cli.options import keywords
from muemo_cli.tables.columns import Names
from muemo_cli.tables.files import PathLike, check_output
from muemo_cli.tables.labels import attach_labels, naming, read_labels
from muemo_cli.tables.metadata import with_step
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.times import Span

if TYPE_CHECKING:
    from muemo_cli.features.physio.extractor import Cut
    from muemo_cli.features.physio.signals import Signal

_TEXT = tuple(suffix + packed for packed in ("", ".gz") for suffix in (".csv", ".tsv", ".txt"))
_PICTURES = (".png", ".pdf", ".svg")


@keywords
def extract_physio(
    paths: Paths,
    *,
    pattern: str | None = None,
    channels: Pairs | None = None,
    rate: float | Pairs | None = None,
    filters: Pairs | None = None,
    mains: float | str | None = None,
    segments: TableLike | None = None,
    markers: str | None = None,
    trigger: int | Names | None = None,
    edge: str | None = None,
    playlist: TableLike | None = None,
    delay: float = 0.0,
    duration: float | None = None,
    window: float | None = None,
    hop: float | None = None,
    bars: Paths | None = None,
    baseline: float | str | None = None,
    average_participants: bool = False,
    plot: PathLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    batch: BatchOptions,
) -> pa.Table:
    """`physio_*` features of physiological recordings: a row per recording, excerpt, window or bar.

    A path may be a pattern, such as `data/{participant}/{signal}/{trial}_{id}.csv`. `channels`, `rate` and `filters`
    take mappings by role, such as `{"ppg": "PLETH"}`, `{"ppg": 64, "eda": 4}` and `{"ppg": (0.5, 4)}`.
    """
    options: dict[str, Any] = {"channels": channels, "rate": rate, "filters": filters, "mains": mains}
    options |= {"markers": markers, "trigger": trigger, "edge": edge, "delay": delay, "duration": duration}
    options |= {"window": window, "hop": hop, "baseline": baseline}
    events = bool(checked(**options).trigger) or markers is not None
    if events and segments is not None:
        raise UsageError("take the epochs from only one of --segments, --trigger and --markers")
    if playlist is not None and not events:
        raise UsageError("--playlist names the events of --trigger or --markers; add one of those")
    if bars is not None and window is not None:
        raise UsageError("cut either by --window or by --bars, not both")
    if average_participants and batch.shard:
        raise UsageError("a shard holds only some of the participants; --average-participants needs them all")
    known = _read_labels(labels, id_column)
    sessions = _sessions(as_paths(paths), pattern, [segments, playlist, labels], batch)
    own = _bars(bars) if bars is not None else None
    draw = None if plot is None else partial(_Pictures.checked, Path(plot))
    work = job(sessions, segments=segments, playlist=playlist, bars=own, draw=draw, id_column=id_column, **options)
    personal = known is not None and not {"participant", "trial"}.isdisjoint(known.column_names)
    later = known if average_participants and not personal else None
    table = _in_order(run_extraction("extract-physio", {"physio": work}, known if later is None else None, batch))
    if not average_participants:
        return table
    from muemo_cli.features.physio import average

    return attach_labels(with_step(average.average_participants(table), "average-participants"), later)


def _read_labels(labels: TableLike | None, id_column: str | None) -> pa.Table | None:
    """Labels, in which a column such as `subject` is the participant."""
    if labels is None:
        return None
    table = read_table(labels)
    with naming(labels, "labels"):
        return read_labels(with_usual_headers(table, id_column, only=["participant"]), id_column)


def _sessions(
    paths: list[Path], pattern: str | None, tables: list[TableLike | None], batch: BatchOptions
) -> list[Session]:
    """The recordings, leaving out the user's own tables where they share a folder with them."""
    patterns = [Pattern(path / pattern) for path in paths or [Path()]] if pattern else []
    patterns = patterns or [Pattern(path) for path in paths if is_pattern(path)]
    plain = [] if pattern else [path for path in paths if not is_pattern(path)]
    sessions: list[Session] = []
    for one in patterns:
        files = find_sources(one.folder, {"physio": (one.suffix,)}, replace(batch, files_from=None, root=None))
        sessions += one.sessions(source.path for source in files)
    if plain or not patterns or batch.files_from:
        # The output is checked below, against only the files that are read.
        found = find_sources(
            plain,
            {"physio": (*SUFFIXES["physio"], *_TEXT)},
            replace(batch, output=None, resume=False, retry_failed=False),
        )
        named = {os.path.realpath(path) for path in plain}
        tabled = {os.path.realpath(table) for table in tables if isinstance(table, str | os.PathLike)}
        kept = [source for source in found if os.path.realpath(source.path) not in tabled - named]
        if any(source.path.name.lower().endswith(SUFFIXES["physio"]) for source in kept):
            texts = [
                one for one in kept if one.path.name.lower().endswith(_TEXT) and os.path.realpath(one.path) not in named
            ]
            if texts and not batch.files_from:
                log.warning(
                    "passing over %s beside .acq or EDF recordings; name any that is one",
                    count(len(texts), "text file"),
                )
                kept = [source for source in kept if source not in texts]
        if not kept:
            raise MuemoError("found no recordings, only the tables that were given as options")
        if output := batch.output:
            check_output(Path(output), (source.path for source in kept))
        sessions += map(session_of, kept)
    refuse_shared_ids(sessions)
    return sessions


def _bars(stimuli: Paths) -> dict[str, list[Span]]:
    from muemo_cli.features.midi.bars import bar_spans

    sources = find_sources(stimuli, {"midi": SUFFIXES["midi"]}, BatchOptions())
    refuse_shared_ids(sources)
    bars = {}
    for source in sources:
        with naming(source.path, ""):
            bars[source.id] = bar_spans(source.path)
    return bars


def _in_order(table: pa.Table) -> pa.Table:
    """With the features in the registry's order, whichever signals the first recording had."""
    ours = iter(feature.name for feature in features() if feature.name in table.column_names)
    known = {feature.name for feature in features()}
    return table.select([next(ours) if name in known else name for name in table.column_names])


@dataclass(frozen=True)
class _Pictures:
    """Draws each session: to the file that was named, beside it if there are several, or into a folder."""

    target: Path
    several: bool

    @classmethod
    def checked(cls, target: Path, sessions: Sequence[Session]) -> "_Pictures":
        if target.suffix.lower() not in _PICTURES:
            if target.suffix and not target.is_dir():
                raise UsageError("--plot takes a folder, or a file that ends in .png, .pdf or .svg")
            try:
                target.mkdir(exist_ok=True)
            except OSError as error:
                raise UsageError(f"cannot make the folder {target}: {error.strerror}") from error
        pictures = cls(target.absolute(), len(sessions) > 1)
        paths = [pictures.path(session) for session in sessions]
        if len(set(paths)) < len(paths):
            raise UsageError("two recordings would share one picture; plot them in separate runs")
        check_output(paths[0], (session.path for session in sessions))
        return pictures

    def path(self, session: Session) -> Path:
        name = re.sub(r"[/\\]", "_", session.id)
        if self.target.suffix.lower() not in _PICTURES:
            return self.target / f"{name}.png"
        return self.target.with_stem(f"{self.target.stem}-{name}") if self.several else self.target

    def __call__(self, session: Session, signals: "Mapping[str, Signal]", cuts: "Sequence[Cut]") -> None:
        from muemo_cli.report.physio_plot import draw_session

        draw_session(session.id, signals, cuts, self.path(session))
