"""The `emotion` set: muemo's own features, made to predict emotion."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.audio.clip import Clip, Unmeasurable
from muemo_cli.audio.sets import FeatureSet
from muemo_cli.audio.spectra import frames, hann, magnitudes
from muemo_cli.tables.registry import Feature
from muemo_cli.tonal.chords import CHORDS, chord_fits

MIN_SECONDS = 1.0
_STATS = ("mean", "spread", "change")


def measure(clip: Clip) -> Array:
    """The set's values for one clip."""
    if clip.seconds < MIN_SECONDS:
        raise Unmeasurable(f"it is too short to judge ({clip.seconds:.1f} s); the minimum is {MIN_SECONDS:g} s")
    samples = clip.at(22050)
    if samples.std() < 1e-5:
        raise Unmeasurable("it is silent")
    samples = samples / samples.std()
    edges = np.unique(np.geomspace(4, 512, 17).astype(int))
    bands = 10 * np.log10(
        np.add.reduceat(magnitudes(frames(samples, 1024, 256), hann(1024)) ** 2, edges[:-1], 1) + 1e-3
    )
    fine = magnitudes(frames(samples, 8192, 2048), hann(8192), bins=800)[:, 30:]
    classes = np.round(12 * np.log2(np.arange(30, 800) * 22050 / 8192 / 261.63)) % 12
    fits = np.nan_to_num(chord_fits(fine @ (classes[:, None] == np.arange(12)))).max(axis=2).mean(axis=0)
    return np.concatenate([bands.mean(0), bands.std(0), np.abs(np.diff(bands, axis=0)).mean(0), fits])


FEATURES = [
    *(Feature(f"audio_band{b}_{s}", "dB", f"{s} of band {b}", "timbre", "band") for s in _STATS for b in range(16)),
    *(Feature(f"audio_chord_{name}", "r", f"fit to a {name} chord", "harmony", "chord") for name in CHORDS),
]
SET = FeatureSet("emotion", 1, FEATURES, measure, piece_seconds=20.0)
