"""What a file says of itself: its title, artist, album and length."""

from contextlib import suppress
from typing import NamedTuple

from muemo_cli.errors import MuemoError
from muemo_cli.features.audio.decode import open_recording
from muemo_cli.tables.rows import Source

# ID3v1 and WAV's INFO tags are Latin-1, and PyAV hands their bytes over as lone surrogates.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(0x80, 0x100)}


class Tags(NamedTuple):
    """None where the file does not say."""

    title: str | None = None
    artist: str | None = None
    album: str | None = None
    duration: float | None = None
    """In seconds."""


def read_tags(source: Source) -> Tags:
    """A source's tags and length, without decoding it. All are None if it cannot be read."""
    with suppress(MuemoError, OSError):
        if source.kind == "midi":
            from muemo_cli.features.midi.score import read_score

            return Tags(duration=read_score(source.path).seconds)
        with open_recording(source.path) as recording:
            decoder, container = recording.decoders[0], recording.container
            tagged = decoder.stream.metadata if container.format.name == "ogg" else container.metadata
            tags = {name.lower(): text.translate(_LATIN_1).strip() or None for name, text in tagged.items()}
            artist = tags.get("artist") or tags.get("album_artist") or tags.get("composer")
            return Tags(tags.get("title"), artist, tags.get("album"), round(decoder.seconds(), 3))
    return Tags()
