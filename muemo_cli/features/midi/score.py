"""A MIDI file as arrays of notes. Times are in seconds, and positions in quarter notes."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.midi.files import DAMAGED, open_midi
from muemo_cli.features.midi.notes import CONTROL, NEVER, PROGRAM, events_of

MAX_HOURS = 4
STUCK_QUARTERS = 4
"""How long a note lasts if nothing releases it."""
PEDAL_SECONDS = 4.0
"""The longest that the sustain pedal keeps a released note alive."""

_SUSTAIN, _ALL_SOUND_OFF, _RESET_CONTROLLERS = 64, 120, 121
_DEFAULT_TEMPO = 500_000
_MOST_TICKS = 2**53  # as many as a float can count
_CHANNEL_GAP = 2.0 * MAX_HOURS * 3600  # puts each channel's times on a stretch of their own


class Notes(NamedTuple):
    """Notes in order of onset."""

    onset: Array
    offset: Array
    """When the key comes up."""
    release: Array
    """When the sound ends: later than `offset` under the sustain pedal."""
    position: Array
    channel: Array
    pitch: Array
    velocity: Array
    program: Array
    drum: Array

    def take(self, which: Array | slice) -> "Notes":
        """Some of the notes."""
        return Notes(*[column[which] for column in self])


class Controls(NamedTuple):
    """Controllers, program changes, pressure and pitch bends, in order of time."""

    time: Array
    channel: Array
    kind: Array
    first: Array
    second: Array


class TempoMap(NamedTuple):
    """The stretches of constant tempo."""

    position: Array
    time: Array
    pace: Array
    """Seconds per quarter note."""

    def seconds(self, positions: Array) -> Array:
        """The time of each position."""
        at = self.position.searchsorted(positions, "right") - 1 if len(self.pace) > 1 else 0
        return np.asarray(self.time[at] + (positions - self.position[at]) * self.pace[at])


class Metres(NamedTuple):
    """The stretches of one time signature. Each begins a bar."""

    position: Array
    numerator: Array
    denominator: Array


@dataclass(frozen=True)
class Score:
    """What a MIDI file plays."""

    notes: Notes
    controls: Controls
    tempo_map: TempoMap
    metres: Metres
    seconds: float
    """When the last note ends, to the millisecond."""
    stuck: int
    """How many pitched notes were never released."""

    @cached_property
    def sounded_until(self) -> Array:
        """For each note, the latest that it or any note before it sounds."""
        return np.maximum.accumulate(self.notes.release)

    @cached_property
    def metre_times(self) -> Array:
        """When each time signature begins."""
        return self.tempo_map.seconds(self.metres.position)


def read_score(path: Path) -> Score:
    """The score in a MIDI file."""
    file = open_midi(path)
    events = events_of(file)
    if not events.notes:
        raise MuemoError("it has no notes")
    if max([max(events.notes), max(events.controls, default=0), *events.tempos, *events.metres]) > _MOST_TICKS:
        raise MuemoError(DAMAGED)
    quarter = file.ticks_per_quarter
    tempo_map = _tempo_map({} if file.smpte else events.tempos, quarter)
    start, end, channel, pitch, velocity = _in_order(events.notes)
    position, stuck = start / quarter, end == NEVER
    ending, drum = end / quarter, np.isin(channel, events.drum_channels)
    if stuck.any():
        ending[stuck] = position[stuck] + np.where(drum[stuck], 0.25, STUCK_QUARTERS)
        stuck &= ~drum
    onset, offset = tempo_map.seconds(position), tempo_map.seconds(ending)
    last = float(offset.max())
    if last > MAX_HOURS * 3600:
        raise MuemoError(f"it lasts {last / 3600:,.1f} hours; the limit for a MIDI file is {MAX_HOURS} hours")
    tick, *fields = _in_order(events.controls)
    time = tempo_map.seconds(tick / quarter)
    heard = time.searchsorted(last + PEDAL_SECONDS, "right")
    controls = Controls(time[:heard], *[field[:heard] for field in fields])
    release, program = _releases(controls, channel, offset, last), _programs(controls, channel, onset)
    notes = Notes(onset, offset, release, position, channel, pitch, velocity, program, drum)
    seconds = max(round(float(release.max()), 3), round(float(onset[-1]) + 0.01, 3))
    return Score(notes, controls, tempo_map, _metres(events.metres, quarter), seconds, int(np.count_nonzero(stuck)))


def _in_order(flat: list[int]) -> Array:
    """The five columns of a list of events, sorted by the first. Simultaneous events keep the file's order."""
    rows = np.fromiter(flat, np.int64, len(flat)).reshape(-1, 5)
    return np.ascontiguousarray(rows.take(rows[:, 0].argsort(kind="stable"), axis=0).T)


def _tempo_map(tempos: dict[int, int], quarter: float) -> TempoMap:
    """120 BPM until a tempo event says otherwise."""
    ticks, microseconds = np.array(sorted(({0: _DEFAULT_TEMPO} | tempos).items())).T
    position, pace = ticks / quarter, microseconds / 1e6
    time = np.zeros(len(pace))
    time[1:] = ((position[1:] - position[:-1]) * pace[:-1]).cumsum()
    return TempoMap(position, time, pace)


def _metres(metres: dict[int, tuple[int, int]], quarter: float) -> Metres:
    """4/4 until a time signature says otherwise. One that repeats the last does not begin a bar."""
    changes: list[tuple[float, int, int]] = []
    for tick, metre in sorted(({0: (4, 4)} | metres).items()):
        if not changes or changes[-1][1:] != metre:
            changes.append((tick / quarter, *metre))
    return Metres(*np.array(changes).T)


def _by_channel(controls: Controls, chosen: Array) -> tuple[Array, Array]:
    """The chosen controls' indices in order of channel and then time, and a sorted key that holds both."""
    indices = chosen.nonzero()[0]
    indices = indices[controls.channel[indices].argsort(kind="stable")]
    return indices, controls.channel[indices] * _CHANNEL_GAP + controls.time[indices]


def _programs(controls: Controls, channel: Array, onset: Array) -> Array:
    """The program that each note's channel was last given, on whichever track."""
    changes, keys = _by_channel(controls, controls.kind == PROGRAM)
    if not controls.first[changes].any():
        return np.zeros_like(channel)
    latest = keys.searchsorted(channel * _CHANNEL_GAP + onset, "right") - 1
    change = changes[latest]
    return np.where((latest >= 0) & (controls.channel[change] == channel), controls.first[change], 0)


def _releases(controls: Controls, channel: Array, offset: Array, last: float) -> Array:
    """When each note stops sounding. A pedal that is never lifted holds until the last key comes up.

    Reset All Controllers lifts the pedal. All Sound Off ends what it holds, but leaves it down.
    """
    number = np.where(controls.kind == CONTROL, controls.first, -1)
    moves, keys = _by_channel(controls, (number == _SUSTAIN) | (number == _RESET_CONTROLLERS))
    down, key = (number[moves] == _SUSTAIN) & (controls.second[moves] >= 64), channel * _CHANNEL_GAP + offset
    if not down.any():
        return offset
    latest = keys.searchsorted(key) - 1
    pedalled = (latest >= 0) & down[latest] & (controls.channel[moves[latest]] == channel)
    lifts = np.sort(np.concatenate([keys[~down], _by_channel(controls, number == _ALL_SOUND_OFF)[1], [np.inf]]))
    wait = lifts[lifts.searchsorted(key)] - key
    wait = np.where(offset + wait > last + PEDAL_SECONDS + 1e-6, last - offset, wait)
    return np.asarray(offset + pedalled * np.minimum(wait, PEDAL_SECONDS))
