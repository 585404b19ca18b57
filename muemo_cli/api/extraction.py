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
from muemo_cli.tables.join import join, sort_by_id
from muemo_cli.tables.labels import align_ids, attach_labels
from muemo_cli.tables.metadata import with_metadata, with_step

KINDS = ("audio", "midi", "lyrics", "physio")


def kind_module(kind: str) -> ModuleType:
    """The module that extracts one of `KINDS`."""
    return import_module(f"muemo_cli.api.extract_{kind}")


def run_extraction(command: str, jobs: Mapping[str, Job], labels: pa.Table | None, options: BatchOptions) -> pa.Table:
    """Run a job for each kind, and put the kinds and the labels side by side."""
    if labels is not None and "physio" not in jobs:
        align_ids(labels, (source.id for job in jobs.values() for source in job.sources), what="labels", quiet=True)
    tables = run_jobs(list(jobs.values()), options)
    table = tables[0] if len(tables) == 1 else sort_by_id(reduce(join, tables))
    settings = {kind: job.settings for kind, job in jobs.items()}
    table = with_step(with_metadata(table, content="features", extractors=settings), command, **settings)
    return attach_labels(table, labels)
