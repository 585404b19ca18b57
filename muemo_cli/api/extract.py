"""`extract`."""

from collections.abc import Mapping
from typing import Any, Unpack

import pyarrow as pa

from muemo_cli.api.cuts import check_cuts
from muemo_cli.api.extraction import kind_module, run_extraction
from muemo_cli.batch.inputs import Paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.tables.columns import Names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import align_ids, read_labels, read_segments
from muemo_cli.tables.read import TableLike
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

    `bars` and `summarise` apply to audio and MIDI; beside them, lyrics and physiology describe the whole excerpt.
    """
    check_cuts(window, hop, segments, bars, summarise)
    known = read_labels(labels, id_column)
    sources = find_sources(paths, SUFFIXES, batch)
    refuse_shared_ids(sources)
    whole: dict[str, Any] = {"window": None, "hop": None, "segments": None}
    cuts = {"window": window, "hop": hop, "segments": None if segments is None else read_segments(segments, id_column)}
    barring = {"bars": bars, "summarise": summarise}
    settings = {
        "audio": cuts | barring | {"sets": sets, "beats_per_bar": beats_per_bar, "soundfont": soundfont},
        "midi": cuts | barring,
        "lyrics": whole if summarise else cuts,
        "physio": whole if summarise else cuts,
    }
    return run_extraction("extract", jobs_by_kind(sources, settings), known, batch)


def jobs_by_kind(sources: list[Source], settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Job]:
    """A job for each kind in `settings` that has files. A MIDI file stands in for a missing recording."""
    excerpts = [source.id for source in sources if source.kind != "physio"]
    segments: pa.Table | None = None
    jobs = {}
    for kind, options in settings.items():
        own = [source for source in sources if source.kind == kind or (kind, source.kind) == ("audio", "midi")]
        if own and kind != "physio" and options.get("segments") is not None:
            # Matched once, against every kind: an excerpt need not have a file of each.
            if segments is None:
                given = read_segments(options["segments"], options.get("id_column"))
                segments = align_ids(given, excerpts, what="segments")
            own, share = _with_segments(own, segments)
            options = {**options, "segments": share, "id_column": None}
        if own:
            jobs[kind] = kind_module(kind).job(own, **options)
    return jobs


def _with_segments(sources: list[Source], segments: pa.Table) -> tuple[list[Source], pa.Table]:
    """The sources that have segments, and the segments that have sources."""
    named = segments["id"].to_pylist()
    shared = {source.id for source in sources}.intersection(named)
    return [source for source in sources if source.id in shared], segments.filter([name in shared for name in named])
