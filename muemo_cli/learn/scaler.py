"""Putting every feature on one scale, whatever its unit, skew or outliers."""

from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import Array

_SAMPLE_ROWS = 5000
_BLOCK = 4096
_REACH = 2.5


@dataclass(frozen=True)
class AsinhScaler:
    """Z-scores that are linear over a feature's usual range, logarithmic in its tails, and never beyond 2.5.

    A missing value goes to the mean, and a feature that never varied in training is always 0.
    """

    median: Array
    width: Array
    centre: Array
    gain: Array

    @classmethod
    def fit(cls, x: Array) -> "AsinhScaler":
        """Learn the scales from rows by features."""
        ordered = np.sort(x[:: -(-len(x) // _SAMPLE_ROWS)], axis=0)
        known = np.isfinite(ordered).sum(axis=0)
        ranks = np.round(np.outer([0, 0.15, 0.5, 0.85, 1], np.maximum(known - 1, 0))).astype(int)
        least, low, median, high, most = np.nan_to_num(np.take_along_axis(ordered, ranks, axis=0))
        varies = most - least > 1e-12 * np.abs(median)
        width = np.where(high > low, high - low, np.where(varies, most - least, 1))
        bent = np.arcsinh((ordered - median) / width)
        centre = np.nansum(bent, axis=0) / np.maximum(known, 1)
        spread = np.sqrt(np.nansum((bent - centre) ** 2, axis=0) / np.maximum(known, 1))
        return cls(median, width, centre, varies / np.where(varies, spread, 1))

    def transform(self, x: Array) -> Array:
        """Rows by features, as float32 scores."""
        scores = np.empty(x.shape, np.float32)
        for at in range(0, len(x), _BLOCK):
            bent = np.arcsinh(((x[at : at + _BLOCK] - self.median) / self.width).clip(-1e30, 1e30).astype(np.float32))
            scores[at : at + _BLOCK] = np.nan_to_num(((bent - self.centre) * self.gain).clip(-_REACH, _REACH))
        return scores
