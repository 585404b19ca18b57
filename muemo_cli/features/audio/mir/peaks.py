"""Peaks that stand out by a given contrast, and the autocorrelation enhancement that rests on them."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.compiled import compiled


def peaks(curves: Array, contrast: float, *, ends: bool = True, lead: float = 0.0) -> tuple[Array, Array]:
    """The peaks of each row whose prominence reaches `contrast` times the range of all the rows together.

    Returns `starts` and `places`: row i has its peaks at `places[starts[i] : starts[i + 1]]`. A row's first and last
    points count only with `ends`. Of two maxima with too shallow a dip between them, the earlier wins unless the
    later is higher by `lead` times the range.
    """
    low, high = (float(curves.min()), float(curves.max())) if curves.size else (0.0, 0.0)
    if high == low:
        return np.zeros(len(curves) + 1, np.int64), np.empty(0, np.int32)
    outside = low if ends else np.inf
    found: tuple[Array, Array] = _peaks(
        np.ascontiguousarray(curves), contrast * (high - low), outside, lead * (high - low)
    )
    return found


def strongest_lag(curves: Array, first_lag: int, *, together: bool, least: float = 0.0) -> Array:
    """The lag, between samples, of each row's highest inner peak of contrast 0.1, after enhancement.

    Rows are finite autocorrelations from `first_lag`. Contrast is a share of the range of each row, or of all rows
    `together`; a row whose maximum is below `least` on that scale has no peak.
    """
    if curves.size == 0 or curves.shape[1] < 3:
        return np.full(len(curves), np.nan)
    enhanced = _enhanced(curves.astype(np.float32, order="C"), first_lag)
    low, high = enhanced.min(axis=1), enhanced.max(axis=1)
    scale = np.full_like(low, high.max() - low.min()) if together else high - low
    present = (high > low) & (high - (low.min() if together else low) >= least * scale)
    return np.where(present, first_lag + _highest_peak(enhanced, 0.1 * scale), np.nan)


@compiled
def _row_peaks(curve: Array, depth: float, outside: float, lead: float, places: Array) -> int:
    """One pass with hysteresis: a peak is a rise of `depth` followed by a fall of `depth`."""
    count, best, valley, top = 0, -1, outside, 0.0
    for index in range(len(curve)):
        value = curve[index]
        if best < 0:
            valley = min(valley, value)
            if value >= valley + depth:
                best, top = index, value
        elif value > top and (best == index - 1 or value > top + lead):
            best, top = index, value
        elif value <= top - depth:
            places[count] = best
            count, best, valley = count + 1, -1, value
    if best >= 0 and outside <= top - depth:
        places[count] = best
        count += 1
    return count


@compiled
def _peaks(curves: Array, depth: float, outside: float, lead: float) -> tuple[Array, Array]:
    starts = np.zeros(len(curves) + 1, np.int64)
    places = np.empty(len(curves) * (curves.shape[1] // 2 + 1), np.int32)
    for row in range(len(curves)):
        starts[row + 1] = starts[row] + _row_peaks(curves[row], depth, outside, lead, places[starts[row] :])
    return starts, places[: starts[-1]]


@compiled
def _highest_peak(curves: Array, depths: Array) -> Array:
    result = np.full(len(curves), np.nan)
    places = np.empty(curves.shape[1], np.int32)
    for row in range(len(curves)):
        curve, height = curves[row], -np.inf
        if depths[row] > 0:
            for place in places[: _row_peaks(curve, float(depths[row]), np.inf, 0.0, places)]:
                if curve[place] > height:
                    before, height, after = curve[place - 1], curve[place], curve[place + 1]
                    result[row] = place + 0.5 * (before - after) / (before - 2 * height + after)
    return result


@compiled
def _floor(curve: Array, places: Array) -> float:
    """The highest valley that lies below the lowest peak, or 0."""
    low, high = curve[0], curve[0]
    for value in curve:
        low, high = min(low, value), max(high, value)
    count = _row_peaks(curve, 0.01 * (high - low), np.inf, 0.0, places) if high > low else 0
    if count == 0:
        return 0.0
    lowest, floor = curve[places[:count]].min(), -np.inf
    for place in places[: _row_peaks(-curve, 0.01 * (high - low), float(-high), 0.0, places)]:
        if curve[place] < lowest:
            floor = max(floor, curve[place])
    return floor if floor > -np.inf else 0.0


@compiled
def _enhanced(curves: Array, first_lag: int) -> Array:
    """Remove the peaks at 2 to 10 times the lag of another, in place (Tolonen & Karjalainen 2000).

    The descent from lag 0 is replaced by the first ascent, continued down to zero, so that it masks nothing.
    """
    size = first_lag + curves.shape[1]
    whole, source = np.zeros(size + 10, np.float32), np.zeros(size + 10, np.float32)
    places = np.empty(size, np.int32)
    for curve in curves:
        floor = _floor(curve, places)
        whole[:] = 0
        for index in range(len(curve)):
            whole[first_lag + index] = curve[index] - floor
        lag = first_lag
        while lag < size - 1 and whole[lag + 1] < whole[lag]:
            whole[lag] = 0
            lag += 1
        slope = whole[lag + 1] - whole[lag] if lag < size - 1 else 0.0
        while slope > 0 and lag > 0 and whole[lag] > 0:
            slope *= 1.1
            whole[lag - 1] = whole[lag] - slope
            lag -= 1
        for index in range(size):
            whole[index] = max(whole[index], np.float32(0))
        for factor in range(2, 11):
            spans = (size - 1) // factor + 1
            for index in range(spans + 1):
                source[index] = whole[index]
            for index in range(spans):
                value, step = source[index], (source[index + 1] - source[index]) / np.float32(factor)
                if value > 0 or step > 0:
                    for offset in range(factor):
                        at = index * factor + offset
                        whole[at] = max(whole[at] - value - step * np.float32(offset), np.float32(0))
        for index in range(len(curve)):
            curve[index] = whole[first_lag + index] + floor
    return curves
