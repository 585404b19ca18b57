"""Muscle activity from surface EMG."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import ClassVar

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.faults import Stretches, mended
from muemo_cli.features.physio.filters import Band, band_gain, filtered, slowed
from muemo_cli.features.physio.signals import Reading, Signal
from muemo_cli.tables.times import Span

_ENVELOPE_RATE = 100.0
_NOTCH_HZ = 1.0
_HARMONICS = 8
_SHORTEST_SECONDS = 0.1


class Muscle(Signal):
    """An EMG signal. Its `wave` is the rectified signal."""

    tolerated: ClassVar = {"missing": 0.1, "flat": 0.1, "clipped": 0.01, "swamped by mains hum": 0.25}

    def __init__(self, samples: Array, rate: float, band: Band, mains: Sequence[float]) -> None:
        samples, self.faults = mended(samples, rate, flat_seconds=0.5)
        self.events = np.empty(0)
        self.rectified = _is_envelope(samples)
        if self.rectified:
            self.wave, self.rate = slowed(samples, rate, _ENVELOPE_RATE)
            swamped = np.zeros(len(self.wave), dtype=bool)
        else:
            active = filtered(samples, rate, partial(_gain, rate=rate, band=band, mains=mains), 4.0)
            self.wave, self.rate = slowed(np.abs(active, out=active), rate, _ENVELOPE_RATE)
            swamped = _swamped(samples, rate, self.wave, self.rate)
        self.faults["swamped by mains hum"] = Stretches.where(swamped, self.rate)
        self.lost = Stretches.union([stretches for name, stretches in self.faults.items() if name != "clipped"])
        self.usable = ~self.lost.mask(len(self.wave), self.rate)

    def measure(self, span: Span, reading: Reading, brief: bool) -> None:
        samples = self.samples_in(span)
        if span[1] - span[0] < _SHORTEST_SECONDS - 1e-6 or not self.usable[samples].any():
            reading.notes.append(f"muscle activity needs {_SHORTEST_SECONDS:g} s")
        else:
            reading.values["activity"] = self.wave[samples][self.usable[samples]].mean()


def fitted_band(band: Band, rate: float) -> Band:
    """The band, with its top lowered if need be to 90% of the highest frequency that the rate can hold."""
    return band if band.high < rate / 2 else Band(band.low, 0.45 * rate)


def _is_envelope(samples: Array) -> bool:
    """True of EMG that was already rectified and smoothed, which must not be high-passed again.

    It is never negative, it moves in small steps, and unlike raw EMG with an offset it rises further than it falls.
    """
    low, centre, high = np.quantile(samples[:: 1 + len(samples) // 100_000], [0.01, 0.5, 0.99])
    lopsided = low < 0.9 * centre and high - centre > 1.5 * (centre - low)
    return bool(lopsided and samples.min() >= 0 and np.abs(np.diff(samples[:100_000])).mean() < 0.5 * centre)


def _gain(hertz: Array, *, rate: float, band: Band, mains: Sequence[float]) -> Array:
    """The band without the mains and its harmonics. At a low rate, the first three are removed where they alias.

    It is scaled to make up for the muscle's own power in the notches.
    """
    passed = band_gain(hertz, band, order=4)
    gain = passed.copy()
    for fundamental, order in product(mains, range(1, _HARMONICS + 1)):
        tone = fundamental * order
        alias = abs(tone - rate * round(tone / rate))
        if (order <= 3 or alias == tone) and alias >= 1:
            gain *= 1 - 1 / (1 + ((hertz - alias) / _NOTCH_HZ) ** 4)
    return gain * np.sqrt((passed**2).sum() / (gain**2).sum()) if band.low else gain


def _swamped(samples: Array, rate: float, activity: Array, slow_rate: float) -> Array:
    """The seconds in which the raw signal swings 30 times as far as what filtering left: a loose electrode."""
    block, slow_block = round(rate), round(slow_rate)
    starts = np.arange(0, len(samples), block)
    swing = np.maximum.reduceat(samples, starts) - np.minimum.reduceat(samples, starts)
    left = (
        np.add.reduceat(activity, np.minimum((starts * slow_rate / rate).astype(int), len(activity) - 1)) / slow_block
    )
    swamped = swing / np.pi > 30 * left
    swamped[-1] = swamped[-2:][0]
    return swamped[np.minimum((np.arange(len(activity)) / slow_rate * rate / block).astype(int), len(starts) - 1)]
