"""Onsets, attacks, tempo, pulse clarity and fluctuation."""

import math
from functools import lru_cache

import numpy as np

from muemo_cli.arrays import Array, autocorrelation, ratio
from muemo_cli.features.audio.mir.framing import (
    centred,
    half_overlapping,
    inner_hann,
    power_of_two,
    quick_size,
    spectra,
)
from muemo_cli.features.audio.mir.peaks import peaks, strongest_lag
from muemo_cli.features.audio.spectra import magnitudes
from muemo_cli.features.audio.spool import Long, framed, in_blocks

ONSET_RATE = 100
_BARK_EDGES = [100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720, 2000, 2320, 2700, 3150, 3700, 4400]
_BARK_EDGES += [5300, 6400, 7700, 9500, 12000, 15500]


def onset_curves(samples: Long, rate: int) -> tuple[Array, Array]:
    """The power P of 100 ms frames, and ln(1 + 100 P), summed over frequency, `ONSET_RATE` times a second.

    The sums are those of a spectrum padded to a power of two, estimated from one that is hardly padded.
    """
    length = rate // 10
    window, size = 10 * inner_hann(length)[:], quick_size(length)

    def sums(frames: Array) -> Array:
        power = magnitudes(frames, window, size)
        power *= power
        total = np.einsum("ij->i", power) / 100
        power += 1
        return np.stack([total, np.einsum("ij->i", np.log(power, out=power))], axis=1)

    power, compressed = in_blocks(sums, framed(samples, length, rate // ONSET_RATE)).T.astype(float)
    return power * power_of_two(length) / size, compressed * power_of_two(length) / size


def event_density(power: Array) -> float:
    """Clear peaks of the onset curve per second."""
    return int(peaks(power[None], 0.1 * np.ptp(power), outside=power.min()).sum()) * ONSET_RATE / len(power)


def attacks(power: Array) -> tuple[Array, Array]:
    """The duration in seconds and the rise in power per second of each attack on the onset curve."""
    tops = _attack_peaks(power.astype(np.float32))
    not_rising = np.flatnonzero(np.diff(power, prepend=np.inf) <= 0)
    starts = np.maximum(not_rising[np.searchsorted(not_rising, tops) - 1] - 1, 0)
    seconds = (tops - starts) / ONSET_RATE
    return seconds, (power[tops] - power[starts]) / seconds


def tempo(changes: Long, rate: float) -> Array:
    """The tempo in beats per minute of each frame of an envelope's first difference."""
    # A peak needs a far side, so the lags run just past half of the frame: 2 s frames can then give 60 BPM.
    curves, first = _resonances(changes, rate, reach=0.505)
    return np.asarray(60 * rate / strongest_lag(np.nan_to_num(curves), first, together=False))


def pulse_clarity(changes: Long, rate: float) -> Array:
    """The highest autocorrelation at a beat-like lag of each frame of an onset curve's first difference."""
    curves, _ = _resonances(changes, rate)
    return np.asarray(curves.max(axis=1)) if curves.size else np.full(len(changes), np.nan)


def fluctuation(samples: Long, rate: int) -> tuple[Array, Array]:
    """How strongly loudness fluctuates at each rate up to 10 Hz, and those rates (Pampalk et al. 2002)."""
    frames = half_overlapping(samples, rate, 0.023)
    to_bands = _masked_bark_bands(power_of_two(frames.shape[1]), rate)
    decibels = 10 * np.log10(in_blocks(lambda rows: spectra(rows, rate)[0] ** 2 @ to_bands, frames) + 1e-16)
    frame_rate = rate / math.ceil(frames.shape[1] / 2)
    size = power_of_two(max(len(frames), frame_rate / 0.01))
    hertz = np.arange(int(10 * size / frame_rate) + 1) * frame_rate / size
    strength = magnitudes(decibels.T, np.ones(len(frames), np.float32), size, len(hertz)).sum(axis=0)
    return strength * np.minimum(hertz / 4, 1 - 0.05 * (hertz - 4)), hertz


def fluctuation_summary(strength: Array, hertz: Array) -> tuple[float, float, float]:
    """The rate and the height of the strongest fluctuation, and the centroid of all."""
    return hertz[strength.argmax()], strength.max(), float(ratio(strength @ hertz, strength.sum()))


def _attack_peaks(power: Array) -> Array:
    """The inner peaks of contrast 0.01. Of two with a shallower dip between, the later must be 0.005 higher to win."""
    depth, tops = 0.01 * float(np.ptp(power)), []
    best, top, valley = None, 0.0, math.inf
    for index, value in enumerate(power.tolist()):
        if best is None:
            valley = min(valley, value)
            if value > valley + depth:
                best, top = index, value
        elif value > top + (0 if best == index - 1 else depth / 2):
            best, top = index, value
        elif value <= top - depth:
            tops.append(best)
            best, valley = None, value
    return np.array(tops, int)


def _resonances(changes: Long, rate: float, *, reach: float = 0.5) -> tuple[Array, int]:
    """Autocorrelations from 0.3 to 1.5 s, weighted towards 0.5 s (Toiviainen & Snyder 2003), and their first lag."""
    first, last = math.ceil(0.3 * rate - 1e-6), min(int(1.5 * rate), int(reach * changes.shape[1]))
    if last <= first or not len(changes):
        return np.empty((len(changes), 0)), first
    weights = np.maximum(0, 1 - 0.25 * np.log2(np.arange(first, last + 1) / rate / 0.5) ** 2)
    size = quick_size(changes.shape[1] + last + 1)
    curves = in_blocks(lambda rows: autocorrelation(centred(rows), last + 1, size=size)[:, first:], changes)
    return curves * weights.astype(curves.dtype), first


@lru_cache(maxsize=2)
def _masked_bark_bands(size: int, rate: int) -> Array:
    """From a power spectrum through the outer ear (Terhardt 1979) to Bark bands that mask their neighbours."""
    khz = np.maximum(np.fft.rfftfreq(size, 1000 / rate), 1e-3)
    ear = -3.64 * khz**-0.8 + 6.5 * np.exp(-0.6 * (khz - 3.3) ** 2) - 0.001 * khz**4
    bands = np.arange(len(_BARK_EDGES))
    member = np.searchsorted(_BARK_EDGES, 1000 * khz)[:, None] == bands
    distance = bands - bands[:, None] + 0.474
    masking = 15.81 + 7.5 * distance - 17.5 * np.hypot(1, distance)
    weights = (10 ** (ear / 10))[:, None] * member @ 10 ** (masking / 10)
    return np.asarray(np.where(weights > 1e-25, weights, 0), np.float32)
