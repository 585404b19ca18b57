"""Tempo, density, syncopation and articulation."""

import math

import numpy as np

from muemo_cli.arrays import Array, autocorrelation
from muemo_cli.features.midi.passage import STEP, Passage, leading
from muemo_cli.features.midi.score import Metres
from muemo_cli.features.midi.summaries import Values, mean, mean_and_spread, quantiles

_LAGS = slice(round(0.25 / STEP), round(2 / STEP) + 1)


def tempo(passage: Passage) -> Values:
    """The written tempo and metre."""
    tempo_map, metres = passage.score.tempo_map, passage.score.metres
    first, last = tempo_map.time.searchsorted([passage.start + 1e-5, passage.end - 1e-5], "right")
    speed, spread = 60 / tempo_map.pace[first - 1], 0.0
    if last > first:
        lengths = np.diff(tempo_map.time[first:last], prepend=passage.start, append=passage.end) / passage.seconds
        speeds = 60 / tempo_map.pace[first - 1 : last]
        speed = lengths @ speeds
        spread = math.sqrt(lengths @ (speeds - speed) ** 2)
    at = passage.score.metre_times.searchsorted((passage.start + passage.end) / 2, "right") - 1
    compound = _is_compound(metres.numerator[at])
    return {
        "tempo": speed,
        "tempo_spread": spread,
        "beats_per_bar": metres.numerator[at] / (3 if compound else 1),
        "compound_metre": float(compound),
    }


def timing(passage: Passage) -> Values:
    """How often notes begin, how evenly, and where in the bar. Drums count."""
    notes, seconds = passage.struck, passage.seconds
    leads = leading(notes.onset)
    onsets = notes.onset[leads]
    values = {
        "note_density": len(passage.pitched.onset) / seconds,
        "drum_density": (len(notes.onset) - len(passage.pitched.onset)) / seconds,
        "onset_density": len(onsets) / seconds,
    }
    if len(onsets):
        values |= _metrical(notes.position[leads], passage.score.metres)
    if len(onsets) < 2:
        return values
    gaps = onsets[1:] - onsets[:-1]
    values["gap_short"], values["gap_median"], values["gap_long"] = quantiles(gaps, 0.1, 0.5, 0.9)
    if len(onsets) > 2:
        values["gap_spread"] = mean_and_spread(np.log2(gaps))[1]
        values["npvi"] = 200 * mean(abs(gaps[1:] - gaps[:-1]) / (gaps[1:] + gaps[:-1]))
    if seconds >= 4:
        values["pulse_clarity"] = _pulse_clarity(notes.onset - notes.onset[0], notes.velocity)
    return values


def articulation(passage: Passage) -> Values:
    """How long notes are held, by the keys and by the pedal."""
    notes = passage.pitched
    if not len(notes.onset):
        return {}
    held = notes.offset - notes.onset
    values = dict(zip(("held_short", "held_median", "held_long"), quantiles(held, 0.1, 0.5, 0.9), strict=True))
    values["sounding_median"] = quantiles(notes.release - notes.onset, 0.5)[0]
    values["pedal"] = mean(notes.release > notes.offset)
    order = notes.channel.argsort(kind="stable")
    onset, channel = notes.onset[order], notes.channel[order]
    last_of_chord = leading(onset)[1:] & (channel[1:] == channel[:-1])
    filled = held[order][:-1][last_of_chord] / (onset[1:] - onset[:-1])[last_of_chord]
    values["articulation"] = mean(np.minimum(filled, 1))
    values["staccato"] = mean(filled < 0.5)
    return values


def _is_compound(numerator: Array) -> Array:
    return (numerator % 3 == 0) & (numerator > 3)


def _metrical(positions: Array, metres: Metres) -> Values:
    """An onset is syncopated if it is off the beat and the next beat passes with no onset."""
    at = metres.position.searchsorted(positions, "right") - 1 if len(metres.position) > 1 else 0
    beat = (4 + 8 * _is_compound(metres.numerator[at])) / metres.denominator[at]
    beats = (positions - metres.position[at]) / beat
    past = (beats + 0.125) % 1 - 0.125
    off = past > 0.125
    unmarked = (positions[1:] - positions[:-1]) > ((1.125 - past) * beat)[:-1]
    return {"offbeat": mean(off), "syncopation": mean(off[:-1] & unmarked)}


def _pulse_clarity(onsets: Array, weights: Array) -> float:
    """The highest autocorrelation of the onsets at a lag of 0.25 to 2 s."""
    places = onsets / STEP
    steps = places.astype(int)
    late, size = weights * (places - steps), steps[-1] + 2
    pulses: Array = np.bincount(steps, weights - late, size) + np.bincount(steps + 1, late, size)
    return float(autocorrelation(pulses - mean(pulses), _LAGS.stop)[_LAGS].max())
