"""The options of audio features."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from muemo_cli.options import Options, option


@dataclass(kw_only=True)
class AudioOptions(Options):
    """What is measured of a sound, the sound of a score, and the bars of a sound."""

    sets: str | Sequence[str] = option(
        "emotion",
        "NAMES",
        "Audio feature sets, comma-separated: emotion, mir12, mir39, librosa, essentia.",
        flags=("--set",),
        kind=str,
    )
    beats_per_bar: int | None = option(
        None, "N", "For --bars on a recording with no MIDI file; 4 by default.", least=1, most=32
    )
    soundfont: str | Path | None = option(
        None, "FILE", "Play MIDI files with this .sf2 or .sf3 file, not with TimGM6mb.", kind=Path
    )


@dataclass(kw_only=True)
class Framing(Options):
    """Rows of analysis frames."""

    frames: bool = option(False, None, "Give a row for each analysis frame, in place of summaries.")
