"""How loudness rises and falls, relative to the clip's own level."""

import numpy as np

from muemo_cli.features.audio.emotion.analysis import Analysis
from muemo_cli.features.audio.emotion.describe import Values, describes, each, named, percentiles, skew, smoothed

_PERCENTILES = (5, 25, 50, 75, 95)
_SPAN_FRAMES = {"50ms": 4, "200ms": 17, "800ms": 69}


@describes(
    "loudness",
    "level",
    each("level_p{p}", "dB", "The level that {p}% of moments stay under, against the mean level", p=_PERCENTILES),
    each(
        "fullness_p{p}",
        "loudness",
        "The loudness that {p}% of moments stay under, at a fixed mean level: full textures are louder",
        p=_PERCENTILES,
    ),
    ("level_slope", "dB", "Crescendo (positive) or diminuendo over the whole clip"),
    ("level_arch", "dB", "How much louder the middle is than the ends"),
    ("level_crest", "dB", "The level of the loudest moment, against the mean level"),
)
def level(sound: Analysis) -> Values:
    """The distribution of level and loudness, and the parabola that fits the level (held above -30 dB) over time."""
    decibels = 10 * np.log10(sound.power)
    time = np.linspace(-0.5, 0.5, len(decibels))
    powers = np.array([time * time, time, np.ones_like(time)])
    curvature, slope, _ = np.linalg.solve(powers @ powers.T, powers @ np.maximum(decibels, -30))
    return {
        **named("level_p{p}", percentiles(decibels, _PERCENTILES), p=_PERCENTILES),
        **named("fullness_p{p}", percentiles(sound.loudness, _PERCENTILES), p=_PERCENTILES),
        "level_slope": slope,
        "level_arch": -curvature / 4,
        "level_crest": decibels.max(),
    }


@describes(
    "loudness",
    "swell",
    each(
        "swell_{span}_{stat}",
        {"size": "ratio", "peak": "signed ratio", "skew": "skewness", "rising": "share"},
        "Changes of loudness over {span}: {stat}",
        span={"50ms": "50 ms", "200ms": "200 ms", "800ms": "800 ms"},
        stat={
            "size": "mean size, against the mean loudness",
            "peak": "the largest rises (percentile 98), against the mean loudness",
            "skew": "skew, positive for sudden rises and slow decays",
            "rising": "share that are rises",
        },
    ),
)
def swell(sound: Analysis) -> Values:
    """The differences between the mean loudness of each span of time and of the span before it."""
    loudness = sound.loudness / sound.loudness.mean()
    values: Values = {}
    for span, frames in _SPAN_FRAMES.items():
        frames = min(frames, len(loudness) // 2)
        curve = smoothed(loudness, frames)
        change = curve[frames:] - curve[:-frames]
        values |= {
            f"swell_{span}_size": np.abs(change).mean(),
            f"swell_{span}_peak": percentiles(change, [98])[0],
            f"swell_{span}_skew": skew(change),
            f"swell_{span}_rising": np.count_nonzero(change > 0) / len(change),
        }
    return values


DESCRIPTORS = [level, swell]
