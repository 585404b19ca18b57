"""A trained model: what it reads, what it predicts, and how sure it is."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.training import Predictor

CNN_PREFIX = "audio_cnn_output_"


class Guard(Protocol):
    """Knows the model's training rows well enough to recognise a stranger."""

    def unfamiliar(self, x: Array) -> Array:
        """True for each row that is unlike anything in training."""


@dataclass(frozen=True)
class Target:
    """One thing that is predicted: a rating or, if it has `classes`, a class."""

    name: str
    low: float = 0.0
    high: float = 0.0
    """The scale. Predictions stay on it."""
    below: float = 0.0
    above: float = 0.0
    """The 90% interval, as offsets from a prediction."""
    classes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Head:
    """A predictor of several ratings, or of one target's classes."""

    targets: list[Target]
    predictor: Predictor


@dataclass(frozen=True)
class Model:
    """The content of a `.muemo` file."""

    features: list[str]
    heads: list[Head]
    guard: Guard
    extractors: dict[str, dict[str, Any]]
    """For each kind of feature, the settings that extracted it, which `predict` replays."""
    about: dict[str, Any]
    """The learner, the number of rows, out-of-fold scores: facts for `show`."""

    @property
    def targets(self) -> list[Target]:
        """All targets, in order."""
        return [target for head in self.heads for target in head.targets]

    @property
    def listens(self) -> bool:
        """True of a CNN, whose features only its own network can give."""
        return self.features[0].startswith(CNN_PREFIX)

    def predict(self, x: Array) -> dict[str, Array]:
        """Each target's predictions for rows by `features`: ratings, or class names."""
        predictions = {}
        for head in self.heads:
            outputs = head.predictor.predict(x)
            for index, target in enumerate(head.targets):
                if target.classes:
                    predictions[target.name] = np.array(target.classes)[outputs.argmax(axis=1)]
                else:
                    predictions[target.name] = np.clip(outputs[:, index], target.low, target.high)
        return predictions
