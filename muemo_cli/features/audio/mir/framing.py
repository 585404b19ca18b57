"""Frames, windows and transform sizes."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import cast

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.spectra import frames, magnitudes

_SAMPLES_PER_BLOCK = 2**17
_LONGEST_KEPT_WINDOW = 2**17


class _Staggered:
    """Frames of an odd length that overlap by exactly half, cut out when a slice of them is asked for."""

    def __init__(self, signal: Array, size: int) -> None:
        self._every = frames(signal, size, 1)
        self._starts = np.arange(0, len(self._every) - 0.5, size / 2).astype(int)
        self.shape = (len(self._starts), size)

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, part: slice) -> Array:
        return self._every[self._starts[part]]


def half_overlapping(signal: Array, rate: float, seconds: float, *, exact: bool = False) -> Array:
    """Frames of `seconds` that overlap by half.

    Length and hop are rounded up, as in MIRtoolbox 1.3. With `exact`, as in 1.6, the hop may end in half a sample,
    and the frames can be read only in slices.
    """
    size = math.ceil(seconds * rate - 1e-6)
    return cast(Array, _Staggered(signal, size)) if exact else frames(signal, size, math.ceil(size / 2))


def in_blocks(describe: Callable[..., Array], *framed: Array) -> Array:
    """`describe(*framed)`, worked out a few frames at a time so that its temporaries stay in the processor's cache."""
    count, length = framed[0].shape
    step = max(4, _SAMPLES_PER_BLOCK // length // 4 * 4)
    first = describe(*(rows[:step] for rows in framed))
    if count <= step:
        return first
    result = np.empty((count, *first.shape[1:]), first.dtype)
    result[:step] = first
    for at in range(step, count, step):
        result[at : at + step] = describe(*(rows[at : at + step] for rows in framed))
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
    window, bins = hamming(framed.shape[1]), int(min(size / 2, top * size / rate)) + 1
    return magnitudes(framed, window, size, bins), np.arange(bins) * (rate / size)


def centred(framed: Array) -> Array:
    """Each frame less its mean."""
    return np.asarray(framed - (np.einsum("ij->i", framed) / framed.shape[1])[:, None])


def _window(size: int, level: float, first: int, period: int) -> Array:
    build = _raised_cosine if size <= _LONGEST_KEPT_WINDOW else _raised_cosine.__wrapped__
    return build(size, level, first, period)


@lru_cache(maxsize=16)
def _raised_cosine(size: int, level: float, first: int, period: int) -> Array:
    angles = np.arange(first, first + size, dtype=np.float32) * np.float32(2 * np.pi / period)
    return np.asarray(level - (1 - level) * np.cos(angles))
