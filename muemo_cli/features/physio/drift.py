"""Telling a rhythm from the random drift of a loose sensor, in which a detector also finds peaks."""

from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.signals import irregularity, quick_median

_PHASES = np.arange(12) / 12
_STEADY, _FEWEST_STEADY = 0.1, 8
"""This many cycles with no more `irregularity` than this are a rhythm, however far their baseline wanders."""
_OWN_SHARE = 0.6
"""A span with under this share of drift's mismatch is sound, whatever surrounds it."""


class Cycles(NamedTuple):
    """The cycles between a signal's peaks."""

    seconds: Array
    mismatch: Array
    """The mean distance from the next cycle, phase by phase, as a share of the larger swing. A body retraces its path,
    and drift does not."""

    @classmethod
    def between(cls, times: Array, unfiltered: Array, rate: float) -> "Cycles":
        """The cycles from each of `times` to the next. A high-pass would make drift return too, so none is used."""
        seconds = np.diff(times)
        places = (times[:-1, None] + np.outer(seconds, _PHASES)) * rate
        paths = np.interp(places, np.arange(len(unfiltered)), unfiltered)
        swing = np.ptp(paths, axis=1) + 1e-30
        mismatch = np.abs(np.diff(paths, axis=0)).mean(axis=1) / np.maximum(swing[1:], swing[:-1])
        return cls(seconds, np.r_[mismatch, mismatch[-1] if len(mismatch) else 0.0])

    def are_drift(self, own: slice, around: slice, *, mismatch: float, period: float) -> bool:
        """True if the cycles `around` a span's `own` keep no time, and mostly exceed this `mismatch` and `period`."""
        astray = self.mismatch[around] > mismatch
        seconds = self.seconds[around][astray]
        if seconds.sum() <= 0.5 * self.seconds[around].sum():
            return False
        if quick_median(self.mismatch[own]) < _OWN_SHARE * mismatch:
            return False
        steady = len(seconds) >= _FEWEST_STEADY and irregularity(seconds) <= _STEADY
        return not steady and seconds.mean() > period
