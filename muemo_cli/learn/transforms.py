"""Fitted changes to features. All but `Filled` leave a missing value missing."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from muemo_cli.arrays import Array, ratio

SCALERS = ("standard", "minmax", "maxabs", "quantile-uniform", "quantile-normal")
_QUANTILES = 1000
_EDGE = 1e-7


class Transform(Protocol):
    """A dataclass of arrays, listed in `model_file.PARTS`."""

    def transform(self, x: Array) -> Array:
        """Rows by new features, from rows by old ones."""


def moments(x: Array) -> tuple[Array, Array]:
    """Each column's mean and SD over its known values. The mean of none is 0, and the SD of a constant is exactly 0."""
    known = ~np.isnan(x)
    counts = np.maximum(known.sum(axis=0), 1)
    mean = x.sum(axis=0, where=known) / counts
    squares = x - mean
    np.square(squares, out=squares)
    low, high = extremes(x)
    return mean, np.where(high > low, np.sqrt(squares.sum(axis=0, where=known) / counts), 0)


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
        elif method == "minmax":
            shift, high = extremes(x)
            scale = high - shift
        elif method == "maxabs":
            scale = np.abs(extremes(x)).max(axis=0)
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
        return cls(scaler, scaler.transform(moments(x)[0]))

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
        """Learn from rows by features."""
        levels = np.linspace(0, 1, min(max(len(x), 2), _QUANTILES))
        quantiles = np.zeros((x.shape[1], len(levels)))
        for index, column in enumerate(x.T):
            if len(known := np.sort(column[~np.isnan(column)])):
                quantiles[index] = np.interp(levels * (len(known) - 1), np.arange(len(known)), known)
        return cls(quantiles, normal)

    def transform(self, x: Array) -> Array:
        levels, ranks = np.linspace(0, 1, self.quantiles.shape[1]), np.empty(x.shape, order="F")
        for index, (column, knots) in enumerate(zip(x.T, self.quantiles, strict=True)):
            # Looked up from both ends, so that a value which ties with several knots gets their middle.
            middle = (np.interp(column, knots, levels) - np.interp(-column, -knots[::-1], -levels[::-1])) / 2
            ranks[:, index] = np.where(column <= knots[0], 0, np.where(column >= knots[-1], 1, middle))
        if not self.normal:
            return ranks
        from scipy.special import ndtri

        return ndtri(np.clip(ranks, _EDGE, 1 - _EDGE))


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

    def transform(self, x: Array) -> Array:
        scores = (self.filler.transform(x) - self.filler.fill) @ self.weights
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


def correlations(a: Array, b: Array) -> Array:
    """Columns of `a` by columns of `b`, each pair over the rows that have both; 0 where that is undefined."""
    a, b = (Rescale.fit(x, "standard").transform(x) for x in (a, b))
    if not np.isnan(a).any() and not np.isnan(b).any():
        return a.T @ b / len(a)
    in_a, in_b = (np.isfinite(x).astype(float) for x in (a, b))
    a, b = np.nan_to_num(a), np.nan_to_num(b)
    rows, sum_a, sum_b = in_a.T @ in_b, a.T @ in_b, in_a.T @ b
    spread = (rows * ((a**2).T @ in_b) - sum_a**2) * (rows * (in_a.T @ b**2) - sum_b**2)
    r = ratio(rows * (a.T @ b) - sum_a * sum_b, np.sqrt(np.where((spread > 1e-9) & (rows > 2), spread, 0)))
    return np.nan_to_num(r)
