"""Chords, keys and their movement. No value changes when the music is transposed."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.emotion.analysis import BASS, BODY, NOTES, Analysis, chroma
from muemo_cli.features.audio.emotion.describe import SUMMARY, describes, each, percentiles, smoothed, summary
from muemo_cli.features.tonal import chords, keys

_SCALES = {"chord": "over 0.4 s", "bar": "over 2 s", "clip": "over the whole clip"}
_TREBLE = np.interp(np.arange(NOTES), [40, 52], [0, 1]).astype(np.float32)


@lru_cache(maxsize=1)
def _chromas(sound: Analysis) -> dict[str, tuple[Array, Array]]:
    """Chroma at each of `_SCALES`, and of the bass over 0.4 s, each with its frames' weights."""
    found = {}
    body, weights = chroma(sound.notes * BODY), sound.long_weights
    for name, series, width in (("chord", body, 7), ("bar", body, 43), ("bass", chroma(sound.notes**2 * BASS), 7)):
        found[name] = smoothed(series, width)[::3] + np.float32(1e-9), smoothed(weights, width)[::3]
    return found | {"clip": (body.mean(axis=0, keepdims=True), np.ones(1))}


@describes(
    "harmony",
    "chord",
    each("chord_{1}_{0}", "r", "Best fit of the notes {0} to a {1} chord", _SCALES, chords.CHORDS.keys()),
    each("chord_share_{0}", "ratio", "Share of the time that a {0} chord fits best", chords.CHORDS.keys()),
    each("chord_clarity_{0}", "r", "Best fit to a major or minor triad: {0}", SUMMARY),
    ("chord_root_position", "ratio", "How much the bass plays the chord's root"),
)
def chord(sound: Analysis) -> Iterator[Array]:
    chromas = _chromas(sound)
    fits = {scale: np.nan_to_num(chords.chord_fits(chromas[scale][0])) for scale in _SCALES}
    best = {scale: fit.max(axis=2) for scale, fit in fits.items()}
    for scale in _SCALES:
        yield mean(best[scale], chromas[scale][1])
    bass, weights = chromas["bass"]
    yield np.sqrt(mean(_chances(best["chord"]), weights))
    yield summary(best["chord"][:, :2].max(axis=1), weights)
    roots = _chances(fits["chord"][:, :2].max(axis=1))
    yield mean((roots * bass).sum(axis=1) / bass.sum(axis=1), weights)


@describes(
    "harmony",
    "interval",
    each("interval_{1}_{0}", "ratio", "Share of {1} intervals among the notes {0}", _SCALES, chords.INTERVAL_CLASSES),
    each("quality_{1}_{0}", "ratio", "How {1} the notes are {0}", _SCALES, chords.QUALITIES),
    each("interval_{0}_semitones", "ratio", "Share of simultaneous notes that are {0} semitones apart", range(1, 13)),
    each("above_bass_{0}_semitones", "ratio", "Share of the notes that are {0} semitones above the bass", range(12)),
)
def interval(sound: Analysis) -> Iterator[Array]:
    chromas = _chromas(sound)
    for measure in (lambda c: np.log(chords.interval_content(c**2) + 0.003), chords.qualities):
        for scale in _SCALES:
            yield mean(measure(chromas[scale][0]), chromas[scale][1])
    notes = (sound.notes * BODY) ** 2
    notes *= (np.sqrt(sound.long_weights) / notes.sum(axis=1))[:, None]
    pairs = notes.T @ notes
    yield np.log(np.array([np.trace(pairs, step) for step in range(1, 13)]) / pairs.sum() + 1e-4)
    (bass, weights), (body, _) = chromas["bass"], chromas["chord"]
    yield np.log(_by_interval(_shares(bass**2) * weights[:, None], _shares(body**2)) + 0.003)


@describes(
    "harmony",
    "key",
    each("key_clarity_{0}", "r", "Best fit of the notes {0} to a major or minor key", _SCALES),
    each("mode_{0}", "r", "Major (positive) or minor, by the keys that fit the notes {0}", _SCALES),
    each("mode_triad_{0}", "r", "Major (positive) or minor, by the triads that fit the notes {0}", _SCALES),
    each("mode_bass_{0}", "r", "Major (positive) or minor, with the bass as a guide to the tonic, {0}", _SCALES),
    ("mode_spread", "r", "How much the music swings between major and minor"),
    ("key_stability", "r", "How well the clip's key fits each two seconds"),
    each("degree_{0}", "ratio", "Share of the notes that are {0} semitones above the tonic", range(12)),
    each(
        "scale_step_{0}", "ratio", "Share of the notes that are {0} semitones above the major scale's first", range(12)
    ),
    each(
        "scale_chord_{0}",
        "ratio",
        "Share of chord {0}, counted in the major scale that fits best",
        ("I", "ii", "iii", "IV", "V", "vi"),
    ),
)
def key(sound: Analysis) -> Iterator[Array]:
    chromas = _chromas(sound)
    fits = {scale: np.nan_to_num(keys.profile_fits(chromas[scale][0], keys.KRUMHANSL)) for scale in _SCALES}
    triads = {scale: np.nan_to_num(chords.chord_fits(chromas[scale][0])[:, :2]) for scale in _SCALES}
    for measure, given in ((keys.key_clarity, fits), (keys.mode, fits), (keys.mode, triads)):
        yield np.array([mean(measure(given[scale]), chromas[scale][1]) for scale in _SCALES])
    bass, weights = chromas["bass"]
    bass = _shares(bass)
    basses = {"chord": bass, "bar": smoothed(bass, 14), "clip": mean(bass, weights)[None]}
    guided = {scale: fits[scale] + 0.8 * basses[scale][:, None] for scale in _SCALES}
    yield np.array([mean(np.tanh(5 * keys.mode(guided[scale])), chromas[scale][1]) for scale in _SCALES])
    yield summary(keys.mode(fits["bar"]), weights)[1]
    likely = _chances(guided["clip"].reshape(1, 24)).reshape(2, 12)
    yield mean((fits["bar"] * likely).sum(axis=(1, 2)), weights)
    notes = mean(_shares(chromas["chord"][0] ** 2), weights)[None]
    yield np.sqrt(_by_interval(likely.sum(axis=0)[None], notes))
    scale = _chances(np.nan_to_num(keys.profile_fits(np.sqrt(notes), _DIATONIC))[:, 0])
    yield np.sqrt(_by_interval(scale, notes))
    played = mean(_chances(triads["chord"].reshape(-1, 24)), weights).reshape(2, 1, 12)
    major, minor = _by_interval(scale, played[0]), _by_interval(scale, played[1])
    yield np.sqrt([major[0], minor[2], minor[4], major[5], major[7], minor[9]])


_DIATONIC = np.array([[1, 0, 1, 0, 1, 0.8, 0, 1, 0, 1, 0, 0.8]])
_LAGS = {"140ms": 1, "560ms": 4, "2s": 14}


@describes(
    "harmony",
    "progression",
    each("harmonic_change_{0}_{1}", "distance", "How far the harmony moves in {0}: {1}", _LAGS.keys(), SUMMARY),
    each("root_motion_{0}", "ratio", "Share of chord changes whose root moves by a {0}", chords.INTERVAL_CLASSES),
    each("bass_motion_{0}", "ratio", "Share of the bass's moves that are by a {0}", chords.INTERVAL_CLASSES),
    ("bass_pedal", "ratio", "How much the bass stays on its note"),
    ("harmonic_return", "r", "How closely each harmony comes back at least two seconds away"),
    ("harmonic_sameness", "r", "How alike all the harmonies are"),
)
def progression(sound: Analysis) -> Iterator[Array | float]:
    chromas = _chromas(sound)
    (body, weights), (bass, _) = chromas["chord"], chromas["bass"]
    for lag in _LAGS.values():
        lag = min(lag, len(body) // 2)
        yield summary(chords.harmonic_change(_shares(body), lag=lag), weights[lag:])
    roots = _chances(np.nan_to_num(chords.chord_fits(body)[:, :2]).max(axis=1))
    for line in (roots, _shares(bass**2)):
        moves = _by_interval(line[:-4] * weights[4:, None], line[4:])
        yield np.sqrt(ratio(moves[1:7] + np.append(moves[:6:-1], 0), moves[1:].sum()))
    yield moves[0]
    centred = body - body.mean(axis=1, keepdims=True)
    unit = centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-12)
    likeness, at = unit @ unit.T, np.arange(len(unit))
    yield mean(np.where(np.abs(at - at[:, None]) >= min(14, len(at) // 2), likeness, -1).max(axis=1), weights)
    yield mean(mean(likeness, weights), weights)


_TONALITY = {name: f"how {name.replace('_', '-')} they are" for name in chords.QUALITIES} | {
    "semitones": "their share of semitone clashes (logarithm)",
    "tritones": "their share of tritones (logarithm)",
    "key_clarity": "their best fit to a key",
    "mode": "major (positive) or minor",
}
_LAYERS = {
    "treble": "The partials in the treble",
    "struck": "The notes that start within two seconds",
    "struck_clip": "All the notes that start",
}


@describes(
    "harmony",
    "layer",
    each("{0}_{1}", "ratio", "{0}: {1}", _LAYERS, _TONALITY),
    each(
        "harmony_{1}_p{0}",
        "ratio",
        "The notes over 0.4 s, percentile {0}: {1}",
        (10, 90),
        dict(list(_TONALITY.items())[4:]),
    ),
)
def layer(sound: Analysis) -> Iterator[Array]:
    body, weights = _chromas(sound)["chord"]
    yield mean(_tonality(smoothed(chroma(sound.partials * _TREBLE), 7)[::3]), weights)
    struck = chroma(np.maximum(sound.notes[2:] - sound.notes[:-2], 0) ** 2 * BODY)
    yield mean(_tonality(np.sqrt(np.abs(smoothed(struck, 43)[::6]))), sound.long_weights[2::6])
    yield _tonality(np.sqrt(struck.mean(axis=0, keepdims=True)))
    yield percentiles(np.nan_to_num(_tonality(body)[:, 4:]), (10, 90))


def _tonality(classes: Array) -> Array:
    """Each frame's `_TONALITY`."""
    fits = keys.profile_fits(classes, keys.KRUMHANSL)
    clashes = np.log(chords.interval_content(classes**2)[:, [0, 5]] + 0.003)
    return np.column_stack([chords.qualities(classes), clashes, keys.key_clarity(fits), keys.mode(fits)])


def _shares(strengths: Array) -> Array:
    return strengths / (strengths.sum(axis=1, keepdims=True) + 1e-30)


def _chances(fits: Array) -> Array:
    """A soft choice of the best fit in each row, so that a near tie does not flip a feature."""
    return _shares(np.exp(15 * (fits - fits.max(axis=1, keepdims=True))))


def _by_interval(first: Array, second: Array) -> Array:
    """Of all pairs of a pitch class in `first` and one in `second`, the share at each interval upward, 0 to 11."""
    pairs, classes = first.T @ second, np.arange(12)
    totals = pairs[classes, (classes + classes[:, None]) % 12].sum(axis=1)
    return ratio(totals, totals.sum())


DESCRIPTORS = [chord, interval, key, progression, layer]
