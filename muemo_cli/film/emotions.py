"""The nine film emotions of Ciborowski et al. (2021), their colours, and the rule that derives them from ratings."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array, softmax


class Colour(NamedTuple):
    """An emotion's colour in the paper, and the shade that muemo draws it in."""

    name: str
    rgb: str


EMOTIONS = {
    "aggressive": Colour("red", "#d7301f"),
    "calm": Colour("blue", "#3182ce"),
    "depressive": Colour("purple", "#8e44ad"),
    "energetic": Colour("orange", "#f58518"),
    "exciting": Colour("yellow", "#f2cf1d"),
    "joyful": Colour("light green", "#8fd65a"),
    "relaxing": Colour("dark green", "#1e7b45"),
    "sad": Colour("grey", "#8c8c8c"),
    "scary": Colour("black", "#111111"),
}

RATINGS = {
    **dict.fromkeys(("valence", "energy", "tension"), (1.0, 7.0)),
    **dict.fromkeys(("anger", "fear", "happy", "sad", "tender"), (1.0, 8.0)),
}
"""The bundled model's scales."""

SHARES = [f"share_{name}" for name in EMOTIONS]
RULE_PATH = Path(__file__).with_name("shares.tsv")
NEUTRAL = 4.0


@cache
def rule() -> Array:
    """Weights from 1 and the eight ratings, less `NEUTRAL`, to each emotion's logarithm. `make model` learns them."""
    return np.loadtxt(RULE_PATH, skiprows=1, usecols=range(1, 2 + len(RATINGS))).T


def shares(ratings: Mapping[str, Array], weights: Array | None = None) -> Array:
    """Rows by `EMOTIONS`, summing to 1, from the eight `RATINGS`: a multinomial logistic regression."""
    weights = rule() if weights is None else weights
    kept = np.stack([np.clip(ratings[name], low, high) for name, (low, high) in RATINGS.items()], axis=-1)
    return softmax(weights[0] + (kept - NEUTRAL) @ weights[1:])
