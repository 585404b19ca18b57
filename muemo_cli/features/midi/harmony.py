"""Key, mode, chords and dissonance, by the tonal descriptors that the audio features use."""

from functools import cache

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.midi.passage import STEP, Passage
from muemo_cli.features.midi.summaries import Values, mean, shares
from muemo_cli.features.tonal import chords, keys

CHORD_SECONDS = 0.5
LOCAL_SECONDS = 2.0
DISSONANCE = np.array([1.428, 0.582, -0.594, -0.386, -1.240, 0.453])
"""How dissonant each of the interval classes is: Huron's (1994) consonance values, with the sign turned."""

QUALITIES = tuple(name for name, notes in chords.CHORDS.items() if len(notes) > 2)
"""The chords that a stretch can be labelled with. They come first in `CHORDS`, major and minor leading."""
TRIADS = {
    "c_major": 0,
    "d_major": 2,
    "e_major": 4,
    "f_major": 5,
    "g_major": 7,
    "d_minor": 14,
    "e_minor": 16,
    "a_minor": 21,
}
"""Triads as they would be named with the piece moved to the white keys: the root, plus 12 if minor."""
PROGRESSIONS = {
    "major_fifth": "between major triads a fifth apart",
    "major_tone": "between major triads a tone apart",
    "to_minor": "from a major triad to the minor triad a fifth below",
    "third": "whose root moves by a third",
    "semitone": "whose root moves by a semitone",
}

_BITS = 2.0 ** np.arange(12)
_WHITE_KEYS = np.isin(np.arange(12), (0, 2, 4, 5, 7, 9, 11))
# The pentatonic notes count a little more, which settles the scale when a piece uses only five or six notes.
_SCALES = keys.transpositions(_WHITE_KEYS + 0.1 * np.isin(np.arange(12), (0, 2, 4, 7, 9)))
_TRIADS_IN_SCALE = np.array([[at // 12 * 12 + (at + do) % 12 for at in TRIADS.values()] for do in range(12)])
_PROFILES = np.vstack([keys.KRUMHANSL, keys.TEMPERLEY])
_NAMES = {
    prefix: [f"{prefix}_{name}" for name in names]
    for prefix, names in {
        "fit": chords.CHORDS,
        "chord": QUALITIES,
        "triad": TRIADS,
        "progression": PROGRESSIONS,
        "harmonic": chords.INTERVAL_CLASSES,
    }.items()
}


def tonality(passage: Passage) -> Values:
    """The key of the whole passage and of its parts."""
    if not len(passage.sounding.onset):
        return {}
    local = _pooled(passage.roll, LOCAL_SECONDS)
    whole, totals = local.sum(axis=0), local.sum(axis=1)
    local = local[totals > 0] / totals[totals > 0, None]
    fits = keys.profile_fits(np.concatenate([[whole, passage.class_counts], local]), _PROFILES)
    clarity, mode = keys.key_clarity(fits[:, :2]), keys.mode(fits[:, :2])
    defined = clarity[2:] > 0
    present = whole[whole > 0] / whole.sum()
    values = {
        "key_clarity": clarity[0],
        "mode": mode[0],
        "local_key_clarity": mean(clarity[2:][defined]),
        "local_mode": mean(mode[2:][defined]),
        "pitch_class_entropy": abs(present @ np.log2(present)),
        "harmonic_change": mean(chords.harmonic_change(local)),
        "chromatic": mean(~_WHITE_KEYS[(passage.sounding.pitch - _scale(passage)) % 12]),
    }
    values["corpus_mode"], values["corpus_mode_by_count"] = keys.mode(fits[:2, 2:]).tolist()
    if clarity[0] > 0:
        minor, tonic = divmod(int(fits[0, :2].argmax()), 12)
        values |= {"key": tonic, "major": 1 - minor}
    return values


def intervals(passage: Passage) -> Values:
    """Which intervals sound together. Every step in which two or more pitch classes sound counts the same."""
    sets = (np.minimum(passage.roll, 1) @ _BITS).astype(int)
    pairs = np.ones(len(sets)) @ _interval_shares().take(sets, axis=0)
    values = shares(_NAMES["harmonic"], pairs)
    return values and values | {"dissonance": pairs @ DISSONANCE / pairs.sum()}


def chord_qualities(passage: Passage) -> Values:
    """The chords in each half second that holds two or more pitch classes, and how they follow one another."""
    chroma = _pooled(passage.roll, CHORD_SECONDS)
    fits = chords.chord_fits(chroma[(chroma > 0).sum(axis=1) > 1])
    fits = fits[fits[:, 0, 0] > -2]  # a cluster of all twelve fits nothing
    if not len(fits):
        return {}
    best = np.ascontiguousarray(fits.T).max(axis=0)
    values = dict(zip(_NAMES["fit"], (best.sum(axis=1) / len(fits)).tolist(), strict=True))
    values["chord_clarity"] = mean(best.max(axis=0))
    values |= shares(_NAMES["chord"], np.bincount(best[: len(QUALITIES)].argmax(axis=0), minlength=len(QUALITIES)))
    triads = np.add.reduceat(fits[:, :2], np.arange(0, len(fits), 2)).reshape(-1, 24).argmax(axis=1)
    used = np.bincount(triads, minlength=24)[_TRIADS_IN_SCALE[_scale(passage)]] / len(triads)
    values |= zip(_NAMES["triad"], used.tolist(), strict=True)
    moves = (24 * triads[:-1] + triads[1:])[triads[:-1] != triads[1:]]
    values["chord_rate"] = len(moves) / passage.seconds
    if len(moves):
        values |= zip(_NAMES["progression"], (_progressions()[moves].sum(axis=0) / len(moves)).tolist(), strict=True)
    return values


def _scale(passage: Passage) -> int:
    """The first note of the major scale that holds most of the notes."""
    return int((_SCALES @ passage.class_counts).argmax())


@cache
def _interval_shares() -> Array:
    """For each of the 4,096 sets of pitch classes, the share of its pairs in each interval class."""
    sets = np.arange(4096)[:, None] // _BITS % 2
    sizes = sets.sum(axis=1, keepdims=True)
    return np.asarray(np.nan_to_num(chords.interval_content(sets)) * sizes / np.maximum(sizes - 1, 1))


@cache
def _progressions() -> Array:
    """For each pair of triads, which of `PROGRESSIONS` it is."""
    before, after = np.divmod(np.arange(24 * 24), 24)
    rise = (after - before) % 12
    distance, major = np.minimum(rise, 12 - rise), (before < 12) & (after < 12)
    to_minor = (before < 12) & (after >= 12) & (rise == 5)
    kinds = [major & (distance == 5), major & (distance == 2), to_minor, np.isin(distance, (3, 4)), distance == 1]
    return np.column_stack(kinds).astype(float)


def _pooled(roll: Array, seconds: float) -> Array:
    return np.add.reduceat(roll, np.arange(0, len(roll), round(seconds / STEP)))
