"""Attacks, pace and pulse."""

from itertools import pairwise

import numpy as np

from muemo_cli.arrays import Array, autocorrelation, mean, ratio
from muemo_cli.features.audio.emotion.analysis import (
    FRAME_RATE,
    IN_BANDS,
    IN_REGISTERS,
    LONG,
    MELS,
    REGISTERS,
    Analysis,
)
from muemo_cli.features.audio.emotion.describe import (
    Values,
    between,
    describes,
    each,
    named,
    percentiles,
    skew,
    time_mean,
)
from muemo_cli.features.audio.emotion.timbre import BAND_NAMES, OCTAVES, cosines, octaves
from muemo_cli.features.audio.spectra import frames, hann


@describes(
    "rhythm",
    "attack",
    each(
        "attack_{band}_{stat}",
        {"rise": "ratio", "peak": "ratio", "skew": "asinh skewness"},
        "Attacks from {band}: {stat}",
        stat={
            "rise": "how much loudness they add",
            "peak": "how much the strongest stand out",
            "skew": "how much faster sounds start than they die away",
        },
        band=BAND_NAMES,
    ),
)
def attack(sound: Analysis) -> Values:
    """Changes of loudness over 35 ms in each band: the mean rise, its coefficient of variation, and the skewness."""
    change = sound.sones[3:] - sound.sones[:-3]
    rise = np.maximum(change, 0) @ IN_BANDS
    usual = time_mean(rise)
    return {
        **named("attack_{band}_rise", usual * MELS / sound.loudness.mean(), band=BAND_NAMES),
        **named("attack_{band}_peak", ratio(np.sqrt(time_mean(np.square(rise - usual))), usual), band=BAND_NAMES),
        **named("attack_{band}_skew", np.arcsinh(skew(change) @ IN_BANDS), band=BAND_NAMES),
    }


_RATE_HZ = (0.5, 1, 2, 4, 8, 16, 32)
_RATES = {f"{low:g}hz".replace(".", "_"): f"{low:g} to {high:g}" for low, high in pairwise(_RATE_HZ)}
_FASTER_RATES = dict(list(_RATES.items())[1:])
_IN_RATES = between(np.fft.rfftfreq(256, 1 / FRAME_RATE), _RATE_HZ)


@describes(
    "rhythm",
    "modulation",
    each(
        "pulsation_{register}_{rate}",
        "log",
        "How strongly the {register} swells and fades {rate} times a second",
        rate=_RATES,
        register=REGISTERS,
    ),
    each(
        "figuration_{register}_{rate}",
        "log",
        "How strongly notes in the {register} change {rate} times a second",
        rate=_RATES,
        register=REGISTERS,
    ),
    each("regularity_{rate}", "log ratio", "How regular the movement at {rate} times a second is", rate=_FASTER_RATES),
)
def modulation(sound: Analysis) -> Values:
    """The modulation spectrum of the loudness in each mel band, over three seconds.

    Pulsation is the part that a register's bands share, and figuration the rest. Regularity is the inverse flatness
    of the shared part.
    """
    usual = time_mean(sound.sones)
    spectra = _modulation_spectra(sound.sones / (usual + 0.2 * usual.mean()), 256, 128)
    shared = np.abs(np.tensordot(IN_REGISTERS.T, spectra, 1)) ** 2 + 1e-10
    unshared = np.tensordot(IN_REGISTERS.T, np.abs(spectra) ** 2, 1) - shared
    values: Values = {}
    for name, power in (("pulsation", shared), ("figuration", unshared)):
        depth = np.log(np.sqrt(np.maximum(power @ _IN_RATES, 1e-10)).mean(axis=1))
        values |= named(name + "_{register}_{rate}", depth, register=REGISTERS, rate=_RATES)
    overall, average = shared.sum(axis=0), (_IN_RATES / _IN_RATES.sum(axis=0))[:, 1:]
    regularity = (np.log(overall @ average) - np.log(overall) @ average).mean(axis=0)
    return values | named("regularity_{rate}", regularity, rate=_FASTER_RATES)


_GRAINS = {"whole": "as a whole", "broad": "in broad regions", "medium": "in narrow regions", "fine": "band by band"}
_FIRST_ORDERS = [0, 2, 6, 14]
_TEXTURE_RATES = {"1hz": "0.7 to 2", "2hz": "2 to 4", "4hz": "4 to 8", "8hz": "8 to 16", "16hz": "over 16"}
_FIRST_BINS = [1, 3, 6, 12, 24]


@describes(
    "rhythm",
    "texture",
    each(
        "texture_{grain}_{rate}",
        "log",
        "How strongly the spectrum moves {grain}, {rate} times a second",
        grain=_GRAINS,
        rate=_TEXTURE_RATES,
    ),
    each("flux_{octave}", "log", "How much new sound arrives from {octave}", octave=OCTAVES),
)
def texture(sound: Analysis) -> Values:
    """Spectro-temporal modulation, as the modulation spectra of groups of MFCCs; and spectral flux in each octave."""
    spectra = _modulation_spectra(np.maximum(sound.mel_db, -45) @ cosines(range(MELS)), 128, 96)
    power = (np.abs(spectra) ** 2).mean(axis=1)
    grouped = np.add.reduceat(np.add.reduceat(power, _FIRST_ORDERS), _FIRST_BINS, axis=1)
    rise = sound.long[2::2] - sound.long[:-2:2]
    flux = time_mean(np.maximum(rise, 0, out=rise)) @ octaves(LONG, rise.shape[1])
    return {
        **named("texture_{grain}_{rate}", np.log(grouped + 1e-8), grain=_GRAINS, rate=_TEXTURE_RATES),
        **named("flux_{octave}", np.log(flux + 1e-6), octave=OCTAVES),
    }


def _modulation_spectra(curves: Array, size: int, hop: int) -> Array:
    """Spectra of how each column changes, in stretches of `size` frames: columns by stretches by rates."""
    if len(curves) < size:
        curves = np.pad(curves, ((0, size - len(curves)), (0, 0)), mode="symmetric")
    stretches = np.lib.stride_tricks.sliding_window_view(curves.T.copy(), size, axis=1)[:, ::hop]
    centred = stretches - stretches.mean(axis=2, keepdims=True)
    return np.fft.rfft(np.multiply(centred, hann(size), out=centred), norm="forward")


_CURVES = {register: f"in the {register.replace('_', ' ')}" for register in REGISTERS} | {"overall": "over all bands"}
_PERCENTILES = (25, 50, 90, 99)
_THRESHOLD_DB = {"faint": 0.25, "soft": 0.5, "clear": 1.0, "strong": 2.0}
_LAG_SECONDS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_LAG_FRAMES = np.round(np.array(_LAG_SECONDS) * FRAME_RATE).astype(int)
_LAGS = {f"{low * 1000:.0f}ms": f"{low:g} to {high:g} s" for low, high in pairwise(_LAG_SECONDS)}


@describes(
    "rhythm",
    "onset",
    each("onset_strength_{curve}", "log dB", "Logarithm of the mean rise in level {curve}", curve=_CURVES),
    each("onset_strength_p{p}", "log dB", "Logarithm of the rise in level at percentile {p}", p=_PERCENTILES),
    each(
        "onset_rate_{strength}",
        "sqrt 1/s",
        "Square root of the number of onsets a second that rise by over {strength} dB",
        strength=_THRESHOLD_DB,
    ),
    ("onset_gap", "log s", "Logarithm of the median time between prominent onsets"),
    ("onset_unevenness", "0 to 1", "How much successive gaps between prominent onsets differ"),
    each("pulse_{lag}", "r", "How exactly the onsets repeat after {lag}", lag=_LAGS),
    each("pulse_{register}", "r", "Clarity of the pulse in the {register}", register=REGISTERS),
    ("pulse_local", "r", "Clarity of the pulse within four seconds, which forgives rubato"),
    ("pulse_rate", "log 1/s", "Logarithm of the typical rate of the regular onsets"),
)
def onset(sound: Analysis) -> Values:
    """The size of the onset strength, the peaks of its novelty curve, and that curve's autocorrelation."""
    strength, novelty = sound.onset_strength, sound.onset_novelty
    curve = np.ascontiguousarray(novelty[:, -1])
    onsets = np.flatnonzero(curve == frames(np.pad(curve, 3), len(curve), 1).max(axis=0))
    counts = (curve[onsets, None] > list(_THRESHOLD_DB.values())).sum(axis=0)
    gaps = np.diff(onsets[curve[onsets] > curve.std()]) / FRAME_RATE
    repeats = autocorrelation(novelty.T, _LAG_FRAMES[-1])
    local = autocorrelation(frames(curve, min(len(curve), 344), 128), _LAG_FRAMES[-2])
    return {
        **named("onset_strength_{curve}", np.log(mean(strength, sound.weights[2:]) + 0.02), curve=_CURVES),
        **named("onset_strength_p{p}", np.log(percentiles(strength[:, -1], _PERCENTILES) + 0.02), p=_PERCENTILES),
        **named("onset_rate_{strength}", np.sqrt(counts / sound.seconds), strength=_THRESHOLD_DB),
        "onset_gap": np.log(percentiles(gaps, [50])[0]) if len(gaps) else np.nan,
        "onset_unevenness": np.mean(np.abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1])) if len(gaps) > 1 else np.nan,
        **named("pulse_{lag}", np.maximum.reduceat(repeats[-1], _LAG_FRAMES[:-1]), lag=_LAGS),
        **named("pulse_{register}", repeats[:-1, _LAG_FRAMES[1] : _LAG_FRAMES[-2]].max(axis=1), register=REGISTERS),
        "pulse_local": local[:, _LAG_FRAMES[0] :].max(axis=1).mean(),
        "pulse_rate": _log_pulse_rate(repeats[-1]),
    }


def _log_pulse_rate(repeats: Array) -> Array:
    """The centroid, on a logarithmic scale, of an autocorrelation's spectrum from 0.7 to 14 Hz."""
    tapered = np.nan_to_num(repeats) * np.hanning(2 * len(repeats))[len(repeats) :]
    strength, rates = np.fft.rfft(tapered, 1024).real ** 2, np.fft.rfftfreq(1024, 1 / FRAME_RATE)
    musical = (rates > 0.7) & (rates < 14)
    return ratio(strength[musical] @ np.log(rates[musical]), strength[musical].sum())


DESCRIPTORS = [attack, modulation, texture, onset]
