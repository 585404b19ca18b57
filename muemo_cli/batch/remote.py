"""What a Dask worker does with a batch.

Files are read in a child process for each of the worker's threads. So a crash or a hang costs one row, as it does
locally, and threads do not queue for the interpreter.
"""

import os
import pickle
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from tempfile import TemporaryDirectory
from typing import Any

from muemo_cli.batch.machine import one_thread
from muemo_cli.batch.pool import Pool, outcome
from muemo_cli.errors import MuemoError

IDLE_SECONDS = 60
"""What a run leaves on a worker goes after this long, if its client was killed before it could say so."""


@dataclass
class _Pickled:
    """Work that is unpickled in the process that does it. A child process also moves to the client's `folder`."""

    payload: bytes
    folder: str | None
    work: Any = None

    def prepare(self) -> None:
        if self.folder:
            try:
                os.chdir(self.folder)
            except OSError:
                with TemporaryDirectory() as nowhere:  # so that a relative path finds no namesake
                    os.chdir(nowhere)
        self.work = self.work or pickle.loads(self.payload)

    def __call__(self, item: Any) -> Any:
        return self.work(item)


@dataclass
class _Run:
    work: _Pickled
    pools: dict[int, Pool] = field(default_factory=dict)
    active: set[int] = field(default_factory=set)
    used: float = field(default_factory=time.monotonic)


_runs: dict[str, _Run] = {}


def run_batch(token: str, payload: bytes, batch: bytes, place: tuple[str, float | None] | None) -> bytes | str:
    """The seconds taken and the outcomes, pickled, or else why the worker is of no use.

    `place` is the folder and the timeout for work that runs in a child process.
    """
    began, thread, items = time.monotonic(), threading.get_ident(), pickle.loads(batch)
    for other, run in list(_runs.items()):
        if other != token and not run.active and began - run.used > IDLE_SECONDS:
            finish(other)
    run = _runs.setdefault(token, _Run(_Pickled(payload, place[0] if place else None)))
    run.active.add(thread)
    try:
        if place:
            if thread not in run.pools:
                run.pools[thread] = Pool(
                    run.work, 1, timeout=place[1], prepare=run.work.prepare, fresh=True, idle_seconds=IDLE_SECONDS
                )
            results = list(run.pools[thread].outcomes(items))
        else:
            run.work.prepare()  # imports the libraries whose threads are to be limited
            with one_thread():
                results = [(index, outcome(run.work, item)) for index, item in enumerate(items)]
    except (MuemoError, ImportError) as error:
        return f"the Dask worker on {socket.gethostname()} cannot do this work: {error}"
    finally:
        run.active.discard(thread)
        run.used = time.monotonic()
    return pickle.dumps((run.used - began, results), pickle.HIGHEST_PROTOCOL)


def finish(token: str) -> None:
    """Stop a run's child processes, and forget its work."""
    with suppress(KeyError):
        for pool in list(_runs.pop(token).pools.values()):
            pool.close()
