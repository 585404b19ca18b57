"""Tempo, density, syncopation and articulation."""

import numpy as np

from muemo_cli.arrays import Array, autocorrelation
from muemo_cli.features.midi.passages import STEP, TOGETHER, Passages, leading
from muemo_cli.features.midi.runs import Runs, Values
from muemo_cli.features.midi.score import Metres

_LAGS = slice(round(0.25 / STEP), round(2 / STEP) + 1)


def tempo(passages: Passages) -> Values:
    """The written tempo and metre."""
    tempo_map, start, end = passages.score.tempo_map, passages.start, passages.end
    first, last = tempo_map.time.searchsorted([start + 1e-5, end - 1e-5], "right")
    stretches, runs = Runs.of_ranges(first - 1, np.maximum(first, last))
    begins, ends = np.where(runs.rank, tempo_map.time[stretches], start[runs.row]), end[runs.row]
    ends[runs.followed] = begins[runs.followed + 1]
    weights, speeds = (ends - begins) / passages.seconds[runs.row], 60 / tempo_map.pace[stretches]
    speed = runs.sum(weights * speeds)
    numerator = passages.score.metres.numerator[passages.score.metre_times.searchsorted((start + end) / 2, "right") - 1]
    return {
        "tempo": speed,
        "tempo_spread": np.sqrt(runs.sum(weights * (speeds - speed[runs.row]) ** 2)),
        "beats_per_bar": np.where(_is_compound(numerator), numerator / 3, numerator),
        "compound_metre": _is_compound(numerator),
    }


def timing(passages: Passages) -> Values:
    """How often notes begin, how evenly, and where in the bar. Drums count."""
    (notes, runs), pitched, seconds = passages.struck, passages.pitched[1].count, passages.seconds
    leads = leading(notes.onset, runs)
    onsets = runs.take(leads)
    gaps, pairs = onsets.steps(notes.onset[leads]), onsets.pairs
    contrasts = abs(pairs.steps(gaps)) / (gaps[pairs.followed] + gaps[pairs.followed + 1])
    values = {
        "note_density": pitched / seconds,
        "drum_density": (runs.count - pitched) / seconds,
        "onset_density": onsets.count / seconds,
        "gap_spread": np.where(pairs.count > 1, pairs.spread(np.log2(gaps)), np.nan),
        "npvi": 200 * pairs.pairs.mean(contrasts),
        "pulse_clarity": np.where((seconds >= 4) & (pairs.count > 0), _pulse_clarity(passages), np.nan),
    }
    values["gap_short"], values["gap_median"], values["gap_long"] = pairs.quantiles(gaps, 0.1, 0.5, 0.9)
    return values | _metrical(notes.position[leads], onsets, passages.score.metres)


def articulation(passages: Passages) -> Values:
    """How long notes are held, by the keys and by the pedal."""
    notes, runs = passages.pitched
    held = notes.offset - notes.onset
    values = dict(zip(("held_short", "held_median", "held_long"), runs.quantiles(held, 0.1, 0.5, 0.9), strict=True))
    values["sounding_median"] = runs.quantiles(notes.release - notes.onset, 0.5)[0]
    values["pedal"] = runs.mean(notes.release > notes.offset)
    order = np.lexsort((notes.channel, runs.row))
    gaps = runs.steps(notes.onset[order])
    last_of_chord = (gaps >= TOGETHER) & (runs.steps(notes.channel[order]) == 0)
    filled, chords = held[order][runs.followed][last_of_chord] / gaps[last_of_chord], runs.pairs.take(last_of_chord)
    return values | {"articulation": chords.mean(np.minimum(filled, 1)), "staccato": chords.mean(filled < 0.5)}


def _is_compound(numerator: Array) -> Array:
    return (numerator % 3 == 0) & (numerator > 3)


def _metrical(positions: Array, runs: Runs, metres: Metres) -> Values:
    """An onset is syncopated if it is off the beat and the next beat passes with no onset."""
    at = metres.position.searchsorted(positions, "right") - 1
    beat = (4 + 8 * _is_compound(metres.numerator[at])) / metres.denominator[at]
    beats = (positions - metres.position[at]) / beat
    past = (beats + 0.125) % 1 - 0.125
    off = past > 0.125
    unmarked = runs.steps(positions) > ((1.125 - past) * beat)[runs.followed]
    return {"offbeat": runs.mean(off), "syncopation": runs.pairs.mean(off[runs.followed] & unmarked)}


def _pulse_clarity(passages: Passages) -> Array:
    """The highest autocorrelation at a lag of 0.25 to 2 s of the velocities, from the first onset to the last."""
    notes, runs = passages.struck
    places = (notes.onset - notes.onset[runs.first[runs.row]]) / STEP
    steps = places.astype(int)
    late, size = notes.velocity * (places - steps), steps.max(initial=0) + 2
    pulses = runs.tally(steps, size, notes.velocity - late) + runs.tally(steps + 1, size, late)
    lengths = runs.last(steps)[:, None] + 2
    centred = np.where(np.arange(size) < lengths, pulses - pulses.sum(axis=1, keepdims=True) / lengths, 0)
    return np.asarray(autocorrelation(centred, _LAGS.stop)[:, _LAGS].max(axis=1))
