"""The events of a Standard MIDI File, timed in ticks.

The format is read here because the libraries that read it lose what odd files need: symusic and pretty_midi both
drop a note that is never released, as many drum parts are written, and neither keeps a note's channel.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from muemo_cli.errors import MuemoError

MAX_BYTES = 8 * 2**20
NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, PRESSURE, BEND = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xE0
NEVER = -1
"""The end of a note that nothing releases."""

_SYSEX, _ESCAPE, _META = 0xF0, 0xF7, 0xFF
_PORT, _END_OF_TRACK, _TEMPO, _METRE = 0x21, 0x2F, 0x51, 0x58
_SILENCERS = (120, 123, 124, 125, 126, 127)  # all sound off, all notes off, and the changes of mode, which imply it
_DAMAGED = "it is damaged or cut off; copy or export it again"


@dataclass
class Events:
    """Every track's events, track after track. The long lists are flat, five numbers to an event."""

    ticks_per_quarter: float
    ticks_per_second: float | None = None
    """Set in a file that is timed in SMPTE frames, whose tempo events do not change its speed."""
    notes: list[int] = field(default_factory=list)
    """Start, end, channel, pitch, velocity. Each further port adds 16 to the channel."""
    controls: list[int] = field(default_factory=list)
    """Tick, channel, kind (`CONTROL`, `PROGRAM`, `PRESSURE` or `BEND`) and two data bytes."""
    tempos: list[tuple[int, int]] = field(default_factory=list)
    """Tick, and microseconds per quarter note."""
    metres: list[tuple[int, int, int]] = field(default_factory=list)
    """Tick, numerator, denominator."""


def read_events(path: Path) -> Events:
    """The events of a MIDI file."""
    size = path.stat().st_size
    if size == 0:
        raise MuemoError("the file is empty")
    if size > MAX_BYTES:
        raise MuemoError(f"it holds {size / 2**20:.1f} MiB; the limit for a MIDI file is {MAX_BYTES >> 20} MiB")
    return parse_events(path.read_bytes())


def parse_events(data: bytes) -> Events:
    """The events in the bytes of a MIDI file of format 0, 1 or 2, bare or in a RIFF or MacBinary wrapper."""
    start = data.find(b"MThd\0\0\0", 0, 256)
    if start < 0:
        raise MuemoError("it is not a MIDI file: it has no MIDI header")
    try:
        length, form, tracks, division = struct.unpack_from(">IHHh", data, start + 4)
        events, tick = _timed(division), 0
        for track in _tracks(data, start + 8 + length, tracks):
            tick = _read_track(iter(track), tick if form == 2 else 0, events)
    except (struct.error, StopIteration) as error:
        raise MuemoError(_DAMAGED) from error
    return events


def _timed(division: int) -> Events:
    if division > 0:
        return Events(division)
    frames, ticks_per_frame = -(division >> 8), division & 0xFF
    if not ticks_per_frame:
        raise MuemoError(_DAMAGED)
    per_second = ticks_per_frame * (30_000 / 1001 if frames == 29 else frames)
    return Events(per_second / 2, per_second)


def _tracks(data: bytes, at: int, wanted: int) -> Iterator[bytes]:
    """The track chunks. A length that overshoots the file is forgiven if the track is there to its end mark."""
    while wanted:
        name, length = struct.unpack_from(">4sI", data, at)
        chunk, at = data[at + 8 : at + 8 + length], at + 8 + length
        if len(chunk) < length and not chunk.endswith(b"\xff\x2f\0"):
            raise MuemoError(_DAMAGED)
        if name == b"MTrk":
            wanted -= 1
            yield chunk


def _quantity(byte: int, stream: Iterator[int]) -> int:
    """The variable-length number that begins with `byte`."""
    value = byte & 0x7F
    while byte > 0x7F:
        byte = next(stream)
        value = value << 7 | byte & 0x7F
        if value >> 42:
            raise MuemoError(_DAMAGED)
    return value


def _read_track(stream: Iterator[int], tick: int, events: Events) -> int:
    """Add one track to `events`, and return its last tick. Data bytes above 127 count as 127."""
    notes, controls = events.notes, events.controls
    held: dict[int, int] = {}  # for each key that is down, where in `notes` its end goes
    restruck: dict[int, int] = {}  # when a key was struck again while down
    kind = channel = port = 0
    for byte in stream:
        tick += byte if byte < 0x80 else _quantity(byte, stream)
        first = next(stream)
        if first >= _SYSEX:
            name, body = _system_event(first, stream)
            if name == _END_OF_TRACK:
                break
            if name == _PORT and body:
                port = body[0] % 16 * 16
            _keep_timing(name, body, tick, events)
            continue
        if first > 0x7F:
            kind, channel = first & 0xF0, port + (first & 0x0F)
            first = next(stream)
        elif not kind:
            raise MuemoError(_DAMAGED)
        second = next(stream) if kind < PROGRAM or kind == BEND else 0
        if first > 0x7F or second > 0x7F:
            first, second = min(first, 0x7F), min(second, 0x7F)
        if kind <= NOTE_ON:
            key = channel << 7 | first
            if kind == NOTE_ON and second:
                if key in held:
                    notes[held[key]] = restruck[key] = tick
                held[key] = len(notes) + 1
                notes += (tick, NEVER, channel, first, second)
            elif key in held and restruck.pop(key, None) != tick:  # otherwise it releases the earlier note
                notes[held.pop(key)] = tick
        elif kind >= CONTROL:
            controls += (tick, channel, kind, first, second)
            if kind == CONTROL and first in _SILENCERS:
                for key in held.keys() & range(channel << 7, channel + 1 << 7):
                    notes[held.pop(key)] = tick
    return tick


def _system_event(status: int, stream: Iterator[int]) -> tuple[int, bytes]:
    """A meta event's type and data. Any other system message is read past, under its status byte."""
    name = next(stream) if status == _META else status
    if status in (_SYSEX, _ESCAPE, _META):
        length = 0 if name == _END_OF_TRACK else _quantity(next(stream), stream)
    else:
        length = {0xF1: 1, 0xF2: 2, 0xF3: 1}.get(status, 0)
    body = bytes(islice(stream, length))
    if len(body) < length:
        raise MuemoError(_DAMAGED)
    return name, body


def _keep_timing(name: int, body: bytes, tick: int, events: Events) -> None:
    """Keep a tempo or a time signature, unless it is impossible."""
    if name == _TEMPO and len(body) >= 3 and any(body[:3]):
        events.tempos.append((tick, int.from_bytes(body[:3])))
    elif name == _METRE and len(body) >= 2 and body[0] and body[1] <= 6:
        events.metres.append((tick, body[0], 2 ** body[1]))
