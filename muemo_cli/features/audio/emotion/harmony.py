"""Chords, keys and their movement. No value changes when the music is transposed."""

from functools import lru_cache

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.emotion.analysis import BASS, BODY, IN_CLASSES, NOTES, Analysis
from muemo_cli.features.audio.emotion.describe import (
    SUMMARY,
    Values,
    columns,
    describes,
    each,
    interval_totals,
    named,
    percentiles,
    smoothed,
    spread,
    summary,
    time_mean,
)
from muemo_cli.features.tonal import chords, keys

_SCALES = {"chord": "over 0.4 s", "bar": "over 2 s", "clip": "over the whole clip"}
_CHORDS = {name: f"a {name} chord" for name in chords.CHORDS} | {
    "augmented": "an augmented chord",
    **{f"{kind}7": f"a {kind} seventh chord" for kind in ("dominant", "major", "minor")},
    **{interval: f"a bare {interval}" for interval in ("semitone", "tritone", "fifth")},
}
_INTERVALS = {
    "semitone": "a semitone or major seventh",
    "whole_tone": "a whole tone or minor seventh",
    "minor_third": "a minor third or major sixth",
    "major_third": "a major third or minor sixth",
    "fifth": "a fourth or fifth",
    "tritone": "a tritone",
}
_QUALITIES = {name: name.replace("_", "-") for name in chords.QUALITIES}
_TREBLE = np.interp(np.arange(NOTES), [40, 52], [0, 1]).astype(np.float32)
_MAJOR_SCALE = np.array([[1, 0, 1, 0, 1, 0.8, 0, 1, 0, 1, 0, 0.8]])


class Chromas:
    """Chroma at each of `_SCALES` and of the bass, in frames 140 ms apart, and its fits to the chords."""

    def __init__(self, sound: Analysis) -> None:
        body = sound.notes @ (BODY[:, None] * IN_CLASSES)
        bass = np.square(sound.notes) @ (BASS[:, None] * IN_CLASSES)
        widths, tiny = {"chord": 7, "bar": 43}, np.float32(1e-9)
        self.at = {scale: smoothed(body, width)[::3] + tiny for scale, width in widths.items()}
        self.weights = {scale: smoothed(sound.long_weights, width)[::3] for scale, width in widths.items()}
        self.at["clip"], self.weights["clip"] = time_mean(body)[None], np.ones(1)
        self.bass = smoothed(bass, widths["chord"])[::3] + tiny
        self.chord_fits = {scale: _defined(chords.chord_fits(chroma)) for scale, chroma in self.at.items()}
        self.triad_fits = {scale: fits[:, :2] for scale, fits in self.chord_fits.items()}
        self.roots = _softmax(self.triad_fits["chord"].max(axis=1))


_chromas = lru_cache(maxsize=1)(Chromas)


@describes(
    "harmony",
    "chord",
    each("chord_{chord}_{scale}", "r", "Best fit of the notes {scale} to {chord}", scale=_SCALES, chord=_CHORDS),
    each(
        "chord_share_{chord}",
        "sqrt share",
        "Square root of the share of the time that {chord} fits best",
        chord=_CHORDS,
    ),
    each("chord_clarity_{stat}", "r", "Best fit to a major or minor triad: {stat}", stat=SUMMARY),
    ("chord_root_position", "share", "Share of the bass that is on the chord's root"),
)
def chord(sound: Analysis) -> Values:
    """The correlation of the chroma with each kind of chord, on whichever root fits best."""
    chromas = _chromas(sound)
    best = {scale: fits.max(axis=2) for scale, fits in chromas.chord_fits.items()}
    fits, weights = [mean(best[scale], chromas.weights[scale]) for scale in _SCALES], chromas.weights["chord"]
    return {
        **named("chord_{chord}_{scale}", fits, scale=_SCALES, chord=chords.CHORDS),
        **named("chord_share_{chord}", np.sqrt(mean(_softmax(best["chord"]), weights)), chord=chords.CHORDS),
        **summary("chord_clarity", best["chord"][:, :2].max(axis=1), weights),
        "chord_root_position": mean((chromas.roots * _shares(chromas.bass)).sum(axis=1), weights),
    }


@describes(
    "harmony",
    "interval",
    each(
        "interval_{interval}_{scale}",
        "log share",
        "Logarithm of the share of the pairs of notes {scale} that make {interval}",
        scale=_SCALES,
        interval=_INTERVALS,
    ),
    each(
        "quality_{quality}_{scale}", "0 to 1", "How {quality} the notes are {scale}", scale=_SCALES, quality=_QUALITIES
    ),
    each(
        "interval_{size}_semitones",
        "log share",
        "Logarithm of the share of simultaneous notes at a {size}-semitone interval",
        size=range(1, 13),
    ),
    each(
        "above_bass_{size}_semitones",
        "log share",
        "Logarithm of the share of the notes at a {size}-semitone interval above the bass, in any octave",
        size=range(12),
    ),
)
def interval(sound: Analysis) -> Values:
    """The intervals between all pairs of notes, weighted by both notes' energy, and the chroma's Fourier qualities."""
    chromas = _chromas(sound)
    values: Values = {}
    for scale, chroma in chromas.at.items():
        content = mean(np.log(chords.interval_content(chroma**2) + 0.003), chromas.weights[scale])
        qualities = mean(chords.qualities(chroma), chromas.weights[scale])
        values |= named("interval_{interval}_" + scale, content, interval=chords.INTERVAL_CLASSES)
        values |= named("quality_{quality}_" + scale, qualities, quality=chords.QUALITIES)
    notes = np.square(sound.notes * BODY)
    notes *= (np.sqrt(sound.long_weights) / notes.sum(axis=1))[:, None]
    pairs = notes.T @ notes
    bass = _shares(chromas.bass**2) * chromas.weights["chord"][:, None]
    above_bass = _by_interval(bass, _shares(chromas.at["chord"] ** 2))
    return values | {
        **named(
            "interval_{size}_semitones", np.log(interval_totals(pairs)[1:] / pairs.sum() + 1e-4), size=range(1, 13)
        ),
        **named("above_bass_{size}_semitones", np.log(above_bass + 0.003), size=range(12)),
    }


_SCALE_CHORDS = {"I": (0, 0), "ii": (1, 2), "iii": (1, 4), "IV": (0, 5), "V": (0, 7), "vi": (1, 9)}
"""Each chord's mode (1 is minor), and its root in semitones."""


@describes(
    "harmony",
    "key",
    each("key_clarity_{scale}", "r", "Best fit of the notes {scale} to a major or minor key", scale=_SCALES),
    each("mode_{scale}", "r difference", "Major (positive) or minor, by the keys that fit {scale}", scale=_SCALES),
    each(
        "mode_triad_{scale}", "r difference", "Major (positive) or minor, by the triads that fit {scale}", scale=_SCALES
    ),
    each(
        "mode_bass_{scale}",
        "-1 to 1",
        "Major (positive) or minor, with the bass as a guide to the tonic, {scale}",
        scale=_SCALES,
    ),
    ("mode_spread", "r difference", "How much the music swings between major and minor"),
    ("key_stability", "r", "How well the clip's key fits each two seconds"),
    each(
        "degree_{size}",
        "sqrt share",
        "Square root of the share of the notes at a {size}-semitone interval above the tonic",
        size=range(12),
    ),
    each(
        "scale_step_{size}",
        "sqrt share",
        "Square root of the share of the notes at a {size}-semitone interval above the start of the major scale that "
        "fits best",
        size=range(12),
    ),
    each(
        "scale_chord_{numeral}",
        "sqrt share",
        "Square root of the share of the time on chord {numeral} of the major scale that fits best",
        numeral=list(_SCALE_CHORDS),
    ),
)
def key(sound: Analysis) -> Values:
    """Correlations with Krumhansl and Kessler's key profiles, and the notes and chords as counted from the tonic."""
    chromas = _chromas(sound)
    values: Values = {}
    fits = {scale: _defined(keys.profile_fits(chroma, keys.KRUMHANSL)) for scale, chroma in chromas.at.items()}
    bass, weights = _shares(chromas.bass), chromas.weights["chord"]
    basses = {"chord": bass, "bar": smoothed(bass, 14), "clip": mean(bass, weights)[None]}
    guided = {scale: fits[scale] + 0.8 * basses[scale][:, None] for scale in _SCALES}
    for scale in _SCALES:
        series = {
            "key_clarity": keys.key_clarity(fits[scale]),
            "mode": keys.mode(fits[scale]),
            "mode_triad": keys.mode(chromas.triad_fits[scale]),
            "mode_bass": np.tanh(5 * keys.mode(guided[scale])),
        }
        values |= named("{measure}_" + scale, mean(columns(series), chromas.weights[scale]), measure=series)
    clip_key = _softmax(guided["clip"].reshape(1, 24)).reshape(2, 12)
    notes = mean(_shares(chromas.at["chord"] ** 2), weights)[None]
    major_scale = _softmax(_defined(keys.profile_fits(np.sqrt(notes), _MAJOR_SCALE))[:, 0])
    played = mean(_softmax(chromas.triad_fits["chord"].reshape(-1, 24)), weights).reshape(2, 1, 12)
    triads = [np.sqrt(_by_interval(major_scale, roots)) for roots in played]
    return values | {
        "mode_spread": spread(keys.mode(fits["bar"]), weights),
        "key_stability": mean((fits["bar"] * clip_key).sum(axis=(1, 2)), weights),
        **named("degree_{size}", np.sqrt(_by_interval(clip_key.sum(axis=0)[None], notes)), size=range(12)),
        **named("scale_step_{size}", np.sqrt(_by_interval(major_scale, notes)), size=range(12)),
        **{f"scale_chord_{numeral}": triads[mode][root] for numeral, (mode, root) in _SCALE_CHORDS.items()},
    }


_LAG_FRAMES = {"140ms": 1, "560ms": 4, "2s": 14}


@describes(
    "harmony",
    "progression",
    each(
        "harmonic_change_{lag}_{stat}",
        "distance",
        "How far the harmony moves in {lag}: {stat}",
        lag={"140ms": "140 ms", "560ms": "560 ms", "2s": "2 s"},
        stat=SUMMARY,
    ),
    each(
        "root_motion_{interval}",
        "sqrt share",
        "Square root of the share of chord changes whose root moves by {interval}",
        interval=_INTERVALS,
    ),
    each(
        "bass_motion_{interval}",
        "sqrt share",
        "Square root of the share of the bass's moves that are by {interval}",
        interval=_INTERVALS,
    ),
    ("bass_pedal", "share", "Share of the time that the bass stays on its note"),
    ("harmonic_return", "r", "How closely each harmony comes back at least two seconds away"),
    ("harmonic_sameness", "r", "How alike all the harmonies are"),
)
def progression(sound: Analysis) -> Values:
    """Moves of the tonal centroid (Harte et al. 2006), the root and the bass; and the chroma's self-similarity."""
    chromas = _chromas(sound)
    values: Values = {}
    body, weights = chromas.at["chord"], chromas.weights["chord"]
    for name, lag in _LAG_FRAMES.items():
        lag = min(lag, len(body) // 2)
        values |= summary(f"harmonic_change_{name}", chords.harmonic_change(_shares(body), lag=lag), weights[lag:])
    lines = {"root": chromas.roots, "bass": _shares(chromas.bass**2)}
    moves = {name: _by_interval(line[:-4] * weights[4:, None], line[4:]) for name, line in lines.items()}
    for name, upward in moves.items():
        either_way = ratio(upward[1:7] + np.append(upward[:6:-1], 0), upward[1:].sum())
        values |= named(name + "_motion_{interval}", np.sqrt(either_way), interval=chords.INTERVAL_CLASSES)
    centred = body - body.mean(axis=1, keepdims=True)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    similarity, at = unit @ unit.T, np.arange(len(unit))
    far_apart = np.abs(at - at[:, None]) >= min(_LAG_FRAMES["2s"], len(at) // 2)
    return values | {
        "bass_pedal": moves["bass"][0],
        "harmonic_return": mean(np.where(far_apart, similarity, -1).max(axis=1), weights),
        "harmonic_sameness": mean(mean(similarity, weights), weights),
    }


_TONALITY = {name: f"how {words} they are" for name, words in _QUALITIES.items()} | {
    "semitones": "logarithm of their share of semitone clashes",
    "tritones": "logarithm of their share of tritones",
    "key_clarity": "their best fit to a key",
    "mode": "major (positive) or minor",
}
_TONALITY_UNITS = dict.fromkeys(_QUALITIES, "0 to 1") | dict.fromkeys(("semitones", "tritones"), "log share")
_TONALITY_UNITS |= {"key_clarity": "r", "mode": "r difference"}
_EXTREMES = {
    name: _TONALITY[name] for name in ("diatonic", "whole_tone", "semitones", "tritones", "key_clarity", "mode")
}
_LAYERS = {
    "treble": "The partials in the treble",
    "struck": "The notes that start within two seconds",
    "struck_clip": "All the notes that start",
}


@describes(
    "harmony",
    "layer",
    each("{layer}_{measure}", _TONALITY_UNITS, "{layer}: {measure}", layer=_LAYERS, measure=_TONALITY),
    each(
        "harmony_{measure}_p{p}",
        _TONALITY_UNITS,
        "The notes over 0.4 s, at percentile {p}: {measure}",
        p=(10, 90),
        measure=_EXTREMES,
    ),
)
def layer(sound: Analysis) -> Values:
    """The tonality of the treble alone and of the notes' starts alone, and the extremes of the whole harmony's."""
    chromas = _chromas(sound)
    values: Values = {}
    treble = sound.partials @ (_TREBLE[:, None] * IN_CLASSES)
    struck = np.square(sound.new_notes) @ (BODY[:, None] * IN_CLASSES)
    layers = {
        "treble": (smoothed(treble, 7)[::3], chromas.weights["chord"]),
        "struck": (np.sqrt(np.abs(smoothed(struck, 43)[::6])), sound.long_weights[2::6]),
        "struck_clip": (np.sqrt(time_mean(struck)[None]), np.ones(1)),
    }
    for name, (chroma, weights) in layers.items():
        series = _tonality(chroma)
        values |= named(name + "_{measure}", mean(columns(series), weights), measure=series)
    series = _tonality(chromas.at["chord"])
    extremes = percentiles(_defined(columns({name: series[name] for name in _EXTREMES})), (10, 90))
    return values | named("harmony_{measure}_p{p}", extremes, p=(10, 90), measure=_EXTREMES)


def _tonality(chroma: Array) -> dict[str, Array]:
    """A series for each of `_TONALITY`."""
    fits = keys.profile_fits(chroma, keys.KRUMHANSL)
    intervals = dict(zip(chords.INTERVAL_CLASSES, np.log(chords.interval_content(chroma**2) + 0.003).T, strict=True))
    return dict(zip(chords.QUALITIES, chords.qualities(chroma).T, strict=True)) | {
        "semitones": intervals["semitone"],
        "tritones": intervals["tritone"],
        "key_clarity": keys.key_clarity(fits),
        "mode": keys.mode(fits),
    }


def _defined(fits: Array) -> Array:
    """Flat chroma has no correlation with anything, which counts as 0."""
    return np.where(np.isnan(fits), 0, fits)


def _shares(strengths: Array) -> Array:
    return strengths / (strengths.sum(axis=1, keepdims=True) + 1e-30)


def _softmax(fits: Array) -> Array:
    """A soft choice of the best fit in each row, so that a near tie does not flip a feature."""
    return _shares(np.exp(15 * (fits - fits.max(axis=1, keepdims=True))))


def _by_interval(first: Array, second: Array) -> Array:
    """Of all pairs of a pitch class in `first` and one in `second`, the share at each interval upward, 0 to 11."""
    pairs, classes = first.T @ second, np.arange(12)
    totals = pairs[classes, (classes + classes[:, None]) % 12].sum(axis=1)
    return ratio(totals, totals.sum())


DESCRIPTORS = [chord, interval, key, progression, layer]
