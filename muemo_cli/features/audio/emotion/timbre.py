"""The colour and texture of the sound."""

from functools import cache
from itertools import pairwise

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.beating import beating
from muemo_cli.features.audio.emotion.analysis import BAND_HZ, IN_BANDS, LONG, MELS, RATE, SHORT, SHORT_HZ, Analysis
from muemo_cli.features.audio.emotion.describe import (
    SUMMARY,
    SUMMARY_AND_CHANGE,
    Values,
    between,
    columns,
    describes,
    each,
    named,
    percentiles,
    summary,
)
from muemo_cli.features.audio.spectra import frames, hann, magnitudes

BAND_NAMES = {f"{low:.0f}hz": f"{low:.0f} to {high:.0f} Hz" for low, high in BAND_HZ}
_OCTAVE_HZ = (40, 160, 320, 640, 1280, 2560, 5100)
OCTAVES = {f"{low}hz": f"{low} to {high} Hz" for low, high in pairwise(_OCTAVE_HZ)}
_MFCCS = range(1, 13)


@describes(
    "timbre",
    "band",
    each("band_{band}_{stat}", "dB", "Level from {band}: {stat}", stat=SUMMARY_AND_CHANGE, band=BAND_NAMES),
    each("band_{band}_peak", "dB", "Level from {band} at its loudest moments (percentile 95)", band=BAND_NAMES),
)
def bands(sound: Analysis) -> Values:
    """The level in eight bands of equal width on the mel scale, against the clip's mean level."""
    levels = 10 * np.log10(sound.mel @ IN_BANDS)
    return {
        **summary("band_{band}", levels, sound.weights, 2, band=BAND_NAMES),
        **named("band_{band}_peak", percentiles(levels[::2], [95])[0], band=BAND_NAMES),
    }


@describes(
    "timbre",
    "mfcc",
    each(
        "mfcc{order}_{stat}",
        "dB",
        "MFCC {order}, on a scale from the spectrum's broad tilt (1) to its detail (12): {stat}",
        stat=SUMMARY_AND_CHANGE,
        order=_MFCCS,
    ),
)
def mfcc(sound: Analysis) -> Values:
    """Mel-frequency cepstral coefficients: the cosine transform of the mel levels, without its constant term."""
    return summary("mfcc{order}", sound.mel_db @ cosines(_MFCCS), sound.weights, 2, order=_MFCCS)


_MOMENTS = np.stack([np.ones_like(SHORT_HZ), SHORT_HZ, SHORT_HZ > 1500], axis=1)
_MEL_PLACES = np.linspace(0, 1, MELS, dtype=np.float32)


@describes(
    "timbre",
    "shape",
    each(
        "{shape}_{stat}",
        {"centroid": "octaves", "brightness": "share", "density": "log count"}
        | dict.fromkeys(("sharpness", "width", "flatness"), "0 to 1"),
        "{shape}: {stat}",
        stat=SUMMARY_AND_CHANGE,
        shape={
            "centroid": "Centre of the spectrum, in octaves above 1 kHz",
            "brightness": "Share of the spectrum above 1,500 Hz",
            "sharpness": "Centre of the loudness, from 0 (bass) to 1 (treble)",
            "width": "How widely the loudness is spread from bass to treble",
            "flatness": "How evenly the loudness fills the bands",
            "density": "Logarithm of how many frequencies sound at once",
        },
    ),
)
def shape(sound: Analysis) -> Values:
    """Moments of the magnitude spectrum, and of the loudness over the mel bands.

    Flatness is the bands' geometric mean over their mean. Density is the squared sum of the magnitudes over the power.
    """
    total, moment, high = (sound.short @ _MOMENTS + 1e-6).T
    sharpness = sound.sones @ _MEL_PLACES / sound.loudness
    shapes = {
        "centroid": np.log2(moment / total / 1000),
        "brightness": high / total,
        "sharpness": sharpness,
        "width": np.sqrt(np.maximum(sound.sones @ _MEL_PLACES**2 / sound.loudness - sharpness**2, 0)),
        "flatness": 10 ** (0.03 * sound.mel_db.mean(axis=1)) * MELS / sound.loudness,
        "density": np.log(total**2 / sound.power),
    }
    return summary("{shape}", columns(shapes), sound.weights, 4, shape=shapes)


@describes(
    "timbre",
    "purity",
    each(
        "purity_{octave}_{stat}",
        "log ratio",
        "Clear partials rather than noise or clusters, from {octave}: {stat}",
        stat=SUMMARY,
        octave=OCTAVES,
    ),
    each(
        "purity_{octave}_sustained",
        "log ratio",
        "Clear partials in the spectrum of half a second, from {octave}",
        octave=OCTAVES,
    ),
)
def purity(sound: Analysis) -> Values:
    """The inverse of spectral flatness in each octave: the logarithm of the mean over the geometric mean."""
    average = octaves(LONG, sound.long.shape[1])
    momentary = np.log(sound.long @ average) - sound.log_long @ average
    whole = len(sound.long) // 8 * 8
    held = sound.long[:whole].reshape(whole // 8, 8, -1).mean(axis=1)
    sustained = mean(np.log(held @ average) - np.log(held) @ average, sound.long_weights[4:whole:8])
    return {
        **summary("purity_{octave}", momentary, sound.long_weights, octave=OCTAVES),
        **named("purity_{octave}_sustained", sustained, octave=OCTAVES),
    }


@describes(
    "timbre",
    "stability",
    each(
        "instability_{octave}_{lag}_{stat}",
        "log",
        "How much the spectrum from {octave} differs after {lag}: {stat}",
        lag={"25ms": "25 ms", "90ms": "90 ms", "370ms": "370 ms"},
        stat=SUMMARY,
        octave=OCTAVES,
    ),
)
def stability(sound: Analysis) -> Values:
    """The logarithm of the cosine distance between an octave's spectrum and its spectrum a little earlier."""
    values: Values = {}
    for spectrum, size, weights, lags in (
        (sound.short[::2, :240], SHORT, sound.weights[::2], {"25ms": 1}),
        (sound.long[::2], LONG, sound.long_weights[::2], {"90ms": 1, "370ms": 4}),
    ):
        average = octaves(size, spectrum.shape[1])
        energy = np.square(spectrum) @ average + np.float32(1e-10)
        for name, lag in lags.items():
            similarity = (spectrum[lag:] * spectrum[:-lag]) @ average / np.sqrt(energy[lag:] * energy[:-lag])
            distance = np.log(np.maximum(1 - similarity, 1e-4))
            values |= summary("instability_{octave}_" + name, distance, weights[lag:], octave=OCTAVES)
    return values


@describes(
    "timbre",
    "roughness",
    each("roughness_{stat}", "log", "Beating between close partials (Sethares 1998): {stat}", stat=SUMMARY),
    each("roughness_{octave}", "log", "Beating between close partials from {octave}", octave=OCTAVES),
    each("partials_{stat}", "count", "The number of audible partials: {stat}", stat=SUMMARY),
)
def roughness(sound: Analysis) -> Values:
    """Each partial's beating with the next four, weighted by the weaker of the two, over the partials' amplitude."""
    peaks = sound.peaks
    beats = np.zeros(len(peaks.frame), np.float32)
    for step in range(1, 5):
        together = peaks.frame[:-step] == peaks.frame[step:]
        weaker = np.minimum(peaks.amplitude[:-step], peaks.amplitude[step:])
        beats[:-step] += together * weaker * beating(peaks.hertz[:-step], peaks.hertz[step:])
    by_frame = ratio(peaks.by_frame(beats), peaks.by_frame(peaks.amplitude))
    octave = between(peaks.hertz, (0, *_OCTAVE_HZ[1:-1], np.inf))
    by_octave = ratio(beats @ octave, peaks.amplitude @ octave)
    return {
        **summary("roughness", np.log(by_frame + 1e-3), sound.long_weights),
        **named("roughness_{octave}", np.log(by_octave + 1e-3), octave=OCTAVES),
        **summary("partials", np.diff(peaks.bounds).astype(float), sound.long_weights),
    }


_FLUTTER_HZ = (15, 30, 60, 120)
_FLUTTER_REGISTERS = ("low_middle", "middle", "high_middle", "treble")
_IN_FLUTTER_REGISTERS = np.eye(5, dtype=np.float32)[np.searchsorted([2, 5, 10, 20], np.arange(48), side="right"), 1:]


@describes(
    "timbre",
    "flutter",
    each(
        "flutter_{register}_{rate}hz",
        "log",
        "Depth of fast trembling, at {rate} Hz and the octave above, in the {register}",
        rate=_FLUTTER_HZ[:-1],
        register=_FLUTTER_REGISTERS,
    ),
)
def flutter(sound: Analysis) -> Values:
    """The power of fast amplitude modulation against the steady power, in envelopes taken from 6 ms frames."""
    spectrum = magnitudes(frames(sound.samples, 128, 64), hann(128), bins=48)
    envelopes = np.sqrt(np.square(spectrum, out=spectrum) @ _IN_FLUTTER_REGISTERS).T.copy()
    power = np.stack([magnitudes(frames(envelope, 64, 48), hann(64)) for envelope in envelopes]) ** 2
    in_ranges = between(np.arange(33) * RATE / 64 / 64, _FLUTTER_HZ)
    depth = np.log((power @ in_ranges + 1e-6) / (power[:, :, :1] + 1e-3))
    weights = power[:, :, 0].sum(axis=0) ** 0.3
    depths = ratio(weights @ depth, weights.sum())
    return named("flutter_{register}_{rate}hz", depths, register=_FLUTTER_REGISTERS, rate=_FLUTTER_HZ[:-1])


@cache
def cosines(orders: range) -> Array:
    """The cosine transform across the mel bands: bands by `orders`."""
    return np.cos(np.pi / MELS * np.outer(np.arange(MELS) + 0.5, orders)).astype(np.float32) / MELS


@cache
def octaves(size: int, bins: int) -> Array:
    """Averages a spectrum over each of `OCTAVES`."""
    inside = between(np.arange(bins) * RATE / size, _OCTAVE_HZ)
    return np.asarray(inside / inside.sum(axis=0))


DESCRIPTORS = [bands, mfcc, shape, purity, stability, roughness, flutter]
