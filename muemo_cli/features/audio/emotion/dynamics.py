"""How loudness rises and falls, relative to the clip's own level."""

from collections.abc import Iterator

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import Analysis
from muemo_cli.features.audio.emotion.describe import describes, each, percentiles, skew, smoothed

_PERCENTILES = (5, 25, 50, 75, 95)
_SPANS = {"50ms": 4, "200ms": 17, "800ms": 69}


@describes(
    "loudness",
    "level",
    each("level_p{0}", "dB", "The level that {0}% of moments stay under, against the clip's mean level", _PERCENTILES),
    each(
        "fullness_p{0}", "ratio", "Loudness at a fixed level (full textures are louder): percentile {0}", _PERCENTILES
    ),
    ("level_slope", "dB", "Crescendo (positive) or diminuendo over the whole clip"),
    ("level_arch", "dB", "How much louder the middle is than the ends"),
    ("level_crest", "dB", "The highest peak above the mean level"),
)
def level(sound: Analysis) -> Iterator[Array | float]:
    decibels = 10 * np.log10(sound.power)
    yield percentiles(decibels, _PERCENTILES)
    yield percentiles(sound.sones.sum(axis=1), _PERCENTILES)
    powers = np.vander(np.linspace(-0.5, 0.5, len(decibels)), 3)
    arch, slope, _ = np.linalg.solve(powers.T @ powers, powers.T @ np.maximum(decibels, -30))
    yield slope
    yield -arch / 4
    yield decibels.max()


@describes(
    "loudness",
    "swell",
    each(
        "swell_{0}_{1}",
        "ratio",
        "Changes of loudness over {0}: {1}",
        _SPANS,
        {
            "size": "mean size",
            "peak": "the largest rises",
            "skew": "skew (positive for sudden rises and slow decays)",
            "rising": "share that are rises",
        },
    ),
)
def swell(sound: Analysis) -> Iterator[Array | float]:
    loudness = sound.sones.sum(axis=1)
    for span in _SPANS.values():
        span = min(span, len(loudness) // 2)
        curve = smoothed(loudness, span) / loudness.mean()
        change = curve[span:] - curve[:-span]
        yield np.array([np.abs(change).mean(), *percentiles(change, [98]), skew(change), (change > 0).mean()])


DESCRIPTORS = [level, swell]
