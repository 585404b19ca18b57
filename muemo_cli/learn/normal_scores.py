"""Putting every feature on one bell-shaped scale, whatever its unit, skew or outliers."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from muemo_cli.arrays import Array

_KNOTS = 25
_REACH = 2.5


@dataclass(frozen=True)
class NormalScores:
    """Maps each feature's training quantiles to those of a standard normal. A missing value goes to the middle."""

    quantiles: Array
    """Features by knots."""
    scores: Array
    """The score at each knot. Tied knots share the mean of their scores."""

    @classmethod
    def fit(cls, x: Array) -> "NormalScores":
        """Learn the map from rows by features."""
        scores = np.linspace(-_REACH, _REACH, _KNOTS)
        levels = np.array([NormalDist().cdf(score) for score in scores])
        quantiles = np.zeros((x.shape[1], _KNOTS))
        for index, column in enumerate(x.T):
            known = np.sort(column[np.isfinite(column)])
            if len(known):
                quantiles[index] = np.interp(levels * (len(known) - 1), np.arange(len(known)), known)
        tied = quantiles[:, :, None] == quantiles[:, None, :]
        return cls(quantiles, tied @ scores / tied.sum(axis=2))

    def transform(self, x: Array) -> Array:
        """Rows by features, as float32 normal scores."""
        result = np.empty(x.shape, np.float32, order="F")
        for index, column in enumerate(x.T):
            result[:, index] = np.interp(column, self.quantiles[index], self.scores[index])
        return np.nan_to_num(result, copy=False)
