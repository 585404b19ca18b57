"""Frames, windows and transform sizes."""

import math

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.spectra import magnitudes
from muemo_cli.features.audio.spool import Lazy, Long, framed


def half_overlapping(signal: Long, rate: float, seconds: float, *, exact: bool = False) -> Lazy:
    """Frames of `seconds` that overlap by half.

    Length and hop are rounded up, as in MIRtoolbox 1.3. With `exact`, as in 1.6, the hop may end in half a sample.
    """
    size = math.ceil(seconds * rate - 1e-6)
    return framed(signal, size, size / 2 if exact else math.ceil(size / 2))


def hamming(size: int) -> Lazy:
    """The symmetric Hamming window."""
    return _raised_cosine(size, level=0.54, first=0, period=size - 1)


def inner_hann(size: int) -> Lazy:
    """The symmetric Hann window without its two zeros."""
    return _raised_cosine(size, level=0.5, first=1, period=size + 1)


def power_of_two(size: float) -> int:
    """The least power of two that reaches `size`."""
    return 1 << (math.ceil(size) - 1).bit_length()


def quick_size(size: int) -> int:
    """The least number that reaches `size` and has no prime factor above 5, for which the FFT is fast."""
    odd_parts = (3**threes * 5**fives for threes in range(4) for fives in range(3))
    return min(odd * power_of_two(size / odd) for odd in odd_parts)


def bin_frequencies(size: int, rate: float, *, top: float = math.inf) -> Array:
    """The frequencies in Hz, up to `top`, of a transform of `size` samples."""
    return np.arange(int(min(size / 2, top * size / rate)) + 1, dtype=float) * (rate / size)


def spectra(frames: Array, rate: float, *, size: int | None = None, top: float = math.inf) -> tuple[Array, Array]:
    """Hamming-windowed magnitude spectra up to `top` Hz, padded to a power of two, and their frequencies."""
    size = size or power_of_two(frames.shape[1])
    hertz = bin_frequencies(size, rate, top=top)
    return magnitudes(frames, hamming(frames.shape[1])[:], size, len(hertz)), hertz


def centred(frames: Array) -> Array:
    """Each frame less its mean."""
    return np.asarray(frames - (np.einsum("ij->i", frames) / frames.shape[1])[:, None])


def _raised_cosine(size: int, *, level: float, first: int, period: int) -> Lazy:
    def read(start: int, stop: int) -> Array:
        angles = np.arange(first + start, first + stop).astype(np.float32) * np.float32(2 * np.pi / period)
        return np.asarray(level - (1 - level) * np.cos(angles))

    return Lazy((size,), read)
