"""The nine film emotions of Ciborowski et al. (2021), their colours, and the rule that derives them from ratings."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array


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


def shares(ratings: Mapping[str, Array]) -> Array:
    """Rows by `EMOTIONS`, summing to 1, from the eight `RATINGS`.

    Every rating is put on 0 to 1: valence, energy and tension from 1 to 7, and the five named emotions, which start
    at "absent" rather than at an opposite, from 1 to 6. An emotion's strength is the product of the two things that
    its word means. The first is what the emotion is, and is squared; the second tells it from its neighbours.
    """
    valence, energy, tension, anger, fear, happy, sad, tender = (
        np.clip((ratings[name] - 1) / (6 if high == 7 else 5), 0.01, 0.99) for name, (_, high) in RATINGS.items()
    )
    meanings = {
        "aggressive": (anger, energy),
        "calm": (1 - tension, 1 - energy),
        "depressive": (sad, 1 - valence),
        "energetic": (energy, 1 - fear),
        "exciting": (tension, energy),
        "joyful": (happy, valence),
        "relaxing": (tender, 1 - tension),
        "sad": (sad, 1 - energy),
        "scary": (fear, tension),
    }
    strengths = np.stack([meanings[name][0] ** 2 * meanings[name][1] for name in EMOTIONS], axis=-1)
    return strengths / strengths.sum(axis=-1, keepdims=True)
