"""Fitted changes to features. All but `Filled` leave a missing value missing.

What scikit-learn's scalers and PCA find is copied into arrays, so that applying a transform needs only NumPy.
"""

import warnings
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Protocol

import numpy as np

from muemo_cli.arrays import Array

SCALERS = ("standard", "minmax", "maxabs", "quantile-uniform", "quantile-normal")
_QUANTILES = 1000
_EDGE = 1e-7
"""As in scikit-learn, ranks stay this far from 0 and 1, where the normal quantile is infinite."""


class Transform(Protocol):
    """A dataclass of arrays, listed in `model_file.PARTS`."""

    def transform(self, x: Array) -> Array:
        """Rows by new features, from rows by old ones."""


def _fitted(scaler: str, x: Array, **settings: Any) -> Any:
    """One of scikit-learn's scalers, fitted. What it finds for a column that has no value is NaN."""
    from sklearn import config_context, preprocessing

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning), config_context(assume_finite=True):
        return getattr(preprocessing, scaler)(**settings).fit(x)


def moments(x: Array) -> tuple[Array, Array]:
    """Each column's mean and SD over its known values. The mean of none is 0, and the SD of a constant is exactly 0."""
    if not x.size:
        return np.zeros(x.shape[1]), np.zeros(x.shape[1])
    scaler, (low, high) = _fitted("StandardScaler", x), extremes(x)
    return np.nan_to_num(scaler.mean_), np.where(high > low, np.sqrt(scaler.var_.clip(0)), 0)


def extremes(x: Array) -> tuple[Array, Array]:
    """Each column's least and greatest known value; 0 if it has none."""
    return np.nan_to_num(np.fmin.reduce(x, axis=0)), np.nan_to_num(np.fmax.reduce(x, axis=0))


@dataclass(frozen=True)
class Rescale:
    """A shift and a division for each feature."""

    shift: Array
    scale: Array

    @classmethod
    def fit(cls, x: Array, method: str) -> "Rescale":
        """`standard`, `minmax`, `maxabs`, `none`, or `binary`: a power of two near the SD, which loses no digit."""
        shift, scale = np.zeros(x.shape[1]), np.ones(x.shape[1])
        if method == "standard":
            shift, scale = moments(x)
        elif method == "minmax" and x.size:
            scaler = _fitted("MinMaxScaler", x)
            shift, scale = np.nan_to_num(scaler.data_min_), scaler.data_range_
        elif method == "maxabs" and x.size:
            scale = _fitted("MaxAbsScaler", x).max_abs_
        elif method == "binary":
            scale = np.ldexp(1.0, np.frexp(moments(x)[1])[1])
        return cls(shift, np.where(scale > 0, scale, 1))

    def transform(self, x: Array) -> Array:
        moved = x - self.shift
        moved /= self.scale
        return moved


@dataclass(frozen=True)
class Filled:
    """Rescaled features, with the training mean in place of a missing value."""

    scaler: Rescale
    fill: Array

    @classmethod
    def fit(cls, x: Array, method: str, as_is: Array | bool = False) -> "Filled":
        """`method` is one of `Rescale`'s. The columns marked in `as_is` keep their scale."""
        own = Rescale.fit(x, method)
        scaler = Rescale(np.where(as_is, 0, own.shift), np.where(as_is, 1, own.scale))
        means = own.shift if method == "standard" else moments(x)[0]
        return cls(scaler, scaler.transform(means))

    def transform(self, x: Array) -> Array:
        z = self.scaler.transform(x)
        np.copyto(z, self.fill, where=np.isnan(z))
        return z


@dataclass(frozen=True)
class Quantiles:
    """Each feature as its rank among the training values: 0 to 1, or on a standard normal."""

    quantiles: Array
    """Features by evenly spaced levels."""
    normal: bool

    @classmethod
    def fit(cls, x: Array, normal: bool) -> "Quantiles":
        """The quantiles of scikit-learn's `QuantileTransformer`, which takes over ten times as long to find them."""
        levels = np.linspace(0, 1, min(max(len(x), 2), _QUANTILES))
        quantiles = np.zeros((x.shape[1], len(levels)))
        for index, column in enumerate(x.T):
            if len(known := np.sort(column[~np.isnan(column)])):
                quantiles[index] = np.interp(levels * (len(known) - 1), np.arange(len(known)), known)
        return cls(quantiles, normal)

    def transform(self, x: Array) -> Array:
        levels, scaled = np.linspace(0, 1, self.quantiles.shape[1]), np.empty(x.shape, order="F")
        for index, (column, knots) in enumerate(zip(x.T, self.quantiles, strict=True)):
            values, places = np.unique(column, return_inverse=True)
            # Looked up from both ends, so that a value which ties with several knots gets their middle.
            middle = (np.interp(values, knots, levels) - np.interp(-values, -knots[::-1], -levels[::-1])) / 2
            ranks = np.where(values <= knots[0], 0, np.where(values >= knots[-1], 1, middle))
            if self.normal:
                ranks = np.fromiter(map(NormalDist().inv_cdf, ranks.clip(_EDGE, 1 - _EDGE).tolist()), float)
            scaled[:, index] = ranks[places]
        return scaled


def fit_scaler(x: Array, method: str) -> Transform:
    """One of `SCALERS`, or `none`."""
    if method.startswith("quantile"):
        return Quantiles.fit(x, normal=method == "quantile-normal")
    return Rescale.fit(x, method)


@dataclass(frozen=True)
class Pick:
    """Some of the features."""

    columns: Array

    def transform(self, x: Array) -> Array:
        return x[:, self.columns]


@dataclass(frozen=True)
class Components:
    """Principal components. They are missing in a row that has none of their features."""

    filler: Filled
    weights: Array
    """Features by components."""

    def centred(self, x: Array) -> Array:
        """The features as the weights read them."""
        return self.filler.transform(x) - self.filler.fill

    def transform(self, x: Array) -> Array:
        scores = self.centred(x) @ self.weights
        scores[np.isnan(x).all(axis=1)] = np.nan
        return scores


@dataclass(frozen=True)
class Branches:
    """The `untouched` features, and after them what each of `transforms` makes of its own `columns`."""

    untouched: Array
    columns: list[Array]
    transforms: list[Transform]

    def transform(self, x: Array) -> Array:
        made = [one.transform(x[:, own]) for one, own in zip(self.transforms, self.columns, strict=True)]
        return np.hstack([x[:, self.untouched], *made])
