"""The tempo of a recording, from the autocorrelation of its onsets."""

import numpy as np

from muemo_cli.arrays import Array, autocorrelation, moving_mean
from muemo_cli.features.audio.emotion.analysis import FRAME_RATE, Analysis

_LAGS = 520


def evidence(sound: Analysis) -> Array:
    """The autocorrelation of the onset strength."""
    curve = sound.onset_strength[:, -1]
    return autocorrelation(moving_mean(curve, 3) - moving_mean(curve, 35), _LAGS)


def estimate(evidence: Array) -> float:
    """Beats a minute, from the mean `evidence`; NaN where there is no beat."""
    tempos = np.geomspace(50, 220, 600)
    support = np.interp(np.outer(60 * FRAME_RATE / tempos, [1, 2, 4]), np.arange(_LAGS), evidence).mean(axis=1)
    best = np.argmax(support * np.exp(-0.5 * np.log2(tempos / 115) ** 2))
    return float(tempos[best]) if support[best] > 0.1 else np.nan
