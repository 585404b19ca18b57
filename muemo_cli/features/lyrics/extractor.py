"""From one song to its rows."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.lyrics import lrc
from muemo_cli.features.lyrics.cleaning import Song, clean
from muemo_cli.features.lyrics.dictionary import Dictionary
from muemo_cli.features.lyrics.encoding import decoded, first_bytes, within
from muemo_cli.features.lyrics.layouts import qrc
from muemo_cli.features.lyrics.measures import Measurer
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.rows import Rows, Source
from muemo_cli.tables.times import Span, windows

MAX_MEGABYTES = 4
MAX_WINDOWS = 100_000

_SIGNAL = "this holds numbers, not lyrics; `muemo extract-physio` reads signals"
_UNCUT = "the lyrics have no timestamps, so this row is the whole song"
_UNTIMED = "the lyrics have no timestamps, so they cannot be cut into segments"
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
        return self.rows([(source.id, read_song(source.path, source.text if isinstance(source, Cell) else None))])[0]

    def rows(self, songs: Sequence[tuple[str, Song]]) -> list[Rows]:
        """The rows of each of some songs, given with their ids."""
        measurer = self._measurer
        lines = [song.lines() for _, song in songs]
        whole = measurer.tokens(lines)
        languages = measurer.languages(whole) if self.language == "auto" else [self.language] * len(songs)
        supported = [language not in (None, "other") for language in languages]
        fits = [True] * len(songs) if all(languages) else measurer.own_dictionary_fits(whole)
        values = np.empty((len(songs), 0)) if self.show_text else measurer.measure(whole, supported)
        results = []
        for at, ((name, song), words) in enumerate(zip(songs, whole.words.tolist(), strict=True)):
            language = languages[at] if words else None
            note = song.reason or (None if language else _UNSUPPORTED if words else "there are no words")
            usable = bool(words and (language or fits[at])) and not self.show_text
            if cut := self._cut(name, song):
                rows = self._cut_rows(*cut, note, usable=usable, supported=supported[at])
            else:
                rows = Rows(self.names, values[at : at + 1] if usable else self._blank(1))
                rows.fields["notes"] = [note or (_UNCUT if self.window else None)]
            rows.fields["language"] = [language] * len(rows.values)
            if self.show_text:
                texts = (cut[1] or [[]] * len(cut[0])) if cut else [lines[at]]
                rows.fields["text"] = ["\n".join(one) or None for one in texts]
            results.append(rows)
        return results

    def _blank(self, rows: int) -> Array:
        return np.full((rows, len(self.names)), np.nan)

    def _cut_rows(
        self, spans: list[Span], stretches: list[list[str]] | None, note: str | None, *, usable: bool, supported: bool
    ) -> Rows:
        values, notes = self._blank(len(spans)), [note or (_UNTIMED if stretches is None else None)] * len(spans)
        if usable and stretches:
            step = max(1, min(100, lrc.MAX_CHARACTERS // (1 + max(sum(map(len, one)) for one in stretches))))
            for first in range(0, len(spans), step):
                tokens = self._measurer.tokens(stretches[first : first + step])
                values[first : first + step] = self._measurer.measure(tokens, [supported])
            notes = [note if one else "no line starts in this stretch" for one in stretches]
        times: dict[str, Sequence[Any]] = {"start": [span[0] for span in spans], "end": [span[1] for span in spans]}
        return Rows(self.names, values, times | {"notes": notes})

    def _cut(self, name: str, song: Song) -> tuple[list[Span], list[list[str]] | None] | None:
        """The windows or segments, with the lines that start in each if the song is timed. None if it stays whole."""
        if self.window is None and self.segments is None:
            return None
        timed = song.timed()
        if not timed and self.segments is None:
            return None
        starts = [start for start, _ in timed]
        if self.segments is not None:
            spans = [part for span in self.segments.get(name, ()) for part in self._windows(*span)]
        elif (length := lrc.length(song.sheet)) and length >= starts[-1]:
            spans = list(self._windows(0.0, length))
        else:
            spans = list(self._windows(0.0, math.inf, last=starts[-1]))
        lines = [line for _, line in timed]
        stretches = [lines[bisect_left(starts, start) : bisect_left(starts, end)] for start, end in spans]
        return spans, stretches if timed else None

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
    if data.startswith(qrc.ENCRYPTED_HEADER):
        raise MuemoError(qrc.ENCRYPTED)
    if _is_signal(data[-400:]):
        return Song(lrc.Sheet([], [], {}), _SIGNAL)
    return clean(decoded(within(data, MAX_MEGABYTES, "one song")))


def _is_signal(tail: bytes) -> bool:
    """True of the end of a file that is nothing but rows of numbers."""
    return len(tail) > 20 and not tail.translate(None, b"0123456789+-.,;:eE \t\r\n\0") and bool(tail.strip())
