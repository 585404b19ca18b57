"""Summaries of short arrays, NaN where undefined.

A clip has a few hundred notes, so the cost is in NumPy's calls and not in the arithmetic; these make the fewest.
"""

import math
from collections.abc import Iterable

import numpy as np

from muemo_cli.arrays import Array

Values = dict[str, float]
"""Features by name, without the prefix. One that is left out is undefined."""


def mean(values: Array) -> float:
    """The mean; of truth values, the share that is true."""
    if not len(values):
        return math.nan
    return float(np.count_nonzero(values) if values.dtype.kind == "b" else np.add.reduce(values)) / len(values)


def mean_and_spread(values: Array) -> tuple[float, float]:
    """The mean and the standard deviation."""
    centre = mean(values)
    deviations = values - centre
    return centre, math.sqrt(deviations.dot(deviations) / len(values)) if len(values) else math.nan


def quantiles(values: Array, *levels: float) -> list[float]:
    """The values of nearest rank at some levels from 0 to 1."""
    ordered = values.copy()
    ordered.sort()
    return [float(ordered[round(level * (len(values) - 1))]) if len(values) else math.nan for level in levels]


def shares(names: Iterable[str], amounts: Array) -> Values:
    """Each amount as a share of their sum."""
    total = amounts.sum()
    return dict(zip(names, (amounts / total).tolist(), strict=True)) if total else {}
