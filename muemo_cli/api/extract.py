"""`extract`."""

from collections.abc import Mapping
from typing import Any, Unpack

import pyarrow as pa

from muemo_cli.batch.extraction import kind_module, run_extraction
from muemo_cli.batch.inputs import Paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.features.cuts import check_cuts
from muemo_cli.tables.columns import Names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import align_ids, read_labels, read_segments
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.rows import Source


def extract(
    paths: Paths,
    *,
    sets: Names = "emotion",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    bars: bool = False,
    beats_per_bar: int | None = None,
    summarise: bool = False,
    soundfont: PathLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """Features of recordings, MIDI files, lyrics and physiology, side by side by id.

    `bars` and `summarise` apply to audio and MIDI; beside them, lyrics and physiology are not cut up.
    """
    check_cuts(window, hop, segments, bars, summarise)
    known = read_labels(labels, id_column)
    sources = find_sources(paths, SUFFIXES, batch)
    refuse_shared_ids(sources)
    table = None if segments is None else read_table(segments)
    cuts: dict[str, Any] = {"window": window, "hop": hop, "segments": table, "id_column": id_column}
    barring = {"bars": bars, "summarise": summarise}
    settings: dict[str, Mapping[str, Any]] = {
        "audio": cuts | barring | {"sets": sets, "beats_per_bar": beats_per_bar, "soundfont": soundfont},
        "midi": cuts | barring,
        "lyrics": {} if summarise else cuts,
        "physio": {"segments": table, "id_column": id_column} if summarise else cuts,
    }
    return run_extraction("extract", jobs_by_kind(sources, settings), known, batch)


def jobs_by_kind(sources: list[Source], settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Job]:
    """A job for each kind in `settings` that has files. A MIDI file stands in for a missing recording."""
    jobs = {}
    if "physio" in settings and (recordings := [source for source in sources if source.kind == "physio"]):
        jobs["physio"] = kind_module("physio").job(recordings, **settings["physio"])
    segments: pa.Table | None = None
    for kind, options in settings.items():
        own = [source for source in sources if source.kind == kind or (kind, source.kind) == ("audio", "midi")]
        if kind == "physio" or not own:
            continue
        if "physio" in jobs and _marks_excerpts(jobs["physio"]):
            options = {**options, "segments": None}
        if options.get("segments") is not None:
            if segments is None:  # matched once, against every kind: an excerpt need not have a file of each
                given = read_segments(options["segments"], options.get("id_column"))
                segments = align_ids(given, (source.id for source in sources), what="segments")
            own, share = _with_segments(own, segments)
            options = {**options, "segments": share, "id_column": None}
        if own:
            jobs[kind] = kind_module(kind).job(own, **options)
    return {kind: jobs[kind] for kind in settings if kind in jobs}


def _marks_excerpts(physio: Job) -> bool:
    """True if the segments say when each excerpt was heard, on a recording's clock. They then cut nothing else."""
    extractor: Any = physio.extractor
    return any(not row["part"] for rows in (extractor.segments or {}).values() for row in rows)


def _with_segments(sources: list[Source], segments: pa.Table) -> tuple[list[Source], pa.Table]:
    """The sources that have segments, and the segments that have sources."""
    named = segments["id"].to_pylist()
    shared = {source.id for source in sources}.intersection(named)
    return [source for source in sources if source.id in shared], segments.filter([name in shared for name in named])
