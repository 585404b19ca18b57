"""Running extractors over their files."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError
from muemo_cli.messages import progress
from muemo_cli.tables.rows import Extractor, Rows, Source, rows_table


@dataclass(frozen=True)
class Job:
    """One extractor and the files that it is to read."""

    sources: Sequence[Source]
    extractor: Extractor
    settings: dict[str, Any] = field(default_factory=dict)
    """As JSON, everything that the values depend on besides the files: options, feature versions, the model."""


_jobs: Sequence[Job] = ()


def usable_cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_jobs(jobs: Sequence[Job], options: BatchOptions) -> list[pa.Table]:
    """One table for each job, its rows in the order of its sources. A file that fails gets an `error` row."""
    tasks = [(number, source) for number, job in enumerate(jobs) for source in job.sources]
    results: list[list[tuple[Source, Rows]]] = [[] for _ in jobs]
    with progress("Reading files", len(tasks)) as advance:
        for (number, source), rows in zip(tasks, _run(jobs, tasks, options), strict=True):
            results[number].append((source, rows))
            advance(1)
    return [rows_table(done) for done in results]


def _run(jobs: Sequence[Job], tasks: list[tuple[int, Source]], options: BatchOptions) -> Iterator[Rows]:
    workers = min(options.get("jobs") or usable_cores(), len(tasks))
    if workers <= 1:
        _adopt(jobs)
        yield from map(_attempt, tasks)
        return
    import multiprocessing

    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    with context.Pool(workers, _adopt, (jobs,)) as pool:
        yield from pool.imap(_attempt, tasks)


def _adopt(jobs: Sequence[Job]) -> None:
    global _jobs
    _jobs = jobs


def _attempt(task: tuple[int, Source]) -> Rows:
    number, source = task
    try:
        return _jobs[number].extractor(source)
    except MuemoError as error:
        return Rows.failure(str(error))
    except OSError as error:
        return Rows.failure(error.strerror or str(error))
    except Exception as error:
        return Rows.failure(f"unexpected {type(error).__name__}: {error}")
