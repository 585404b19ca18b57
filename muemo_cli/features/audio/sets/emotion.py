"""The `emotion` set: muemo's own features, made to predict emotion."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.clip import Clip, Unmeasurable
from muemo_cli.features.audio.emotion import dynamics, harmony, pitch, rhythm, timbre
from muemo_cli.features.audio.emotion.analysis import RATE, Analysis
from muemo_cli.features.audio.emotion.describe import percentiles
from muemo_cli.features.audio.sets import FeatureSet

MIN_SECONDS = 1.0
SILENT_RMS = 1e-4
"""-80 dB of full scale: a little above the dither of a 16-bit file."""

_DESCRIPTORS = [one for element in (dynamics, timbre, rhythm, pitch, harmony) for one in element.DESCRIPTORS]
_BLOCK = 256
_QUIET_POWER = 1e-4
_ABSURD_POWER = 1e24


def measure(clip: Clip) -> Array:
    """The set's values for one clip."""
    if clip.seconds < MIN_SECONDS:
        raise Unmeasurable(f"it is too short to judge ({clip.seconds:.2f} s); the minimum is {MIN_SECONDS:g} s")
    samples = sounding_part(clip.at(RATE))
    if len(samples) < 0.75 * MIN_SECONDS * RATE:
        raise Unmeasurable(f"it is silent but for {len(samples) / RATE:.1f} s; the minimum is {MIN_SECONDS:g} s")
    samples = samples - samples.mean()
    samples /= np.sqrt(samples @ samples / len(samples))
    sound = Analysis(samples)
    with np.errstate(all="ignore"):
        values = np.concatenate([descriptor.values(sound) for descriptor in _DESCRIPTORS])
    return np.where(np.isfinite(values), values, np.nan)


def sounding_part(samples: Array) -> Array:
    """Samples at `RATE` without the ends that lie 40 dB or more under the rest."""
    blocks = samples[: len(samples) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    blocks = blocks - blocks.mean(axis=1, keepdims=True)
    power = np.einsum("ij,ij->i", blocks, blocks) / _BLOCK
    if not power.max() < _ABSURD_POWER:
        raise Unmeasurable("its samples are far beyond full scale, so the file is probably damaged")
    if percentiles(power, [99.5])[0] < SILENT_RMS**2:
        raise Unmeasurable("it is silent")
    usual = power[power > _QUIET_POWER * power.mean()].mean()
    heard = np.flatnonzero(power > _QUIET_POWER * usual)
    return samples[heard[0] * _BLOCK : (heard[-1] + 1) * _BLOCK]


SET = FeatureSet("emotion", 1, [f for one in _DESCRIPTORS for f in one.features], measure, piece_seconds=20.0)
