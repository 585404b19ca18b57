import numpy as np
import pytest
from sklearn.linear_model import Ridge

from muemo_cli.learn import kernel
from muemo_cli.learn.scaler import AsinhScaler
from muemo_cli.learn.training import Training


def curved(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 3))
    return x, np.sin(2 * x[:, :1]) + x[:, 1:2] ** 2 / 2 + rng.normal(0, 0.1, (rows, 1))


def training(x, y, **rest):
    return Training(x, y, np.arange(len(x)), [f"audio_{n}" for n in range(x.shape[1])], **rest)


def r2(predictor, x, y):
    return 1 - np.mean((predictor.predict(x) - y) ** 2) / y.var()


def test_it_learns_a_curve_that_ridge_cannot():
    assert r2(kernel.fit_kernel(training(*curved(300))), *curved(500, 1)) > 0.85
    assert r2(kernel.fit_ridge(training(*curved(300))), *curved(500, 1)) < 0.3


def test_the_low_rank_form_is_as_good_and_stays_small(monkeypatch):
    exact = kernel.fit_kernel(training(*curved(600)))
    monkeypatch.setattr(kernel, "EXACT_ROWS", 200)
    monkeypatch.setattr(kernel, "LANDMARKS", 150)
    small = kernel.fit_kernel(training(*curved(600)))
    assert len(small.rows) == 150
    assert r2(small, *curved(500, 1)) > r2(exact, *curved(500, 1)) - 0.03


@pytest.mark.parametrize("fit", [kernel.fit_kernel, kernel.fit_ridge])
def test_noise_gives_about_the_mean(fit):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(600, 500)), rng.normal(size=(600, 1))
    assert -0.12 < r2(fit(training(x[:100], y[:100])), x[100:], y[100:]) < 0.02


@pytest.mark.parametrize("fit", [kernel.fit_kernel, kernel.fit_ridge])
def test_a_rating_does_not_depend_on_the_others(fit):
    x, y = curved(80)
    both = fit(training(x, np.hstack([y, 100 * x[:, 2:]])))
    assert both.predict(x)[:, :1] == pytest.approx(fit(training(x, y)).predict(x))


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
def test_ridge_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=shape), rng.normal(size=(shape[0], 1))
    ours = kernel.fit_ridge(training(x, y), alpha=3)
    z = ours.scaler.transform(x).astype(float)
    assert ours.predict(x)[:, 0] == pytest.approx(Ridge(3).fit(z, y[:, 0]).predict(z), abs=1e-6)


def test_classes():
    x, _ = curved(300)
    inside = np.hypot(x[:, 0], x[:, 1]) < 1.2
    fitted = kernel.fit_kernel(training(x[:200], np.eye(2)[inside[:200].astype(int)], classify=True))
    assert np.mean(fitted.predict(x[200:]).argmax(axis=1) == inside[200:]) > 0.85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 2, 5])
@pytest.mark.parametrize("fit", [kernel.fit_kernel, kernel.fit_ridge])
def test_few_rows_and_a_constant_target(fit, rows):
    x, _ = curved(rows)
    assert fit(training(x, np.full((rows, 1), 4.0))).predict(curved(3, 1)[0]) == pytest.approx(4)


@pytest.mark.filterwarnings("error")
def test_scaling_ignores_units_and_tames_outliers_gaps_and_constants():
    x = np.column_stack([np.arange(50.0), np.arange(50.0) * 1e9, np.full(50, 0.1), np.full(50, np.nan)])
    scaler = AsinhScaler.fit(x)
    z = scaler.transform(x)
    assert z[:, 0] == pytest.approx(z[:, 1], abs=1e-5)
    assert z[:, 0].std() == pytest.approx(1, abs=1e-3)
    assert scaler.transform(np.array([[1e300, np.nan, 7, 7]])).tolist() == [[2.5, 0, 0, 0]]
