"""Running extractors over their files: what is left to do, where it runs, and the tables that result."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from muemo_cli import __version__
from muemo_cli.batch.executor import inline, pooled
from muemo_cli.batch.fingerprint import digest, fingerprint, stamp
from muemo_cli.batch.journal import Journal, Packed, lasting_journal, pack, passing_journal
from muemo_cli.batch.machine import usable_cores
from muemo_cli.batch.options import BatchOptions, parse_shard
from muemo_cli.batch.sharding import shard_of, shard_record
from muemo_cli.errors import MuemoError
from muemo_cli.messages import count, log, progress
from muemo_cli.tables.files import progress_path
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.rows import Extractor, Job, Rows, Source, as_text, rows_table

if TYPE_CHECKING:
    from muemo_cli.batch.pool import Outcomes

_LOG_SECONDS = 300
"""How often progress is reported to a log, where there is no bar."""


class _Task(NamedTuple):
    job: int
    source: Source
    key: bytes
    """Stands for all that the result depends on."""


@dataclass(frozen=True)
class _Results:
    """Some tasks' rows, read from the journal each time that they are gone through."""

    journal: Journal
    tasks: Sequence[_Task]

    def __iter__(self) -> Iterator[tuple[Source, Rows]]:
        return ((task.source, self.journal.rows(task.key)) for task in self.tasks)


def run_jobs(jobs: Sequence[Job], options: BatchOptions) -> list[pa.Table]:
    """One table for each job, its rows in the order of its sources. A file that fails gets an `error` row."""
    shard = parse_shard(text) if (text := options.shard) else None
    output, resuming = options.output_file, options.resume or options.retry_failed
    if output and not resuming and sum(len(job.sources) for job in jobs) < 2 and not progress_path(output).exists():
        output = None  # one file has no progress to save
    settings = [fingerprint((__version__, job.settings, job.extractor)) if output or shard else b"" for job in jobs]
    tasks = [
        _Task(number, source, _key(settings[number], source) if output else digest(b"%d %d" % (number, rank)))
        for number, job in enumerate(jobs)
        for rank, source in enumerate(job.sources)
        if not shard or shard_of(source.id, shard[1]) == shard[0]
    ]
    with lasting_journal(output) if output else passing_journal(len(tasks)) as journal:
        or_failed = not options.retry_failed
        left = [task for task in tasks if not (resuming and journal.has(task.key, or_failed=or_failed))]
        if resuming:
            if done := len(tasks) - len(left):
                log.info("resuming: %d%% was done already", 100 * done // len(tasks))
        elif 0 < (saved := sum(journal.has(task.key) for task in tasks)) < len(tasks):
            log.info("starting afresh; --resume would reuse the saved results of %s", count(saved, "file"))
        if left:
            journal.begin(output)
        try:
            _run(jobs, left, journal, options)
        except (KeyboardInterrupt, SystemExit):
            if output:
                saved = sum(journal.has(task.key) for task in tasks)
                log.warning("stopped with %s of %s saved; add --resume to go on", saved, count(len(tasks), "file"))
            raise
        results = [_Results(journal, [task for task in tasks if task.job == number]) for number in range(len(jobs))]
        tables = [rows_table(own, scratch=str(output.parent) if output else None) for own in results]
        if shard:
            record = shard_record(shard, [job.sources for job in jobs], results, digest(b"".join(settings)))
            tables = [with_metadata(table, shard=record) for table in tables]
        # If nothing could be read, a disk may be away for now: the older results stay.
        if output and any(journal.has(task.key, or_failed=False) for task in tasks):
            journal.keep_only((task.key for task in tasks), progress_path(output))
    return tables


def _key(settings: bytes, source: Source) -> bytes:
    extra = [value for name, value in vars(source).items() if name not in ("id", "path", "kind")]
    described = ascii((source.id, source.kind, os.path.abspath(source.path), stamp(source.path))).encode()
    return digest(settings + described + (fingerprint(extra, stamps=True) if extra else b""))


def _run(jobs: Sequence[Job], tasks: Sequence[_Task], journal: Journal, options: BatchOptions) -> None:
    """Do the tasks, and save each result as it arrives."""
    if not tasks:
        return
    extractors, items = [job.extractor for job in jobs], [(task.job, task.source) for task in tasks]
    timeout = options.timeout
    with ExitStack() as stack:
        outcomes: Outcomes
        if options.scheduler or options.scheduler_file:
            from muemo_cli.batch.cluster import connect

            cluster = stack.enter_context(connect(options.scheduler, options.scheduler_file))
            outcomes = cluster.outcomes(partial(_attempt_afar, extractors), items, isolated=True, timeout=timeout)
        elif len(items) == 1 and not timeout and sum(len(job.sources) for job in jobs) == 1:
            outcomes = inline(partial(_attempt, extractors), items)
        else:
            # Even one job is a process of its own, so that a crash costs one row.
            size = min(options.jobs or usable_cores(), len(items))
            outcomes = pooled(partial(_attempt, extractors), items, size, timeout)
        advance = stack.enter_context(progress("Reading files", len(tasks)))
        reported = time.monotonic()
        for done, (index, result) in enumerate(stack.enter_context(closing(outcomes)), 1):
            task = tasks[index]
            if isinstance(result, _Unseen):
                if stamp(task.source.path):
                    raise MuemoError(
                        f"the Dask worker on {result.host} cannot see {os.path.abspath(task.source.path)}; "
                        "the files must be at the same path on every worker"
                    )
                result = result.failure
            journal.add(task.key, _failure(result, task.source) if isinstance(result, Exception) else result)
            advance(1)
            if time.monotonic() - reported > _LOG_SECONDS and not sys.stderr.isatty():
                reported = time.monotonic()
                log.info("read %s of %s", f"{done:,}", count(len(tasks), "file"))


def _attempt(extractors: Sequence[Extractor], item: tuple[int, Source]) -> Packed:
    try:
        return pack(extractors[item[0]](item[1]))
    except Exception as error:
        return _failure(error, item[1])


class _Unseen(NamedTuple):
    """A worker found no such file. It has either vanished, or is out of that worker's reach."""

    host: str
    failure: Packed


def _attempt_afar(extractors: Sequence[Extractor], item: tuple[int, Source]) -> Packed | _Unseen:
    import socket

    packed = _attempt(extractors, item)
    return _Unseen(socket.gethostname(), packed) if packed.failed and not stamp(item[1].path) else packed


def _failure(error: Exception, source: Source) -> Packed:
    if isinstance(error, OSError) and error.strerror:
        other = error.filename and str(error.filename) != str(source.path)
        reason = f"{error.filename}: {error.strerror}" if other else error.strerror
    elif isinstance(error, MuemoError | OSError):
        reason = str(error)
    else:
        reason = f"unexpected {type(error).__name__}: {error}"
    return pack(Rows.failure(as_text(reason) or type(error).__name__))
