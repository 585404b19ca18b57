"""Which of a file's audio streams make up its sound."""

import re
from itertools import takewhile

import av

from muemo_cli.errors import listing
from muemo_cli.features.audio.channels import UNLABELLED, written_channel

_SURROUND_CHANNELS = 6


def main_streams(container: av.container.InputContainer) -> list[int]:
    """The numbers, from 1, of the stream that a player would choose and of those that hold its other channels.

    Masters keep one mono stream for each channel. Mono streams are taken for that if they are alike, and are labelled
    as channels, uncompressed, or as many as a surround mix has. Other languages and commentaries are none of these.
    """
    streams = list(container.streams.audio)
    main = next((at for at, one in enumerate(streams) if one.disposition & av.stream.Disposition.default), 0)
    if len(streams) < 2 or not (form := _mono_form(streams[main])):
        return [main + 1]
    alike = list(takewhile(lambda one: _mono_form(one) == form, streams[main:]))
    labels = [mono_label(one) for one in alike]
    if labels[0] != UNLABELLED and labels[1:2] != labels[:1]:
        count = next((at for at, label in enumerate(labels) if label in (UNLABELLED, *labels[:at])), len(labels))
    else:
        titles = [re.sub(r"\d", "", _title(one)) for one in alike]  # "Track 1" and "Track 2" say nothing
        count = len(list(takewhile(lambda title: title == titles[0], titles)))
        if count < _SURROUND_CHANNELS and not streams[main].codec_context.name.startswith("pcm_"):
            count = 1
    return list(range(main + 1, main + 1 + count))


def mono_label(stream: av.AudioStream) -> str:
    """The channel that a mono stream holds, by its title or its layout. FFmpeg calls plain mono FC."""
    return written_channel(_title(stream)) or stream.codec_context.layout.channels[0].name


def describe_streams(container: av.container.InputContainer) -> str:
    """`1 (5.1, eng), 2 (stereo, Music only)`."""
    described = []
    for number, one in enumerate(container.streams.audio, 1):
        codec = one.codec_context
        layout = {1: "mono", 2: "stereo"}.get(codec.channels, codec.layout.name) if codec else "unknown codec"
        facts = (layout, one.language, _title(one))
        described.append(f"{number} ({', '.join(fact[:40] for fact in facts if fact and fact != 'und')})")
    return listing(described, 16)


def _title(stream: av.AudioStream) -> str:
    return stream.metadata.get("title") or stream.metadata.get("name") or ""


def _mono_form(stream: av.AudioStream) -> tuple[object, ...] | None:
    """What the channels of one mix have in common; None unless the stream is mono."""
    codec = stream.codec_context
    seconds = round((stream.duration or 0) * (stream.time_base or 0))
    return (codec.name, codec.sample_rate, stream.language, seconds) if codec and codec.channels == 1 else None
