"""Frames, windows and transform sizes."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.audio.spectra import frames, magnitudes

_SAMPLES_PER_BLOCK = 2**17
_LONGEST_KEPT_WINDOW = 2**17


def half_overlapping(signal: Array, rate: float, seconds: float) -> Array:
    """Frames of `seconds` that overlap by half, with length and hop rounded up."""
    size = math.ceil(seconds * rate - 1e-6)
    return frames(signal, size, math.ceil(size / 2))


def in_blocks(describe: Callable[[Array], Array], framed: Array) -> Array:
    """`describe(framed)`, worked out a few frames at a time so that its temporaries stay in the processor's cache."""
    step = max(4, _SAMPLES_PER_BLOCK // framed.shape[1] // 4 * 4)
    first = describe(framed[:step])
    result = np.empty((len(framed), *first.shape[1:]), first.dtype)
    result[:step] = first
    for at in range(step, len(framed), step):
        result[at : at + step] = describe(framed[at : at + step])
    return result


def hamming(size: int) -> Array:
    """The symmetric Hamming window."""
    return _window(size, 0.54, 0, size - 1)


def inner_hann(size: int) -> Array:
    """The symmetric Hann window without its two zeros."""
    return _window(size, 0.5, 1, size + 1)


def power_of_two(size: float) -> int:
    """The least power of two that reaches `size`."""
    return 1 << (math.ceil(size) - 1).bit_length()


def quick_size(size: int) -> int:
    """The least number that reaches `size` and has no prime factor above 5, for which the FFT is fast."""
    odd_parts = (3**threes * 5**fives for threes in range(4) for fives in range(3))
    return min(odd * power_of_two(size / odd) for odd in odd_parts)


def spectra(framed: Array, rate: float, *, size: int | None = None, top: float = math.inf) -> tuple[Array, Array]:
    """Hamming-windowed magnitude spectra up to `top` Hz, padded to a power of two, and their frequencies."""
    size = size or power_of_two(framed.shape[1])
    bins = int(min(size / 2, top * size / rate)) + 1
    return magnitudes(framed, hamming(framed.shape[1]), size=size, bins=bins), np.arange(bins) * (rate / size)


def centred(framed: Array) -> Array:
    """Each frame less its mean."""
    return np.asarray(framed - framed.mean(axis=1, keepdims=True))


def _window(size: int, level: float, first: int, period: int) -> Array:
    build = _raised_cosine if size <= _LONGEST_KEPT_WINDOW else _raised_cosine.__wrapped__
    return build(size, level, first, period)


@lru_cache(maxsize=16)
def _raised_cosine(size: int, level: float, first: int, period: int) -> Array:
    angles = np.arange(first, first + size, dtype=np.float32) * np.float32(2 * np.pi / period)
    return np.asarray(level - (1 - level) * np.cos(angles))
