"""Worker processes on this machine. Each holds one item at a time, so a crash or a hang is traced to its item.

`benchmarks/pools.py` shows why this is not pebble's pool, whose workers outlive a killed job, or loky's, which fails
every item when one crashes.
"""

import ctypes
import multiprocessing
import operator
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from typing import Any

from muemo_cli.batch.machine import ALLOCATOR_VARIABLES, THREAD_VARIABLES, one_thread, warm_allocator
from muemo_cli.errors import MuemoError

Work = Callable[[Any], Any]
Outcomes = Generator[tuple[int, Any], None, None]
"""Each item's position with its result, or with the exception that took its place, as they finish."""

_PR_SET_PDEATHSIG = 1
_starting = threading.Lock()


class WorkerLost(MuemoError):
    """An item crashed its worker, or ran out of time."""


class Pool:
    """Up to `size` processes that call `work`. They start when needed, and are replaced when they die.

    On Linux they are forked, and inherit `work`. With `fresh`, and on other systems, each is a new interpreter.
    A worker first calls `prepare`, off the clock. One that is given nothing for `idle_seconds` leaves.
    """

    def __init__(
        self,
        work: Work,
        size: int,
        *,
        timeout: float | None = None,
        prepare: Callable[[], None] | None = None,
        fresh: bool = False,
        idle_seconds: float = 0,
    ) -> None:
        self._size, self._timeout, self._duties = size, timeout, (work, prepare, idle_seconds)
        self._forking = sys.platform == "linux" and not fresh
        self._processes: dict[Any, Any] = {}
        self._closed = False

    def outcomes(self, items: Sequence[Any]) -> Outcomes:
        """Run the items. One whose worker dies gets a second try, since the cause may lie elsewhere."""
        waiting = deque(range(len(items)))
        busy: dict[Any, tuple[int, float]] = {}
        starting: set[Any] = set()
        crashed: set[int] = set()
        idle = list(self._processes)
        finished: list[tuple[int, Any]] = []
        while not self._closed:
            while waiting and idle:
                pipe, index = idle.pop(), waiting.popleft()
                try:
                    pipe.send(items[index])
                    busy[pipe] = index, time.monotonic()
                except ConnectionError:
                    self._remove(pipe)
                    waiting.appendleft(index)
            while len(starting) < len(waiting) and len(self._processes) < self._size:
                starting.add(self._start())
            # Only now that every worker has something to do may the caller take its time.
            yield from finished
            finished = []
            if not busy and not waiting:
                for pipe in starting:
                    self._remove(pipe)
                return
            answered: list[Any] = wait([*busy, *starting], self._patience(busy))
            for pipe in answered:
                index, _ = busy.pop(pipe, (-1, 0.0))
                try:
                    result = pipe.recv()
                    idle.append(pipe)
                except (EOFError, ConnectionError):
                    cause = self._remove(pipe)
                    if pipe in starting:
                        raise MuemoError(f"a worker process could not start ({cause})") from None
                    if index not in crashed:
                        crashed.add(index)
                        waiting.appendleft(index)
                        continue
                    result = WorkerLost(f"it crashed its worker process twice ({cause})")
                if pipe not in starting:
                    finished.append((index, result))
                elif result:
                    raise MuemoError(f"a worker process could not start ({result})") from result
                starting.discard(pipe)
            for pipe, (index, began) in list(busy.items()) if self._timeout else ():
                if time.monotonic() - began >= (self._timeout or 0) and not pipe.poll():
                    del busy[pipe]
                    self._remove(pipe)
                    finished.append((index, WorkerLost(f"timed out after {self._timeout:g} s; raise --timeout")))

    def close(self) -> None:
        """Stop the workers at once, whatever they are doing. Another thread may call this."""
        self._closed = True
        processes = list(self._processes.values())
        for process in processes:
            _kill(process)
        for process in processes:
            process.join()

    def _patience(self, busy: dict[Any, tuple[int, float]]) -> float | None:
        if not self._timeout or not busy:
            return None
        return min(3600, max(0, min(began for _, began in busy.values()) + self._timeout - time.monotonic()))

    def _start(self) -> Any:
        if self._forking:
            context: Any = multiprocessing.get_context("fork")
            more = {}
        else:
            from loky.backend import get_context

            # Unlike "spawn", it does not run the main script again: all of Dask, or a user's unguarded code.
            context = get_context("loky")
            more = {"env": ALLOCATOR_VARIABLES}
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, *self._duties), daemon=True, **more)
        with _starting:
            this = multiprocessing.current_process()
            # A daemon, such as a Dask worker, may not have children in case it orphans them. Ours die with it.
            daemon, this.daemon = this.daemon, False
            try:
                process.start()
            finally:
                this.daemon = daemon
        self._processes[ours] = process
        theirs.close()
        return ours

    def _remove(self, pipe: Any) -> str:
        """Stop one worker, and say what ended it."""
        process = self._processes.pop(pipe)
        _kill(process)
        process.join()
        pipe.close()
        code = process.exitcode or 0
        if code == -9:
            return "killed, perhaps for lack of memory"
        return signal.strsignal(-code) or f"signal {-code}" if code < 0 else f"exit code {code}"


def _kill(process: Any) -> None:
    """loky's processes have no `kill`. On Windows, any signal ends a process at once."""
    if process.exitcode is None:
        with suppress(OSError):
            os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


def _serve(pipe: Any, work: Work, prepare: Callable[[], None] | None, idle_seconds: float) -> None:
    """A worker's life: say that it is ready, then answer each item with its result."""
    global _starting
    _starting = threading.Lock()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    warm_allocator()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if (parent := multiprocessing.parent_process()) and parent.pid != os.getppid():
            return
    # torch's own MKL is out of `one_thread`'s reach, and would wait for ever for threads that a fork leaves behind.
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    with one_thread(), suppress(EOFError, ConnectionError):
        os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
        pipe.send(prepare and outcome(operator.call, prepare))
        while not idle_seconds or pipe.poll(idle_seconds):
            pipe.send(outcome(work, pipe.recv()))


def outcome(work: Work, item: Any) -> Any:
    """The result of `work`, or else its exception, which remembers where it came from."""
    try:
        return work(item)
    except Exception as error:
        error.add_note(traceback.format_exc())
        return error
