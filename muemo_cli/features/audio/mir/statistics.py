"""Summaries of a series of frames. Undefined frames are skipped."""

import numpy as np

from muemo_cli.arrays import Array, autocorrelation, ratio


def mean(series: Array) -> float:
    """The mean."""
    defined = series[np.isfinite(series)]
    return float(defined.mean(dtype=float)) if len(defined) else np.nan


def deviation(series: Array) -> float:
    """The sample standard deviation."""
    defined = series[np.isfinite(series)]
    return float(defined.std(ddof=1, dtype=float)) if len(defined) > 1 else np.nan


def slope(series: Array) -> float:
    """The slope of a line through the origin, fitted to the z-scored series over a time that runs from 0 to 1."""
    defined = np.isfinite(series)
    times = np.linspace(0, 1, len(series))[defined]
    return float(ratio((series[defined] - mean(series)) @ times, deviation(series) * (times @ times)))


def entropy(weights: Array) -> Array:
    """Shannon entropy along the last axis, as a share of the most that it could be."""
    shares = ratio(weights, weights.sum(axis=-1, keepdims=True))
    return np.asarray(-(shares * np.log(shares + 1e-12)).sum(axis=-1) / np.log(weights.shape[-1]))


def periodicity(series: Array, rate: float) -> tuple[float, float, float]:
    """The frequency in Hz and the height of the highest autocorrelation after its first dip, and its entropy."""
    if len(series) < 3:
        return np.nan, np.nan, np.nan
    curve = autocorrelation(np.nan_to_num(series), len(series))
    rising = np.flatnonzero(np.diff(curve) > 1e-6)
    lag = rising[0] + curve[rising[0] :].argmax() if len(rising) else None
    frequency, height = (np.nan, np.nan) if lag is None else (rate / lag, curve[lag])
    return frequency, height, float(entropy(np.abs(curve)))


def six_statistics(series: Array, rate: float) -> list[float]:
    """Mean, deviation, slope and the three values of `periodicity`."""
    return [mean(series), deviation(series), slope(series), *periodicity(series, rate)]
