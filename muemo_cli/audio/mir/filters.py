"""The two auditory models: a gammatone bank for rhythm and a two-channel split for pitch.

A second-order section is (b0, b1, b2, a1, a2), with a0 = 1.
"""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.audio.mir.compiled import compiled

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
    return np.asarray(_split(samples, butterworth_band(4, 70, 1000, rate), butterworth_band(2, 1000, 10000, rate)))


def _unit_gain(sections: Array, angle: float) -> Array:
    delays = np.exp(-1j * angle * np.arange(3))
    sections[:, :3] /= np.abs(sections[:, :3] @ delays / (1 + sections[:, 3:] @ delays[1:]))[:, None]
    return sections


@compiled
def _rectified_sum(samples: Array, bank: Array) -> Array:
    total = np.empty(len(samples), np.float32)
    state = np.zeros((4, 2, _LANES))
    for index in range(len(samples)):
        level = 0.0
        for lane in range(_LANES):
            value = samples[index] + _TRICKLE
            for section in range(4):
                out = bank[section, 0, lane] * value + state[section, 0, lane]
                state[section, 0, lane] = (
                    bank[section, 1, lane] * value + state[section, 1, lane] - bank[section, 3, lane] * out
                )
                state[section, 1, lane] = -bank[section, 4, lane] * out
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
def _split(samples: Array, low: Array, high: Array) -> Array:
    channels = np.empty((2, len(samples)), np.float32)
    state = np.zeros((10, 2))

    def band_pass(value: float, sections: Array, count: int, first: int) -> float:
        for section in range(count):
            scaled = sections[section, 0] * value
            value = scaled + state[first + section, 0]
            state[first + section, 0] = state[first + section, 1] - sections[section, 3] * value
            state[first + section, 1] = _TRICKLE - scaled - sections[section, 4] * value
        return value

    for index in range(len(samples)):
        sample = np.float64(samples[index])
        channels[0, index] = band_pass(sample, low, 4, 0)
        channels[1, index] = band_pass(max(band_pass(sample, high, 2, 4), 0.0), low, 4, 6)
    return channels
