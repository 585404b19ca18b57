"""What the `extract*` commands share: one job per kind of feature, joined into one table.

Each kind has a module, `extract_<kind>`, with two functions besides its command:

- `job(sources, *, window, hop, segments, **own) -> Job`, whose `settings` hold the keyword arguments that would
  make the same features again, for `predict` to replay;
- `features() -> list[Feature]`, its part of the registry.
"""

from collections.abc import Mapping
from functools import reduce
from importlib import import_module
from types import ModuleType

import pyarrow as pa

from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job, run_jobs
from muemo_cli.errors import UsageError
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, failed, set_column
from muemo_cli.tables.ids import match_ids
from muemo_cli.tables.join import join, sort_by_id
from muemo_cli.tables.labels import align_ids, attach_labels
from muemo_cli.tables.metadata import metadata, with_metadata, with_step
from muemo_cli.tables.rows import arrange

KINDS = ("audio", "midi", "lyrics", "physio")


def kind_module(kind: str) -> ModuleType:
    """The module that extracts one of `KINDS`."""
    return import_module(f"muemo_cli.api.extract_{kind}")


def run_extraction(command: str, jobs: Mapping[str, Job], labels: pa.Table | None, options: BatchOptions) -> pa.Table:
    """Run a job for each kind, and put the kinds and the labels side by side."""
    sharded = bool(options.get("shard"))
    if sharded and "physio" in jobs and len(jobs) > 1:
        raise UsageError(
            "a physiological recording pairs with excerpts in every shard; "
            "shard `extract-physio` and the other kinds apart, then `muemo merge` them"
        )
    if labels is not None and "physio" not in jobs:
        ids = (source.id for job in jobs.values() for source in job.sources)
        aligned = align_ids(labels, ids, what="labels", quiet=not sharded)
        labels = aligned if sharded else labels
    tables = run_jobs(list(jobs.values()), options)
    if len(tables) > 1:
        tables = [sort_by_id(reduce(join, map(_with_times, tables, jobs.values())))]
    settings = {kind: job.settings for kind, job in jobs.items()}
    table = with_step(with_metadata(tables[0], content="features", extractors=settings), command, **settings)
    if sharded and "physio" in jobs:  # whose columns go in the registry's order, not in that of their arrival
        names = [feature.name for feature in kind_module("physio").features()]
        table = with_metadata(table, shard=metadata(table)["shard"] | {"columns": [[0, 0, names]]})
    if sharded and labels is not None:
        return _labelled_shard(table, labels, aligned="physio" not in jobs)
    return attach_labels(table, labels)


def _with_times(table: pa.Table, job: Job) -> pa.Table:
    """A windowed job's table with `start` and `end` even if no file gave a row, so that it always joins alike."""
    if not job.settings.get("window") or "start" in table.column_names or not failed(table).all():
        return table
    blank = pa.nulls(table.num_rows, pa.float64())
    return table.append_column("start", blank).append_column("end", blank)


def _labelled_shard(table: pa.Table, labels: pa.Table, *, aligned: bool) -> pa.Table:
    """A shard with its share of the labels, which may be none. `aligned` labels already spell their ids as we do."""
    ours, theirs = set(table["id"].to_pylist()), labels["id"].to_pylist()
    wanted = ours if aligned else match_ids(theirs, filter(None, ours))
    own = labels.filter(pa.array([name in wanted for name in theirs]))
    if own.num_rows and (aligned or not failed(table).all()):
        return attach_labels(table, own)
    added = [name for name in labels.column_names if name not in KEYS + BOOKKEEPING]
    for name in added:
        table = set_column(table, name, pa.nulls(table.num_rows, labels[name].type))
    return with_metadata(arrange(table), labels=added)
