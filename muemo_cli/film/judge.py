"""What a model must predict to name film emotions, and how it judges one stretch of sound."""

from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.features.audio.clip import Clip, Unmeasurable
from muemo_cli.features.audio.extractor import Cutting
from muemo_cli.features.audio.sets import feature_set
from muemo_cli.features.audio.tape import Tape
from muemo_cli.film.bundled import bundled_model
from muemo_cli.film.emotions import EMOTIONS, RATINGS, shares
from muemo_cli.learn.model import Model
from muemo_cli.tables.rows import Source

SHARES = [f"share_{name}" for name in EMOTIONS]


def film_targets(names: Collection[str]) -> list[str]:
    """Those of `names` that give film emotions: the nine shares, or else the eight ratings, or else none."""
    if all(name in names for name in SHARES):
        return [*SHARES, *(name for name in ("valence", "energy") if name in names)]
    return list(RATINGS) if all(name in names for name in RATINGS) else []


def model_targets(model: Model) -> list[str]:
    """A model's `film_targets`. Stops if it has none."""
    rated = {target.name: target for target in model.targets if not target.classes}
    names = film_targets(rated)
    if not names:
        raise UsageError(
            f"this model predicts {listing(target.name for target in model.targets)}; classify-film needs the nine "
            f"shares ({SHARES[0]} to {SHARES[-1]}) or the eight ratings ({listing(RATINGS)}). Use `muemo predict`"
        )
    for name in names if names == list(RATINGS) else []:
        target, (low, high) = rated[name], RATINGS[name]
        if target.low < low - 0.5 or target.high > high + 1:
            raise UsageError(
                f"this model rates {name} from {target.low:g} to {target.high:g}, but the rule for film emotions "
                f"needs {low:g} to {high:g}; rescale the labels and train it again"
            )
    return names


def nine_shares(values: Mapping[str, Array]) -> Array:
    """Rows by `EMOTIONS`, summing to 1, from values of the `film_targets`."""
    if SHARES[0] not in values:
        return shares(values)
    nine = np.maximum(np.stack([values[name] for name in SHARES], axis=-1), 0)
    return ratio(nine, nine.sum(axis=-1, keepdims=True))


@dataclass(frozen=True)
class Judge:
    """A model, and the way to get its features for a clip."""

    model: Model
    measure: Callable[[Clip], Array] | None = None
    """By default the `emotion` set, which is what the bundled model reads."""

    def features(self, clip: Clip) -> Array | None:
        """The model's features for a clip; None if it is not music. Raises `Unmeasurable`.

        Only the bundled model has been taught what speech and noise are, so it decides that for every model.
        """
        x = feature_set("emotion").measure(clip)
        if bundled_model().guard.unfamiliar(x[None])[0]:
            return None
        return self.measure(clip) if self.measure else x

    def values(self, x: Array) -> Array:
        """Rows by `model_targets`, for rows of features."""
        predicted = self.model.predict(x)
        return np.column_stack([predicted[name] for name in model_targets(self.model)])


@dataclass(frozen=True)
class _Held(Cutting):
    clip: Clip | None = None

    def open(self, source: Source, *, until: float = 0.0) -> AbstractContextManager[Tape]:
        assert self.clip is not None
        return nullcontext(Tape([self.clip.samples], self.clip.rate))


@dataclass(frozen=True)
class ClipFeatures:
    """Runs an audio extractor on a clip in memory, and keeps the named features."""

    extractor: Any
    names: list[str]

    def __call__(self, clip: Clip) -> Array:
        try:
            rows = replace(self.extractor, cutting=_Held(clip=clip))(Source("", Path(), "audio"))
        except MuemoError as error:
            raise Unmeasurable(str(error)) from error
        found = dict(zip(rows.names, rows.values[0], strict=True))
        return np.array([found.get(name, np.nan) for name in self.names])
