"""What a learner is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from muemo_cli.arrays import Array


@dataclass(frozen=True)
class Training:
    """Rows to learn from."""

    x: Array
    """Rows by features, with NaN where a value is missing. For the CNN, one column of lists of spectrograms."""
    y: Array
    """Rows by outputs, with nothing missing: a column per rating, or one 0/1 column per class."""
    groups: Array
    """A whole number per row. Any split that a learner makes for itself keeps a group together."""
    features: Sequence[str]
    classify: bool = False
    shares: bool = False
    """True if each row of `y` is one whole, cut into shares."""
    crossed: Array | None = None
    """A second kind of group, such as listeners, that cuts across `groups`."""
    scaled: frozenset[str] = frozenset()
    """The features whose scale the user chose, which a learner leaves as it is."""
    tags: bool = False
    """True if `y` has a 0/1 column per tag, and a row may have any number of them."""
    recordings: Array | None = None
    """A number per row that the windows of one recording share."""
    outputs: Sequence[str] = ()
    """The names of the columns of `y`."""
    listeners: Array | None = None
    """A number per row for those that `reduce --within` scales together."""

    @property
    def task(self) -> str:
        """What `--task` calls this."""
        return "classification" if self.classify else "tags" if self.tags else "shares" if self.shares else "regression"

    @property
    def factors(self) -> list[Array]:
        """The kinds of group that a test row must not share with the training rows."""
        return [self.groups] if self.crossed is None else [self.groups, self.crossed]

    @property
    def separable(self) -> bool:
        """True if the outputs are several ratings, each a problem of its own."""
        return self.y.shape[1] > 1 and not (self.classify or self.shares or self.tags)

    def take(self, rows: Array) -> "Training":
        """Some of the rows."""
        by_row = {name: getattr(self, name) for name in ("x", "y", "groups", "crossed", "recordings", "listeners")}
        return replace(self, **{name: values[rows] for name, values in by_row.items() if values is not None})

    def columns(self, chosen: Array) -> "Training":
        """Some of the features, by position."""
        if len(chosen) == len(self.features) and (chosen[1:] > chosen[:-1]).all():
            return self
        return replace(self, x=self.x[:, chosen], features=[self.features[index] for index in chosen])

    def output(self, index: int) -> "Training":
        """One of the ratings, or one share or tag as a rating."""
        return replace(self, y=self.y[:, [index]], shares=False, tags=False, outputs=self.outputs[index : index + 1])


class Predictor(Protocol):
    """Something fitted: a dataclass of arrays and plain values, among its learner's `parts`. It needs only NumPy."""

    def predict(self, x: Array) -> Array:
        """Rows by outputs. For classes, the largest output wins."""
