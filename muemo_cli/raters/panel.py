"""The ratings on one scale, and their summaries by item."""

from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import Array, ratio


@dataclass(frozen=True)
class Panel:
    """A rating in each place of three arrays. Items and raters are whole numbers from 0; not all need occur."""

    items: Array
    raters: Array | None
    """None where it is not known who gave which rating."""
    values: Array

    def take(self, rows: Array) -> "Panel":
        """Some of the ratings."""
        return Panel(self.items[rows], None if self.raters is None else self.raters[rows], self.values[rows])

    def compact(self) -> "Panel":
        """With items and raters renumbered, so that all occur."""
        raters = None if self.raters is None else np.unique(self.raters, return_inverse=True)[1]
        return Panel(np.unique(self.items, return_inverse=True)[1], raters, self.values)

    def once_each(self) -> "Panel":
        """Without missing values, and with a rater's repeated ratings of an item averaged."""
        known = self.take(np.isfinite(self.values))
        if known.raters is None or not len(known.values):
            return known
        width = known.raters.max() + 1
        pairs, codes = np.unique(known.items * width + known.raters, return_inverse=True)
        return Panel(pairs // width, pairs % width, means_by(codes, known.values))


def means_by(codes: Array, values: Array, size: int = 0) -> Array:
    """The mean of the values with each code."""
    return ratio(np.bincount(codes, values, size), np.bincount(codes, minlength=size))


def centred_by(codes: Array, values: Array) -> Array:
    """Each value less the mean of those with its code. Differences that are only rounding error are exactly 0."""
    differences = values - means_by(codes, values)[codes]
    return np.where(np.abs(differences) > 1e-12 * np.abs(values).max(initial=0), differences, 0)


def summarise(panel: Panel, size: int) -> tuple[Array, Array, Array]:
    """The mean, sample SD and number of ratings of each of `size` items."""
    n = np.bincount(panel.items, minlength=size)
    squares = np.bincount(panel.items, centred_by(panel.items, panel.values) ** 2, size)
    return means_by(panel.items, panel.values, size), np.sqrt(ratio(squares, np.maximum(n - 1, 0))), n
