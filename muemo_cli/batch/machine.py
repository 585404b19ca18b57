"""What this process may use of the machine: its cores, and the threads of numerical libraries."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
ALLOCATOR_VARIABLES = {"MALLOC_TRIM_THRESHOLD_": str(1 << 28), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}
"""For new interpreters. Dask sets the first so low that glibc faults in every temporary anew, at half the speed."""
_MOST_WINDOWS_WORKERS = 61
"""Windows waits on at most 63 handles at once, and Python keeps two for itself."""
_LARGE_BYTES = 31 << 20
"""Just under the largest block that glibc will learn to keep."""


def usable_cores() -> int:
    """The cores that this process may use: the least of its affinity, its cgroup's quota and its SLURM allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if (allocated := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        limits.append(int(allocated))
    if sys.platform == "win32":
        limits.append(_MOST_WINDOWS_WORKERS)
    return max(1, min([*limits, *cgroup_quotas()]))


def cgroup_quotas(membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")) -> Iterator[int]:
    """The CPU quotas, in cores, of this process's control group and those above it (cgroup v1 and v2)."""
    for line in _text(membership).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = " ".join(_text(mount / controllers / level / name) for name in names).split()
            if len(words) == 2 and all(word.isdecimal() for word in words):
                yield math.ceil(int(words[0]) / int(words[1]))


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def one_thread() -> AbstractContextManager[object]:
    """Hold BLAS and OpenMP to one thread, so that sums are added in the same order wherever they run."""
    if all(os.environ.get(variable) == "1" for variable in THREAD_VARIABLES):
        return nullcontext()
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits


def warm_allocator() -> None:
    """Allocate and free one large block, without touching it.

    glibc returns freed memory to the system, and faults it in again for NumPy's next temporary, until it has seen a
    larger block freed (see "dynamic mmap threshold" in mallopt(3)). Any program gets there in time; this starts there.
    """
    bytes(_LARGE_BYTES)
