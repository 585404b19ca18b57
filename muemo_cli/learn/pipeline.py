"""Predictors made of other predictors."""

from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.training import Predictor
from muemo_cli.learn.transforms import Transform


@dataclass(frozen=True)
class Pipeline:
    """Transforms, and then a learner's own predictor."""

    transforms: list[Transform]
    predictor: Predictor
    features: list[str]
    """The names of what the transforms make, which is what `predictor` reads."""
    params: dict[str, float | str | None]
    """The learner's settings, after any search."""
    classes: Array | None = None
    """A 0/1 matrix from the classes that training had to all classes, if it lacked some."""
    shares: bool = False

    def transform(self, x: Array) -> Array:
        """Rows by `features`."""
        for step in self.transforms:
            x = step.transform(x)
        return x

    def predict(self, x: Array) -> Array:
        outputs = self.predictor.predict(self.transform(x))
        if self.classes is not None:
            outputs = outputs @ self.classes
        if self.shares:
            outputs = np.maximum(outputs, 1e-12)
            outputs /= outputs.sum(axis=1, keepdims=True)
        return outputs


@dataclass(frozen=True)
class SideBySide:
    """A predictor for each output."""

    predictors: list[Predictor]

    def predict(self, x: Array) -> Array:
        return np.hstack([predictor.predict(x) for predictor in self.predictors])


@dataclass(frozen=True)
class Constant:
    """The training mean: all that can be said with no features, or with outputs that never vary."""

    outputs: Array

    def predict(self, x: Array) -> Array:
        return np.tile(self.outputs, (len(x), 1))
