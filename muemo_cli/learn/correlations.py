"""Correlations of features with a target, and their tests. An undefined value is NaN."""

from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.metrics import correlation_p, pearson

CORRECTIONS = ("holm", "bonferroni", "fdr")


class Correlations(NamedTuple):
    """One value for each feature."""

    r: Array
    n: Array
    """The independent cases that have the feature, on which `p` rests."""
    p: Array


def correlate(x: Array, y: Array, cases: Array, *, ranks: bool = False) -> Correlations:
    """Each column of `x` with `y`, over the rows that have both: Pearson's r or, with `ranks`, Spearman's.

    Rows with one number in `cases` count once in the test.
    """
    found, everyone = [], len(np.unique(cases))
    for column in x.T:
        known = np.isfinite(column) & np.isfinite(y)
        pair = [_ranks(values[known]) if ranks else values[known] for values in (column, y)]
        r = pearson(*pair) if known.sum() > 2 else np.nan
        n = everyone if known.all() else len(np.unique(cases[known]))
        found.append((r, n, correlation_p(r, n)))
    return Correlations(*map(np.array, zip(*found, strict=True)))


def corrected(p: Array, method: str) -> Array:
    """P values allowing for all the defined ones: Holm's, Bonferroni's, or Benjamini and Hochberg's (`fdr`)."""
    tests = int(np.isfinite(p).sum())
    order = np.argsort(p)[:tests]
    result, rising, place = np.full(len(p), np.nan), p[order], np.arange(tests)
    if method == "holm":
        result[order] = np.maximum.accumulate(rising * (tests - place))
    elif method == "fdr":
        result[order] = np.minimum.accumulate((rising * tests / (place + 1))[::-1])[::-1]
    else:
        result[order] = rising * tests
    return np.minimum(result, 1)


def _ranks(values: Array) -> Array:
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[codes]
