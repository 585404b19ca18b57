"""Velocity, register, melodic intervals, polyphony and instruments."""

import numpy as np

from muemo_cli.arrays import Array, pearson
from muemo_cli.features.midi.passage import Passage
from muemo_cli.features.midi.summaries import Values, mean, mean_and_spread, quantiles, shares

FAMILIES = (
    *("piano", "mallets", "organ", "guitar", "bass", "strings", "ensemble", "brass", "reed", "pipe"),
    *("synth_lead", "synth_pad", "synth_effects", "world", "percussive", "sound_effects", "drums"),
)
"""General MIDI's sixteen families of eight programs, and drums."""
MOVES = {"repeat": 0, "semitone": 1, "whole_tone": 2, "third": 3, "fourth_fifth": 5, "leap": 8}
"""Kinds of melodic interval, each with its smallest size in semitones."""
OCTAVES = range(1, 7)
"""Middle C begins the fourth. The first and the last take in all beyond them."""

_OCTAVE_OF_PITCH = np.clip(np.arange(128) // 12 - 2, 0, len(OCTAVES) - 1)
_OCTAVE_NAMES = [f"octave_{number}" for number in OCTAVES]
_MOVE_OF_SIZE = np.searchsorted(list(MOVES.values()), np.arange(128), "right") - 1
_MOVE_NAMES = [f"melody_{name}" for name in MOVES]
_FAMILY_NAMES = [f"instrument_{name}" for name in FAMILIES]


def dynamics(passage: Passage) -> Values:
    """How hard the notes are struck. Drums count."""
    onset, velocity = passage.struck.onset, passage.struck.velocity
    values = {"velocity_power": velocity.dot(velocity) / 127**2 / passage.seconds}
    values["velocity_mean"], values["velocity_spread"] = mean_and_spread(velocity)
    values["velocity_low"], values["velocity_high"] = quantiles(velocity, 0.1, 0.9)
    values["velocity_trend"] = pearson(onset, velocity)
    values["velocity_by_pitch"] = pearson(passage.pitched.pitch, passage.pitched.velocity)
    if len(onset) and passage.seconds >= 2:
        second = (onset - passage.start + 1e-5).astype(int)
        counts = np.bincount(second)
        values["velocity_swell"] = mean_and_spread(np.bincount(second, velocity)[counts > 0] / counts[counts > 0])[1]
        usual, spread = mean_and_spread(counts)
        values["density_spread"] = spread / usual
    return values


def register(passage: Passage) -> Values:
    """How high the notes lie."""
    pitch = passage.pitched.pitch
    lowest, low, high, highest = quantiles(pitch, 0, 0.1, 0.9, 1)
    values = {"pitch_low": low, "pitch_high": high, "pitch_range": highest - lowest}
    values["pitch_mean"], values["pitch_spread"] = mean_and_spread(pitch)
    return values | shares(_OCTAVE_NAMES, np.bincount(_OCTAVE_OF_PITCH[pitch], minlength=len(OCTAVES)))


def lines(passage: Passage) -> Values:
    """The top and bottom lines."""
    notes, values = passage.pitched, {}
    if not len(notes.onset):
        return {}
    for name, line in (("bass", passage.bass), ("melody", passage.melody)):
        pitch, velocity = notes.pitch[line], notes.velocity[line]
        steps = pitch[1:] - pitch[:-1]
        sizes: Array = abs(steps)
        values[f"{name}_pitch"], values[f"{name}_velocity"] = mean(pitch), mean(velocity)
        values[f"{name}_density"], values[f"{name}_interval"] = len(line) / passage.seconds, mean(sizes)
    values["melody_accent"] = mean(abs(velocity[1:] - velocity[:-1]))
    values["melody_rising"] = mean(steps[sizes > 0] > 0)
    return values | shares(_MOVE_NAMES, np.bincount(_MOVE_OF_SIZE[sizes], minlength=len(MOVES)))


def polyphony(passage: Passage) -> Values:
    """How many pitched notes sound together."""
    counts = passage.roll @ np.ones(12)
    values = {"polyphony": mean(counts[counts > 0]), "polyphony_max": counts.max(), "rests": mean(counts == 0)}
    if len(passage.pitched.onset):
        values["chord_size"] = len(passage.pitched.onset) / len(passage.chords.time)
    return values


def instruments(passage: Passage) -> Values:
    """Which instruments play the notes."""
    notes = np.bincount(passage.pitched.program, minlength=8 * len(FAMILIES))
    notes[-1] = len(passage.struck.onset) - len(passage.pitched.onset)
    return {"instruments": float(np.count_nonzero(notes))} | shares(_FAMILY_NAMES, notes.reshape(-1, 8).sum(axis=1))
