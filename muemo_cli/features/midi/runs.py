"""Statistics of many short series at once. They lie end to end in one array, and an undefined value is NaN.

A window holds a few dozen notes, so one NumPy call for each window would cost far more than the arithmetic.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from muemo_cli.arrays import Array, ratio

Values = dict[str, Array]
"""Features by name, without the prefix: a value for each passage."""


class Runs:
    """Which of `size` series each item of an array belongs to. Each statistic has a value for each series."""

    def __init__(self, row: Array, size: int) -> None:
        self.row, self.size = row, size
        self.count = np.bincount(row, minlength=size)
        self._divisor = np.where(self.count, self.count, np.nan)

    @classmethod
    def of_ranges(cls, firsts: Array, ends: Array) -> tuple[Array, "Runs"]:
        """Each range of whole numbers, one after another."""
        runs = cls(np.arange(len(firsts)).repeat(ends - firsts), len(firsts))
        return firsts[runs.row] + runs.rank, runs

    @cached_property
    def first(self) -> Array:
        """Where each series begins."""
        return self.count.cumsum() - self.count

    @cached_property
    def rank(self) -> Array:
        """Each item's place in its series."""
        return np.arange(len(self.row)) - self.first[self.row]

    @cached_property
    def followed(self) -> Array:
        """The items that have another after them in their series."""
        return (self.row[1:] == self.row[:-1]).nonzero()[0]

    @cached_property
    def pairs(self) -> "Runs":
        """The runs of those items."""
        return self.take(self.followed)

    def take(self, which: Array) -> "Runs":
        """The runs of some of the items, in order."""
        return Runs(self.row[which], self.size)

    def steps(self, values: Array) -> Array:
        """The change from each value to the next: one for each of `pairs`."""
        return values[self.followed + 1] - values[self.followed]

    def last(self, values: Array) -> Array:
        """The last values."""
        return np.append(values, np.nan)[np.where(self.count, self.first + self.count - 1, -1)]

    def sum(self, values: Array) -> Array:
        """The sums."""
        return np.bincount(self.row, values, self.size)

    def mean(self, values: Array) -> Array:
        """The means; of truth values, the shares that are true."""
        return self.sum(values) / self._divisor

    def centred(self, values: Array) -> Array:
        """Each value less the mean of its series."""
        return values - self.mean(values)[self.row]

    def spread(self, values: Array) -> Array:
        """The standard deviations."""
        return np.sqrt(self.mean(self.centred(values) ** 2))

    def correlation(self, one: Array, other: Array) -> Array:
        """Pearson's r within each series."""
        one, other = self.centred(one), self.centred(other)
        scale = np.sqrt(self.sum(one * one) * self.sum(other * other))
        return self.sum(one * other) / np.where(scale > 1e-9, scale, np.nan)

    def quantiles(self, values: Array, *levels: float) -> Array:
        """The values of nearest rank at some levels from 0 to 1: (levels, series)."""
        ordered = np.append(values[np.lexsort((values, self.row))], np.nan)
        places = self.first + np.multiply.outer(levels, self.count - 1).round().astype(int)
        return ordered[np.where(self.count, places, -1)]

    def tally(self, kinds: Array, size: int, weights: Array | None = None) -> Array:
        """How many items, or how much weight, there is of each of `size` kinds: (series, kinds)."""
        return np.bincount(self.row * size + kinds, weights, self.size * size).reshape(-1, size)


def shares(names: Iterable[str], amounts: Array) -> Values:
    """Each column of amounts as a share of its row's sum."""
    return dict(zip(names, ratio(amounts.T, amounts.sum(axis=1)), strict=True))
