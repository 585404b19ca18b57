"""Scores of predictions, each beside the score of a constant guess. An undefined score is NaN."""

from collections.abc import Callable, Sequence

import numpy as np

from muemo_cli.arrays import Array, ratio

RESAMPLES = 1000


def pearson(a: Array, b: Array) -> float:
    """The correlation of two series."""
    if not np.ptp(a) or not np.ptp(b):
        return np.nan
    a, b = a - a.mean(), b - b.mean()
    return float(np.clip(a @ b / np.sqrt((a @ a) * (b @ b)), -1, 1))


def r2(true: Array, predicted: Array) -> float:
    """The coefficient of determination: one minus the squared error over the variance."""
    return float(1 - np.mean((true - predicted) ** 2) / true.var()) if np.ptp(true) else np.nan


def rating_scores(true: Array, predicted: Array, guess: Array, factors: Sequence[Array], seed: int) -> dict[str, float]:
    """R² with its 95% interval over the groups in `factors`, RMSE and r. `guess` is the training rows' mean."""
    centred, errors = true - true.mean(), (true - predicted) ** 2

    def resampled(count: Array, total: Array, squares: Array, error: Array) -> Array:
        spread = squares - ratio(total**2, count)
        return 1 - ratio(error, np.where(spread > 1e-12 * squares, spread, 0))

    low, high = interval(resampled, [centred, centred**2, errors], factors, seed)
    return {
        "r2": r2(true, predicted),
        "r2_low": low,
        "r2_high": high,
        "rmse": float(np.sqrt(errors.mean())),
        "r": pearson(true, predicted),
        "r2_baseline": r2(true, guess),
        "rmse_baseline": float(np.sqrt(np.mean((true - guess) ** 2))),
    }


def class_scores(true: Array, predicted: Array, factors: Sequence[Array], seed: int) -> dict[str, float]:
    """Accuracy with its 95% interval, macro F1 and Matthews' correlation, for classes numbered from 0.

    The baseline is the best constant guess: the commonest class among these rows.
    """
    size, rows = max(true.max(), predicted.max()) + 1, float(len(true))
    actual, called, hits = (
        np.bincount(codes, minlength=size).astype(float) for codes in (true, predicted, true[true == predicted])
    )
    spread = np.sqrt((rows**2 - called @ called) * (rows**2 - actual @ actual))
    low, high = interval(lambda count, right: ratio(right, count), [true == predicted], factors, seed)
    return {
        "accuracy": float(hits.sum() / rows),
        "macro_f1": float(np.nanmean(ratio(2 * hits, actual + called))),
        "mcc": float(ratio(hits.sum() * rows - actual @ called, spread)),
        "accuracy_low": low,
        "accuracy_high": high,
        "accuracy_baseline": float(actual.max() / rows),
    }


def share_scores(true: Array, predicted: Array, guess: Array) -> dict[str, float]:
    """`top1`, `top3`, `cosine`, `mae` and `mse` of rows of shares, each followed by `<name>_baseline` for `guess`.

    `guess` is the training rows' mean: one row, or one for each row. `top3` is the overlap of the three largest shares
    (Ciborowski et al. 2021). `mae` and `mse` are means over rows and shares; times the number of shares, they are sums.
    """
    own, constant = (share_rows(true, np.broadcast_to(shares, true.shape)) for shares in (predicted, guess))
    return {
        name + ending: float(rows[name].mean()) for name in own for ending, rows in (("", own), ("_baseline", constant))
    }


def share_rows(true: Array, predicted: Array) -> dict[str, Array]:
    """Each row's scores for `share_scores`."""
    lengths = np.linalg.norm(true, axis=1) * np.linalg.norm(predicted, axis=1)
    return {
        "top1": _overlap(true, predicted, 1),
        "top3": _overlap(true, predicted, 3),
        "cosine": ratio((true * predicted).sum(axis=1), lengths),
        "mae": np.abs(true - predicted).mean(axis=1),
        "mse": ((true - predicted) ** 2).mean(axis=1),
    }


def _overlap(true: Array, predicted: Array, top: int) -> Array:
    """The part of the `top` largest true shares that is among the `top` largest predicted ones.

    True shares that tie for the last place can each fill it. A share of zero has no place, so a row with fewer
    emotions than places is scored on those that it has.
    """
    places = np.minimum((true > 0).sum(axis=1), top)
    last = np.take_along_axis(-np.sort(-true, axis=1), np.maximum(places - 1, 0)[:, None], axis=1)
    picked = np.take_along_axis(true, np.argsort(-predicted, axis=1, kind="stable")[:, :top], axis=1)
    tied = np.minimum((picked == last).sum(axis=1), places - (true > last).sum(axis=1))
    return ratio((picked > last).sum(axis=1) + tied, places)


def interval(
    score: Callable[..., Array], values: Sequence[Array], factors: Sequence[Array], seed: int
) -> tuple[float, float]:
    """A 95% bootstrap interval for `score(number of rows, *sums of values)`.

    Whole groups are resampled. Two crossed factors are resampled apart (Owen's pigeonhole bootstrap).
    """
    levels = [np.unique(factor, return_inverse=True)[1] for factor in factors]
    sizes = [int(codes.max()) + 1 for codes in levels]
    if min(sizes) < 2:
        return np.nan, np.nan
    cells, cell_of = np.unique(np.ravel_multi_index(levels, sizes), return_inverse=True)
    sums = np.stack([np.bincount(cell_of, weights) for weights in (None, *values)]).astype(float)
    random, totals = np.random.default_rng(seed), np.empty((RESAMPLES, len(sums)))
    members = np.unravel_index(cells, sizes)
    for row in totals:
        weights = np.ones(len(cells))
        for size, member in zip(sizes, members, strict=True):
            weights *= np.bincount(random.integers(size, size=size), minlength=size)[member]
        row[:] = sums @ weights
    scores = score(*totals.T)
    scores = scores[np.isfinite(scores)]
    low, high = np.quantile(scores, [0.025, 0.975]) if len(scores) else (np.nan, np.nan)
    return float(low), float(high)


def paired_tests(own: Array, best: Array, test_over_train: float) -> dict[str, float]:
    """Tests of one method's scores against another's, fold by fold.

    `t`, `p` and `d` (over the pooled SD) are the paired test of Xu et al. (2021). Folds share training rows, which
    makes that test too eager; `t_corrected` and `p_corrected` allow for it (Nadeau & Bengio 2003).
    """
    from scipy.special import stdtr

    gaps, folds = own - best, len(own)
    if folds < 2:
        return dict.fromkeys(("t", "p", "d", "t_corrected", "p_corrected"), np.nan)
    t, corrected = (
        float(ratio(gaps.mean(), np.sqrt(gaps.var(ddof=1) * (1 / folds + overlap)))) for overlap in (0, test_over_train)
    )
    return {
        "t": t,
        "p": float(2 * stdtr(folds - 1, -abs(t))),
        "d": float(ratio(gaps.mean(), np.sqrt((own.var(ddof=1) + best.var(ddof=1)) / 2))),
        "t_corrected": corrected,
        "p_corrected": float(2 * stdtr(folds - 1, -abs(corrected))),
    }


def correlation_p(r: float, independent: int) -> float:
    """The two-sided p of a correlation among so many independent cases."""
    from scipy.special import betainc

    return float(betainc((independent - 2) / 2, 0.5, 1 - r**2)) if independent > 2 else np.nan
