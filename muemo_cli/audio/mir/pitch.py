"""The dominant pitch, by the two-channel model of Tolonen & Karjalainen (2000)."""

import math

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.audio.mir.framing import centred, in_blocks, inner_hann, quick_size
from muemo_cli.audio.mir.peaks import strongest_lag
from muemo_cli.audio.mir.statistics import autocorrelation
from muemo_cli.audio.spectra import magnitudes

LOWEST, HIGHEST = 75, 2400


def pitch(low: Array, high: Array, rate: float) -> Array:
    """The pitch in Hz of each frame of the two `pitch_channels`; NaN where it is weak beside the other frames."""
    length = low.shape[1]
    window, size = inner_hann(length), quick_size(length)
    first, last = math.ceil(rate / HIGHEST), int(rate / LOWEST)
    taper = autocorrelation(window, last + 1 - first) if length < 100 * last else 1.0

    def compressed(framed: Array) -> Array:
        return np.asarray(np.sqrt(magnitudes(centred(framed), window, size=size)))

    def summary(rows: Array) -> Array:
        part = slice(rows[0, 0], rows[-1, 0] + 1)
        return np.fft.irfft(compressed(low[part]) + compressed(high[part]), size)[:, first : last + 1] / taper

    curves = in_blocks(summary, np.broadcast_to(np.arange(len(low))[:, None], low.shape))
    return np.asarray(rate / strongest_lag(curves, first, together=True, least=0.4))
