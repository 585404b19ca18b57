"""Attacks, pace and pulse."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.emotion.analysis import (
    FRAME_RATE,
    IN_REGISTERS,
    LONG,
    MELS,
    REGISTERS,
    Analysis,
    in_bands,
)
from muemo_cli.features.audio.emotion.describe import describes, each, percentiles, skew, smoothed
from muemo_cli.features.audio.emotion.timbre import BAND_NAMES, OCTAVES, cosines, octaves
from muemo_cli.features.audio.spectra import frames, hann

_RATES = (0.5, 1, 2, 4, 8, 16, 32)
_RATE_NAMES = {f"{low:g}hz".replace(".", "_"): f"{low:g} to {high:g}" for low, high in pairwise(_RATES)}
_LAGS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_LAG_NAMES = {f"{low * 1000:.0f}ms": f"{low:g} to {high:g} s" for low, high in pairwise(_LAGS)}
_THRESHOLDS = {"faint": 0.25, "soft": 0.5, "clear": 1.0, "strong": 2.0}


@describes(
    "rhythm",
    "attack",
    each(
        "attack_{1}_{0}",
        "ratio",
        "From {1}: {0}",
        {
            "rise": "how much loudness is added by attacks",
            "peak": "how much the strongest attacks stand out",
            "skew": "how much faster sounds start than they die away",
        },
        BAND_NAMES,
    ),
)
def attack(sound: Analysis) -> Iterator[Array]:
    change = sound.sones[3:] - sound.sones[:-3]
    rise = in_bands(np.maximum(change, 0))
    yield rise.mean(axis=0) / sound.sones.mean()
    yield ratio(rise.std(axis=0), rise.mean(axis=0))
    yield np.arcsinh(in_bands(skew(change)))


@describes(
    "rhythm",
    "modulation",
    each(
        "pulsation_{1}_{0}", "log", "How strongly the {1} swells and fades {0} times a second", _RATE_NAMES, REGISTERS
    ),
    each(
        "figuration_{1}_{0}", "log", "How strongly notes in the {1} change {0} times a second", _RATE_NAMES, REGISTERS
    ),
    each(
        "regularity_{0}",
        "log",
        "How regular the movement at {0} times a second is",
        dict(list(_RATE_NAMES.items())[1:]),
    ),
)
def modulation(sound: Analysis) -> Iterator[Array]:
    loudness = sound.sones / (sound.sones.mean(axis=0) + 0.2 * sound.sones.mean())
    size = 256
    spectra = _movement(loudness, size, size // 2)
    rates = np.arange(size // 2 + 1) * FRAME_RATE / size
    ranges = np.stack([(rates >= low) & (rates < high) for low, high in pairwise(_RATES)]).astype(np.float32)
    together = np.abs(np.tensordot(IN_REGISTERS.T, spectra, 1)) ** 2 + 1e-10
    apart = np.tensordot(IN_REGISTERS.T, np.abs(spectra) ** 2, 1) - together
    for power in (together, apart):
        yield np.log(np.sqrt(np.maximum(power @ ranges.T, 1e-10)).mean(axis=1)).T
    overall = together.sum(axis=0)
    ranges = ranges[1:] / ranges[1:].sum(axis=1, keepdims=True)
    yield (np.log(overall @ ranges.T) - np.log(overall) @ ranges.T).mean(axis=0)


_GRAINS = {"whole": "as a whole", "broad": "in broad regions", "medium": "in narrow regions", "fine": "band by band"}
_TEXTURE_RATES = {"1hz": "0.7 to 2", "2hz": "2 to 4", "4hz": "4 to 8", "8hz": "8 to 16", "16hz": "over 16"}


@describes(
    "rhythm",
    "texture",
    each("texture_{0}_{1}", "log", "How strongly the spectrum moves {0}, {1} times a second", _GRAINS, _TEXTURE_RATES),
    each("flux_{0}", "log", "How much new sound arrives from {0}", OCTAVES),
)
def texture(sound: Analysis) -> Iterator[Array]:
    levels = np.maximum(sound.mel_db, -45)
    spectra = _movement(levels @ cosines(range(MELS)), 128, 96)
    power = (np.abs(spectra) ** 2).mean(axis=1)
    yield np.log(np.add.reduceat(np.add.reduceat(power, [0, 2, 6, 14]), [1, 3, 6, 12, 24], axis=1) + 1e-8)
    yield np.log(
        np.maximum(sound.long[2::2] - sound.long[:-2:2], 0).mean(axis=0) @ octaves(LONG, sound.long.shape[1]) + 1e-6
    )


def _movement(curves: Array, size: int, hop: int) -> Array:
    """Spectra of how each column changes, in stretches of `size` frames: columns by stretches by rates."""
    padded = np.pad(curves, ((0, max(0, size - len(curves))), (0, 0)), mode="symmetric")
    stretches = np.lib.stride_tricks.sliding_window_view(padded.T.copy(), size, axis=1)[:, ::hop]
    return np.fft.rfft((stretches - stretches.mean(axis=2, keepdims=True)) * hann(size), norm="forward")


@describes(
    "rhythm",
    "onset",
    each("onset_strength_{0}", "dB", "Mean strength of onsets: {0}", (*REGISTERS, "overall")),
    each("onset_strength_p{0}", "dB", "Strength of onsets: percentile {0}", (25, 50, 90, 99)),
    each("onset_rate_{0}", "1/s", "Onsets a second that are at least {0}", list(_THRESHOLDS)),
    ("onset_gap", "log s", "The usual time between prominent onsets"),
    ("onset_unevenness", "ratio", "How much successive gaps between prominent onsets differ"),
    each("pulse_{0}", "r", "How exactly the onsets repeat after {0}", _LAG_NAMES),
    each("pulse_{0}", "r", "Clarity of the pulse in the {0}", REGISTERS),
    ("pulse_local", "r", "Clarity of the pulse within four seconds, which forgives rubato"),
    ("pulse_rate", "log 1/s", "The typical rate of the regular onsets"),
)
def onset(sound: Analysis) -> Iterator[Array | float]:
    curves = sound.onset_strength
    yield np.log(mean(curves, sound.weights[2:]) + 0.02)
    yield np.log(percentiles(curves[:, -1], (25, 50, 90, 99)) + 0.02)
    curves = smoothed(curves, 3) - smoothed(curves, 35)
    curve = curves[:, -1]
    tops = np.flatnonzero(curve == frames(np.pad(curve, 3), len(curve), 1).max(axis=0))
    yield np.sqrt([(curve[tops] > threshold).sum() / sound.seconds for threshold in _THRESHOLDS.values()])
    gaps = np.diff(tops[curve[tops] > curve.std()]) / FRAME_RATE
    yield np.log(percentiles(gaps, [50])) if len(gaps) else np.nan
    yield np.mean(np.abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1])) if len(gaps) > 1 else np.nan
    edges = np.round(np.array(_LAGS) * FRAME_RATE).astype(int)
    repeats = _autocorrelation(curves.T, edges[-1])
    yield np.maximum.reduceat(repeats[-1], edges[:-1])
    yield repeats[:-1, edges[1] : edges[-2]].max(axis=1)
    local = _autocorrelation(frames(curve, min(len(curve), 344), 128), edges[-2])
    yield local[:, edges[0] :].max(axis=1).mean()
    strength = np.abs(np.fft.rfft(np.nan_to_num(repeats[-1]) * np.hanning(2 * edges[-1])[edges[-1] :], 1024).real) ** 2
    rates = np.arange(513) * FRAME_RATE / 1024
    musical = (rates > 0.7) & (rates < 14)
    yield ratio(strength[musical] @ np.log(rates[musical]), strength[musical].sum())


def _autocorrelation(curves: Array, lags: int) -> Array:
    """Of each row, from lag 0, where it is 1."""
    size = 1 << int(curves.shape[1] + lags).bit_length()
    repeats = np.fft.irfft(np.abs(np.fft.rfft(curves, size)) ** 2)[:, :lags]
    return ratio(repeats, repeats[:, :1])


DESCRIPTORS = [attack, modulation, texture, onset]
