"""The options for bars and for playing MIDI."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

SoundFont = Annotated[
    Path | None, Option("--soundfont", metavar="FILE", help="Play MIDI files with this .sf2 or .sf3, not TimGM6mb.")
]
BeatsPerBar = Annotated[
    int | None,
    Option("--beats-per-bar", metavar="N", help="For --bars on a recording with no MIDI file; 4 by default."),
]


@dataclass
class Bars:
    """Cutting an excerpt into bars, and averaging its rows."""

    bars: Annotated[bool, Option("--bars", help="Give a row for each bar.")] = False
    summarise: Annotated[
        bool, Option("--summarise", "--summarize", help="Average each excerpt's bars, windows or segments.")
    ] = False
