"""Decoding one audio stream, a block at a time, with FFmpeg's decoders through PyAV.

Time 0 is the start of the file as a player shows it, so sound that starts late or has gaps is padded with silence.
"""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.audio.truncation import CUT_OFF, is_partial_frame, mp3_states_length, rest_of_tag

RATES = (4_000, 768_000)
MAX_CHANNELS = 64
MAX_HOURS = 48
MAX_BAD_PACKETS = 10
MAX_SAMPLE = 1e10
BLOCK_SECONDS = 2

_TIMED = ("mov", "matroska", "mxf", "avi")
_SEEKABLE = ("mov", "matroska", "mxf", "wav", "w64", "aiff", "flac")
_BARE = ("mp3", "aac", "ac3", "eac3")
_SLACK_SECONDS = 0.1  # timestamps jitter, so only a longer jump between packets is a gap
_RUN_UP_SECONDS = 2  # a decoder needs the packets before the first one wanted
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
_TOO_LONG = f"it lasts, or claims to last, over {MAX_HOURS} hours; cut it into parts"


class StreamDecoder:
    """One audio stream of an open file. Its blocks can be read once."""

    def __init__(self, path: Path, container: av.container.InputContainer, stream: av.AudioStream) -> None:
        if stream.codec_context is None:
            raise MuemoError("its sound is in a codec that cannot be decoded; export it as WAV")
        self.path, self.container, self.stream = path, container, stream
        self._format = container.format.name.partition(",")[0]
        self.claimed_seconds = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if self.claimed_seconds > MAX_HOURS * 3600:
            raise MuemoError(_TOO_LONG)
        for other in container.streams:
            if other.index != stream.index:
                other.discard = av.stream.Discard.all  # the picture is then not even read from the disk
        self._frames = self._decoded()
        first = next(self._frames, None)
        if first is None:
            raise MuemoError("it holds no audio samples")
        self._first: av.AudioFrame = first
        self.rate: int = first.sample_rate
        count = first.layout.nb_channels
        if not RATES[0] <= self.rate <= RATES[1] or count > MAX_CHANNELS:
            raise MuemoError(
                f"it claims {count} channels at {self.rate} Hz; "
                f"the limits are {MAX_CHANNELS} channels and {RATES[0]} to {RATES[1]} Hz"
            )
        self.labels: list[str] = [channel.name for channel in first.layout.channels]
        """FFmpeg's names for the channels: FL, FR, FC, LFE and so on, or NONE."""
        self._origin = self._time_zero()
        self._converters: dict[tuple[str, str, int], av.AudioResampler] = {}

    def blocks(self, start: float = 0.0, end: float = math.inf) -> Iterator[Array]:
        """The samples between two times, as channels-by-time float32 blocks of up to `BLOCK_SECONDS`.

        Full scale is 1.
        """
        first, last = round(start * self.rate), round(min(end, 2 * MAX_HOURS * 3600) * self.rate)
        at, size = first, BLOCK_SECONDS * self.rate
        for position, frame in self._placed(start):
            if position + frame.samples > MAX_HOURS * 3600 * self.rate:
                raise MuemoError(_TOO_LONG)
            for gap in range(at, min(position, last), size):
                yield np.zeros((len(self.labels), min(size, min(position, last) - gap)), np.float32)
            at = max(at, position)
            if at < min(position + frame.samples, last):
                yield _samples(frame)[:, at - position : last - position]
                at = position + frame.samples
            if at >= last:
                return

    def _time_zero(self) -> float:
        """The timestamp of the file's start. In a stream that opens the file, an encoder's delay does not count."""
        if self._format not in _TIMED:
            return 0.0
        opening, tick = (self.container.start_time or 0) / av.time_base, float(self.stream.time_base or 0)
        first = (self._first.pts or 0) * tick
        opens_file = (self.stream.start_time or 0) * tick < opening + tick and first < opening + _SLACK_SECONDS
        return first if opens_file else opening

    def _placed(self, start: float) -> Iterator[tuple[int, av.AudioFrame]]:
        """Block-sized frames, from some time before `start`, each with the number of its first sample."""
        frames: Iterator[av.AudioFrame] = chain([self._first], self._frames)
        tick = float(self.stream.time_base or 0)
        seeking = start > 2 * _RUN_UP_SECONDS and self._format in _SEEKABLE
        if seeking:
            self._seek(start - _RUN_UP_SECONDS)
            frames = self._decoded()
        timed, size = seeking or self._format in _TIMED, BLOCK_SECONDS * self.rate
        queue = av.AudioFifo()
        queue.write(_blank_like(self._first))
        queue.read()
        position = 0
        for frame in frames:
            if timed and frame.pts is not None:
                due = round((frame.pts * tick - self._origin) * self.rate)
                reached = position + queue.samples
                if due > reached + (_SLACK_SECONDS * self.rate if reached else 0):
                    if rest := queue.read():
                        yield position, rest
                    position = due
            self._enqueue(frame, queue)
            while queue.samples >= size and (block := queue.read(size)):
                yield position, block
                position += size
        if rest := queue.read():
            yield position, rest
            position += rest.samples
        if not seeking:
            self._check_length(position / self.rate)

    def _seek(self, time: float) -> None:
        """Jump to a packet at or before `time`; to the first, if the file has no such place."""
        assert self.stream.time_base
        try:
            self.container.seek(int((time + self._origin) / self.stream.time_base), stream=self.stream)
        except av.FFmpegError:
            self.container.seek(0)

    def _decoded(self) -> Iterator[av.AudioFrame]:
        """Every frame. As players do, it steps over a few bad packets, and over the tags between and after mp3s."""
        bad = before = in_tag = 0
        last: av.Packet = av.Packet()
        for packet in self.container.demux(self.stream):
            if in_tag > 0 and packet.size:  # parts of a cover picture can pass for frames
                in_tag -= packet.size
                continue
            if packet.size:
                before, last = last.size, packet
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                frames, bad = [], bad + 1
                if bad > MAX_BAD_PACKETS:
                    raise
            if not frames and self._format in _BARE and (rest := rest_of_tag(bytes(packet))) is not None:
                in_tag, bad = rest, 0
            yield from frames
        if self._format in _BARE and is_partial_frame(bytes(last), before):
            raise MuemoError(CUT_OFF)

    def _enqueue(self, frame: av.AudioFrame, queue: av.AudioFifo) -> None:
        """Add a frame in the form of the first: joined mp3 files and broadcasts change form part-way."""
        frame.pts = None
        try:
            queue.write(frame)
        except ValueError:
            form = (frame.format.name, frame.layout.name, frame.sample_rate)
            if form not in self._converters:
                self._converters[form] = av.AudioResampler(self._first.format, self._first.layout, self.rate)
            for converted in self._converters[form].resample(frame):
                converted.pts = None
                queue.write(converted)

    def seconds(self) -> float:
        """The file's length, in place of reading its blocks. Where FFmpeg could only guess, packets are counted."""
        if self.container.duration and (self._states_length() or self._format not in _BARE):
            return self.container.duration / av.time_base
        ticks = sum(packet.duration or 0 for packet in self.container.demux(self.stream))
        return float(ticks * (self.stream.time_base or 0))

    def _states_length(self) -> bool:
        """True if `claimed_seconds` comes from a header, and is not FFmpeg's guess from the size of the file."""
        if self._format == "mp3":  # an encoder's own header also gives its delay
            return bool(self.stream.start_time) and mp3_states_length(self.path)
        return bool(self.claimed_seconds) and self._format not in (*_BARE, "wav", "avi", "ogg")

    def _check_length(self, seconds: float) -> None:
        if seconds < self.claimed_seconds - 0.25 and self._states_length():
            raise MuemoError(
                f"it is truncated or damaged: {seconds:.1f} s of {self.claimed_seconds:.1f} s "
                "could be read; copy or export it again"
            )


def _blank_like(frame: av.AudioFrame) -> av.AudioFrame:
    """One sample in the same form. Written first, it fixes a queue's form, and leaves it no clock to insist on."""
    blank = av.AudioFrame(frame.format, frame.layout, 1)
    blank.sample_rate = frame.sample_rate
    return blank


def _samples(frame: av.AudioFrame) -> Array:
    kind, channels = np.dtype(_SAMPLE_TYPES[frame.format.packed.name]), frame.layout.nb_channels
    planes = [memoryview(plane) for plane in frame.planes]
    if frame.format.is_planar:
        samples = np.stack([np.frombuffer(plane, kind, frame.samples) for plane in planes])
    else:
        samples = np.frombuffer(planes[0], kind, frame.samples * channels).reshape(-1, channels).T
    if kind.kind == "f":
        flat = samples.ravel("K")
        with np.errstate(all="ignore"):
            energy = flat @ flat
        if not energy < MAX_SAMPLE**2 * flat.size:
            raise MuemoError("it holds NaN, infinite or absurdly large samples; export it again")
        return samples.astype(np.float32, copy=not frame.format.is_planar)
    samples = samples.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * kind.itemsize)
    if kind.kind == "u":
        samples -= 1
    return samples
