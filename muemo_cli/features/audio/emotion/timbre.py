"""The colour and texture of the sound."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.beating import beating
from muemo_cli.features.audio.emotion.analysis import BAND_HZ, LONG, MELS, RATE, SHORT, SHORT_HZ, Analysis, in_bands
from muemo_cli.features.audio.emotion.describe import (
    SUMMARY,
    SUMMARY_AND_CHANGE,
    describes,
    each,
    percentiles,
    summary,
    summary_and_change,
)
from muemo_cli.features.audio.spectra import frames, hann, magnitudes

BAND_NAMES = {f"{low:.0f}hz": f"{low:.0f} to {high:.0f} Hz" for low, high in BAND_HZ}
_OCTAVE_HZ = (40, 160, 320, 640, 1280, 2560, 5100)
OCTAVES = {f"{low}hz": f"{low} to {high} Hz" for low, high in pairwise(_OCTAVE_HZ)}
_MFCCS = range(1, 13)


@describes(
    "timbre",
    "band",
    each("band_{1}_{0}", "dB", "Level from {1}: {0}", SUMMARY_AND_CHANGE, BAND_NAMES),
    each("band_{0}_peak", "dB", "Level from {0} at its loudest moments", BAND_NAMES),
)
def bands(sound: Analysis) -> Iterator[Array]:
    levels = 10 * np.log10(in_bands(sound.mel))
    yield summary_and_change(levels, sound.weights, 2)
    yield percentiles(levels[::2], [95])


@describes(
    "timbre",
    "mfcc",
    each(
        "mfcc{1}_{0}",
        "dB",
        "Shape of the spectrum, from broad tilt (1) to detail (12); {1}: {0}",
        SUMMARY_AND_CHANGE,
        _MFCCS,
    ),
)
def mfcc(sound: Analysis) -> Iterator[Array]:
    yield summary_and_change(sound.mel_db @ cosines(_MFCCS), sound.weights, 2)


@describes(
    "timbre",
    "shape",
    each(
        "{1}_{0}",
        "ratio",
        "{1}: {0}",
        SUMMARY_AND_CHANGE,
        {
            "centroid": "Centre of the spectrum, in average above 1 kHz",
            "brightness": "Share of the spectrum above 1,500 Hz",
            "sharpness": "Centre of the loudness, from 0 (bass) to 1 (treble)",
            "width": "How widely the loudness is spread from bass to treble",
            "flatness": "How evenly the loudness fills the bands",
            "density": "How many frequencies sound at once (logarithm)",
        },
    ),
)
def shape(sound: Analysis) -> Iterator[Array]:
    total, moment, high = (sound.short @ weights + 1e-6 for weights in (SHORT_HZ**0, SHORT_HZ, SHORT_HZ > 1500))
    place = np.linspace(0, 1, MELS, dtype=np.float32)
    loudness = sound.sones.sum(axis=1)
    sharpness = sound.sones @ place / loudness
    width = np.sqrt(np.maximum(sound.sones @ place**2 / loudness - sharpness**2, 0))
    flatness = 10 ** (0.03 * sound.mel_db.mean(axis=1)) * MELS / loudness
    series = [np.log2(moment / total / 1000), high / total, sharpness, width, flatness, np.log(total**2 / sound.power)]
    yield summary_and_change(np.stack(series, axis=1), sound.weights, 4)


@describes(
    "timbre",
    "purity",
    each("purity_{1}_{0}", "ratio", "Clear partials rather than noise or clusters, from {1}: {0}", SUMMARY, OCTAVES),
    each("purity_{0}_sustained", "ratio", "Clear partials in the spectrum of half a second, from {0}", OCTAVES),
)
def purity(sound: Analysis) -> Iterator[Array]:
    average = octaves(LONG, sound.long.shape[1])
    yield summary(np.log(sound.long @ average) - sound.log_long @ average, sound.long_weights)
    whole = len(sound.long) // 8 * 8
    held = sound.long[:whole].reshape(whole // 8, 8, -1).mean(axis=1)
    yield mean(np.log(held @ average) - np.log(held) @ average, sound.long_weights[4:whole:8])


@describes(
    "timbre",
    "stability",
    each(
        "instability_{2}_{0}_{1}",
        "log",
        "How much the spectrum from {2} differs after {0}: {1}",
        ("25ms", "90ms", "370ms"),
        SUMMARY,
        OCTAVES,
    ),
)
def stability(sound: Analysis) -> Iterator[Array]:
    for spectrum, size, weights, lag in (
        (sound.short[::2, :240], SHORT, sound.weights[::2], 1),
        (sound.long[::2], LONG, sound.long_weights[::2], 1),
        (sound.long[::2], LONG, sound.long_weights[::2], 4),
    ):
        average = octaves(size, spectrum.shape[1])
        energy = np.square(spectrum) @ average + np.float32(1e-10)
        likeness = (spectrum[lag:] * spectrum[:-lag]) @ average / np.sqrt(energy[lag:] * energy[:-lag])
        yield summary(np.log(np.maximum(1 - likeness, 1e-4)), weights[lag:])


@describes(
    "timbre",
    "roughness",
    each("roughness_{0}", "log", "Beating between close partials (Sethares 1998): {0}", SUMMARY),
    each("roughness_{0}", "log", "Beating between close partials from {0}", OCTAVES),
    each("partials_{0}", "count", "The number of audible partials: {0}", SUMMARY),
)
def roughness(sound: Analysis) -> Iterator[Array]:
    peaks, size = sound.peaks, len(sound.long)
    beats = np.zeros(len(peaks.frame), np.float32)
    for step in range(1, 5):
        together = peaks.frame[:-step] == peaks.frame[step:]
        weaker = np.minimum(peaks.amplitude[:-step], peaks.amplitude[step:])
        beats[:-step] += together * weaker * beating(peaks.hertz[:-step], peaks.hertz[step:])
    rough = ratio(np.bincount(peaks.frame, beats, size), np.bincount(peaks.frame, peaks.amplitude, size))
    yield summary(np.log(rough + 1e-3), sound.long_weights)
    octave = np.searchsorted(_OCTAVE_HZ[1:-1], peaks.hertz)
    yield np.log(ratio(np.bincount(octave, beats, 6), np.bincount(octave, peaks.amplitude, 6)) + 1e-3)
    yield summary(np.bincount(peaks.frame, minlength=size).astype(float), sound.long_weights)


_FLUTTER_HZ = (15, 30, 60, 120)


@describes(
    "timbre",
    "flutter",
    each(
        "flutter_{1}_{0}hz",
        "log",
        "Depth of fast trembling, at {0} Hz and the octave above, in the {1}",
        _FLUTTER_HZ[:-1],
        ("low_middle", "middle", "high_middle", "treble"),
    ),
)
def flutter(sound: Analysis) -> Iterator[Array]:
    spectrum = magnitudes(frames(sound.samples, 128, 64), hann(128), bins=48)
    groups = np.eye(5, dtype=np.float32)[np.searchsorted([2, 5, 10, 20], np.arange(48), side="right")][:, 1:]
    envelopes = np.sqrt(np.square(spectrum) @ groups).T.copy()
    window = hann(64)
    power = np.stack([magnitudes(frames(envelope, 64, 48), window) for envelope in envelopes]) ** 2
    rates = np.arange(33) * RATE / 64 / 64
    ranges = np.stack([(rates >= low) & (rates < high) for low, high in pairwise(_FLUTTER_HZ)], axis=1)
    depth = np.log((power @ ranges + 1e-6) / (power[:, :, :1] + 1e-3))
    weights = power[:, :, 0].sum(axis=0) ** 0.3
    yield ratio(weights @ depth, weights.sum()).T


@cache
def cosines(orders: range) -> Array:
    """The cosine transform across the mel bands: bands by `orders`."""
    return np.cos(np.pi / MELS * np.outer(np.arange(MELS) + 0.5, orders)).astype(np.float32) / MELS


@cache
def octaves(size: int, bins: int) -> Array:
    """Averages a spectrum over each of `OCTAVES`."""
    hertz = np.arange(bins) * RATE / size
    inside = np.stack([(hertz >= low) & (hertz < high) for low, high in pairwise(_OCTAVE_HZ)], axis=1)
    return (inside / inside.sum(axis=0)).astype(np.float32)


DESCRIPTORS = [bands, mfcc, shape, purity, stability, roughness, flutter]
