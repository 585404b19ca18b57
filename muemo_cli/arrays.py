"""The array type, and arithmetic in which an undefined value is NaN."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def ratio(top: ArrayLike, bottom: ArrayLike) -> Array:
    """`top / bottom`, and NaN where `bottom` is zero."""
    return np.asarray(top) / np.where(np.asarray(bottom) == 0, np.nan, bottom)


def mean(series: Array, weights: Array) -> Array:
    """The weighted mean over the first axis of the defined values."""
    if np.isfinite(series).all():
        return ratio(weights @ series, weights.sum())
    return ratio(weights @ np.nan_to_num(series), weights @ np.isfinite(series))
