"""Sensory dissonance, which every set's roughness is built on."""

import numpy as np

from muemo_cli.arrays import Array


def beating(low: Array, high: Array) -> Array:
    """The dissonance of two sine tones of unit amplitude, by Sethares' (1998) fit to Plomp and Levelt's curve."""
    gap = np.minimum(0.24 * np.abs(high - low) / (0.0207 * low + 18.96), 10)
    return np.asarray(np.exp(-3.51 * gap) - np.exp(-5.75 * gap))
