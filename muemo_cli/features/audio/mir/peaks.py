"""Peaks that stand out by a given depth, and the autocorrelation enhancement that rests on them."""

import numpy as np
from numpy.typing import ArrayLike

from muemo_cli.arrays import Array
from muemo_cli.features.audio.spool import Long, blocks, in_blocks, spooled

_LONGEST_ASCENT = 500  # steps that grow by a tenth have long since reached zero, and do not yet overflow


def peaks(curves: Array, depth: ArrayLike, *, outside: ArrayLike = np.inf) -> Array:
    """Whether each point is a peak of its row with a prominence of `depth`, which may differ by row.

    `outside` is the height just beyond both ends of a row: by default a first or last point is no peak. Of two equal
    peaks with too shallow a dip between them, the earlier counts. Otherwise this is `scipy.signal.find_peaks`, for
    many rows at once.
    """
    count, width = len(curves), curves.shape[1] + 3
    line = np.empty(count * width + 3, curves.dtype)
    line[0], line[-2:] = -np.inf, (np.inf, -np.inf)
    rows = line[1:-2].reshape(count, width)
    rows[:, 0], rows[:, 1], rows[:, 2:-1], rows[:, -1] = np.inf, outside, curves, outside  # infinite walls part them
    rising = line[1:] > line[:-1]
    turns = np.flatnonzero(rising[1:] != rising[:-1])
    places, heights, valleys = turns[::2], line[1:][turns[::2]], line[1:][turns[1::2]]
    depths = np.broadcast_to(depth, count)[turns[1::2] // width]
    # The lower peak beside each shallow valley goes, which at least halves the number of those valleys.
    while (shallow := np.minimum(heights[:-1], heights[1:]) - valleys < depths).any():
        falls, dropped = heights[:-1] >= heights[1:], np.zeros(len(heights), bool)
        dropped[1:] = shallow & falls
        dropped[:-1] |= shallow & ~falls
        kept = np.flatnonzero(~dropped)
        places, heights = places[kept], heights[kept]
        valleys, depths = np.minimum.reduceat(valleys, kept[:-1]), depths[kept[:-1]]
    found = np.zeros(count * width + 1, bool)
    found[places] = True
    return found[:-1].reshape(count, width)[:, 2:-1]


def strongest_lag(curves: Long, first_lag: int, *, together: bool, least: float = 0.0) -> Array:
    """The lag, between samples, of each row's highest inner peak of contrast 0.1, after enhancement.

    Rows are finite autocorrelations from `first_lag`. Contrast is a share of the range of each row, or of all rows
    `together`; a row whose maximum is below `least` on that scale has no peak.
    """
    if not len(curves) or curves.shape[1] < 3:
        return np.full(len(curves), np.nan)
    enhanced = spooled(_enhanced(block.astype(np.float32), first_lag) for block in blocks(curves))
    low, high = in_blocks(lambda rows: np.column_stack([rows.min(axis=1), rows.max(axis=1)]), enhanced).T
    scale = high.max() - low.min() if together else high - low
    present = (high > low) & (high - (low.min() if together else low) >= least * scale)
    lags = in_blocks(lambda rows: _highest_peak(rows, 0.1 * (scale if together else np.ptp(rows, axis=1))), enhanced)
    return np.where(present, first_lag + lags, np.nan)


def _highest_peak(curves: Array, depth: ArrayLike) -> Array:
    """Where the parabola through each row's highest peak and its neighbours is highest."""
    found = peaks(curves, depth)
    rows = np.flatnonzero(found.any(axis=1))
    place = np.where(found, curves, -np.inf).argmax(axis=1)[rows]
    before, height, after = (curves[rows, place + step].astype(float) for step in (-1, 0, 1))
    result = np.full(len(curves), np.nan)
    result[rows] = place + 0.5 * (before - after) / (before - 2 * height + after)
    return result


def _floors(curves: Array) -> Array:
    """Each row's highest valley that lies below its lowest peak, or 0."""
    low, high = curves.min(axis=1), curves.max(axis=1)
    depth = 0.01 * (high - low)
    lowest_peak = curves.min(axis=1, where=peaks(curves, depth), initial=np.inf)
    valleys = peaks(-curves, depth, outside=-high) & (curves < lowest_peak[:, None])
    floors = curves.max(axis=1, where=valleys, initial=-np.inf)
    return np.where(np.isfinite(floors) & np.isfinite(lowest_peak), floors, 0)


def _enhanced(curves: Array, first_lag: int) -> Array:
    """The curves without the peaks at 2 to 10 times the lag of another (Tolonen & Karjalainen 2000)."""
    floors, size = _floors(curves), first_lag + curves.shape[1]
    by_lag = np.zeros((size + 10, len(curves)), np.float32)
    by_lag[first_lag:size] = curves.T - floors
    _replace_descent(by_lag[:size], first_lag)
    np.maximum(by_lag, 0, out=by_lag)
    for factor in range(2, 11):
        spans = (size - 1) // factor + 1
        source = by_lag[: spans + 1, None]
        stretched = (source[1:] - source[:-1]) / factor * np.arange(factor, dtype=np.float32)[:, None]
        stretched += source[:-1]
        by_lag[: spans * factor] -= stretched.reshape(-1, len(curves))
        np.maximum(by_lag, 0, out=by_lag)
    return np.add(by_lag[first_lag:size].T, floors[:, None], order="C")


def _replace_descent(by_lag: Array, first_lag: int) -> None:
    """Each column's descent from lag 0 becomes its first ascent, continued down to zero, so that it masks nothing."""
    steps = np.diff(by_lag[first_lag:], axis=0, append=by_lag[-1:])
    turn, columns = (steps >= 0).argmax(axis=0), np.arange(by_lag.shape[1])
    slope, level = steps[turn, columns], by_lag[first_lag + turn, columns]
    back = first_lag + turn - np.arange(first_lag + turn.max())[:, None]
    fallen = np.cumsum(np.append(0, 1.1 ** np.arange(1, _LONGEST_ASCENT)), dtype=np.float32).take(back, mode="clip")
    np.copyto(by_lag[: len(back)], (level - slope * fallen) * (slope > 0), where=back > 0)
