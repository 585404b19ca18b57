"""Declaring features beside the function that measures them, and the statistics that the descriptors share.

A descriptor returns its values by name. Names and meanings are templates with a field for each axis of labels, as in
`band_{band}_{stat}`. Names leave out the `audio_` prefix. Logarithms are natural, and have a small floor.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from muemo_cli.arrays import Array, mean, moving_mean, ratio
from muemo_cli.features.audio.emotion.analysis import Analysis
from muemo_cli.tables.registry import Feature

Entry = tuple[str, str, str]
"""Name, unit and meaning."""

Labels = Iterable[object]
"""Parts of names. A mapping also gives the words that stand for each in a meaning."""

Values = dict[str, Any]
"""A number for each name; NaN where it is undefined."""

SUMMARY = {"mean": "mean", "spread": "standard deviation over time"}
SUMMARY_AND_CHANGE = SUMMARY | {"change": "mean change from moment to moment"}


class Descriptor(NamedTuple):
    """Some features, and the function that measures them."""

    features: list[Feature]
    measure: Callable[[Analysis], Values]


def each(name: str, unit: str | Mapping[str, str], meaning: str, **axes: Labels) -> list[Entry]:
    """An entry for every combination of labels, the last axis changing fastest.

    Where the unit depends on one of the axes, `unit` maps that axis's labels to units.
    """
    entries = []
    for labels in product(*axes.values()):
        chosen = dict(zip(axes, labels, strict=True))
        words = {axis: _words(axes[axis], label) for axis, label in chosen.items()}
        its_unit = unit if isinstance(unit, str) else next(unit[label] for label in map(str, labels) if label in unit)
        entries.append((name.format(**chosen), its_unit, meaning.format(**words)))
    return entries


def describes(
    element: str, family: str, *entries: Entry | list[Entry]
) -> Callable[[Callable[[Analysis], Values]], Descriptor]:
    """Turn a function into the `Descriptor` of `entries`."""
    flat = [one for entry in entries for one in (entry if isinstance(entry, list) else [entry])]
    features = [Feature(f"audio_{name}", unit, meaning, element, family) for name, unit, meaning in flat]
    return lambda measure: Descriptor(features, measure)


def named(name: str, values: ArrayLike, **axes: Labels) -> Values:
    """The cells of an array by name. It must have a dimension for each axis, in their order."""
    labels, cells = tuple(map(tuple, axes.values())), np.asarray(values)
    assert cells.shape == tuple(map(len, labels)), name
    return dict(zip(_names(name, tuple(axes), labels), cells.ravel().tolist(), strict=True))


def summary(name: str, series: Array, weights: Array, change_lag: int = 0, /, **axes: Labels) -> Values:
    """The weighted `SUMMARY` of a series over time, as `name_mean` and `name_spread`. `axes` name its columns.

    With a `change_lag`, `name_change` is the mean absolute change over that many frames.
    """
    centre = mean(series, weights)
    stats = {"mean": centre, "spread": np.sqrt(mean(np.square(series - centre), weights))}
    if change_lag:
        stats["change"] = mean(np.abs(series[change_lag:] - series[:-change_lag]), weights[change_lag:])
    return named(name + "_{stat}", list(stats.values()), stat=stats, **axes)


def spread(series: Array, weights: Array) -> Array:
    """The weighted standard deviation over time."""
    return np.sqrt(mean(np.square(series - mean(series, weights)), weights))


def columns(series: Mapping[str, Array]) -> Array:
    """Named series, side by side."""
    return np.array(list(series.values())).T


def percentiles(series: Array, levels: Iterable[float]) -> Array:
    """The values that `levels` percent of the series lie under. A sort is quicker than `np.percentile`."""
    return np.sort(series, axis=0)[[round(level / 100 * (len(series) - 1)) for level in levels]]


def skew(series: Array) -> Array:
    """Skewness over time."""
    centred = series - time_mean(series)
    squares = centred * centred
    return ratio(time_mean(squares * centred), time_mean(squares) ** 1.5)


def time_mean(series: Array) -> Array:
    """The plain mean over time. For a few long columns, a product is several times quicker than `np.mean`."""
    return np.asarray(np.ones(len(series), series.dtype) @ series / len(series))


def between(values: Array, edges: Sequence[float]) -> Array:
    """A column for each range between `edges`, with 1 for the values from its lower edge up to its upper one."""
    reached = values >= np.array(edges, values.dtype)[:, None]
    return np.asarray((reached[:-1] > reached[1:]).astype(np.float32).T)


def interval_totals(pairs: Array) -> Array:
    """The sums of a notes-by-notes matrix over each interval upward, from 0 to 12 semitones."""
    return np.array([pairs.trace(semitones) for semitones in range(13)])


def smoothed(series: Array, frames: int) -> Array:
    """`moving_mean`, in single precision."""
    return moving_mean(series, frames).astype(np.float32)


def _words(labels: Labels, label: object) -> str:
    return str(labels[label]) if isinstance(labels, Mapping) else str(label).replace("_", " ")


@cache
def _names(name: str, axes: tuple[str, ...], labels: tuple[tuple[object, ...], ...]) -> list[str]:
    return [name.format(**dict(zip(axes, chosen, strict=True))) for chosen in product(*labels)]
