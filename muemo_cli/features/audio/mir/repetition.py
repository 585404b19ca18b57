"""Novelty (Foote & Cooper 2003), which Eerola (2011) calls repetition: high values mean change."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from muemo_cli.arrays import Array, autocorrelation, ratio
from muemo_cli.features.audio.mir.framing import centred, inner_hann, quick_size, spectra
from muemo_cli.features.audio.mir.tonality import HIGHEST, pitch_classes, semitones
from muemo_cli.features.audio.spool import Long, in_blocks

REACH = 64
"""Half the width of the kernel, in frames."""
_BLOCK = 1024


def novelties(framed: Long, rate: float) -> Array:
    """The novelty of the spectrum, the waveform's autocorrelation, the chroma and the semitones: (4, frame)."""
    window, lags = inner_hann(framed.shape[1])[:], framed.shape[1] // 3
    taper, size = autocorrelation(window, lags + 1)[1:], quick_size(len(window) + lags)
    bands = np.empty((4, len(framed), REACH + 1), np.float32)
    for first in range(0, len(framed), _BLOCK):
        rows = centred(framed[first : first + _BLOCK + REACH])
        magnitudes, hertz = spectra(rows, rate, top=HIGHEST)
        levels, notes = semitones(magnitudes, hertz, decibels=40)
        waves = in_blocks(lambda some: autocorrelation(some * window, lags, size=size) / taper, rows)
        views = (magnitudes[:, : np.searchsorted(hertz, 5000, "right")], waves, pitch_classes(levels, notes), levels)
        for band, vectors in zip(bands, views, strict=True):
            band[first : first + _BLOCK] = similarities(vectors)[:_BLOCK]
    return np.array([novelty(band) for band in bands])


def similarities(vectors: Array) -> Array:
    """exp(cosine - 1) between each frame and those 0 to `REACH` later; 1 where either is missing or silent."""
    units = np.full((len(vectors) + REACH, vectors.shape[1]), np.nan, np.float32)
    units[: len(vectors)] = ratio(vectors, np.sqrt(np.vecdot(vectors, vectors))[:, None])
    cosines = np.empty((len(vectors), REACH + 1), np.float32)
    for first in range(0, len(vectors), REACH):
        stop = min(first + REACH, len(vectors))
        products = units[first:stop] @ units[first : stop + REACH].T
        cosines[first:stop] = sliding_window_view(products.ravel(), REACH + 1)[:: products.shape[1] + 1]
    return np.asarray(np.exp(np.nan_to_num(cosines, nan=1.0) - 1))


def novelty(band: Array) -> Array:
    """A Gaussian checkerboard kernel slid along the diagonal of the `similarities`."""
    count = len(band)
    about = np.ones((REACH + 1, count))
    for distance in range(min(REACH + 1, 2 * count)):
        about[distance, distance // 2 :] = band[: count - distance // 2, distance]
    parts = _kernel().T @ np.pad(about, ((0, 0), (REACH, REACH)))
    return np.asarray(sum(part[2 * REACH - column :][:count] for column, part in enumerate(parts)))


def trimmed(curve: Array) -> Array:
    """The curve with NaN over the slopes that the ends of the excerpt cause."""
    steps = np.diff(curve)
    rises, falls = np.flatnonzero(steps > 0), np.flatnonzero(steps < 0)
    result = np.full(len(curve), np.nan)
    if len(rises) and len(falls) and rises[0] < falls[-1]:
        inner = curve[rises[0] : falls[-1] + 2]
        valleys = inner[1:-1][(inner[1:-1] < inner[:-2]) & (inner[1:-1] <= inner[2:])]
        kept = rises[0] + np.flatnonzero(inner >= (valleys.min() if len(valleys) else -np.inf))
        result[kept[0] : kept[-1] + 1] = curve[kept[0] : kept[-1] + 1]
    return result


@cache
def _kernel() -> Array:
    """The kernel turned by 45 degrees: rows are distances between two frames, columns the time midway."""
    across, along = np.ogrid[1 : 2 * REACH + 1, 1 : 2 * REACH + 1]
    sign = np.where((along > across) ^ (along > 2 * REACH - across), -1, 1)
    weights = sign * np.exp(-4 * ((across - REACH) ** 2 + (along - REACH) ** 2) / REACH**2)
    return np.asarray((np.arange(REACH + 1)[:, None] == np.abs(REACH + 1 - across).T) @ weights)
