"""What this process may use of the machine: its cores, and the threads of numerical libraries."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def usable_cores() -> int:
    """The cores that this process may use: the least of its affinity, its cgroup's quota and its SLURM allocation."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    if (allocated := os.environ.get("SLURM_CPUS_PER_TASK", "")).isdecimal():
        limits.append(int(allocated))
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


def keep_freed_memory() -> None:
    """Have glibc reuse the memory of NumPy's temporaries, rather than unmap it and fault it in again for the next.

    This lasts as long as the process, so it is for muemo's own processes only.
    """
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(_M_MMAP_THRESHOLD, 32 << 20)
            mallopt(_M_TRIM_THRESHOLD, 256 << 20)
