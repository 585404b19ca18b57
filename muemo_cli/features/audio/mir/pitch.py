"""The dominant pitch, by the two-channel model of Tolonen & Karjalainen (2000)."""

import math
from collections.abc import Callable

import numpy as np

from muemo_cli.arrays import Array, autocorrelation
from muemo_cli.features.audio.mir import long_spectrum
from muemo_cli.features.audio.mir.framing import centred, inner_hann, quick_size
from muemo_cli.features.audio.mir.peaks import strongest_lag
from muemo_cli.features.audio.spectra import magnitudes
from muemo_cli.features.audio.spool import Long, blocks, spooled

LOWEST, HIGHEST = 75, 2400
_LONGEST_UNPADDED = 2**21  # padding is much faster, but can tip a lone frame from one of two rival pitches to the other


def pitch(low: Long, high: Long, rate: float, *, size: int | None = None) -> Array:
    """The pitch in Hz of each frame of the two `pitch_channels`; NaN where it is weak beside the other frames."""
    length = low.shape[1]
    window, summary = inner_hann(length)[:], _summary_autocorrelation(length, rate)
    fft_size = size or quick_size(length)

    def curves(*channels: Array) -> Array:
        return summary([np.sqrt(magnitudes(centred(rows), window, fft_size)) for rows in channels], fft_size)

    return _strongest(spooled(map(curves, blocks(low), blocks(high))), rate)


def whole_pitch(low: Long, high: Long, rate: float) -> Array:
    """`pitch`, with all of the two channels as the only frame."""
    length, size, compressed = len(low), quick_size(len(low)), []
    if length <= _LONGEST_UNPADDED:
        return pitch(low[:][None], high[:][None], rate, size=length)
    for channel in (low, high):
        mean = sum(float(block.sum()) for block in blocks(channel)) / length
        spectrum = long_spectrum.spectrum(channel, inner_hann(length), size, offset=mean)
        roots, pooled_size = long_spectrum.pooled(spectrum, size, np.sqrt)
        compressed.append(roots[None])
    return _strongest(_summary_autocorrelation(length, rate)(compressed, pooled_size), rate)


def _summary_autocorrelation(length: int, rate: float) -> Callable[[list[Array], int], Array]:
    """From the channels' compressed spectra, and their size, to the lags of a pitch, without the window's taper."""
    first, last = math.ceil(rate / HIGHEST), int(rate / LOWEST)
    lags = last + 1 - first
    taper = autocorrelation(inner_hann(length)[:], lags) if length < 100 * last else 1.0
    return lambda spectra, size: np.fft.irfft(np.asarray(sum(spectra), np.complex64), size)[:, first : last + 1] / taper


def _strongest(curves: Long, rate: float) -> Array:
    return np.asarray(rate / strongest_lag(curves, math.ceil(rate / HIGHEST), together=True, least=0.4))
