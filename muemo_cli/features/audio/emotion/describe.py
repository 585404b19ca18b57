"""Keeping each measurement beside the names and meanings of its values."""

from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.emotion.analysis import Analysis
from muemo_cli.tables.registry import Feature

Entry = tuple[str, str, str]
"""Name (without `audio_`), unit and meaning."""

Labels = Mapping[str, str] | Iterable[object]
"""Parts of names. A mapping also gives the words that stand for each in a meaning."""

SUMMARY = {"mean": "mean", "spread": "standard deviation over time"}
SUMMARY_AND_CHANGE = SUMMARY | {"change": "mean change from moment to moment"}


class Descriptor(NamedTuple):
    """Some features, and the function that gives their values in that order."""

    features: list[Feature]
    measure: Callable[[Analysis], Iterable[Array | float]]

    def values(self, analysis: Analysis) -> Array:
        """The values, in one row."""
        return np.concatenate([np.ravel(part) for part in self.measure(analysis)])


def each(name: str, unit: str, meaning: str, *axes: Labels) -> list[Entry]:
    """An entry for every combination of labels, the last axis changing fastest. `{0}`, `{1}` stand for the labels."""
    worded = [axis if isinstance(axis, Mapping) else {str(a): str(a).replace("_", " ") for a in axis} for axis in axes]
    return [
        (name.format(*labels), unit, meaning.format(*(axis[label] for axis, label in zip(worded, labels, strict=True))))
        for labels in product(*worded)
    ]


def describes(
    element: str, family: str, *entries: Entry | list[Entry]
) -> Callable[[Callable[[Analysis], Iterable[Array | float]]], Descriptor]:
    """Turn a function that yields values into the `Descriptor` of `entries`."""
    flat = [one for entry in entries for one in (entry if isinstance(entry, list) else [entry])]
    features = [Feature(f"audio_{name}", unit, meaning, element, family) for name, unit, meaning in flat]
    return lambda measure: Descriptor(features, measure)


def summary(series: Array, weights: Array) -> Array:
    """Weighted mean and standard deviation over time, as `SUMMARY` names them."""
    centre = mean(series, weights)
    return np.stack([centre, np.sqrt(mean((series - centre) ** 2, weights))])


def summary_and_change(series: Array, weights: Array, lag: int) -> Array:
    """`summary`, and the mean absolute change over `lag` frames."""
    return np.concatenate([summary(series, weights), [mean(np.abs(series[lag:] - series[:-lag]), weights[lag:])]])


def percentiles(series: Array, levels: Iterable[float]) -> Array:
    """The values that `levels` percent of the series lie under. A sort is quicker than `np.percentile`."""
    return np.sort(series, axis=0)[[round(level / 100 * (len(series) - 1)) for level in levels]]


def skew(series: Array) -> Array:
    """Skewness over time."""
    centred = series - series.mean(axis=0)
    squares = centred * centred
    return ratio((squares * centred).mean(axis=0), squares.mean(axis=0) ** 1.5)


def smoothed(series: Array, frames: int) -> Array:
    """A centred moving average over time, of the same length."""
    total = np.concatenate([np.zeros_like(series[:1], float), np.cumsum(series, axis=0, dtype=float)])
    at = np.arange(len(series))
    low, high = np.maximum(at - frames // 2, 0), np.minimum(at + (frames + 1) // 2, len(series))
    return ((total[high] - total[low]).T / (high - low)).T.astype(np.float32)
