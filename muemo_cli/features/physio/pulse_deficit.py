"""Rhythms whose early beats eject too little blood to be counted in a pulse, which then reads too low."""

import numpy as np
from scipy.signal import find_peaks

from muemo_cli.arrays import Array
from muemo_cli.features.physio.beats import DICROTIC_SECONDS, SLOWEST_PERIOD
from muemo_cli.features.physio.signals import quick_median

_FEWEST_INTERVALS = 20
_BEATS_IN_A_BREATH = 6
_NEAREST_REPEAT = 0.06
"""In fibrillation, three intervals in four differ by more than this share from the one at any given lag."""
_ROOM_FOR_TWO = 1.15
"""Seconds. Two beats of a heart at rest take longer."""
_FEWEST_LONG = 4
_FOOT_SECONDS = 0.25
"""Before an upstroke, the wave is already turning."""
_FAINTEST_RISE, _LEVEL = 0.09, -0.03
"""Shares of a full beat's slope. A weak beat stands out by the first, and at least halts the wave's fall."""


def is_fibrillation(intervals: Array) -> bool:
    """True if the intervals seldom repeat at any lag, as they do around ectopic beats, or with each breath."""
    if len(intervals) < _FEWEST_INTERVALS:
        return False
    least = _NEAREST_REPEAT * quick_median(intervals)
    lags = range(1, _BEATS_IN_A_BREATH + 1)
    return all(
        np.count_nonzero(np.abs(intervals[lag:] - intervals[:-lag]) > least) > 0.75 * (len(intervals) - lag)
        for lag in lags
    )


def is_bigeminy(beats: Array, intervals: Array, wave: Array, rate: float) -> bool:
    """True if the long intervals hold a second, faint upstroke, or are so long that one is likelier than not."""
    if len(intervals) < _FEWEST_LONG:
        return False
    if quick_median(intervals) > SLOWEST_PERIOD:
        return True
    # Where only some of the weak beats were found, the others lie in the longest intervals.
    long = intervals > max(_ROOM_FOR_TWO, 0.9 * np.sort(intervals)[-2])
    if np.count_nonzero(long) < _FEWEST_LONG:
        return False
    offsets = np.arange(int((intervals[long].min() - _FOOT_SECONDS) * rate))
    shapes = wave[np.rint(beats[long, None] * rate).astype(int) + offsets]
    slope = np.median(np.diff(shapes), axis=0)
    rises = find_peaks(slope / slope[0], height=_LEVEL, prominence=_FAINTEST_RISE)[0]
    return bool(((rises + 0.5) / rate > DICROTIC_SECONDS).any())
