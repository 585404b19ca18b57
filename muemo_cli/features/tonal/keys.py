"""Keys and modes from chroma: arrays whose last axis holds the twelve pitch classes, from C."""

from functools import lru_cache

import numpy as np

from muemo_cli.arrays import Array, ratio

KRUMHANSL = np.array(
    [
        [6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88],
        [6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17],
    ]
)
"""Major and minor probe-tone profiles (Krumhansl & Kessler 1982), tonic first."""

TEMPERLEY = np.array(
    [
        [0.748, 0.060, 0.488, 0.082, 0.670, 0.460, 0.096, 0.715, 0.104, 0.366, 0.057, 0.400],
        [0.712, 0.084, 0.474, 0.618, 0.049, 0.460, 0.105, 0.747, 0.404, 0.067, 0.133, 0.330],
    ]
)
"""How often each degree of a major and a minor key is in use, in the Kostka-Payne corpus (Temperley 2007)."""


def transpositions(profiles: Array) -> Array:
    """Each profile in all twelve keys: (..., 12) becomes (..., tonic, 12)."""
    return profiles[..., (np.arange(12) - np.arange(12)[:, None]) % 12]


def profile_fits(chroma: Array, profiles: Array) -> Array:
    """Pearson correlation of chroma with each profile on each tonic: (..., profile, tonic). NaN for flat chroma."""
    fits = _standardised(chroma) @ _templates(np.asarray(profiles, float).tobytes())
    return fits.reshape(*chroma.shape[:-1], len(profiles), 12)


def key_clarity(fits: Array) -> Array:
    """The best of the 24 fits that `profile_fits` gives for a major and a minor profile."""
    return np.asarray(fits.max(axis=(-2, -1)))


def mode(fits: Array) -> Array:
    """The best major fit minus the best minor fit: positive for major."""
    return np.asarray(fits[..., 0, :].max(axis=-1) - fits[..., 1, :].max(axis=-1))


@lru_cache(maxsize=16)
def _templates(profiles: bytes) -> Array:
    """Every transposition of some profiles, standardised, as columns."""
    return _standardised(transpositions(np.frombuffer(profiles).reshape(-1, 12))).reshape(-1, 12).T.copy()


def _standardised(vectors: Array) -> Array:
    centred = vectors - vectors.sum(axis=-1, keepdims=True) / 12
    return ratio(centred, np.sqrt(np.einsum("...i,...i->...", centred, centred))[..., None])
