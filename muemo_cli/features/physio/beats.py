"""Finding heartbeats in a pulse wave or an ECG, of either polarity."""

from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.cycles import best_sequence, likeness, periods
from muemo_cli.features.physio.filters import Band, band_pass, moving_mean, peaks, slowed, typical_height, vertices

_BLOCK_SECONDS = 1.6
"""Long enough to hold a beat."""


class Beats(NamedTuple):
    """Heartbeats, and the filtered wave that they were found in."""

    times: Array
    likeness: Array
    """Each beat's correlation with the beats around it."""
    rivals: Array
    """How many peaks nearly as high were passed over since the beat before."""
    wave: Array
    rate: float


def pulse_beats(samples: Array, rate: float, band: Band) -> Beats:
    """The steepest point of each upstroke of a photoplethysmogram."""
    samples, rate = slowed(samples, rate, max(40.0, 4 * band.high))
    wave = band_pass(samples, rate, band)
    slope = np.gradient(wave)
    # A pulse rises faster than it falls. If it does not, the sensor reports light rather than blood.
    sign = _polarity(slope, rate)
    wave, slope = sign * wave, sign * slope
    rising = _relative(np.maximum(slope, 0), rate)
    found = peaks(rising)
    found = found[rising[found] > 0.06]
    if len(found) < 3:
        return _none(wave, rate)
    strength, positions = rising[found], vertices(slope, found)
    alike = _likeness(slope, positions, np.linspace(-0.2, 0.4, 16) * rate, strength)
    certain = (alike > 0.85) & (strength > 0.2) & _alone(positions, strength, 0.42 * rate)
    return _chosen(positions / rate, strength, alike, certain, rising, wave, rate)


def ecg_beats(samples: Array, rate: float, band: Band) -> Beats:
    """The main peak of each QRS complex."""
    samples, rate = slowed(samples, rate, max(125.0, 4 * band.high))
    wave = band_pass(samples, rate, band)
    wave *= _polarity(wave, rate)
    power = moving_mean(moving_mean(wave**2, round(0.04 * rate)), round(0.025 * rate))
    energy = _relative(np.sqrt(np.maximum(power, 0)), rate)
    found = peaks(energy)
    found = found[energy[found] > 0.15]
    if len(found) < 3:
        return _none(wave, rate)
    strength = energy[found]
    near = np.clip(found[:, None] + np.arange(-round(0.06 * rate), round(0.06 * rate) + 1), 1, len(wave) - 2)
    positions = np.maximum.accumulate(vertices(wave, near[np.arange(len(near)), wave[near].argmax(axis=1)]))
    alike = _likeness(wave, positions, np.linspace(-0.2, 0.2, 33) * rate, strength)
    # A sharp complex alone on a quiet line is a beat whatever its shape. T waves are slower.
    hertz = np.diff(wave[near]).std(axis=1) / (wave[near].std(axis=1) + 1e-30) * rate / (2 * np.pi)
    around = np.clip(found[:, None] + (np.linspace(-1, 1, 21) * rate).astype(int), 0, len(wave) - 1)
    quiet = np.sort(energy[around], axis=1)[:, 8] < strength / 6
    certain = quiet & (hertz > 6.5) & _alone(positions, strength, 0.32 * rate)
    return _chosen(positions / rate, strength, alike, certain, energy**2, wave, rate)


def _chosen(
    times: Array, strength: Array, alike: Array, certain: Array, pulses: Array, wave: Array, rate: float
) -> Beats:
    """The candidates that make the best rhythm. Those that are `certain` are kept however early they come."""
    pulses, slow_rate = slowed(np.minimum(pulses, 1.3), rate, 20.0)
    period = periods(pulses, slow_rate, times, shortest=0.27, longest=2.0, usual=0.75, inertia=3.0)
    evidence = 3 * (np.minimum(strength, 0.8) - 0.35) + 2 * (np.maximum(alike, 0.3) - 0.8) + 6 * certain
    kept = best_sequence(times, evidence, period, strictness=2.5, refractory=0.25)
    rivals = np.diff(np.cumsum(strength > 0.6)[kept], prepend=0) - (strength[kept] > 0.6)
    return Beats(times[kept], alike[kept], rivals, wave, rate)


def _none(wave: Array, rate: float) -> Beats:
    return Beats(np.empty(0), np.empty(0), np.empty(0), wave, rate)


def _likeness(shape: Array, positions: Array, offsets: Array, strength: Array) -> Array:
    return likeness(shape, positions, offsets, np.minimum(strength, 1 / strength) ** 3, reach=60)


def _relative(heights: Array, rate: float) -> Array:
    """Heights as a share of that of the beats around them."""
    return heights / typical_height(heights, int(_BLOCK_SECONDS * rate), 3, np.arange(len(heights)))


def _polarity(wave: Array, rate: float) -> int:
    """1 if the wave usually goes further up than down, and otherwise -1."""
    starts = np.arange(0, len(wave), int(_BLOCK_SECONDS * rate))
    return 1 if np.median(np.maximum.reduceat(wave, starts) + np.minimum.reduceat(wave, starts)) >= 0 else -1


def _alone(positions: Array, strength: Array, distance: float) -> Array:
    """Which candidates have no stronger one within `distance`."""
    alone = np.ones(len(positions), dtype=bool)
    for lag in range(1, 6):
        close = positions[lag:] - positions[:-lag] < distance
        alone[lag:] &= ~close | (strength[lag:] > strength[:-lag])
        alone[:-lag] &= ~close | (strength[:-lag] >= strength[lag:])
    return alone
