"""The time column of a text file: the rate that it shows, and any gaps or jitter in it."""

import re

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.physio.faults import bridged
from muemo_cli.features.physio.recording import check_size

_SECONDS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "min": 60.0, "minutes": 60.0, "hrs": 3600.0}
_SECONDS |= dict.fromkeys(("ms", "msec", "millisec", "millis", "milliseconds"), 1e-3)
_SECONDS |= dict.fromkeys(("us", "μs", "usec", "microsec", "microseconds"), 1e-6)
_TIME_WORDS = frozenset(("time", "t", "times", "timestamp", "timestamps", "elapsed", "stamp", "in"))
_LONGEST_BRIDGED = 0.1


def is_time_name(name: str) -> bool:
    """True of a header such as `Time [s]`, `t`, `timestamp_ms` or `min`."""
    words = _words(name)
    return bool(words) and all(word in _TIME_WORDS or word in _SECONDS for word in words) and words != ["us"]


def stated_unit(name: str) -> float | None:
    """The seconds in one unit of a time column, if its header says."""
    return next((_SECONDS[word] for word in _words(name) if word in _SECONDS), None)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


class Clock:
    """Even sampling that stands for a column of times, in seconds."""

    def __init__(self, times: Array) -> None:
        if (missing := ~np.isfinite(times)).any() and missing.mean() < 0.01:
            times = bridged(times, missing)
        if len(times) < 2 or not np.isfinite(times).all() or times[-1] <= times[0]:
            raise MuemoError("its time column has empty cells or does not advance; correct it")
        if (times[1:] < times[:-1]).any():
            back = times[np.argmax(times[1:] < times[:-1])]
            raise MuemoError(f"its time column goes backwards after {back:g}; save each recording to its own file")
        self.origin = float(times[0])
        self.size, self.times = len(times), None
        step = (times[-1] - times[0]) / (len(times) - 1)
        some = np.arange(0, len(times), 1 + len(times) // 20_000)
        rounding = np.diff(times[:20_000]).max() if (np.diff(times[:20_000]) == 0).mean() > 0.3 else 0
        # Times that were rounded on saving stray a little from the even line. Lost rows or jitter stray further.
        if np.abs(times[some] - times[0] - some * step).max() <= 1.5 * step + min(rounding, 1.0):
            self.rate = _round_rate(1 / step, 1 / len(times))
            return
        steps = np.diff(times)
        self.longest_step = max(3 * np.median(steps[steps > 0]), _LONGEST_BRIDGED)
        self.rate = _round_rate(1 / steps[steps <= self.longest_step].mean(), 1e-4)
        check_size((times[-1] - times[0]) * self.rate, seconds=times[-1] - times[0])
        self.size, self.times = round((times[-1] - times[0]) * self.rate) + 1, times - times[0]

    def evened(self, samples: Array) -> Array:
        """A column at even times, each with its nearest sample, and NaN where rows are missing."""
        if self.times is None:
            return samples
        wanted = np.arange(self.size) / self.rate
        after = np.clip(np.searchsorted(self.times, wanted), 1, len(samples) - 1)
        since, until = wanted - self.times[after - 1], self.times[after] - wanted
        in_gap = (since + until > self.longest_step) & (np.minimum(since, until) > 0.5 / self.rate)
        return np.where(in_gap, np.float32(np.nan), samples[after - (since < until)])

    def seconds(self, row: int) -> float:
        """The time of a row, from the first."""
        return row / self.rate if self.times is None else float(self.times[row])


def _round_rate(rate: float, tolerance: float) -> float:
    """A whole number of Hz, if the times cannot tell the rate from it."""
    return float(round(rate)) if abs(rate - round(rate)) <= min(tolerance, 1e-3) * rate else float(rate)
