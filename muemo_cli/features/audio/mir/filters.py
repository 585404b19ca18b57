"""The two auditory models: a gammatone bank for rhythm and a two-channel split for pitch.

A second-order section is (b0, b1, b2, a1, a2), with a0 = 1.
"""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.compiled import compiled

Section = tuple[float, ...]
State = tuple[float, float]

ENVELOPE_STEP = 16
_BANDS, _LANES = 10, 16  # padded to a whole number of vector registers
_TRICKLE = 1e-30  # keeps the filters' state out of the slow subnormal range in digital silence


def butterworth_band(order: int, low: float, high: float, rate: float) -> Array:
    """The sections of a Butterworth band-pass whose prototype has an even `order`."""
    edges = np.tan(np.pi * np.array([low, high]) / rate)
    shifted = np.exp(1j * np.pi * (order + 1 + 2 * np.arange(order // 2)) / (2 * order)) * (edges[1] - edges[0]) / 2
    root = np.sqrt(shifted**2 - edges.prod())
    analogue = np.concatenate([shifted + root, shifted - root])
    poles = (1 + analogue) / (1 - analogue)
    sections = np.array([[1, 0, -1, -2 * pole.real, abs(pole) ** 2] for pole in poles])
    return _unit_gain(sections, 2 * np.arctan(np.sqrt(edges.prod())))


def gammatone(centre: float, rate: float) -> Array:
    """The four sections of a gammatone filter (Slaney 1993)."""
    angle, radius = 2 * np.pi * centre / rate, np.exp(-2 * np.pi * 1.019 * (centre / 9.26449 + 24.7) / rate)
    tilts = np.sqrt(3 + 2**1.5 * np.array([1, 1, -1, -1])) * [1, -1, 1, -1]
    zeros = radius * (np.cos(angle) + tilts * np.sin(angle))
    return _unit_gain(np.array([[1, -zero, 0, -2 * radius * np.cos(angle), radius**2] for zero in zeros]), angle)


def envelope(samples: Array, rate: float) -> Array:
    """The summed amplitude envelopes of ten gammatone bands, at one sample in `ENVELOPE_STEP`."""
    corner = 9.26449 * 24.7
    centres = np.geomspace(rate / 2 + corner, 50 + corner, _BANDS + 1)[1:] - corner
    bank = np.zeros((4, 5, _LANES))
    bank[..., :_BANDS] = np.stack([gammatone(centre, rate) for centre in centres], axis=-1)
    return np.asarray(_smoothed(_rectified_sum(samples, bank), np.exp(-1 / (0.02 * rate))))


def pitch_channels(samples: Array, rate: float) -> Array:
    """The band from 70 to 1000 Hz, and the envelope of the band above it (Tolonen & Karjalainen 2000)."""
    low, high = butterworth_band(4, 70, 1000, rate), butterworth_band(2, 1000, 10000, rate)
    return np.asarray(_split(samples, tuple(map(tuple, low)), tuple(map(tuple, high))))


def _unit_gain(sections: Array, angle: float) -> Array:
    delays = np.exp(-1j * angle * np.arange(3))
    sections[:, :3] /= np.abs(sections[:, :3] @ delays / (1 + sections[:, 3:] @ delays[1:]))[:, None]
    return sections


@compiled
def _rectified_sum(samples: Array, bank: Array) -> Array:
    # Coefficients and state share one array with fixed offsets, which lets the compiler run the lanes side by side.
    b0, b1, a1, a2, first, second, stride = 0, _LANES, 3 * _LANES, 4 * _LANES, 5 * _LANES, 6 * _LANES, 7 * _LANES
    work = np.zeros(4 * stride)
    for section in range(4):
        for index in range(5 * _LANES):
            work[section * stride + index] = bank[section, index // _LANES, index % _LANES]
    total = np.empty(len(samples), np.float32)
    for index in range(len(samples)):
        level, sample = 0.0, samples[index] + _TRICKLE
        for lane in range(bank.shape[2]):
            value = sample
            for section in range(4):
                at = section * stride + lane
                out = work[at + b0] * value + work[at + first]
                work[at + first] = work[at + b1] * value + work[at + second] - work[at + a1] * out
                work[at + second] = -work[at + a2] * out
                value = out
            level += abs(value)
        total[index] = level
    return total


@compiled
def _smoothed(signal: Array, decay: float) -> Array:
    level = 0.0
    for index in range(len(signal) - 1, -1, -1):
        level = decay * level + (1 - decay) * signal[index] + _TRICKLE
        signal[index] = level
    level = 0.0
    for index in range(len(signal)):
        level = decay * level + (1 - decay) * signal[index] + _TRICKLE
        signal[index] = level
    return signal[::ENVELOPE_STEP].copy()


@compiled
def _band_pass(value: float, section: Section, state: State) -> tuple[float, State]:
    scaled = section[0] * value
    out = scaled + state[0]
    return out, (state[1] - section[3] * out, _TRICKLE - scaled - section[4] * out)


@compiled
def _band_passes(
    value: float, pair: tuple[Section, ...], states: tuple[State, State]
) -> tuple[float, tuple[State, State]]:
    value, first = _band_pass(value, pair[0], states[0])
    value, second = _band_pass(value, pair[1], states[1])
    return value, (first, second)


@compiled
def _split(samples: Array, low: tuple[Section, ...], high: tuple[Section, ...]) -> Array:
    # Tuples keep the filters in registers.
    channels = np.empty((2, len(samples)), np.float32)
    bass_1 = bass_2 = treble = smooth_1 = smooth_2 = ((0.0, 0.0), (0.0, 0.0))
    for index in range(len(samples)):
        value, bass_1 = _band_passes(float(samples[index]), low[:2], bass_1)
        channels[0, index], bass_2 = _band_passes(value, low[2:], bass_2)
        value, treble = _band_passes(float(samples[index]), high, treble)
        value, smooth_1 = _band_passes(max(value, 0.0), low[:2], smooth_1)
        channels[1, index], smooth_2 = _band_passes(value, low[2:], smooth_2)
    return channels
