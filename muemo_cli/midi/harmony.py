"""Key, mode, chords and dissonance, by the tonal descriptors that the audio features use."""

from functools import cache

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.midi.passage import STEP, Passage
from muemo_cli.midi.summaries import Values, mean, shares
from muemo_cli.tonal import chords, keys

CHORD_SECONDS = 0.5
LOCAL_SECONDS = 2.0
DISSONANCE = np.array([1.428, 0.582, -0.594, -0.386, -1.240, 0.453])
"""How dissonant each of the interval classes is: Huron's (1994) consonance values, with the sign turned."""

CHORD_NAMES = [f"chord_{name}" for name in chords.CHORDS]
INTERVAL_NAMES = [f"harmonic_{name}" for name in chords.INTERVAL_CLASSES]
QUALITY_NAMES = [f"quality_{name}" for name in chords.QUALITIES]
DEGREE_NAMES = [f"degree_{step}" for step in range(12)]
BASS_DEGREE_NAMES = [f"bass_degree_{step}" for step in range(12)]

_BITS = 1 << np.arange(12)
_FROM_TONIC = (np.arange(12) + np.arange(12)[:, None]) % 12


def tonality(passage: Passage) -> Values:
    """The key of the whole passage, and how its notes lie in that key."""
    if not len(passage.sounding.onset):
        return {}
    local = _pooled(passage.roll, LOCAL_SECONDS)
    whole = local.sum(axis=0)
    fits = keys.profile_fits(np.vstack([whole, local]), keys.KRUMHANSL)
    clarity, mode = keys.key_clarity(fits), keys.mode(fits)
    defined = clarity[1:] > 0
    present = whole[whole > 0] / whole.sum()
    values = {
        "key_clarity": clarity[0],
        "mode": mode[0],
        "local_key_clarity": mean(clarity[1:][defined]),
        "local_mode": mean(mode[1:][defined]),
        "pitch_class_entropy": abs(present @ np.log2(present)),
        "harmonic_change": mean(chords.harmonic_change(_unit_sum(local))),
    }
    values |= zip(QUALITY_NAMES, chords.qualities(whole).tolist(), strict=True)
    if clarity[0] > 0:
        minor, tonic = divmod(int(fits[0].argmax()), 12)
        values |= {"key": tonic, "major": 1 - minor} | shares(DEGREE_NAMES, whole[_FROM_TONIC[tonic]])
    return values


def sonority(passage: Passage) -> Values:
    """Which chords and intervals sound."""
    present = (passage.roll > 0) @ _BITS
    pairs = _sonorities()[0][present].sum(axis=0)
    values = shares(INTERVAL_NAMES, pairs)
    if values:
        values["dissonance"] = pairs @ DISSONANCE / pairs.sum()
    chroma = _pooled(passage.roll, CHORD_SECONDS)
    best = chords.chord_fits(chroma).max(axis=2)
    best = best[best[:, 0] > -1]
    values["chord_clarity"] = mean(best.max(axis=1))
    if len(best):
        values |= zip(CHORD_NAMES, (best.sum(axis=0) / len(best)).tolist(), strict=True)
    return values


@cache
def _sonorities() -> tuple[Array]:
    sets = (np.arange(4096)[:, None] & _BITS > 0).astype(float)
    sizes = sets.sum(axis=1, keepdims=True)
    return (np.nan_to_num(chords.interval_content(sets)) * sizes / np.maximum(sizes - 1, 1),)


def _pooled(roll: Array, seconds: float) -> Array:
    return np.add.reduceat(roll, np.arange(0, len(roll), round(seconds / STEP))).astype(float)


def _unit_sum(chroma: Array) -> Array:
    totals = chroma.sum(axis=1)
    return np.asarray(chroma[totals > 0] / totals[totals > 0, None])
