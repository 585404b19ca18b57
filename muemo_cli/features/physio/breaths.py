"""Finding breaths in the signal of a belt, a thermistor or chest impedance."""

from typing import NamedTuple

import numpy as np
from scipy.signal import find_peaks

from muemo_cli.arrays import Array
from muemo_cli.features.physio.cycles import best_sequence, periods, template_correlation
from muemo_cli.features.physio.features import Band
from muemo_cli.features.physio.filters import (
    band_pass,
    downsample,
    local_mean,
    moving_quantile,
    refine_peaks,
    typical_height,
)

_SMOOTHINGS = 0.25 * 2.0 ** np.arange(5)
_SHORTEST_EVEN = 1.35
"""Seconds. An even ripple any quicker than this may be the heart's."""


class Breaths(NamedTuple):
    """The peaks of breaths, and the filtered wave that they were found in."""

    times: Array
    depth: Array
    """The rise to each peak from the lowest point since the peak before."""
    correlation: Array
    """Each breath's correlation with the breaths around it."""
    wave: Array
    unfiltered: Array
    hiss: Array
    """The size that the wave would have if the sensor gave only white noise."""
    rate: float


def find_breaths(samples: Array, rate: float, band: Band) -> Breaths:
    """The end of each inhalation."""
    samples, rate = downsample(samples, rate, max(10.0, 4 * band.high))
    wave = band_pass(samples, rate, band, order=4)
    hiss = np.abs(np.diff(np.pad(samples, 1, mode="edge"), 2)) * np.sqrt(min(1.0, 2 * band.high / rate) / 6)
    every = np.arange(len(wave))
    steady = wave - local_mean(wave, int(4 * rate))
    pulses, slow_rate = downsample(np.clip(steady / _typical(np.abs(steady), rate, every), -1.2, 1.2), rate, 5.0)
    period = periods(pulses, slow_rate, every / rate, shortest=1.1, longest=15.0, usual=3.6, inertia=1.0)
    period = _shortened(period, wave, rate)
    smooth = _smoothed(wave, rate, 2.7 / period)
    found, strength = _candidates(smooth, np.median(period) * rate, 0.05)
    if len(found) < 2:
        return Breaths(np.empty(0), np.empty(0), np.empty(0), wave, samples, hiss, rate)
    times = refine_peaks(smooth, found) / rate
    evidence = 4 * (np.minimum(strength, 0.8) - 0.18)
    kept = best_sequence(times, evidence, period[found], strictness=2.0, refractory=0.8)
    found = found[kept]
    troughs = np.minimum.reduceat(wave[: found[-1] + 1], np.r_[0, found[:-1]])
    around = np.outer(period[found] * rate, np.linspace(-0.5, 0.5, 15))
    correlation = template_correlation(wave, times[kept] * rate, around, np.ones(len(found)), reach=15)
    return Breaths(times[kept], wave[found] - troughs, correlation, wave, samples, hiss, rate)


def _candidates(wave: Array, period: float, weakest: float) -> tuple[Array, Array]:
    """The peaks, and their prominence as a share of that of the breaths around them. `period` is in samples."""
    found, measures = find_peaks(wave, prominence=0)
    prominence = measures["prominences"]
    spikes, block = np.zeros(len(wave)), int(1.3 * period)
    spikes[found] = prominence
    # Shallow breaths are judged against their neighbours, but not the ripple in a held breath.
    usual = np.maximum(typical_height(spikes, block, 4, found), 0.3 * typical_height(spikes, 2 * block, 8, found))
    strength = prominence / usual
    return found[strength > weakest], strength[strength > weakest]


def _shortened(period: Array, wave: Array, rate: float) -> Array:
    """Where deep and shallow breaths form a pattern, the period of the breaths rather than that of the pattern."""
    found, _ = _candidates(wave, 3 * rate, 0.25)
    if len(found) < 10:
        return period
    intervals = np.diff(found) / rate
    usual = moving_quantile(intervals, 8)
    even = (moving_quantile(np.abs(intervals / usual - 1), 8, 0.8) < 0.15) & (usual > _SHORTEST_EVEN)
    nearest = np.minimum(np.searchsorted(found[1:], np.arange(len(wave))), len(usual) - 1)
    return np.where(even[nearest] & (usual[nearest] < 0.7 * period), usual[nearest], period)


def _typical(values: Array, rate: float, at: Array) -> Array:
    return typical_height(values, int(5 * rate), 3, at)


def _smoothed(wave: Array, rate: float, cutoff: Array) -> Array:
    """The wave below a cutoff that changes with time, which removes the heart's ripple from slow breathing."""
    place = np.interp(np.log(cutoff), np.log(_SMOOTHINGS), np.arange(len(_SMOOTHINGS)))
    smooth = np.zeros(len(wave))
    for index in range(int(place.min()), int(np.ceil(place.max())) + 1):
        smooth += np.maximum(1 - np.abs(place - index), 0) * band_pass(wave, rate, Band(0, _SMOOTHINGS[index]))
    return smooth
