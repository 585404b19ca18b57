"""Chords, intervals and harmonic change from chroma: arrays whose last axis holds the twelve pitch classes."""

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.features.tonal.keys import profile_fits

CHORDS = {
    "major": (0, 4, 7),
    "minor": (0, 3, 7),
    "diminished": (0, 3, 6),
    "augmented": (0, 4, 8),
    "suspended": (0, 5, 7),
    "dominant7": (0, 4, 7, 10),
    "major7": (0, 4, 7, 11),
    "minor7": (0, 3, 7, 10),
    "semitone": (0, 1),
    "tritone": (0, 6),
    "fifth": (0, 7),
}
INTERVAL_CLASSES = ("semitone", "whole_tone", "minor_third", "major_third", "fifth", "tritone")
QUALITIES = ("chromatic", "dyadic", "triadic", "octatonic", "diatonic", "whole_tone")
"""What each coefficient of the chroma's DFT, from the first to the sixth, responds to (Quinn 2006)."""

_TEMPLATES = np.array([np.isin(np.arange(12), notes) for notes in CHORDS.values()], dtype=float)
_ABOVE = (np.arange(12) + np.arange(1, 7)[:, None]) % 12
_ANGLES = np.arange(12)[:, None] * np.array([7 / 6, 3 / 2, 2 / 3]) * np.pi
_CIRCLES = np.hstack([np.sin(_ANGLES), np.cos(_ANGLES)]) * [1, 1, 0.5, 1, 1, 0.5]


def chord_fits(chroma: Array) -> Array:
    """Correlation with each of `CHORDS` on each root: (..., chord, root)."""
    return profile_fits(chroma, _TEMPLATES)


def interval_content(chroma: Array) -> Array:
    """The share of pairs of sounding pitch classes in each of `INTERVAL_CLASSES`, unisons counted: (..., 6)."""
    shares = ratio(chroma, chroma.sum(axis=-1, keepdims=True))
    return np.einsum("...i,...ki->...k", shares, shares[..., _ABOVE]) * [2, 2, 2, 2, 2, 1]


def qualities(chroma: Array) -> Array:
    """Magnitudes of the chroma's DFT, one for each of `QUALITIES`, from 0 to 1: (..., 6)."""
    spectrum = np.abs(np.fft.rfft(chroma, axis=-1))
    return ratio(spectrum[..., 1:], spectrum[..., :1])


def tonal_centroid(chroma: Array) -> Array:
    """Chroma projected on the circles of fifths, minor thirds and major thirds (Harte et al. 2006): (..., 6)."""
    return chroma @ _CIRCLES


def harmonic_change(chroma: Array, *, lag: int = 1) -> Array:
    """Distance between the tonal centroids of frames `lag` apart. Chroma is used as given, with no normalising."""
    centroids = tonal_centroid(chroma)
    return np.asarray(np.linalg.norm(centroids[lag:] - centroids[:-lag], axis=-1))
