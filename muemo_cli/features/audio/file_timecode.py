"""The timecode that a video or a Broadcast WAV carries."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av

from muemo_cli.errors import MuemoError
from muemo_cli.features.audio.decode import open_container
from muemo_cli.tables.timecode import LABEL, FileTimecode, standard_rate


def file_timecode(path: Path) -> FileTimecode:
    """What a file says of its own timecode; nothing if it cannot be opened."""
    with suppress(MuemoError, OSError), open_container(path) as container:
        moving = (one for one in container.streams.video if not one.disposition & av.stream.Disposition.attached_pic)
        rate = next((standard_rate(Fraction(str(one.guessed_rate))) for one in moving if one.guessed_rate), None)
        tagged = (container.metadata, *(one.metadata for one in container.streams))
        tags = {name.lower(): value for metadata in tagged for name, value in metadata.items()}
        label = tags.get("timecode", "")
        # The stamp counts a Broadcast WAV's own samples. Converters copy it to files that may have another rate.
        samples = tags.get("time_reference", "") if container.format.name == "wav" else ""
        sound = container.streams.audio
        hertz = sound[0].codec_context.rate if sound and sound[0].codec_context else 0
        seconds = int(samples) / hertz if samples.isdecimal() and hertz else 0.0
        length = container.duration and container.duration / av.time_base
        return FileTimecode(rate, label if LABEL.fullmatch(label) else "", seconds, length)
    return FileTimecode()
