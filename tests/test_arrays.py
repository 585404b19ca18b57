"""The arithmetic that every package shares."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from muemo_cli.arrays import autocorrelation, moving_mean, pearson

X = np.random.default_rng(0).normal(size=(40, 4)) * [1, 1e-9, 1e9, 1] + [0, 0, 0, 1e6]


def test_pearson_of_series_and_of_columns():
    assert pearson(X[:, 0], X[:, 3]) == pytest.approx(stats.pearsonr(X[:, 0], X[:, 3]).statistic)
    assert pearson(X, X[:, :2]) == pytest.approx(np.corrcoef(X.T)[:, :2])
    assert pearson(X, X[:, 1]) == pytest.approx(np.corrcoef(X.T)[1])
    assert pearson(np.arange(3, dtype=np.uint8), np.array([True, True, False])) == pytest.approx(-(0.75**0.5))


def test_pearson_uses_the_rows_that_have_both():
    gaps = np.where(np.random.default_rng(1).random(X.shape) < 0.3, np.nan, X)
    assert pearson(gaps, gaps) == pytest.approx(pd.DataFrame(gaps).corr().to_numpy())


@pytest.mark.parametrize(
    ("a", "b"),
    [([], []), ([1], [2]), ([0.1] * 3, [1, 2, 3]), ([0.1, 0.1, 0.1, 7], [1, 2, 3, np.nan]), ([np.nan] * 2, [1, 2])],
)
def test_pearson_is_undefined_without_variation(a, b):
    assert np.isnan(pearson(np.array(a), np.array(b)))


@pytest.mark.parametrize("size", [1, 4, 7, 60])
def test_moving_mean(size):
    shrinking = pd.DataFrame(X).rolling(size, center=True, min_periods=1).mean().to_numpy()
    assert moving_mean(X, size) == pytest.approx(shrinking)
    assert moving_mean(X[:, 0], size, reflect=True) == pytest.approx(
        ndimage.uniform_filter1d(X[:, 0], size, mode="mirror")
    )


def test_autocorrelation():
    sums = np.correlate(X[:, 0], X[:, 0], "full")[len(X) - 1 :]
    assert autocorrelation(X.T, 30)[0] == pytest.approx(sums[:30] / sums[0])
    assert np.isnan(autocorrelation(np.zeros(8), 3)).all()
