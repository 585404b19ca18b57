"""The `svr` and `knn` learners, which both predict from stored rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.training import Training

_DISTANCES = 1 << 22


@dataclass(frozen=True)
class SupportVectors:
    """A weighted sum of Gaussian likenesses. With `classes`, each pair of them has a sum, and a vote."""

    vectors: Array
    gamma: float
    weights: Array
    offset: Array
    classes: int = 0

    def predict(self, x: Array) -> Array:
        blocks = [np.exp(-self.gamma * squares) @ self.weights for squares in _distances(x, self.vectors)]
        sums = np.concatenate(blocks) + self.offset
        if not self.classes:
            return sums
        votes = np.zeros((len(x), self.classes))
        for (one, other), first_wins in zip(combinations(range(self.classes), 2), sums.T > 0, strict=True):
            votes[:, one] += first_wins
            votes[:, other] += ~first_wins
        return votes / sums.shape[1]


@dataclass(frozen=True)
class Neighbours:
    """The mean output of the nearest rows."""

    x: Array
    y: Array
    k: int
    by_distance: bool

    def predict(self, x: Array) -> Array:
        blocks = []
        for squares in _distances(x, self.x):
            nearest = np.argpartition(squares, self.k - 1, axis=1)[:, : self.k]
            gaps = np.take_along_axis(squares, nearest, axis=1)
            weights = 1 / np.sqrt(np.maximum(gaps, 1e-30)) if self.by_distance else np.ones(gaps.shape)
            blocks.append((self.y[nearest] * weights[:, :, None]).sum(axis=1) / weights.sum(axis=1, keepdims=True))
        return np.concatenate(blocks)


def fit_svr(
    data: Training, *, seed: int = 0, C: float = 1.0, gamma: float | None = None, epsilon: float = 0.1
) -> SupportVectors:
    """scikit-learn's SVR on the target's z-scores, or its SVC. `gamma` defaults to its `scale`."""
    from sklearn.svm import SVC, SVR

    gamma = gamma or float(1 / (data.x.shape[1] * (data.x.var() or 1)))
    if not data.classify:
        mean, spread = data.y.mean(), data.y.std()
        svr = SVR(C=C, gamma=gamma, epsilon=epsilon).fit(data.x, (data.y[:, 0] - mean) / spread)
        return SupportVectors(svr.support_vectors_, gamma, svr.dual_coef_.T * spread, svr.intercept_ * spread + mean)
    svc = SVC(C=C, gamma=gamma).fit(data.x, data.y.argmax(axis=1))
    classes = data.y.shape[1]
    owner = np.repeat(np.arange(classes), svc.n_support_)
    pairs = combinations(range(classes), 2)
    weights = np.column_stack(
        [svc.dual_coef_[b - 1] * (owner == a) + svc.dual_coef_[a] * (owner == b) for a, b in pairs]
    )
    sign = -1 if classes == 2 else 1  # scikit-learn turns libsvm's sign round for two classes
    return SupportVectors(svc.support_vectors_, gamma, sign * weights, sign * svc.intercept_, classes)


def fit_knn(data: Training, *, seed: int = 0, n_neighbors: int = 5, weights: str = "uniform") -> Neighbours:
    """Nearest neighbours by Euclidean distance."""
    return Neighbours(data.x, data.y, min(n_neighbors, len(data.x)), weights == "distance")


def _distances(x: Array, stored: Array) -> Iterator[Array]:
    """Squared distances to the stored rows, for a block of `x` at a time."""
    lengths, step = np.einsum("ij,ij->i", stored, stored), max(1, _DISTANCES // max(len(stored), 1))
    for first in range(0, max(len(x), 1), step):
        block = x[first : first + step]
        yield np.maximum((block**2).sum(axis=1)[:, None] + lengths - 2 * block @ stored.T, 0)
