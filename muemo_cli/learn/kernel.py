"""The `kernel` and `ridge` learners: penalised least squares that choose their own penalty on the training rows."""

from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.folds import group_folds
from muemo_cli.learn.normal_scores import NormalScores
from muemo_cli.learn.training import Training

EXACT_ROWS = 2000
"""With more rows than this, the kernel is approximated from this many of them (Nyström)."""

_PENALTIES = np.geomspace(0.003, 30, 9)
_BLOCK = 4096


@dataclass(frozen=True)
class KernelRidge:
    """A weighted sum of likenesses to stored rows."""

    scaler: NormalScores
    centres: Array
    gamma: float
    weights: Array
    offset: Array

    def predict(self, x: Array) -> Array:
        z = self.scaler.transform(x)
        blocks = [_likeness(z[at : at + _BLOCK], self.centres, self.gamma) @ self.weights for at in _starts(z)]
        return np.concatenate(blocks) + self.offset


@dataclass(frozen=True)
class Ridge:
    """A weighted sum of the features' normal scores."""

    scaler: NormalScores
    weights: Array
    offset: Array

    def predict(self, x: Array) -> Array:
        return self.scaler.transform(x) @ self.weights + self.offset


def fit_kernel(data: Training, *, seed: int = 0, gamma: float = 0.25, alpha: float | None = None) -> KernelRidge:
    """Kernel ridge regression with a Gaussian kernel on normal scores."""
    scaler = NormalScores.fit(data.x)
    z, offset = scaler.transform(data.x), data.y.mean(axis=0)
    centres = z[np.sort(np.random.default_rng(seed).permutation(len(z))[:EXACT_ROWS])]
    values, vectors = np.linalg.eigh(_likeness(centres, centres, gamma))
    basis = vectors[:, values > 1e-6] / np.sqrt(values[values > 1e-6])
    mapped = np.concatenate([_likeness(z[at : at + _BLOCK], centres, gamma) @ basis for at in _starts(z)])
    weights = _penalised(mapped, data.y - offset, data.groups, seed, _PENALTIES if alpha is None else [alpha])
    return KernelRidge(scaler, centres, gamma, basis @ weights, offset)


def fit_ridge(data: Training, *, seed: int = 0, alpha: float | None = None) -> Ridge:
    """Ridge regression on normal scores."""
    scaler = NormalScores.fit(data.x)
    z, offset = scaler.transform(data.x).astype(float), data.y.mean(axis=0)
    penalties = _PENALTIES * z.shape[1] if alpha is None else [alpha]
    weights = _penalised(z - z.mean(axis=0), data.y - offset, data.groups, seed, penalties)
    return Ridge(scaler, weights, offset - z.mean(axis=0) @ weights)


def _penalised(x: Array, y: Array, groups: Array, seed: int, penalties: Array | list[float]) -> Array:
    gram, cross = x.T @ x, x.T @ y
    folds = group_folds(groups, 5, seed)
    errors = np.zeros((len(penalties), y.shape[1]))
    for fold in np.unique(folds):
        held, truth = x[folds == fold], y[folds == fold]
        values, vectors = np.linalg.eigh(gram - held.T @ held)
        left, right = held @ vectors, vectors.T @ (cross - held.T @ truth)
        errors += [((left / (values + penalty) @ right - truth) ** 2).sum(axis=0) for penalty in penalties]
    values, vectors = np.linalg.eigh(gram)
    return vectors @ (vectors.T @ cross / (values[:, None] + np.asarray(penalties)[errors.argmin(axis=0)]))


def _likeness(a: Array, b: Array, gamma: float) -> Array:
    a, b = a.astype(float), b.astype(float)
    squares = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return np.exp(-gamma * np.maximum(squares, 0) / a.shape[1])


def _starts(rows: Array) -> range:
    return range(0, max(len(rows), 1), _BLOCK)
