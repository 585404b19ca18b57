"""The key of a recording, as a number: 0 to 11 are the major keys from C, and 12 to 23 the minor ones."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import Analysis, chroma
from muemo_cli.features.tonal import keys

EVIDENCE_SIZE = 12


def evidence(sound: Analysis) -> Array:
    """The share of each pitch class."""
    classes = chroma(sound.notes).sum(axis=0)
    return classes / classes.sum()


def estimate(evidence: Array) -> float:
    """The key whose profile fits the mean `evidence` best; NaN if no pitch class stands out."""
    if evidence.std() < 0.15 * evidence.mean():
        return np.nan
    return float(keys.profile_fits(evidence, keys.KRUMHANSL).argmax())
