"""The ratings on one scale, and their summaries by item."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from muemo_cli.arrays import Array, ratio


@dataclass(frozen=True)
class Panel:
    """A rating in each place of three arrays. Items and raters are whole numbers from 0; not all need occur."""

    items: Array
    raters: Array | None
    """None where it is not known who gave which rating."""
    values: Array

    @cached_property
    def counts(self) -> Array:
        """The number of ratings of each item."""
        return np.bincount(self.items)

    @cached_property
    def deviations(self) -> Array:
        """Each rating less its item's mean."""
        return centred_by(self.items, self.values)

    def shared(self) -> "Panel":
        """Without the items that have only one rating."""
        return self.take(self.counts[self.items] > 1) if (self.counts == 1).any() else self

    def take(self, rows: Array) -> "Panel":
        """The ratings where `rows` is true."""
        if rows.all():
            return self
        return Panel(self.items[rows], None if self.raters is None else self.raters[rows], self.values[rows])

    def compact(self) -> "Panel":
        """With items and raters renumbered, so that all occur."""
        raters = None if self.raters is None else renumbered(self.raters)[1]
        return Panel(renumbered(self.items)[1], raters, self.values)

    def once_each(self) -> "Panel":
        """Without missing values, and with a rater's repeated ratings of an item averaged."""
        known = self.take(np.isfinite(self.values))
        if known.raters is None or not len(known.values):
            return known
        width = known.raters.max() + 1
        pairs, codes = renumbered(known.items * width + known.raters)
        if len(pairs) == len(codes):
            return known
        return Panel(pairs // width, pairs % width, means_by(codes, known.values))


def renumbered(codes: Array) -> tuple[Array, Array]:
    """The distinct codes in order, and each code's place among them. Dense codes need no sorting."""
    if not len(codes) or codes.max() > 8 * len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.zeros(codes.max() + 1, dtype=bool)
    occurs[codes] = True
    return np.flatnonzero(occurs), codes if occurs.all() else (occurs.cumsum() - 1)[codes]


def means_by(codes: Array, values: Array, size: int = 0) -> Array:
    """The mean of the values with each code."""
    return ratio(np.bincount(codes, values, size), np.bincount(codes, minlength=size))


def centred_by(codes: Array | None, values: Array) -> Array:
    """Each value less the mean of those with its code, or of all. What is only rounding error is exactly 0."""
    differences: Array = values - (values.mean() if codes is None else means_by(codes, values)[codes])
    differences[np.abs(differences) <= 1e-12 * max(values.max(initial=0), -values.min(initial=0))] = 0
    return differences


def summarise(panel: Panel, size: int) -> tuple[Array, Array, Array]:
    """The mean, sample SD and number of ratings of each of `size` items."""
    n = np.bincount(panel.items, minlength=size)
    squares = np.bincount(panel.items, panel.deviations**2, size)
    return means_by(panel.items, panel.values, size), np.sqrt(ratio(squares, np.maximum(n - 1, 0))), n
