"""`extract`."""

from collections.abc import Mapping
from typing import Any, Unpack

import pyarrow as pa

from muemo_cli.api.extraction import KINDS, kind_module, run_extraction
from muemo_cli.batch.inputs import Paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.tables.columns import Names
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import read_labels
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.rows import Source


def extract(
    paths: Paths,
    *,
    sets: Names = "emotion",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """Features of recordings, MIDI files, lyrics and physiology, side by side by id."""
    known = read_labels(labels, id_column)
    sources = find_sources(paths, SUFFIXES, batch)
    refuse_shared_ids(sources)
    cuts = {"window": window, "hop": hop, "segments": segments and read_table(segments), "id_column": id_column}
    settings = dict.fromkeys(KINDS, cuts) | {"audio": cuts | {"sets": sets}}
    return run_extraction("extract", jobs_by_kind(sources, settings), known, batch)


def jobs_by_kind(sources: list[Source], settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Job]:
    """A job for each kind in `settings` that has files. A MIDI file stands in for a missing recording."""
    recorded = {source.id for source in sources if source.kind == "audio"}
    jobs = {}
    for kind, options in settings.items():
        own = [s for s in sources if s.kind == kind or (kind == "audio" and s.kind == "midi" and s.id not in recorded)]
        if own:
            jobs[kind] = kind_module(kind).job(own, **options)
    return jobs
