"""The array type, and arithmetic in which an undefined value is NaN."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

_ROUNDING = 1e-10
"""A sum of squares that is under this share of its parts is only their rounding error."""


def ratio(top: ArrayLike, bottom: ArrayLike) -> Array:
    """`top / bottom`, and NaN where `bottom` is zero."""
    return np.asarray(top) / np.where(np.asarray(bottom) == 0, np.nan, bottom)


def mean(series: Array, weights: Array) -> Array:
    """The weighted mean over the first axis of the defined values."""
    if np.isfinite(series).all():
        return ratio(weights @ series, weights.sum())
    return ratio(weights @ np.nan_to_num(series), weights @ np.isfinite(series))


def sigmoid(log_odds: Array) -> Array:
    """Probabilities."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def softmax(scores: Array) -> Array:
    """Rows of scores as probabilities."""
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def pearson(a: Array, b: Array, *, fewest: int = 2) -> Any:
    """Pearson's r of two series, as a float; for matrices, of each column of `a` with each column of `b`.

    Each pair is taken over the rows where neither is NaN. It is NaN if either is constant there, or if there are under
    `fewest` such rows.
    """
    if len(a) < fewest:
        r = np.full(a.shape[1:] + b.shape[1:], np.nan)
    elif np.count_nonzero(a != a) or np.count_nonzero(b != b):
        r = _pairwise_complete(_unit_columns(a, a == a), _unit_columns(b, b == b), fewest)
    else:
        r = _unit_columns(a).T @ _unit_columns(b)
    return r.clip(-1, 1) if r.ndim else min(max(float(r), -1.0), 1.0)


def _unit_columns(x: Array, known: Array | None = None) -> Array:
    """Each column's known values, centred and scaled to a length of 1. A constant column becomes NaN."""
    # Counted from the least value, a constant is exactly 0, however its mean would have been rounded.
    centred = np.subtract(x, np.fmin.reduce(x, axis=0), dtype=float)
    counted, count = (True, len(x)) if known is None else (known, known.sum(axis=0))
    with np.errstate(divide="ignore", invalid="ignore"):
        centred -= np.add.reduce(centred, where=counted) / count
        centred /= np.sqrt(np.add.reduce(np.square(centred), where=counted))
    return centred


def _pairwise_complete(a: Array, b: Array, fewest: int) -> Array:
    in_a, in_b = (np.isfinite(x).astype(float) for x in (a, b))
    a, b = np.nan_to_num(a), np.nan_to_num(b)
    rows, sum_a, sum_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
    spread_a, spread_b = rows * (np.square(a).T @ in_b) - sum_a**2, rows * (in_a.T @ np.square(b)) - sum_b**2
    defined = (rows >= fewest) & (spread_a > _ROUNDING * sum_a**2) & (spread_b > _ROUNDING * sum_b**2)
    return ratio(rows * (a.T @ b) - sum_a * sum_b, np.sqrt(np.where(defined, spread_a * spread_b, 0)))


def moving_mean(values: Array, size: int, *, reflect: bool = False) -> Array:
    """The mean of the `size` values centred on each one, along the first axis. An even `size` reaches further back.

    Near an end it is the mean of fewer values or, with `reflect`, of the series mirrored there.
    """
    before, after = size // 2, (size - 1) // 2
    other_axes = [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, [(before + 1, after), *other_axes], mode="reflect" if reflect else "constant")
    totals = np.cumsum(padded, axis=0, dtype=float)
    sums = totals[size:] - totals[:-size]
    if reflect:
        return sums / size
    at = np.arange(len(values))
    return (sums.T / (np.minimum(at, before) + 1 + np.minimum(at[::-1], after))).T


def autocorrelation(rows: Array, lags: int, *, size: int | None = None) -> Array:
    """The sums of lagged products along the last axis, at the first `lags` lags, as shares of the sum at lag 0.

    Nothing is centred, and a row of zeros gives NaN. `size` is that of the FFT: by default, the first power of two at
    which no lag wraps round.
    """
    size = size or 1 << int(rows.shape[-1] + lags).bit_length()
    # NumPy transforms several rows at once only if they are already padded, and in float32 only if it normalises.
    padded = np.zeros((*rows.shape[:-1], size), np.result_type(rows, np.float32))
    padded[..., : rows.shape[-1]] = rows
    spectra = np.fft.rfft(padded, norm="ortho")
    sums = np.fft.irfft(np.square(np.abs(spectra)).astype(spectra.dtype), size)[..., :lags]
    return ratio(sums, sums[..., :1])
