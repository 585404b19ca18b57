"""The two auditory models: a gammatone bank for rhythm and a two-channel split for pitch."""

from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.mir.filter_bank import ROW, FilterBank
from muemo_cli.features.audio.spool import Long, blocks, padded, spooled

ENVELOPE_STEP = 16
_BANDS = 10
_SMOOTHING_SECONDS = 0.02
_BLOCK = 2**16


def butterworth_band(order: int, low: float, high: float, rate: float) -> Array:
    """The sections of a Butterworth band-pass whose prototype has an even `order`."""
    edges = np.tan(np.pi * np.array([low, high]) / rate)
    shifted = np.exp(1j * np.pi * (order + 1 + 2 * np.arange(order // 2)) / (2 * order)) * (edges[1] - edges[0]) / 2
    root = np.sqrt(shifted**2 - edges.prod())
    analogue = np.concatenate([shifted + root, shifted - root])
    poles = (1 + analogue) / (1 - analogue)
    sections = np.array([[1, 0, -1, 1, -2 * pole.real, abs(pole) ** 2] for pole in poles])
    return _unit_gain(sections, 2 * np.arctan(np.sqrt(edges.prod())))


def gammatone(centre: float, rate: float) -> Array:
    """The four sections of a gammatone filter (Slaney 1993)."""
    angle, radius = 2 * np.pi * centre / rate, np.exp(-2 * np.pi * 1.019 * (centre / 9.26449 + 24.7) / rate)
    tilts = np.sqrt(3 + 2**1.5 * np.array([1, 1, -1, -1])) * [1, -1, 1, -1]
    zeros = radius * (np.cos(angle) + tilts * np.sin(angle))
    return _unit_gain(np.array([[1, -zero, 0, 1, -2 * radius * np.cos(angle), radius**2] for zero in zeros]), angle)


def gammatone_centres(rate: float) -> Array:
    """Ten frequencies that are evenly spaced on the ERB scale, down to 50 Hz."""
    corner = 9.26449 * 24.7
    return np.geomspace(rate / 2 + corner, 50 + corner, _BANDS + 1)[1:] - corner


def envelope(samples: Long, rate: float) -> Array:
    """The summed amplitude envelopes of ten gammatone bands, at one sample in `ENVELOPE_STEP`.

    The sum is smoothed by a one-pole filter, backwards and then forwards.
    """
    decay = np.exp(-1 / (_SMOOTHING_SECONDS * rate))
    # Each step of the rectified sum counts towards the samples up to its first, and towards those after its last.
    weights = (decay ** np.array([np.arange(ENVELOPE_STEP), np.arange(ENVELOPE_STEP, 0, -1)])).T.astype(np.float32)
    steps = []
    for index, bands in enumerate(_gammatone_bank(rate).run(_whole_rows(samples))):
        total = np.abs(next(bands))
        for band in bands:
            total += np.abs(band, out=band)
        total[len(samples) - index * _BLOCK :] = 0
        steps.append(total.reshape(-1, ENVELOPE_STEP) @ weights)
    ahead, behind = np.concatenate(steps)[: -(-len(samples) // ENVELOPE_STEP)].T
    later = _decaying_sum(ahead[::-1], decay**ENVELOPE_STEP)[::-1]
    # The forward pass starts from rest, so it lacks what the backward pass would have spread before the first sample.
    earlier = _decaying_sum(np.append(np.float32(-(decay**2) * later[0]), behind[:-1]), decay**ENVELOPE_STEP)
    return np.asarray((later + earlier) * np.float32((1 - decay) / (1 + decay)))


def pitch_channels(samples: Long, rate: float) -> tuple[Long, Long]:
    """The band from 70 to 1000 Hz, and the envelope of the band above it (Tolonen & Karjalainen 2000)."""
    low, high = _band_pass(4, 70, 1000, rate), _band_pass(2, 1000, 10000, rate)

    def through_low(signal: Iterable[Array]) -> Long:
        channel = spooled(map(next, low.run(signal)))
        return padded(channel, 0, len(samples) - len(channel))

    rectified = (np.maximum(next(bands), 0) for bands in high.run(_whole_rows(samples)))
    return through_low(_whole_rows(samples)), through_low(rectified)


def _whole_rows(samples: Long) -> Iterator[Array]:
    return blocks(padded(samples, 0, -len(samples) % ROW), _BLOCK)


def _unit_gain(sections: Array, angle: float) -> Array:
    delays = np.exp(-1j * angle * np.arange(3))
    sections[:, :3] /= np.abs(sections[:, :3] @ delays / (sections[:, 3:] @ delays))[:, None]
    return sections


def _decaying_sum(values: Array, decay: float) -> Array:
    """y[n] = values[n] + decay * y[n - 1]. Each pass doubles how far back the sums reach."""
    sums, reach = values.copy(), 1
    while reach < len(sums) and decay**reach > 1e-30:
        sums[reach:] += np.float32(decay**reach) * sums[:-reach]
        reach *= 2
    return sums


@cache
def _gammatone_bank(rate: float) -> FilterBank:
    return FilterBank(np.array([gammatone(centre, rate) for centre in gammatone_centres(rate)]))


@cache
def _band_pass(order: int, low: float, high: float, rate: float) -> FilterBank:
    return FilterBank(butterworth_band(order, low, high, rate)[None])
