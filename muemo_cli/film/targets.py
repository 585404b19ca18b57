"""What a model or a table must give to name film emotions: the nine shares, or the eight ratings."""

from collections.abc import Collection, Mapping

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.errors import UsageError, listing
from muemo_cli.film.emotions import RATINGS, SHARES, shares
from muemo_cli.learn.model import Model


def film_targets(names: Collection[str]) -> list[str]:
    """Those of `names` that give film emotions: the nine shares and any ratings, or the eight ratings, or none."""
    if all(name in names for name in SHARES):
        return [*SHARES, *(name for name in RATINGS if name in names)]
    return list(RATINGS) if all(name in names for name in RATINGS) else []


def model_targets(model: Model) -> list[str]:
    """A model's `film_targets`. Only one that predicts classes or tags may have none."""
    rated = {target.name: target for target in model.targets if not target.classes}
    names = film_targets(rated)
    if not names and len(rated) == len(model.targets):
        raise UsageError(
            f"this model predicts {listing(rated)}; classify-film needs tags, the nine shares ({SHARES[0]} to "
            f"{SHARES[-1]}) or the eight ratings ({listing(RATINGS)}). Use `muemo predict`, or `train --from bundled`"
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
    if not all(name in values for name in SHARES):
        return shares(values)
    nine = np.maximum(np.stack([values[name] for name in SHARES], axis=-1), 0)
    return ratio(nine, nine.sum(axis=-1, keepdims=True))


def predicted_shares(model: Model, x: Array) -> Array:
    """Rows by `EMOTIONS`, for rows of a model's features."""
    return nine_shares(model.predict(x))


def share_distance(one: Array, other: Array) -> Array:
    """The total variation distance: how much of the emotion differs, from 0 to 1."""
    return np.abs(one - other).sum(axis=-1) / 2
