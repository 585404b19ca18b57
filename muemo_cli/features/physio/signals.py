"""What every analysed signal has: a wave to draw, its faults, and a reading for any span of time."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.faults import Stretches
from muemo_cli.tables.times import Span

_WORTH_A_NOTE = 0.01
_DOUBTFUL = 0.5


@dataclass
class Reading:
    """One signal's values in one span, by name. What could not be measured is absent, and `notes` says why."""

    values: dict[str, float] = field(default_factory=dict)
    quality: float = np.nan
    notes: list[str] = field(default_factory=list)

    def give_up(self, reason: str) -> None:
        """Record that the signal is of no use in this span."""
        self.quality = 0.0
        self.notes.append(reason)


def quick_median(values: Array) -> float:
    """The median of a few values, at a tenth of the cost of `np.median`."""
    return float(np.sort(values)[len(values) // 2])


def irregularity(intervals: Array) -> float:
    """The usual relative difference between an interval and the next, or the next but one or two if that is less.

    So a rhythm in which every second or third beat is early counts as regular.
    """
    lags = [lag for lag in (1, 2, 3) if len(intervals) >= 4 * lag]
    differences = (quick_median(np.abs(intervals[lag:] - intervals[:-lag])) for lag in lags)
    return min(differences, default=np.inf) / quick_median(intervals)


class Signal:
    """A signal, analysed once from end to end so that no epoch has a filter's edge in it."""

    tolerated: ClassVar[dict[str, float]]
    """For each fault, the share of a span that it may take before the span has no values."""

    wave: Array
    rate: float
    events: Array
    """The times of its beats, breaths or responses."""
    faults: dict[str, Stretches]
    lost: Stretches
    """All the time that is left out of its values."""

    def read(self, span: Span, *, brief: bool = False) -> Reading:
        """The values in a span. In a `brief` one, such as a bar, rates come from the cycles that overlap it."""
        reading = Reading()
        for name, limit in self.tolerated.items():
            share = float(self.faults[name].seconds(*span)) / (span[1] - span[0])
            if share > limit:
                return Reading({}, 0.0, [f"{name} for {share:.0%} of the epoch"])
            if share >= _WORTH_A_NOTE:
                reading.notes.append(f"{name} for {share:.0%} of the epoch, which is left out")
        reading.quality = max(0.0, 1 - float(self.lost.seconds(*span)) / (span[1] - span[0]))
        self.measure(span, reading, brief)
        if reading.values and reading.quality < _DOUBTFUL:
            reading.notes.append(f"noisy, with only {reading.quality:.0%} of the epoch clean")
        return reading

    def measure(self, span: Span, reading: Reading, brief: bool) -> None:
        """Fill in the reading of a span whose faults are tolerable."""
        raise NotImplementedError

    def around(self, span: Span, seconds: float) -> slice:
        """The intervals between `events` in a span, widened to at least `seconds`, for judging the signal by."""
        margin = max(0.0, seconds - (span[1] - span[0])) / 2
        return self.intervals_in((span[0] - margin, span[1] + margin), overlapping=True)

    def samples_in(self, span: Span) -> slice:
        """The samples of `wave` in a span; at least one."""
        first = min(round(span[0] * self.rate), len(self.wave) - 1)
        return slice(first, max(round(span[1] * self.rate), first + 1))

    def intervals_in(self, span: Span, *, overlapping: bool = False) -> slice:
        """The intervals between `events` that lie wholly in a span, or that overlap it."""
        first, last = self.events.searchsorted(span).tolist()
        if overlapping:
            return slice(max(first - 1, 0), max(0, min(last, len(self.events) - 1)))
        return slice(first, max(first, last - 1))
