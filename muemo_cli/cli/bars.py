"""The options for bars and for playing MIDI."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option


@dataclass
class Bars:
    """Cutting an excerpt into bars, and averaging its rows."""

    bars: Annotated[bool, Option("--bars", help="Give a row for each bar.")] = False
    summarise: Annotated[
        bool, Option("--summarise", "--summarize", help="Average each excerpt's bars, windows or segments.")
    ] = False


@dataclass
class Playing:
    """The sound of a score, and the bars of a sound."""

    beats_per_bar: Annotated[
        int | None, Option(metavar="N", help="For --bars on a recording with no MIDI file; 4 by default.")
    ] = None
    soundfont: Annotated[
        Path | None, Option(metavar="FILE", help="Play MIDI files with this .sf2 or .sf3 file, not with TimGM6mb.")
    ] = None
