"""Changing some of a model's outputs, and leaving the rest as they were."""

from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import Array, softmax
from muemo_cli.learn.duplicates import Heard
from muemo_cli.learn.training import Predictor

_FADED = 1.5
"""A correction holds in full for a near-duplicate, and has faded at this many times that distance."""
_NEAREST = 1e-4
_BLOCK = 2048


@dataclass(frozen=True)
class Corrected:
    """A predictor whose outputs are moved for some rows, less for their close neighbours, and not at all elsewhere."""

    predictor: Predictor
    rows: Heard
    moves: Array
    """The corrected rows by the first outputs."""

    def predict(self, x: Array) -> Array:
        outputs = np.array(self.predictor.predict(x))
        for at in range(0, len(x), _BLOCK):
            outputs[at : at + _BLOCK, : self.moves.shape[1]] += self.weights(x[at : at + _BLOCK]) @ self.moves
        return outputs

    def weights(self, x: Array) -> Array:
        """Inverse distance weighting (Shepard 1968), so that each corrected row gets its own move exactly."""
        distances = self.rows.distances(x).astype(float) / self.rows.reach
        fading = np.clip((_FADED - distances) / (_FADED - 1), 0, 1)
        pulls = fading / np.maximum(distances, _NEAREST) ** 4
        return fading * pulls / (pulls.sum(axis=1, keepdims=True) + 1e-300)


@dataclass(frozen=True)
class Selected:
    """Some of a predictor's outputs."""

    predictor: Predictor
    columns: Array

    def predict(self, x: Array) -> Array:
        return self.predictor.predict(x)[:, self.columns]


@dataclass(frozen=True)
class RuledShares:
    """Shares that a multinomial logistic regression makes of other predictors' ratings."""

    ratings: Predictor
    scales: Array
    """The ratings' lowest and highest values, in two rows."""
    weights: Array
    offsets: Array

    def predict(self, x: Array) -> Array:
        return softmax(self.ratings.predict(x).clip(*self.scales) @ self.weights + self.offsets)


def least_move(values: Array, low: Array, high: Array, leads: Array, needed: Array) -> Array:
    """The values nearest to `values`, between `low` and `high`, at which `leads @ values` is at least `needed`.

    Where there are none, it is those that come closest.
    """
    from scipy.optimize import minimize

    stiffness = 1e3 / np.square(leads).sum(axis=1).mean()

    def cost(moved: Array) -> tuple[float, Array]:
        step, short = moved - values, np.maximum(needed - leads @ moved, 0)
        return step @ step + stiffness * short @ short, 2 * (step - stiffness * short @ leads)

    return np.asarray(minimize(cost, values.clip(low, high), jac=True, bounds=list(zip(low, high, strict=True))).x)
