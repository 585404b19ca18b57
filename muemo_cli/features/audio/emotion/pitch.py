"""Register, tuning and the movement of notes."""

import numpy as np

from muemo_cli.arrays import Array, mean, ratio
from muemo_cli.features.audio.emotion.analysis import LOWEST_NOTE, NOTE_RATE, NOTES, Analysis
from muemo_cli.features.audio.emotion.describe import (
    SUMMARY,
    SUMMARY_AND_CHANGE,
    Values,
    between,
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

_RANGES = ("bass", "middle", "treble")
_RANGE_EDGES = (26, 48)
"""In semitones above `LOWEST_NOTE`."""
_OCTAVES = range(1, 8)
_PLACES = {"low": 0.05, "centre": 0.5, "high": 0.95}


@describes(
    "pitch",
    "register",
    each(
        "register_octave{octave}",
        "sqrt share",
        "Square root of the share of the notes in the octave from E{octave}",
        octave=_OCTAVES,
    ),
    each(
        "register_{place}_{stat}",
        {"mean": "MIDI", "spread": "semitones", "change": "semitones"},
        "{place}: {stat}",
        stat=SUMMARY_AND_CHANGE,
        place={
            "low": "The lowest sounding note",
            "centre": "The middle of the sounding notes",
            "high": "The highest sounding note",
        },
    ),
    each("polyphony_{stat}", "log count", "Logarithm of the number of notes that sound together: {stat}", stat=SUMMARY),
    ("note_variety", "log count", "Logarithm of the number of different notes in the clip"),
)
def register(sound: Analysis) -> Values:
    """How the notes' energy is shared among the semitones. A number of notes is 1 over the sum of squared shares."""
    energy = np.square(sound.notes)
    shares = energy / energy.sum(axis=1, keepdims=True)
    overall = mean(shares, sound.long_weights)
    below = np.cumsum(shares, axis=1)
    places = np.stack([(below >= share).argmax(axis=1) for share in _PLACES.values()], axis=1) + float(LOWEST_NOTE)
    return {
        **named("register_octave{octave}", np.sqrt(overall.reshape(-1, 12).sum(axis=1)), octave=_OCTAVES),
        **summary("register_{place}", places, sound.long_weights, 2, place=_PLACES),
        **summary("polyphony", -np.log(np.einsum("ij,ij->i", shares, shares)), sound.long_weights),
        "note_variety": -np.log(overall @ overall),
    }


@describes(
    "pitch",
    "tuning",
    each("in_tune_{range}", "-1 to 1", "How close the partials in the {range} lie to a semitone", range=_RANGES),
    each("in_tune_{stat}", "-1 to 1", "How close the partials lie to a semitone: {stat}", stat=SUMMARY),
    each("pitched_{stat}", "share", "Share of the spectrum that lies in the peaks of partials: {stat}", stat=SUMMARY),
    each("wavering_{range}", "log", "Vibrato and sliding of the partials in the {range}", range=_RANGES),
)
def tuning(sound: Analysis) -> Values:
    """The cosine of each partial's place between semitones, and its move since the frame before, by prominence."""
    peaks, weights = sound.peaks, sound.long_weights
    in_ranges = between(sound.pitches - LOWEST_NOTE, (-np.inf, *_RANGE_EDGES, np.inf))
    fit = np.cos(np.float32(2 * np.pi) * sound.pitches) * peaks.prominence
    strength = peaks.by_frame(peaks.prominence)
    glide = _glides(sound)
    held = peaks.prominence * np.isfinite(glide)
    wavering = ratio((held * np.log(np.fmin(glide, 1) + 0.005)) @ in_ranges, held @ in_ranges)
    return {
        **named("in_tune_{range}", ratio(fit @ in_ranges, peaks.prominence @ in_ranges), range=_RANGES),
        **summary("in_tune", ratio(peaks.by_frame(fit), strength), weights),
        **summary("pitched", strength / sound.long.sum(axis=1), weights),
        **named("wavering_{range}", wavering, range=_RANGES),
    }


def _glides(sound: Analysis) -> Array:
    """Each partial's distance in semitones from the one on its semitone in the frame before; NaN if there is none."""
    cell = sound.peaks.frame * 128 + np.round(sound.pitches).astype(int)
    earlier = np.full((len(sound.long) + 1) * 128, np.nan, np.float32)
    earlier[cell + 128] = sound.pitches
    return np.asarray(np.abs(earlier[cell] - sound.pitches))


_LAG_FRAMES = {"90ms": 2, "280ms": 6, "700ms": 15}
_IN_RANGES = between(np.arange(NOTES), (0, *_RANGE_EDGES, NOTES))
_MELODY_NOTES = slice(26, 70)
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
        "note_change_{range}_{lag}",
        "sqrt share",
        "Square root of the share of the notes in the {range} that are new after {lag}",
        lag={"90ms": "90 ms", "280ms": "280 ms", "700ms": "700 ms"},
        range=_RANGES,
    ),
    each(
        "motion_{step}",
        "share",
        "Share of movements from note to note by a {step}",
        step={step: step for step in _STEPS} | {"fourth_fifth": "fourth or fifth", "leap": "sixth to an octave"},
    ),
    ("motion_upward", "share", "Share of movements from note to note that rise"),
    ("melody_rate", "1/s", "Changes a second of the most prominent note"),
    ("melody_range", "semitones", "Standard deviation of the most prominent note"),
    ("melody_salience", "share", "The most prominent note's share of all the notes"),
    ("drone", "ratio", "The strength of the notes that are held throughout, against that of all notes"),
    ("note_decay", "-1 to 1", "How much faster notes start than they fade, as when struck or plucked"),
)
def melody(sound: Analysis) -> Values:
    """How the notes change, with no melody picked out: a movement pairs each note that fades with each that grows."""
    notes = sound.notes
    values: Values = {}
    energy = np.square(notes) @ _IN_RANGES
    for name, lag in _LAG_FRAMES.items():
        lag = min(lag, len(notes) // 2)
        new = np.square(np.maximum(notes[lag:] - notes[:-lag], 0))
        share = ratio(time_mean(new) @ _IN_RANGES, time_mean(energy[lag:]))
        values |= named("note_change_{range}_" + name, np.sqrt(share), range=_RANGES)
    steady = smoothed(notes, 3)
    change = steady[4:, 20:] - steady[:-4, 20:]
    moves = np.square(np.minimum(change, 0)).T @ np.square(np.maximum(change, 0))
    up, down = interval_totals(moves), interval_totals(moves.T)
    either = up + down
    top = steady[:, _MELODY_NOTES].argmax(axis=1)
    held = top[1:][top[1:] == top[:-1]]
    step = (notes[1:] - notes[:-1]).ravel()
    return values | {
        **{f"motion_{name}": ratio(either[steps].sum(), either[1:].sum()) for name, steps in _STEPS.items()},
        "motion_upward": ratio(up[1:].sum(), either[1:].sum()),
        "melody_rate": np.count_nonzero(np.diff(held)) * NOTE_RATE / len(top),
        "melody_range": spread(top.astype(float), sound.long_weights),
        "melody_salience": mean(steady[:, _MELODY_NOTES].max(axis=1) / steady.sum(axis=1), sound.long_weights),
        "drone": ratio(percentiles(steady[::3], [20]).sum(), time_mean(steady).sum()),
        "note_decay": ratio(np.square(step) @ step, np.square(step) @ np.abs(step)),
    }


DESCRIPTORS = [register, tuning, melody]
