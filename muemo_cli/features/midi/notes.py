"""From a file's messages to its notes and controls, timed in ticks."""

import re
from dataclasses import dataclass, field

from muemo_cli.features.midi.files import MidiFile, Track

NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, PRESSURE, BEND = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xE0
NEVER = -1
"""The end of a note that nothing releases."""
DRUM_CHANNEL = 9
"""General MIDI's, the tenth of each port."""

_NOTES_OFF = (120, 123, 124, 125, 126, 127)  # all sound off, all notes off, and the changes of mode, which imply it
_SHORTEST_BEAT = 64
_BANK_SELECT, _GM2_DRUM_BANK, _XG_DRUM_BANKS = 0, 120, (126, 127)
_XG_SYSTEM_ON = re.compile(rb"\x43.\x4c\0\0\x7e\0", re.DOTALL)
_GS_RHYTHM_PART = re.compile(rb"\x41.\x42\x12\x40([\x10-\x1f])\x15(.)", re.DOTALL)
_GS_CHANNELS = (DRUM_CHANNEL, *range(DRUM_CHANNEL), *range(DRUM_CHANNEL + 1, 16))
"""GS numbers the tenth part first."""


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
    banks: dict[int, int] = field(default_factory=dict)
    """The bank that each channel was last given."""
    rhythm_parts: dict[int, bool] = field(default_factory=dict)
    """Whether a GS message has made a channel play drums."""
    xg: bool = False
    """Whether the file turns XG on. Otherwise, XG's drum banks hold pitched sounds."""

    @property
    def drum_channels(self) -> list[int]:
        """The channels that play drums throughout."""
        kits = (_GM2_DRUM_BANK, *_XG_DRUM_BANKS) if self.xg else (_GM2_DRUM_BANK,)
        by_bank = [channel for channel, bank in self.banks.items() if bank in kits]
        by_message = [channel for channel, drums in self.rhythm_parts.items() if drums]
        return [*range(DRUM_CHANNEL, 256, 16), *by_bank, *by_message]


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
                if message.is_cc(_BANK_SELECT):
                    events.banks[channel] = second
                elif message.is_cc() and first in _NOTES_OFF:
                    for key in [key for key in held if key[0] == channel]:
                        notes[held.pop(key)] = tick
            case "sysex":
                events.xg |= bool(_XG_SYSTEM_ON.match(bytes(message.data)))
                if part := _GS_RHYTHM_PART.match(bytes(message.data)):
                    events.rhythm_parts[port + _GS_CHANNELS[ord(part[1]) & 0xF]] = any(part[2])
            case "midi_port":
                port = message.port % 16 * 16
            case "set_tempo" if message.tempo:
                events.tempos[tick] = message.tempo
            case "time_signature" if message.numerator and message.denominator <= _SHORTEST_BEAT:
                events.metres[tick] = message.numerator, message.denominator
    return tick
