"""`extract-physio`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pyarrow as pa

from muemo_cli.batch.extraction import run_extraction
from muemo_cli.batch.inputs import Paths, as_paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.errors import MuemoError, UsageError, cause
from muemo_cli.features.physio.features import VERSION, physio_features
from muemo_cli.features.physio.plans import (
    Row,
    playlist_by_session,
    read_playlist,
    segments_by_session,
    with_usual_headers,
)
from muemo_cli.features.physio.sessions import Pattern, Session, is_pattern, session_of
from muemo_cli.features.physio.settings import Pairs, checked
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import Names
from muemo_cli.tables.files import PathLike, check_output
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import attach_labels, naming, read_labels
from muemo_cli.tables.metadata import with_metadata, with_step
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Source
from muemo_cli.tables.times import Span

if TYPE_CHECKING:
    from muemo_cli.features.physio.extractor import Cut
    from muemo_cli.features.physio.signals import Signal

_TEXT = tuple(suffix + packed for packed in ("", ".gz") for suffix in (".csv", ".tsv", ".txt"))
_PICTURES = (".png", ".pdf", ".svg")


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
    **batch: Unpack[BatchOptions],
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
    if average_participants and batch.get("shard"):
        raise UsageError("a shard holds only some of the participants; --average-participants needs them all")
    known = _read_labels(labels, id_column)
    sessions = _sessions(as_paths(paths), pattern, [segments, playlist, labels], batch)
    own = _bars(bars) if bars is not None else None
    work = job(sessions, segments=segments, playlist=playlist, bars=own, plot=plot, id_column=id_column, **options)
    personal = known is not None and not {"participant", "trial"}.isdisjoint(known.column_names)
    later = known if average_participants and not personal else None
    table = _in_order(run_extraction("extract-physio", {"physio": work}, known if later is None else None, batch))
    if not average_participants:
        return table
    from muemo_cli.features.physio import average

    return attach_labels(with_step(average.average_participants(table), "average-participants"), later)


def job(
    sources: Sequence[Source],
    *,
    segments: TableLike | None = None,
    playlist: TableLike | list[Row] | None = None,
    bars: Mapping[str, Sequence[Span]] | None = None,
    id_column: str | None = None,
    plot: PathLike | None = None,
    version: int = VERSION,
    **options: Any,
) -> Job:
    """The work of measuring `sources`. `options` are those of `physio.settings.checked`.

    The settings keep the stimuli's bars, and a playlist that is everybody's. They keep nothing about a participant.
    """
    from muemo_cli.features.physio.extractor import PhysioExtractor

    if version != VERSION:
        raise MuemoError("the model's physio features were defined differently in its version of muemo; train it again")
    settings, sessions = checked(**options), [session_of(source) for source in sources]
    if segments is not None:
        settings, playlist = replace(settings, trigger=[], markers=None, edge=None, delay=0.0, duration=None), None
    if isinstance(playlist, list):
        heard = pa.Table.from_pylist(playlist)
    else:
        heard = None if playlist is None else read_playlist(playlist, id_column)
    bars = None if settings.window else bars
    extractor = PhysioExtractor(
        settings,
        None if segments is None else segments_by_session(segments, sessions, id_column),
        None if heard is None else playlist_by_session(heard, sessions),
        bars,
        None if plot is None else _Pictures.checked(Path(plot), sessions),
    )
    shared = heard.to_pylist() if heard is not None and "participant" not in heard.column_names else None
    return Job(sessions, extractor, asdict(settings) | {"playlist": shared, "bars": bars, "version": VERSION})


def features() -> list[Feature]:
    """Every physiological feature."""
    return physio_features()


def describe(path: Path) -> pa.Table:
    """A recording's channels, with the role that each would be given, and then its markers."""
    from muemo_cli.features.physio.read import read_recording
    from muemo_cli.features.physio.roles import candidates

    try:
        recording = read_recording(path)
    except (MuemoError, OSError) as error:
        raise MuemoError(f"{path}: {cause(error)}") from error
    found = candidates(recording.channels).items()
    roles = {one.number: role + " (ambiguous)" * (len(same) > 1) for role, same in found for one in same}
    rows: list[dict[str, Any]] = [
        {"kind": "channel", "number": one.number, "name": one.name, "role": roles.get(one.number)}
        | {"rate": one.rate, "unit": one.unit or None, "time": None, "seconds": one.rate and one.size / one.rate}
        for one in recording.channels
    ]
    rows += [
        {"kind": "marker", "number": number, "name": marker.text, "time": marker.time, "seconds": marker.duration}
        for number, marker in enumerate(recording.markers, 1)
    ]
    types = {"kind": "string", "number": "int64", "name": "string", "role": "string", "rate": "double"}
    types |= {"unit": "string", "time": "double", "seconds": "double"}
    return with_metadata(pa.Table.from_pylist(rows, pa.schema(types)), content="channels")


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
        files = find_sources(one.folder, {"physio": (one.suffix,)}, batch | {"files_from": None, "root": None})
        sessions += one.sessions(source.path for source in files)
    if plain or not patterns or batch.get("files_from"):
        # The output is checked below, against only the files that are read.
        found = find_sources(
            plain,
            {"physio": (*SUFFIXES["physio"], *_TEXT)},
            batch | {"output": None, "resume": False, "retry_failed": False},
        )
        named = {os.path.realpath(path) for path in plain}
        tabled = {os.path.realpath(table) for table in tables if isinstance(table, str | os.PathLike)}
        kept = [source for source in found if os.path.realpath(source.path) not in tabled - named]
        if any(source.path.name.lower().endswith(SUFFIXES["physio"]) for source in kept):
            texts = [
                one for one in kept if one.path.name.lower().endswith(_TEXT) and os.path.realpath(one.path) not in named
            ]
            if texts and not batch.get("files_from"):
                log.warning(
                    "passing over %s beside .acq or EDF recordings; name any that is one",
                    count(len(texts), "text file"),
                )
                kept = [source for source in kept if source not in texts]
        if not kept:
            raise MuemoError("found no recordings, only the tables that were given as options")
        if output := batch.get("output"):
            check_output(Path(output), (source.path for source in kept))
        sessions += map(session_of, kept)
    refuse_shared_ids(sessions)
    return sessions


def _bars(stimuli: Paths) -> dict[str, list[Span]]:
    from muemo_cli.features.midi.bars import bar_spans

    sources = find_sources(stimuli, {"midi": SUFFIXES["midi"]}, {})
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
