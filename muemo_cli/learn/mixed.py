"""The `mixed` learner: ridge regression for ratings that change within recordings.

Most of a trace's variance lies between recordings, so plain regression learns little of how a rating moves. Here each
recording has a random intercept: part of its mean is taken from its features and ratings before the fit, as in
generalised least squares. Each recording counts the same, however long it is. And since a listener starts from the
middle of the scale, predictions may start nearer the mean, and settle.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.learn.context import ELAPSED
from muemo_cli.learn.folds import inner_splits
from muemo_cli.learn.kernel import Ridge
from muemo_cli.learn.metrics import recording_means
from muemo_cli.learn.scaler import AsinhScaler
from muemo_cli.learn.training import Training

_DEMEANING = (0.0, 0.5, 0.8)
"""The parts of a recording's mean to try taking away. With 0, this is plain ridge regression."""
_PENALTIES = 10.0 ** np.arange(-2, 3.1, 0.5)
"""For each feature."""
_HESITATIONS = (0.0, 0.15, 0.3)
_SETTLING_SECONDS = 8.0
"""Listeners take about this long to reach a steady rating."""
_TUNING_FOLDS = 3


@dataclass(frozen=True)
class Settling:
    """A ridge regression whose outputs start nearer to `centre`."""

    ridge: Ridge
    clock: int
    """The feature that holds the seconds since a recording's first window."""
    centre: Array
    hesitation: Array
    """For each output, the part of its distance from `centre` that is withheld at first."""

    def predict(self, x: Array) -> Array:
        return _settled(self.ridge.predict(x), self.centre, self.hesitation, x[:, self.clock])


def fit_mixed(data: Training, *, seed: int = 0, alpha: float | None = None) -> Ridge | Settling:
    """Tune each rating on inner folds, for the largest sum of R² and the mean r within recordings."""
    scaler = AsinhScaler.fit(data.x)
    z, y = scaler.transform(data.x), data.y
    recordings = np.arange(len(y)) if data.recordings is None else np.unique(data.recordings, return_inverse=True)[1]
    clock = next((index for index, name in enumerate(data.features) if name.endswith(ELAPSED)), None)
    elapsed = np.full(len(y), np.inf) if clock is None else data.x[:, clock]
    penalties = _PENALTIES * z.shape[1] if alpha is None else np.array([alpha])
    demeanings = _DEMEANING if len(y) > recordings.max() + 1 else _DEMEANING[:1]
    unseen = np.zeros((len(demeanings), len(penalties), *y.shape))
    splits = inner_splits(data, seed, _TUNING_FOLDS)
    for split in splits:
        fits = _fits(z[split.train], y[split.train], recordings[split.train], demeanings, penalties)
        for outputs, (weights, offsets) in zip(unseen, fits, strict=True):
            outputs[:, split.test] = z[split.test] @ weights + offsets[:, None]
    centre, settings = y.mean(axis=0), list(product(range(len(demeanings)), range(len(penalties)), _HESITATIONS))
    merits = [_merit(y, _settled(unseen[d, p], centre, h, elapsed), recordings) for d, p, h in settings]
    best = [settings[index] if splits else (0, len(penalties) // 2, 0.0) for index in np.argmax(merits, axis=0)]
    chosen = sorted({demeaning for demeaning, _, _ in best})
    final = dict(zip(chosen, _fits(z, y, recordings, [demeanings[d] for d in chosen], penalties), strict=True))
    weights = np.column_stack([final[d][0][p, :, output] for output, (d, p, _) in enumerate(best)])
    offsets = np.array([final[d][1][p, output] for output, (d, p, _) in enumerate(best)])
    ridge = Ridge(scaler, weights, offsets)
    return ridge if clock is None else Settling(ridge, clock, centre, np.array([h for _, _, h in best]))


def _fits(
    z: Array, y: Array, recordings: Array, demeanings: Sequence[float], penalties: Array
) -> Iterator[tuple[Array, Array]]:
    """For each demeaning, penalties by features by outputs of weights, and penalties by outputs of offsets."""
    _, first, recordings, sizes = np.unique(recordings, return_index=True, return_inverse=True, return_counts=True)
    both = np.hstack([z, y - y.mean(axis=0)], dtype=np.float32)
    means = recording_means(both, recordings)[first]
    grand = means.mean(axis=0)
    both -= means[recordings]
    both *= np.sqrt(sizes.mean() / sizes)[recordings, None]
    within, between = both.T @ both, sizes.mean() * (means - grand).T @ (means - grand)
    width = z.shape[1]
    for demeaning in demeanings:
        scatter = within + (1 - demeaning) ** 2 * between
        values, vectors = np.linalg.eigh(scatter[:width, :width].astype(np.float32))
        rotated = vectors.T @ scatter[:width, width:]
        weights = vectors @ (rotated / (np.maximum(values, 0)[:, None] + penalties[:, None, None]))
        yield weights, y.mean(axis=0) + grand[width:] - grand[:width] @ weights


def _settled(outputs: Array, centre: Array, hesitation: Array | float, elapsed: Array) -> Array:
    unsettled = np.nan_to_num(np.exp(-np.maximum(elapsed, 0) / _SETTLING_SECONDS))[:, None]
    return outputs - hesitation * unsettled * (outputs - centre)


def _merit(y: Array, outputs: Array, recordings: Array) -> Array:
    """For each rating, R² plus the mean r within recordings."""
    merits = 1 - ratio(((y - outputs) ** 2).mean(axis=0), y.var(axis=0))
    for index, pair in enumerate(zip(y.T, outputs.T, strict=True)):
        a, b = (own - (np.bincount(recordings, own) / np.bincount(recordings))[recordings] for own in pair)
        products, squares_a, squares_b = (np.bincount(recordings, own) for own in (a * b, a * a, b * b))
        merits[index] += np.nan_to_num(ratio(products, np.sqrt(squares_a * squares_b))).mean()
    return np.nan_to_num(merits)
