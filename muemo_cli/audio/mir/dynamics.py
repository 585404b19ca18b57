"""Level."""

import numpy as np

from muemo_cli.arrays import Array


def rms(framed: Array) -> Array:
    """The root mean square of each frame."""
    return np.asarray(np.sqrt(np.vecdot(framed, framed) / framed.shape[1]))


def low_energy(levels: Array) -> float:
    """The share of frames whose level is below the mean (Tzanetakis & Cook 2002)."""
    return float(np.mean(levels < levels.mean()))
