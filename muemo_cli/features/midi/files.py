"""Standard MIDI Files, as mido's messages.

The messages are drawn from mido one by one, and not through `mido.MidiFile` or `PrettyMIDI`. `MidiFile` refuses a whole
file over a key signature that it does not know, and loses the time before an unknown meta event. `PrettyMIDI` also
drops notes of no length or no end, as many drum parts are written, and keeps no channels.
"""

import io
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import mido
import numpy as np
from mido.messages import SPEC_BY_STATUS
from mido.midifiles.meta import build_meta_message
from mido.midifiles.midifiles import read_byte, read_chunk_header, read_file_header, read_sysex, read_variable_int

from muemo_cli.errors import MuemoError

if TYPE_CHECKING:
    from pretty_midi import PrettyMIDI

MAX_BYTES = 8 * 2**20
DAMAGED = "it is damaged or cut off; copy or export it again"

Track = Iterator[tuple[int, mido.Message | mido.MetaMessage]]
"""Messages, each with its tick counted from the start of the track."""

_SYSEX, _ESCAPE, _META = 0xF0, 0xF7, 0xFF
_PORT, _END_OF_TRACK, _TEMPO, _METRE = 0x21, 0x2F, 0x51, 0x58
_END_MARK = bytes([_META, _END_OF_TRACK, 0])
_ENDLESS_NUMBER = b"\1" * 2**16
"""So many bytes in a row that continue a number would take mido minutes to add up."""
_PITCHED_CHANNELS = 15


class MidiFile(NamedTuple):
    """A file's header, and its tracks, which can be gone through once."""

    format: int
    ticks_per_quarter: float
    smpte: bool
    """Whether it is timed in frames, so that tempo events do not change its speed. A quarter is then half a second."""
    tracks: list[Track]


def open_midi(path: Path) -> MidiFile:
    """A MIDI file of format 0, 1 or 2, bare or in a RIFF or MacBinary wrapper."""
    size = path.stat().st_size
    if size == 0:
        raise MuemoError("the file is empty")
    if size > MAX_BYTES:
        raise MuemoError(f"it holds {size / 2**20:.1f} MiB; the limit for a MIDI file is {MAX_BYTES >> 20} MiB")
    data = path.read_bytes()
    if (start := data.find(b"MThd\0\0\0", 0, 256)) < 0:
        raise MuemoError("it is not a MIDI file: it has no MIDI header")
    stream, tracks = io.BytesIO(data[start:]), list[Track]()
    try:
        form, count, division = read_file_header(stream)
        while len(tracks) < count:
            name, length = read_chunk_header(stream)
            # A length that overshoots the file is forgiven if the track is there to its end mark.
            if len(chunk := stream.read(length)) < length and not chunk.endswith(_END_MARK):
                raise EOFError
            if name == b"MTrk":
                tracks.append(_messages(chunk))
    except EOFError as error:
        raise MuemoError(DAMAGED) from error
    return MidiFile(form, _ticks_per_quarter(division), division < 0, tracks)


def _ticks_per_quarter(division: int) -> float:
    if division > 0:
        return division
    frames, ticks_per_frame = -(division >> 8), division & 0xFF
    if not ticks_per_frame:
        raise MuemoError(DAMAGED)
    return ticks_per_frame * (30_000 / 1001 if frames == 29 else frames) / 2


def _messages(chunk: bytes) -> Track:
    """The messages that bear on sound or time, and an end of track. Running status outlives system messages."""
    if _ENDLESS_NUMBER in (np.frombuffer(chunk, np.uint8) > 0x7F).tobytes():
        raise MuemoError(DAMAGED)
    stream, tick, running = io.BytesIO(chunk), 0, 0
    try:
        while stream.tell() < len(chunk):
            tick += read_variable_int(stream)
            status = read_byte(stream)
            if status < _SYSEX:
                if status > 0x7F:
                    running = status
                else:
                    stream.seek(-1, io.SEEK_CUR)
                yield tick, _channel_message(running, stream.read(SPEC_BY_STATUS[running]["length"] - 1))
            elif status == _META:
                if (kind := read_byte(stream)) == _END_OF_TRACK:
                    break
                if len(body := stream.read(length := read_variable_int(stream))) < length:
                    raise EOFError
                if kind in (_PORT, _TEMPO, _METRE) and body:
                    with suppress(IndexError, ValueError):  # too short, or impossible
                        yield tick, build_meta_message(kind, body + bytes(2) if kind == _METRE else body)
            elif status in (_SYSEX, _ESCAPE):
                yield tick, read_sysex(stream, 0, clip=True)
            elif status in SPEC_BY_STATUS:
                stream.read(SPEC_BY_STATUS[status]["length"] - 1)
    except (EOFError, LookupError, OSError, OverflowError, ValueError) as error:
        raise MuemoError(DAMAGED) from error
    yield tick, mido.MetaMessage("end_of_track")


@lru_cache(maxsize=2**14)
def _channel_message(status: int, data: bytes) -> mido.Message:
    """Data bytes above 127 count as 127. Music repeats its messages, and decoding them is most of mido's time."""
    return mido.Message.from_bytes([status, *(min(byte, 0x7F) for byte in data)])


def write_pretty_midi(music: "PrettyMIDI", stream: BinaryIO) -> None:
    """Write what a `PrettyMIDI` plays.

    Its own `write` fails on words outside its character set, rounds each tempo down, and puts the sixteenth instrument
    on the channel of the first. So the words are left out, the tempos are set again, and each fifteen get a port.
    """
    bare, written = copy(music), io.BytesIO()
    bare.lyrics, bare.text_events, bare.instruments = [], [], [copy(part) for part in music.instruments]
    for part in bare.instruments:
        part.name = ""
    bare.write(written)
    file = mido.MidiFile(file=io.BytesIO(written.getvalue()))
    conductor, *parts = file.tracks
    tempos = (message for message in conductor if message.type == "set_tempo")
    for message, bpm in zip(tempos, music.get_tempo_changes()[1], strict=True):
        message.tempo = mido.bpm2tempo(bpm)
    for number, track in enumerate(parts):
        track.insert(0, mido.MetaMessage("midi_port", port=number // _PITCHED_CHANNELS))
    file.save(file=stream)
