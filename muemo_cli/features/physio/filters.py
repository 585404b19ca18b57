"""Zero-phase filters and running statistics. Rates and bands are in Hz."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from muemo_cli.arrays import Array


class Band(NamedTuple):
    """A pass band. A `low` of 0 keeps the signal's level."""

    low: float
    high: float


BANDS = {
    "ppg": Band(0.5, 8.0),
    "ecg": Band(5.0, 25.0),
    "respiration": Band(0.05, 1.0),
    "eda": Band(0.0, 10.0),
    "zygomaticus": Band(5.0, 500.0),
    "corrugator": Band(5.0, 500.0),
}
"""After Vempala and Russo (2018), with no high-pass on skin conductance, and the pulse kept to 8 Hz rather than 4."""


def band_gain(frequencies: Array, band: Band, *, order: int = 2) -> Array:
    """The gain of a Butterworth filter of that order, run forwards and then backwards."""
    gain = 1 / (1 + (frequencies / band.high) ** (2 * order))
    return gain * (1 - 1 / (1 + (frequencies / band.low) ** (2 * order))) if band.low else gain


def band_pass(samples: Array, rate: float, band: Band, *, order: int = 2) -> Array:
    """The samples within a band, with nothing delayed."""
    return filtered(samples, rate, lambda hertz: band_gain(hertz, band, order=order), 3 / (band.low or band.high))


def filtered(samples: Array, rate: float, gain: Callable[[Array], Array], ringing: float) -> Array:
    """The samples times a real `gain` at each frequency, which rings for no more than `ringing` seconds.

    The work is done in overlapping blocks, with the signal mirrored at its ends.
    """
    margin = min(len(samples), int(ringing * rate) + 16)
    size = 1 << (min(len(samples) + 2 * margin, max(8 * margin, 8192)) - 1).bit_length()
    gains = gain(np.fft.rfftfreq(size, 1 / rate)).astype(samples.dtype)
    padded = np.pad(samples, margin, mode="reflect")
    result = np.empty_like(samples)
    for first in range(0, len(samples), size - 2 * margin):
        block = padded[first : first + size]
        level = block.mean()
        whole = np.fft.irfft(np.fft.rfft(block - level, size) * gains, size)
        result[first : first + size - 2 * margin] = whole[margin : len(block) - margin] + level * gains[0]
    return result


def slowed(samples: Array, rate: float, wanted: float) -> tuple[Array, float]:
    """The samples, and their rate, thinned by a whole factor to no less than `wanted`.

    Each new sample is a triangular average centred on an old one, so nothing is delayed and a step does not ring.
    """
    factor = int(rate / wanted)
    if factor < 2:
        return samples.astype(np.float64), rate
    blocks = np.pad(samples, (factor, -len(samples) % factor), mode="edge").reshape(-1, factor)
    rising = np.arange(factor, dtype=samples.dtype)
    return (blocks[:-1] @ rising + blocks[1:] @ (factor - rising)).astype(np.float64) / factor**2, rate / factor


def moving_mean(values: Array, reach: int) -> Array:
    """The mean of each value and `reach` more on either side, along the first axis."""
    sums = np.cumsum(np.pad(values, [(reach + 1, reach)] + [(0, 0)] * (values.ndim - 1), mode="reflect"), axis=0)
    return (sums[2 * reach + 1 :] - sums[: -2 * reach - 1]) / (2 * reach + 1)


def moving_quantile(values: Array, reach: int, quantile: float = 0.5) -> Array:
    """A quantile of each value and `reach` more on either side."""
    windows = sliding_window_view(np.pad(values, reach, mode="reflect"), 2 * reach + 1)
    return np.sort(windows, axis=1)[:, round(2 * reach * quantile)]


def typical_height(values: Array, block: int, reach: int, at: Array) -> Array:
    """Around the samples `at`, the median of the highest value in each block: a size that outliers do not sway."""
    starts = np.arange(0, len(values), block)
    return np.interp(at, starts + block / 2, moving_quantile(np.maximum.reduceat(values, starts), reach)) + 1e-30


def peaks(values: Array) -> Array:
    """The indices of the local maxima."""
    return np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:])) + 1


def vertices(values: Array, at: Array) -> Array:
    """The positions of the peaks `at`, refined between samples by a parabola."""
    before, top, after = values[at - 1], values[at], values[at + 1]
    return at + np.clip((before - after) / (2 * np.minimum(before - 2 * top + after, -1e-30)), -0.5, 0.5)


def runs(mask: Array) -> tuple[Array, Array]:
    """Where each run of true values starts, and where it has ended."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]
