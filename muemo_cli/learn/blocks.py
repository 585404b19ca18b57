"""Blocks of features: each embedding is one, and all other features together are another."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from muemo_cli.arrays import Array

FEWEST_DIMENSIONS = 64
"""More than any numbered series in the feature sets, such as 40 ERB bands, and fewer than any encoder gives."""
OTHERS = ""

_NUMBERED = re.compile(r"(.+)_\d+(_past[\d.]+|_so_far)?")


def feature_blocks(names: Sequence[str]) -> dict[str, Array]:
    """The positions of each embedding's columns, under their stem, and of all the rest, under `OTHERS`.

    An embedding is known by its names alone, such as `clap_000` to `clap_511`, so it may come of any tool or file.
    """
    found = [_NUMBERED.fullmatch(name) for name in names]
    dimensions = Counter(match[1] for match in found if match and not match[2])
    stems = [match[1] if match and dimensions[match[1]] >= FEWEST_DIMENSIONS else OTHERS for match in found]
    every = np.array(stems)
    return {stem: np.flatnonzero(every == stem) for stem in dict.fromkeys(stems)}
