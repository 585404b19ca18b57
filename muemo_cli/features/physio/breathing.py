"""The rate and depth of breathing."""

from typing import ClassVar

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.breaths import find_breaths
from muemo_cli.features.physio.drift import Cycles
from muemo_cli.features.physio.faults import Stretches, find_faults, held
from muemo_cli.features.physio.features import Band
from muemo_cli.features.physio.filters import moving_quantile
from muemo_cli.features.physio.signals import Reading, Signal, irregularity, quick_median
from muemo_cli.tables.times import Span

_LONGEST_BREATH = 20.0
_CLIPPING_THAT_SPOILS_DEPTH = 0.02
_DRIFT = {"mismatch": 0.22, "period": 5.2}
"""Uneven breaths differ from the next by under a fifth of their depth. Drift's peaks differ more, and are slow."""
_DRIFT_SECONDS = 240.0
"""With cycles so slow, it takes minutes to tell."""
_ALIKE = 0.9
"""Breaths mostly correlate with their neighbours by 0.97 or more, and the peaks of drift by about 0.8."""


class Breathing(Signal):
    """A respiration signal. Clipping leaves its rate measurable, but not its depth."""

    tolerated: ClassVar = {"missing": 0.1, "flat": 0.6}

    def __init__(self, samples: Array, rate: float, band: Band) -> None:
        samples, self.faults = find_faults(samples, rate, flat_seconds=6.0)
        self.lost = Stretches.union([self.faults["missing"], self.faults["flat"]])
        breaths = find_breaths(samples, rate, band)
        self.wave, self.hiss, self.rate = breaths.wave, breaths.hiss, breaths.rate
        kept = self.lost.seconds(breaths.times - 0.3, breaths.times + 0.3) < 0.2
        kept &= np.count_nonzero(kept) > 1
        self.events, self.depth, self.correlation = breaths.times[kept], breaths.depth[kept], breaths.correlation[kept]
        self.intervals = np.diff(self.events)
        if not kept.any():
            return
        self.cycles = Cycles.between(self.events, breaths.unfiltered, self.rate)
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
        if self._is_drift(span):
            reading.give_up("it drifts with no rhythm of breathing, as a slack belt does")
            return
        whole, intervals = self.whole[inside], self.intervals[inside]
        ends = slice(inside.start + 1, inside.stop + 1)
        clean = whole & (self.correlation[inside] > 0.5) & (self.correlation[ends] > 0.5)
        reading.quality *= float(intervals[clean].sum() / intervals.sum())
        used = clean if intervals[clean].sum() > 0.4 * seconds else whole
        reading.values["respiration_rate"] = 60 / intervals[used].mean()
        if (clipped := float(self.faults["clipped"].seconds(*span)) / seconds) > _CLIPPING_THAT_SPOILS_DEPTH:
            reading.notes.append(f"clipped for {clipped:.0%} of the epoch, so there is no breath depth")
        else:
            reading.values["breath_depth"] = self.depth[ends][used].mean()

    def _is_drift(self, span: Span) -> bool:
        """In a recording too short for the cycles' paths to tell, slow peaks must at least look alike."""
        short, slow = self.intervals.sum() < _DRIFT_SECONDS / 2, self.intervals.mean() > _DRIFT["period"]
        if short and slow and quick_median(self.correlation) < _ALIKE:
            return True
        return self.cycles.are_drift(self.around(span, 60.0), self.around(span, _DRIFT_SECONDS), **_DRIFT)

    def _is_noise(self, span: Span) -> bool:
        """True of a faint signal, of hiss, and of peaks that neither look alike nor keep time."""
        near, samples = self.around(span, 120.0), self.samples_in(span)
        if quick_median(self.depth[self.around(span, 0.0)]) < 0.04 * self.usual_depth:
            return True
        if np.abs(self.wave[samples]).mean() < 2.5 * quick_median(self.hiss[samples]):
            return True
        return quick_median(self.correlation[near]) < 0.72 and irregularity(self.intervals[near]) > 0.17
