"""Decoding audio and the sound of video, a block at a time, with FFmpeg's decoders through PyAV.

Time 0 is the start of the file as a player shows it, so sound that starts late or has gaps is padded with silence.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.audio.truncation import is_cut_off, is_partial_frame

RATES = (4_000, 768_000)
MAX_CHANNELS = 64
MAX_HOURS = 48
MAX_BAD_PACKETS = 10
MAX_SAMPLE = 1e10
BLOCK_SECONDS = 2

# Playlists and other formats that open further files or the network are left out, whatever a file is named.
_FORMATS = "wav,w64,flac,aiff,caf,au,wv,mp3,ogg,mov,aac,asf,ac3,eac3,matroska,avi,mxf"
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _FORMATS}
# Large packets make WAV quick to read, but FFmpeg searches the first 32 of a 16-bit file for a disguised codec.
_OPTIONS |= {"max_size": "131072", "max_probe_packets": "1"}
# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless told otherwise. Python 3.11 has only 18.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
_TIMED = ("mov", "matroska", "mxf", "avi")
_SEEKABLE = ("mov", "matroska", "mxf", "wav", "w64", "aiff", "flac")
_BARE = ("mp3", "aac", "ac3", "eac3")
_SLACK_SECONDS = 0.1
_RUN_UP_SECONDS = 2
_SAMPLE_TYPES = {"u8": "u1", "s16": "i2", "s32": "i4", "s64": "i8", "flt": "f4", "dbl": "f8"}
# Files that give only a channel count are taken to be in SMPTE order.
_USUAL_CHANNELS = {
    1: "FC",
    2: "FL FR",
    3: "FL FR FC",
    4: "FL FR BL BR",
    5: "FL FR FC BL BR",
    6: "FL FR FC LFE BL BR",
    7: "FL FR FC LFE BC SL SR",
    8: "FL FR FC LFE BL BR SL SR",
}
_CUT_OFF = "it is truncated: the file ends before its audio does; copy or export it again"
_TOO_LONG = f"it lasts, or claims to last, over {MAX_HOURS} hours; cut it into parts"


class Recording:
    """One audio stream of an open file. Its blocks can be read once."""

    def __init__(self, container: av.container.InputContainer, stream: av.AudioStream) -> None:
        self.container, self.stream = container, stream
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
        names = [channel.name for channel in first.layout.channels]
        self.channels: list[str] = names if "NONE" not in names else _USUAL_CHANNELS.get(count, "FC " * count).split()
        """FFmpeg's names for the channels: FL, FR, FC, LFE and so on."""
        self._origin = (container.start_time or 0) / av.time_base if self._format in _TIMED else 0.0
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
                yield np.zeros((len(self.channels), min(size, min(position, last) - gap)), np.float32)
            at = max(at, position)
            if at < min(position + frame.samples, last):
                yield _samples(frame)[:, at - position : last - position]
                at = position + frame.samples
            if at >= last:
                return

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
                if due > position + queue.samples + _SLACK_SECONDS * self.rate:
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
        """Every frame. As players do, it steps over a few bad packets, such as a tag in mid-stream."""
        bad = before = 0
        last: av.Packet = av.Packet()
        for packet in self.container.demux(self.stream):
            if packet.size:
                before, last = last.size, packet
            try:
                yield from packet.decode()
            except av.InvalidDataError:
                bad += 1
                if bad > MAX_BAD_PACKETS:
                    raise
        if self._format in _BARE and is_partial_frame(bytes(last), before):
            raise MuemoError(_CUT_OFF)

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

    def _check_length(self, seconds: float) -> None:
        """Compare with the header's length, unless FFmpeg guessed that. An mp3's own count comes with a delay."""
        stated = bool(self.stream.start_time) if self._format == "mp3" else self._format not in (*_BARE, "wav", "avi")
        if stated and self._format != "ogg" and seconds < self.claimed_seconds - 0.25:
            raise MuemoError(
                f"it is truncated or damaged: {seconds:.1f} s of {self.claimed_seconds:.1f} s "
                "could be read; copy or export it again"
            )


@contextmanager
def open_container(path: Path) -> Iterator[av.container.InputContainer]:
    """Open a media file. Whatever FFmpeg then finds wrong with it becomes a `MuemoError`."""
    if path.stat().st_size == 0 or not path.is_file():
        raise MuemoError("the file is empty" if path.is_file() else "it is a pipe or device; save the audio as a file")
    if is_cut_off(path):
        raise MuemoError(_CUT_OFF)
    try:
        with av.open(f"file:{path}", options=_OPTIONS, **_ANY_TAGS) as container:
            yield container
    except av.FFmpegError as error:
        if isinstance(error, OSError) and error.errno != 5:  # several demuxers report damage as an I/O error
            raise MuemoError(f"it cannot be read: {error.strerror}") from error
        raise MuemoError(
            "it is not audio that can be decoded: it is damaged, cut off, or another kind of file"
        ) from error


@contextmanager
def open_recording(path: Path, *, stream: int | None = None) -> Iterator[Recording]:
    """Open the audio stream number `stream` (from 1) of a file, or else its main one."""
    with open_container(path) as container:
        streams = container.streams.audio
        if not streams:
            raise MuemoError("it has no sound track")
        if stream is not None and not 1 <= stream <= len(streams):
            raise MuemoError(f"it has no audio stream {stream}; choose from {describe_streams(container)}")
        chosen = streams[(stream or main_stream(container)) - 1]
        if chosen.codec_context is None:
            raise MuemoError("its sound is in a codec that cannot be decoded; export it as WAV")
        yield Recording(container, chosen)


def main_stream(container: av.container.InputContainer) -> int:
    """The number of the audio stream that a player would choose."""
    marked = (one.disposition & av.stream.Disposition.default for one in container.streams.audio)
    return next((number for number, default in enumerate(marked, 1) if default), 1)


def describe_streams(container: av.container.InputContainer) -> str:
    """`1 (5.1, eng), 2 (stereo, Music only)`."""
    described = []
    for number, one in enumerate(container.streams.audio, 1):
        title = one.metadata.get("title") or one.metadata.get("name")
        codec = one.codec_context
        layout = {1: "mono", 2: "stereo"}.get(codec.channels, codec.layout.name) if codec else "unknown codec"
        facts = (layout, one.language, title)
        described.append(f"{number} ({', '.join(fact[:40] for fact in facts if fact and fact != 'und')})")
    return listing(described, 16)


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
