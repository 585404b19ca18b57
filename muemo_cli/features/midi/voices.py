"""Velocity, register, melodic intervals, polyphony and instruments."""

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.features.midi.passages import Passages
from muemo_cli.features.midi.runs import Runs, Values, shares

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


def dynamics(passages: Passages) -> Values:
    """How hard the notes are struck. Drums count."""
    (notes, runs), (pitched, pitched_runs) = passages.struck, passages.pitched
    values = {
        "velocity_power": runs.sum(notes.velocity**2) / 127**2 / passages.seconds,
        "velocity_mean": runs.mean(notes.velocity),
        "velocity_spread": runs.spread(notes.velocity),
        "velocity_trend": runs.correlation(notes.onset, notes.velocity),
        "velocity_by_pitch": pitched_runs.correlation(pitched.pitch, pitched.velocity),
    }
    values["velocity_low"], values["velocity_high"] = runs.quantiles(notes.velocity, 0.1, 0.9)
    return values


def swell(passages: Passages) -> Values:
    """How velocity and density vary from second to second, up to the last onset. Drums count."""
    notes, runs = passages.struck
    second = (notes.onset - passages.start[runs.row] + 1e-5).astype(int)
    size = second.max(initial=0) + 1
    counts, sums = runs.tally(second, size), runs.tally(second, size, notes.velocity)
    played = Runs(counts.nonzero()[0], runs.size)
    deviation = np.sqrt((runs.last(second) + 1) * (counts**2).sum(axis=1) - runs.count**2)
    values = {
        "velocity_swell": played.spread(sums[counts > 0] / counts[counts > 0]),
        "density_spread": ratio(deviation, runs.count),
    }
    return {name: np.where(passages.seconds >= 2, value, np.nan) for name, value in values.items()}


def register(passages: Passages) -> Values:
    """How high the notes lie."""
    notes, runs = passages.pitched
    lowest, low, high, highest = runs.quantiles(notes.pitch, 0, 0.1, 0.9, 1)
    values = {"pitch_low": low, "pitch_high": high, "pitch_range": highest - lowest}
    values["pitch_mean"], values["pitch_spread"] = runs.mean(notes.pitch), runs.spread(notes.pitch)
    return values | shares(_OCTAVE_NAMES, runs.tally(_OCTAVE_OF_PITCH[notes.pitch], len(OCTAVES)))


def lines(passages: Passages) -> Values:
    """The top and bottom lines."""
    (notes, every), values = passages.pitched, {}
    for name, line in (("bass", passages.bass), ("melody", passages.melody)):
        pitch, velocity, runs = notes.pitch[line], notes.velocity[line], every.take(line)
        steps = runs.steps(pitch)
        sizes: Array = abs(steps)
        values[f"{name}_pitch"], values[f"{name}_velocity"] = runs.mean(pitch), runs.mean(velocity)
        values[f"{name}_density"] = np.where(runs.count, runs.count / passages.seconds, np.nan)
        values[f"{name}_interval"] = runs.pairs.mean(sizes)
    values["melody_accent"] = runs.pairs.mean(abs(runs.steps(velocity)))
    values["melody_rising"] = ratio(runs.pairs.sum(steps > 0), runs.pairs.sum(steps != 0))
    return values | shares(_MOVE_NAMES, runs.pairs.tally(_MOVE_OF_SIZE[sizes], len(MOVES)))


def polyphony(passages: Passages) -> Values:
    """How many pitched notes sound together."""
    counts = passages.roll @ np.ones(12)
    sounding = np.count_nonzero(counts, axis=1)
    return {
        "polyphony": ratio(counts.sum(axis=1), sounding),
        "polyphony_max": counts.max(axis=1),
        "rests": (passages.steps - sounding) / passages.steps,
        "chord_size": ratio(passages.pitched[1].count, passages.chords.runs.count),
    }


def instruments(passages: Passages) -> Values:
    """Which instruments play the notes."""
    notes, runs = passages.struck
    counts = runs.tally(np.where(notes.drum, 128, notes.program), 8 * len(FAMILIES))
    families = counts.reshape(runs.size, -1, 8).sum(axis=2)
    return {"instruments": np.count_nonzero(counts, axis=1)} | shares(_FAMILY_NAMES, families)
