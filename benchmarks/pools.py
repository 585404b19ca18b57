"""muemo's pool of workers beside pebble's and loky's: what each costs, and what it does when things go wrong.

Needs `pip install pebble loky`. Each trial runs in a new process: `python -m benchmarks.pools POOL TRIAL`.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import command_cost, print_table

ITEMS = 5_000
HANG_SECONDS = 5


def _work(item: object) -> object:
    if item == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if item == "tell":
        print(os.getpid(), flush=True)
    if isinstance(item, str):
        time.sleep(0.05 if item == "slow" else HANG_SECONDS)
    return item


def _ours(items: Sequence[object], timeout: float | None) -> list[object]:
    from muemo_cli.batch.executor import pooled

    return [result for _, result in pooled(_work, list(items), 2, timeout)]


def _pebble(items: Sequence[object], timeout: float | None) -> list[object]:
    from pebble import ProcessPool

    with ProcessPool(2) as pool:
        futures = [pool.schedule(_work, [item], timeout=timeout) for item in items]
        return [future.exception() or future.result() for future in futures]


def _loky(items: Sequence[object], timeout: float | None) -> list[object]:
    """loky has no time limit for a task."""
    from loky import ProcessPoolExecutor

    with ProcessPoolExecutor(2) as pool:
        futures = [pool.submit(_work, item) for item in items]
        return [future.exception() or future.result() for future in futures]


POOLS: dict[str, Callable[..., list[object]]] = {"muemo": _ours, "pebble": _pebble, "loky": _loky}
TRIALS: dict[str, tuple[Sequence[object], float | None]] = {
    "start": (range(2), None),
    "many": (range(ITEMS), None),
    "crash": (["slow", "crash", *["slow"] * 8], None),
    "hang": (["hang", *["slow"] * 9], 1.0),
    "orphan": (["tell"], None),
}


def _outlives_its_parent(command: list[str]) -> bool:
    """True if a busy worker is still there a second after its parent got `kill -9`."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as parent:
        worker = int(parent.stdout.readline())
        parent.kill()
        time.sleep(1)
        status = Path(f"/proc/{worker}/status")
        alive = status.exists() and "zombie" not in status.read_text()
        with suppress(ProcessLookupError):
            os.killpg(parent.pid, signal.SIGKILL)
    return alive


def main() -> None:
    rows = []
    for name in POOLS:
        command = [sys.executable, "-m", "benchmarks.pools", name]
        start, many = (command_cost(" ".join([*command, trial]), repeats=2) for trial in ("start", "many"))
        crash, hang = (int(subprocess.check_output([*command, trial])) for trial in ("crash", "hang"))
        each = (1000 * (many.wall - start.wall) / ITEMS, 1000 * (many.cpu - start.cpu) / ITEMS)
        orphan = _outlives_its_parent([*command, "orphan"])
        rows.append((name, start.wall, *each, crash, "yes" if hang else "no", "no" if orphan else "yes"))
    header = ("pool", "two items, s", "ms an item", "CPU ms an item", "of 10 items, lost to one crash")
    print_table("Pools of two workers", (*header, "stops a hang", "workers die with the parent"), rows)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:
        print(sum(isinstance(result, Exception) for result in POOLS[sys.argv[1]](*TRIALS[sys.argv[2]])))
