"""Register, tuning and the movement of notes."""

from collections.abc import Iterator

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.emotion.analysis import LOWEST_NOTE, NOTE_RATE, NOTES, Analysis
from muemo_cli.features.audio.emotion.describe import (
    SUMMARY,
    SUMMARY_AND_CHANGE,
    describes,
    each,
    percentiles,
    smoothed,
    summary,
    summary_and_change,
)

_RANGES = {"bass": slice(0, 26), "middle": slice(26, 48), "treble": slice(48, NOTES)}


@describes(
    "pitch",
    "register",
    each("register_octave{0}", "ratio", "Share of the notes in the octave from E{0} (square root)", range(1, 8)),
    each(
        "register_{1}_{0}",
        "MIDI",
        "{1}: {0}",
        SUMMARY_AND_CHANGE,
        {
            "low": "The lowest sounding note",
            "centre": "The middle of the sounding notes",
            "high": "The highest sounding note",
        },
    ),
    each("polyphony_{0}", "log", "The number of notes that sound together: {0}", SUMMARY),
    ("note_variety", "log", "The number of different notes in the clip"),
)
def register(sound: Analysis) -> Iterator[Array]:
    energy = sound.notes**2
    shares = energy / energy.sum(axis=1, keepdims=True)
    overall = mean(shares, sound.long_weights)
    yield np.sqrt(overall.reshape(-1, 12).sum(axis=1))
    below = np.cumsum(shares, axis=1)
    places = np.stack([(below < share).sum(axis=1) for share in (0.05, 0.5, 0.95)], axis=1) + float(LOWEST_NOTE)
    yield summary_and_change(places, sound.long_weights, 2)
    yield summary(-np.log((shares**2).sum(axis=1)), sound.long_weights)
    yield -np.log((overall**2).sum())


@describes(
    "pitch",
    "tuning",
    each("in_tune_{0}", "ratio", "How close the partials in the {0} lie to the semitones of a scale", _RANGES.keys()),
    each("in_tune_{0}", "ratio", "How close the partials lie to the semitones of a scale: {0}", SUMMARY),
    each("pitched_{0}", "ratio", "Share of the sound that lies in partials: {0}", SUMMARY),
    each("wavering_{0}", "log", "Vibrato and sliding of the partials in the {0}", _RANGES.keys()),
)
def tuning(sound: Analysis) -> Iterator[Array]:
    peaks, size = sound.peaks, len(sound.long)
    fit = np.cos(np.float32(2 * np.pi) * sound.pitches) * peaks.prominence
    place = (sound.pitches > LOWEST_NOTE + 26).astype(int) + (sound.pitches > LOWEST_NOTE + 48)
    yield ratio(np.bincount(place, fit, 3), np.bincount(place, peaks.prominence, 3))
    strength = np.bincount(peaks.frame, peaks.prominence, size)
    yield summary(ratio(np.bincount(peaks.frame, fit, size), strength), sound.long_weights)
    yield summary(strength / sound.long.sum(axis=1), sound.long_weights)
    # Each partial is compared with the one on its semitone in the frame before.
    cell = peaks.frame * 128 + np.round(sound.pitches).astype(int)
    earlier = np.full((size + 1) * 128, np.nan, np.float32)
    earlier[cell + 128] = sound.pitches
    glide = np.abs(earlier[cell] - sound.pitches)
    weight = peaks.prominence * np.isfinite(glide)
    yield ratio(np.bincount(place, weight * np.log(np.fmin(glide, 1) + 0.005), 3), np.bincount(place, weight, 3))


_LAGS = {"90ms": 2, "280ms": 6, "700ms": 15}
_STEPS = {
    "semitone": [1],
    "tone": [2],
    "third": [3, 4],
    "fourth_fifth": [5, 7],
    "tritone": [6],
    "leap": [8, 9, 10, 11, 12],
}


@describes(
    "pitch",
    "melody",
    each(
        "note_change_{1}_{0}",
        "ratio",
        "Share of the notes in the {1} that are new after {0}",
        _LAGS.keys(),
        _RANGES.keys(),
    ),
    each("motion_{0}", "ratio", "Share of movements from note to note by a {0}", _STEPS.keys()),
    ("motion_upward", "ratio", "Share of movements from note to note that rise"),
    ("melody_rate", "1/s", "Changes a second of the most prominent note"),
    ("melody_range", "semitones", "Spread of the most prominent note"),
    ("melody_salience", "ratio", "How far the most prominent note stands out"),
    ("drone", "ratio", "Share of the notes that are held throughout"),
    ("note_decay", "ratio", "How much faster notes start than they fade, as when struck or plucked"),
)
def melody(sound: Analysis) -> Iterator[Array | float]:
    notes = sound.notes
    for lag in _LAGS.values():
        lag = min(lag, len(notes) // 2)
        new = np.maximum(notes[lag:] - notes[:-lag], 0) ** 2
        yield np.sqrt([ratio(new[:, part].sum(), (notes[lag:, part] ** 2).sum()) for part in _RANGES.values()])
    steady = smoothed(notes, 3)
    change = (steady[4:] - steady[:-4])[:, 20:]
    moves = (np.maximum(-change, 0) ** 2).T @ np.maximum(change, 0) ** 2
    up, down = (np.array([np.trace(moves, sign * step) for step in range(13)]) for sign in (1, -1))
    yield ratio([(up + down)[steps].sum() for steps in _STEPS.values()], (up + down)[1:].sum())
    yield ratio(up[1:].sum(), (up + down)[1:].sum())
    top = steady[:, 26:70].argmax(axis=1)
    held = top[1:][top[1:] == top[:-1]]
    yield np.count_nonzero(np.diff(held)) * NOTE_RATE / len(top)
    yield summary(top.astype(float), sound.long_weights)[1]
    yield mean(steady[:, 26:70].max(axis=1) / steady.sum(axis=1), sound.long_weights)
    yield ratio(percentiles(steady[::3], [20]).sum(), steady.mean(axis=0).sum())
    step = notes[1:] - notes[:-1]
    yield ratio((step * step * step).sum(), (step * step * np.abs(step)).sum())


DESCRIPTORS = [register, tuning, melody]
