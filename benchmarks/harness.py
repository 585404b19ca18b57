"""Timing calls and commands, and printing the results as Markdown."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

MUEMO = str(Path(sys.executable).with_name("muemo"))


class Cost(NamedTuple):
    """What one run of a command took."""

    wall: float
    cpu: float
    megabytes: float


def data_folder() -> Path:
    """The public data sets."""
    if not os.environ.get("MUEMO_DATA"):
        sys.exit("set MUEMO_DATA to the folder of data sets (see docs/data.md)")
    return Path(os.environ["MUEMO_DATA"]).resolve()


def best_seconds(call: Callable[[], object], *, repeats: int = 3) -> float:
    """The shortest of several timings of a call."""
    timings = []
    for _ in range(repeats):
        began = time.perf_counter()
        call()
        timings.append(time.perf_counter() - began)
    return min(timings)


def command_cost(line: str, *, repeats: int = 1, one_core: bool = False) -> Cost:
    """The fastest of several runs of a shell line, with the peak memory of its largest process."""
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    costs = []
    for _ in range(repeats):
        # GNU time is a small parent: a child forked from this process would count its memory too.
        timed = [*pinned, "time", "-f", "%U %S %M", "bash", "-o", "pipefail", "-c", line]
        began = time.perf_counter()
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        wall = time.perf_counter() - began
        if done.returncode:
            sys.exit(f"{line}\n{done.stderr}")
        user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
        costs.append(Cost(wall, user + system, kilobytes / 1024))
    return min(costs)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """One Markdown table."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row) + " |",
            flush=True,
        )
