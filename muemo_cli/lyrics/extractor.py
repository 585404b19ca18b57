"""From one song to its rows."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from muemo_cli.errors import MuemoError
from muemo_cli.lyrics import lrc
from muemo_cli.lyrics.cleaning import Song, clean
from muemo_cli.lyrics.dictionary import Dictionary
from muemo_cli.lyrics.encoding import decoded, first_bytes, within
from muemo_cli.lyrics.measures import Measurer
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.rows import Rows, Source
from muemo_cli.tables.times import Span, windows

MAX_MEGABYTES = 4
MAX_WINDOWS = 100_000

_SIGNAL = "this holds numbers, not lyrics; `muemo extract-physio` reads signals"
_UNSUPPORTED = "the language is neither English nor Chinese (see --language)"


@dataclass(frozen=True)
class Cell(Source):
    """A song that came from a cell of a table."""

    text: str = ""


@dataclass
class LyricsExtractor:
    """Cleans and measures songs; with `show_text`, it gives what was kept in place of the numbers."""

    names: tuple[str, ...]
    dictionaries: Sequence[Dictionary] = ()
    builtin: bool = True
    language: str = "auto"
    window: float | None = None
    hop: float | None = None
    segments: Mapping[str, Sequence[Span]] | None = field(default=None, repr=False)
    show_text: bool = False

    @cached_property
    def _measurer(self) -> Measurer:
        return Measurer(self.dictionaries, with_builtin=self.builtin)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_measurer"}

    def __call__(self, source: Source) -> Rows:
        return self.rows(source.id, read_song(source.path, source.text if isinstance(source, Cell) else None))

    def rows(self, name: str, song: Song) -> Rows:
        """The rows of the song whose id is `name`."""
        lines = song.lines()
        whole = self._measurer.tokens(lines)
        language = self._measurer.language(whole) if self.language == "auto" else self.language
        supported = language not in (None, "other")
        reason = song.reason or (None if whole.words else "there are no words")
        note = reason
        if not reason and not language:
            note = _UNSUPPORTED
            reason = None if self._measurer.own_dictionary_fits(whole) else note
        stretches, fields = self._cut(name, song, lines)
        values = np.full((len(stretches), len(self.names)), np.nan)
        notes = [note] * len(stretches)
        for row, stretch in enumerate(stretches):
            if stretch is None:
                notes[row] = note or "the lyrics have no timestamps, so they cannot be cut into segments"
            elif not reason and not self.show_text:
                tokens = whole if stretch is lines else self._measurer.tokens(stretch)
                values[row] = self._measurer.measure(tokens, supported=supported)
                notes[row] = note if tokens.words else "no line starts in this stretch"
        if self.window and not fields:
            notes = [notes[0] or "the lyrics have no timestamps, so this row is the whole song"]
        fields |= {"language": [language if whole.words else None] * len(stretches), "notes": notes}
        if self.show_text:
            fields["text"] = ["\n".join(stretch or ()) or None for stretch in stretches]
        return Rows(self.names, values, fields)

    def _cut(
        self, name: str, song: Song, lines: list[str]
    ) -> tuple[Sequence[list[str] | None], dict[str, Sequence[Any]]]:
        """The lines that start in each window or segment, and the rows' times."""
        if self.window is None and self.segments is None:
            return [lines], {}
        timed = song.timed()
        if not timed and self.segments is None:
            return [lines], {}
        starts = [start for start, _ in timed]
        if self.segments is not None:
            spans = [part for span in self.segments.get(name, ()) for part in self._windows(*span)]
        elif (length := lrc.length(song.sheet)) and length >= starts[-1]:
            spans = list(self._windows(0.0, length))
        else:
            spans = list(self._windows(0.0, math.inf, last=starts[-1]))
        cut = [timed[bisect_left(starts, start) : bisect_left(starts, end)] for start, end in spans]
        stretches = [[line for _, line in stretch] if timed else None for stretch in cut]
        return stretches, {"start": [span[0] for span in spans], "end": [span[1] for span in spans]}

    def _windows(self, start: float, end: float, *, last: float = math.inf) -> Iterator[Span]:
        """A span's whole windows that begin by `last`. As with audio, a span shorter than a window stays whole."""
        if self.window is None or start + self.window > end + 1e-6:
            yield start, end
            return
        if (min(end, last) - start) / (self.hop or self.window) > MAX_WINDOWS:
            raise MuemoError(f"that makes over {MAX_WINDOWS:,} windows of one song; use a longer --hop")
        for span in windows(self.window, self.hop, start=start):
            if span[1] > end + 1e-6 or span[0] > last:
                return
            yield span


def read_song(path: PathLike, text: str | None = None) -> Song:
    """The song in a file, or else in `text`, cleaned."""
    if text is not None:
        return clean(text.replace("\0", " "))
    data = first_bytes(path, MAX_MEGABYTES)
    if _is_signal(data[-400:]):
        return Song(lrc.Sheet([], [], {}), _SIGNAL)
    return clean(decoded(within(data, MAX_MEGABYTES, "one song")))


def _is_signal(tail: bytes) -> bool:
    """True of the end of a file that is nothing but rows of numbers."""
    return len(tail) > 20 and not tail.translate(None, b"0123456789+-.,;:eE \t\r\n\0") and bool(tail.strip())
