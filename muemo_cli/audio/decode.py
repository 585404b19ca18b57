"""Decoding audio and the sound of video, a block at a time, with FFmpeg's decoders through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.audio.truncation import is_cut_off
from muemo_cli.errors import MuemoError

RATES = (4_000, 768_000)
MAX_CHANNELS = 64
MAX_HOURS = 48
MAX_BAD_PACKETS = 10
BLOCK_SECONDS = 2

# Playlists and other formats that open further files or the network are left out, whatever a file is named.
_FORMATS = "wav,w64,flac,aiff,caf,au,wv,mp3,ogg,mov,aac,asf,ac3,eac3,matroska,avi,mxf"
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": _FORMATS, "max_size": "262144"}
_FULL_SCALE = {"u8": 2**7, "s16": 2**15, "s32": 2**31, "s64": 2**63, "flt": 1, "dbl": 1}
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


class Recording:
    """One audio stream of an open file."""

    def __init__(self, container: av.container.InputContainer, stream: av.AudioStream) -> None:
        self.container, self.stream = container, stream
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
        self.claimed_seconds = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if self.claimed_seconds > MAX_HOURS * 3600:
            raise MuemoError(f"it claims to last {self.claimed_seconds / 3600:.0f} hours; the limit is {MAX_HOURS}")

    def blocks(self) -> Iterator[Array]:
        """The samples as channels-by-time float32 blocks of `BLOCK_SECONDS`, with full scale at 1."""
        size, decoded = BLOCK_SECONDS * self.rate, 0
        queue = av.AudioFifo()
        for frame in self._uniform_frames():
            frame.pts = None
            queue.write(frame)
            decoded += frame.samples
            while queue.samples >= size:
                yield _samples(queue.read(size))
        if queue.samples:
            yield _samples(queue.read())
        if self._claim_is_exact() and decoded / self.rate < 0.98 * self.claimed_seconds - 0.25:
            raise MuemoError(
                f"it is truncated or damaged: {decoded / self.rate:.1f} s of {self.claimed_seconds:.1f} s "
                "could be read; copy or export it again"
            )

    def _decoded(self) -> Iterator[av.AudioFrame]:
        """Every frame. As players do, it steps over a few bad packets, such as a tag in mid-stream."""
        bad = 0
        for packet in self.container.demux(self.stream):
            try:
                yield from packet.decode()  # type: ignore[misc]
            except av.InvalidDataError:
                bad += 1
                if bad > MAX_BAD_PACKETS:
                    raise

    def _uniform_frames(self) -> Iterator[av.AudioFrame]:
        """Every frame in the form of the first: joined mp3 files and broadcasts change form part-way."""
        first = self._first
        form = (first.format.name, first.layout.nb_channels, first.sample_rate)
        converters: dict[tuple[str, int, int], av.AudioResampler] = {}
        yield first
        for frame in self._frames:
            own = (frame.format.name, frame.layout.nb_channels, frame.sample_rate)
            if own == form:
                yield frame
                continue
            if own not in converters:
                converters[own] = av.AudioResampler(first.format, first.layout, first.sample_rate)
            yield from converters[own].resample(frame)

    def _claim_is_exact(self) -> bool:
        """False where FFmpeg guesses the length from the bit rate. An mp3's own count comes with a start delay."""
        format = self.container.format.name
        return bool(self.stream.start_time) if format == "mp3" else format not in ("aac", "ac3", "eac3", "wav", "avi")


@contextmanager
def open_recording(path: Path, *, stream: int | None = None) -> Iterator[Recording]:
    """Open the audio stream number `stream` (from 1) of a file, or else its main one."""
    if path.stat().st_size == 0:
        raise MuemoError("the file is empty")
    if is_cut_off(path):
        raise MuemoError("it is truncated: the file ends before its audio does; copy or export it again")
    try:
        with av.open(f"file:{path}", options=_OPTIONS, metadata_errors="ignore") as container:
            streams = container.streams.audio
            if not streams:
                raise MuemoError("it has no sound track")
            if stream is not None and not 1 <= stream <= len(streams):
                raise MuemoError(f"it has no audio stream {stream}; choose from 1 to {len(streams)}")
            main = next((one for one in streams if one.disposition & av.stream.Disposition.default), streams[0])
            yield Recording(container, main if stream is None else streams[stream - 1])
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise MuemoError(f"it cannot be read: {error.strerror}") from error
        raise MuemoError(
            "it is not audio that can be decoded: it is damaged, cut off, or another kind of file"
        ) from error


def _samples(frame: av.AudioFrame | None) -> Array:
    assert frame is not None
    kind, channels = frame.format.packed.name, frame.layout.nb_channels
    raw = frame.to_ndarray()
    samples = raw if frame.format.is_planar else raw.reshape(-1, channels).T
    if kind != "flt":
        samples = samples.astype(np.float32)
        samples -= 128 * (kind == "u8")
        samples *= 1 / _FULL_SCALE[kind]
    if kind in ("flt", "dbl") and not np.isfinite(samples).all():
        raise MuemoError("it holds NaN or infinite samples; export it again")
    return samples
