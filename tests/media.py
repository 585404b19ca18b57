"""Making audio and video files for tests, with PyAV."""

from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np

LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}


class Track(NamedTuple):
    """An audio stream to write. `samples` are channels by time."""

    samples: np.ndarray
    rate: int = 44100
    codec: str = "pcm_s16le"
    delay: float = 0.0
    gap: tuple[float, float] = (0.0, 0.0)
    """The packets between these times are left out."""
    title: str = ""
    default: bool = False
    options: dict[str, str] | None = None
    layout: str = ""
    language: str = ""


def write_media(path, *tracks, fps=None, seconds=1, cover=False, tags=None, format=None, options=None):
    """Write the tracks, with `seconds` of black picture if `fps` is given, or a `cover`."""
    with av.open(str(path), "w", format=format, options=options or {}) as container:
        container.metadata.update(tags or {})
        packets = []
        if fps or cover:
            codec = "mjpeg" if cover else "mpeg2video" if path.suffix == ".mxf" else "mpeg4"
            picture = container.add_stream(codec, rate=Fraction(fps or 1))
            codec = picture.codec_context
            codec.width, codec.height, codec.pix_fmt = 32, 32, "yuvj420p" if cover else "yuv420p"
            if cover:
                picture.disposition = av.stream.Disposition.attached_pic
            for _ in range(int(seconds * (fps or 1))):
                packets += picture.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), format="rgb24"))
            packets += picture.encode()
        streams = [_audio_stream(container, track) for track in tracks]
        for track, stream in zip(tracks, streams, strict=True):
            packets += _encoded(track, stream)
        container.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def _audio_stream(container, track):
    layout = track.layout or LAYOUTS[len(np.atleast_2d(track.samples))]
    stream = container.add_stream(track.codec, track.rate, {"strict": "-2"} | (track.options or {}), layout=layout)
    if track.codec == "wmav2":
        stream.codec_context.bit_rate = 128_000
    if track.title:
        stream.metadata["title"] = track.title
    if track.language:
        stream.metadata["language"] = track.language
    if track.default:
        stream.disposition = av.stream.Disposition.default
    return stream


def _encoded(track, stream):
    samples, packets = np.atleast_2d(track.samples).astype(np.float32), []
    for at in range(0, samples.shape[1], 4096):
        interleaved = np.ascontiguousarray(samples[:, at : at + 4096].T).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(interleaved, "flt", track.layout or LAYOUTS[len(samples)])
        frame.sample_rate, frame.time_base = track.rate, Fraction(1, track.rate)
        frame.pts = at + round(track.delay * track.rate)
        packets += stream.encode(frame)
    packets += stream.encode()
    begin, end = track.gap
    return [packet for packet in packets if not (packet.pts and begin <= packet.pts * packet.time_base < end)]
