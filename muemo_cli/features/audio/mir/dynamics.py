"""Level."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.spool import Long, in_blocks


def rms(framed: Long) -> Array:
    """The root mean square of each frame."""
    return np.asarray(np.sqrt(in_blocks(lambda rows: np.vecdot(rows, rows), framed) / framed.shape[1]))


def low_energy(levels: Array) -> float:
    """The share of frames whose level is below the mean (Tzanetakis & Cook 2002)."""
    return float(np.mean(levels < levels.mean()))
