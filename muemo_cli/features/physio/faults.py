"""Stretches of a signal that hold no measurement: gaps, flat lines and clipping."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from muemo_cli.arrays import Array


@dataclass(frozen=True)
class Stretches:
    """Stretches of time that do not overlap, in order, in seconds."""

    starts: Array
    ends: Array

    @classmethod
    def where(cls, mask: Array, rate: float, *, at_least: float = 0.0) -> "Stretches":
        """The runs of true samples that last `at_least` seconds."""
        starts, ends = runs(mask)
        long = ends - starts >= at_least * rate
        return cls(starts[long] / rate, ends[long] / rate)

    @classmethod
    def union(cls, parts: "list[Stretches]", *, margin: float = 0.0) -> "Stretches":
        """All the time that is in any of `parts`, or within `margin` seconds of one."""
        starts = np.sort(np.concatenate([part.starts for part in parts])) - margin
        ends = np.sort(np.concatenate([part.ends for part in parts])) + margin
        apart = np.flatnonzero(starts[1:] > ends[:-1])
        return cls(np.r_[starts[:1], starts[apart + 1]], np.r_[ends[apart], ends[-1:]])

    def seconds(self, start: Array | float, end: Array | float) -> Array:
        """How much of the time from each `start` to its `end` lies in the stretches."""
        if not len(self.starts):
            return np.zeros(np.shape(start))
        return np.asarray(np.interp(end, *self._running_total) - np.interp(start, *self._running_total))

    @cached_property
    def _running_total(self) -> tuple[Array, Array]:
        edges = np.column_stack([self.starts, self.ends]).ravel()
        return edges, np.repeat(np.r_[0, np.cumsum(self.ends - self.starts)], 2)[1:-1]

    def mask(self, size: int, rate: float) -> Array:
        """Which of `size` samples lie in the stretches."""
        mask = np.zeros(size, dtype=bool)
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            mask[max(0, round(start * rate)) : round(end * rate)] = True
        return mask


def runs(mask: Array) -> tuple[Array, Array]:
    """Where each run of true values starts, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def find_faults(samples: Array, rate: float, *, flat_seconds: float) -> tuple[Array, dict[str, Stretches]]:
    """The samples with gaps and flat lines bridged, so that filters do not ring on them, and the faults by name."""
    missing = ~np.isfinite(samples)
    flat = held(samples, rate, min(flat_seconds, 0.9 * len(samples) / rate))
    lost = missing | flat.mask(len(samples), rate)
    if lost.any():
        samples = interpolate_gaps(samples, lost)
    clipped = Stretches.where(_at_a_rail(samples) & ~lost, rate)
    return samples, {"missing": Stretches.where(missing, rate), "flat": flat, "clipped": clipped}


def held(samples: Array, rate: float, seconds: float) -> Stretches:
    """Where the signal keeps exactly one value for at least `seconds`."""
    still = Stretches.where(samples[1:] == samples[:-1], rate, at_least=seconds)
    return Stretches(still.starts, still.ends + 1 / rate)


def interpolate_gaps(samples: Array, lost: Array) -> Array:
    """The samples with a straight line across each lost stretch."""
    starts, ends = runs(lost)
    anchors = np.union1d(starts[starts > 0] - 1, ends[ends < len(samples)])
    samples = samples.copy()
    samples[lost] = np.interp(np.flatnonzero(lost), anchors, samples[anchors]) if len(anchors) else 0
    return samples


def _at_a_rail(samples: Array) -> Array:
    """Which samples sit at an extreme far commoner than the values next to it, as when an amplifier saturates."""
    railed = np.zeros(len(samples), dtype=bool)
    for extreme, nearest in ((samples.max(), np.max), (samples.min(), np.min)):
        at = samples == extreme
        if 8 <= (times := np.count_nonzero(at)) < len(samples):
            rest = samples[~at]
            if times > 4 * np.count_nonzero(rest == nearest(rest)):
                railed |= at
    return railed
