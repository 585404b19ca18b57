"""The dominant pitch, by the two-channel model of Tolonen & Karjalainen (2000)."""

import math

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.mir.framing import centred, in_blocks, inner_hann, quick_size
from muemo_cli.features.audio.mir.peaks import strongest_lag
from muemo_cli.features.audio.mir.statistics import autocorrelation
from muemo_cli.features.audio.spectra import magnitudes

LOWEST, HIGHEST = 75, 2400
_LONGEST_UNPADDED = 2**21  # padding is much faster, but can tip a lone frame from one of two rival pitches to the other


def pitch(low: Array, high: Array, rate: float) -> Array:
    """The pitch in Hz of each frame of the two `pitch_channels`; NaN where it is weak beside the other frames."""
    length = low.shape[1]
    window, size = inner_hann(length), length if len(low) == 1 and length <= _LONGEST_UNPADDED else quick_size(length)
    first, last = math.ceil(rate / HIGHEST), int(rate / LOWEST)
    taper = autocorrelation(window[None], last + 1 - first) if length < 100 * last else 1.0

    def summary(*channels: Array) -> Array:
        compressed = sum(np.sqrt(magnitudes(centred(rows), window, size)) for rows in channels)
        return np.asarray(np.fft.irfft(np.asarray(compressed, np.complex64), size)[:, first : last + 1] / taper)

    curves = in_blocks(summary, low, high)
    return np.asarray(rate / strongest_lag(curves, first, together=True, least=0.4))
