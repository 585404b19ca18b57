"""What a learner is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from muemo_cli.arrays import Array


@dataclass(frozen=True)
class Training:
    """Rows to learn from."""

    x: Array
    """Rows by features, with NaN where a value is missing."""
    y: Array
    """Rows by outputs, with nothing missing: a column per rating, or one 0/1 column per class."""
    groups: Array
    """A whole number per row. Any split that a learner makes for itself keeps a group together."""
    features: Sequence[str]
    classify: bool = False

    def take(self, rows: Array) -> "Training":
        """Some of the rows."""
        return replace(self, x=self.x[rows], y=self.y[rows], groups=self.groups[rows])


class Predictor(Protocol):
    """Something fitted: a dataclass of arrays and plain values, listed in `model_file.PARTS`. It needs only NumPy."""

    def predict(self, x: Array) -> Array:
        """Rows by outputs. For classes, the largest output wins."""
