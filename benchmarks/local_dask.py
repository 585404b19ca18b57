"""A real Dask scheduler and workers on loopback, for the benchmarks and the tests."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def local_dask(scheduler_file: Path) -> Iterator[Callable[..., subprocess.Popen]]:
    """Yields a function that starts a `scheduler` or a one-thread `worker`, with extra environment variables."""
    started: list[subprocess.Popen] = []

    def start(role: str, **environment: str) -> subprocess.Popen:
        own = ["--port", "0"] if role == "scheduler" else ["--nthreads", "1", "--local-directory", "dask"]
        with scheduler_file.with_suffix(".log").open("a") as log:
            started.append(
                subprocess.Popen(
                    [Path(sys.executable).with_name("dask"), role, *_PRIVATE, *own, "--scheduler-file", scheduler_file],
                    cwd=scheduler_file.parent,
                    env=os.environ | environment,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            stop(process)


def stop(process: subprocess.Popen) -> None:
    """Kill a scheduler or a worker, with its children."""
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for_workers(scheduler_file: Path, number: int) -> None:
    """Return when this many workers have joined."""
    from distributed import Client

    with Client(scheduler_file=str(scheduler_file), set_as_default=False) as client:
        client.wait_for_workers(number, timeout=180)
