"""From a file's messages to its notes and controls, timed in ticks."""

from dataclasses import dataclass, field

from muemo_cli.features.midi.files import MidiFile, Track

NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, PRESSURE, BEND = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xE0
NEVER = -1
"""The end of a note that nothing releases."""

_NOTES_OFF = (120, 123, 124, 125, 126, 127)  # all sound off, all notes off, and the changes of mode, which imply it
_SHORTEST_BEAT = 64


@dataclass
class Events:
    """What the tracks hold, track after track. The long lists are flat, five numbers to an entry."""

    notes: list[int] = field(default_factory=list)
    """Start, end, channel, pitch, velocity. Each further port adds 16 to the channel."""
    controls: list[int] = field(default_factory=list)
    """Tick, channel, kind (`CONTROL`, `PROGRAM`, `PRESSURE` or `BEND`) and two data bytes."""
    tempos: dict[int, int] = field(default_factory=dict)
    """Microseconds per quarter note, by tick. They count on any track; of several at one tick, the last."""
    metres: dict[int, tuple[int, int]] = field(default_factory=dict)
    """Numerator and denominator, by tick."""


def events_of(file: MidiFile) -> Events:
    """The tracks together or, in format 2, one after another."""
    events, end = Events(), 0
    for track in file.tracks:
        end = _add_track(events, track, end if file.format == 2 else 0)
    return events


def _add_track(events: Events, track: Track, start: int) -> int:
    """Pair each key's strokes with their releases. Returns the track's last tick."""
    notes, port = events.notes, 0
    held: dict[tuple[int, int], int] = {}  # for each channel and key that is down, where in `notes` its end goes
    restruck: dict[tuple[int, int], int] = {}  # when a key was struck again while down
    for tick, message in track:
        tick += start
        match message.type:
            case "note_on" if message.velocity:
                if (key := (port + message.channel, message.note)) in held:
                    notes[held[key]] = restruck[key] = tick
                held[key] = len(notes) + 1
                notes += (tick, NEVER, *key, message.velocity)
            case "note_on" | "note_off":
                # A release at the instant of a second stroke belongs to the first.
                if (key := (port + message.channel, message.note)) in held and restruck.pop(key, None) != tick:
                    notes[held.pop(key)] = tick
            case "control_change" | "program_change" | "aftertouch" | "pitchwheel":
                status, first, second = (*message.bytes(), 0)[:3]
                events.controls += (tick, channel := port + message.channel, status & 0xF0, first, second)
                if message.type == "control_change" and first in _NOTES_OFF:
                    for key in [key for key in held if key[0] == channel]:
                        notes[held.pop(key)] = tick
            case "midi_port":
                port = message.port % 16 * 16
            case "set_tempo" if message.tempo:
                events.tempos[tick] = message.tempo
            case "time_signature" if message.numerator and message.denominator <= _SHORTEST_BEAT:
                events.metres[tick] = message.numerator, message.denominator
    return tick
