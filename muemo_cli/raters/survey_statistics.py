"""The statistics of a survey with categorical answers (Ciborowski et al. 2021, Tables 4, 6 and 7)."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr

from muemo_cli.arrays import Array, pearson, ratio


class Pairs(NamedTuple):
    """A chi-square test for each pair of items."""

    first: Array
    second: Array
    chi2: Array
    df: Array
    p: Array
    min_expected: Array
    """The smallest expected count. Below about 5, p is approximate."""


def tally(items: Array, answers: Array, shape: tuple[int, int]) -> Array:
    """Items by categories: how often each was chosen. An answer of -1 is a blank."""
    given = answers >= 0
    return np.bincount(items[given] * shape[1] + answers[given], minlength=shape[0] * shape[1]).reshape(shape)


def shares(counts: Array) -> Array:
    """Each row of counts as parts of 1."""
    return ratio(counts, counts.sum(axis=1, keepdims=True))


def pair_tests(counts: Array) -> Pairs:
    """Whether two items drew different answers: Pearson's test, uncorrected, on the categories that either drew."""
    first, second = np.triu_indices(len(counts), 1)
    sizes = counts.sum(axis=1, keepdims=True)
    pooled = counts[first] + counts[second]
    used, rates = pooled > 0, shares(pooled)
    chi2 = np.zeros(len(first))
    for side in (first, second):
        expected = sizes[side] * rates
        chi2 += np.where(used, ratio((counts[side] - expected) ** 2, expected), 0).sum(axis=1)
    df = np.maximum(used.sum(axis=1) - 1, 0)
    least = np.where(used, np.minimum(sizes[first], sizes[second]) * rates, np.inf).min(axis=1)
    # Two items that drew one and the same answer from everyone do not differ.
    return Pairs(first, second, chi2, df, np.where((df == 0) & (chi2 == 0), 1, chdtrc(np.maximum(df, 1), chi2)), least)


def correlations(left: Array, right: Array) -> tuple[Array, Array]:
    """Pearson's r between each column of `left` and each of `right`, over three or more rows, and its two-sided p."""
    r, degrees = pearson(left, right), len(left) - 2
    with np.errstate(divide="ignore"):
        return r, 2 * stdtr(degrees, -np.abs(r) * np.sqrt(degrees / (1 - r**2)))
