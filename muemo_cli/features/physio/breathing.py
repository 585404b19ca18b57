"""The rate and depth of breathing."""

from typing import ClassVar

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.breaths import find_breaths
from muemo_cli.features.physio.faults import Stretches, held, mended
from muemo_cli.features.physio.filters import Band, moving_quantile
from muemo_cli.features.physio.signals import Reading, Signal, irregularity, middle
from muemo_cli.tables.times import Span

_LONGEST_BREATH = 20.0
_CLIPPING_THAT_SPOILS_DEPTH = 0.02


class Breathing(Signal):
    """A respiration signal. Clipping leaves its rate measurable, but not its depth."""

    tolerated: ClassVar = {"missing": 0.1, "flat": 0.6}

    def __init__(self, samples: Array, rate: float, band: Band) -> None:
        samples, self.faults = mended(samples, rate, flat_seconds=6.0)
        self.lost = Stretches.union([self.faults["missing"], self.faults["flat"]])
        breaths = find_breaths(samples, rate, band)
        self.wave, self.hiss, self.rate = breaths.wave, breaths.hiss, breaths.rate
        kept = self.lost.seconds(breaths.times - 0.3, breaths.times + 0.3) < 0.2
        kept &= np.count_nonzero(kept) > 1
        self.events, self.depth, self.likeness = breaths.times[kept], breaths.depth[kept], breaths.likeness[kept]
        self.intervals = np.diff(self.events)
        if not kept.any():
            return
        self.usual_depth = np.quantile(self.depth, 0.8)
        between = self.events[:-1], self.events[1:]
        # A long interval is a pause in breathing, unless the signal froze in it and so may have hidden a breath.
        frozen = held(samples, rate, 1.0).seconds(*between)
        hidden = (frozen > 1.0 + moving_quantile(frozen, 5)) & (
            self.intervals > 1.3 * moving_quantile(self.intervals, 5)
        )
        self.whole = (self.lost.seconds(*between) < 0.5) & ~hidden

    def measure(self, span: Span, reading: Reading, brief: bool) -> None:
        seconds = span[1] - span[0]
        inside = self.intervals_in(span, overlapping=brief)
        if inside.stop <= inside.start and seconds < _LONGEST_BREATH:
            reading.notes.append("the epoch is too short to hold a whole breath")
            return
        if inside.stop <= inside.start or not self.whole[inside].any():
            wider = self.intervals_in(span, overlapping=True)
            inside = wider if (self.intervals[wider] < _LONGEST_BREATH).all() else inside
        if inside.stop <= inside.start or not self.whole[inside].any() or self._is_noise(span):
            reading.give_up("no breathing stands out from the noise")
            return
        whole, intervals = self.whole[inside], self.intervals[inside]
        ends = slice(inside.start + 1, inside.stop + 1)
        clean = whole & (self.likeness[inside] > 0.5) & (self.likeness[ends] > 0.5)
        reading.quality *= float(intervals[clean].sum() / intervals.sum())
        used = clean if intervals[clean].sum() > 0.4 * seconds else whole
        reading.values["respiration_rate"] = 60 / intervals[used].mean()
        if (clipped := float(self.faults["clipped"].seconds(*span)) / seconds) > _CLIPPING_THAT_SPOILS_DEPTH:
            reading.notes.append(f"clipped for {clipped:.0%} of the epoch, so there is no breath depth")
        else:
            reading.values["breath_depth"] = self.depth[ends][used].mean()

    def _is_noise(self, span: Span) -> bool:
        """True of a slack belt, of hiss, and of drift, whose peaks neither look alike nor keep time."""
        near, samples = self.around(span, 120.0), self.samples_in(span)
        if middle(self.depth[self.around(span, 0.0)]) < 0.04 * self.usual_depth:
            return True
        if np.abs(self.wave[samples]).mean() < 2.5 * middle(self.hiss[samples]):
            return True
        return middle(self.likeness[near]) < 0.72 and irregularity(self.intervals[near]) > 0.17
