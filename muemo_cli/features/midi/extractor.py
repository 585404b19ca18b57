"""From one MIDI file to its rows, cut at the same times as its sound would be."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, takewhile
from typing import Any

import numpy as np

from muemo_cli.errors import MuemoError
from muemo_cli.features.midi.bars import bars_of
from muemo_cli.features.midi.features import NAMES, measure
from muemo_cli.features.midi.passages import Passages
from muemo_cli.features.midi.score import STUCK_QUARTERS, Score, read_score
from muemo_cli.messages import count
from muemo_cli.tables.rows import Rows, Source
from muemo_cli.tables.times import Span, windows

_OVERRUN_SECONDS = 1.5
_SECONDS_AT_ONCE = 500
"""How much music is measured in one go. More would leave the processor's cache."""


@dataclass(frozen=True)
class MidiExtractor:
    """Measures a score whole, or by window, segment or bar."""

    window: float | None = None
    hop: float | None = None
    segments: Mapping[str, Sequence[Span]] | None = None
    bars: bool = False

    def __call__(self, source: Source) -> Rows:
        if self.segments is not None and source.id not in self.segments:
            return Rows(NAMES, np.empty((0, len(NAMES))))
        score = read_score(source.path)
        spans = self._spans(source, score)
        size = max(1, int(_SECONDS_AT_ONCE / max(1, *(end - start for start, end in spans))))
        overrun = f"the segment runs past the end of the music, at {score.seconds:.1f} s"
        faults = [None if self.bars or _is_within(span, score) else overrun for span in spans]
        values, within = np.full((len(spans), len(NAMES)), np.nan), [at for at, fault in enumerate(faults) if not fault]
        for rows in (within[first : first + size] for first in range(0, len(within), size)):
            passages = Passages(score, [spans[row] for row in rows])
            values[rows] = measure(passages)
            for row in compress(rows, passages.empty):
                faults[row] = "no notes sound here"
        if all(faults):
            raise MuemoError(faults[0])
        stuck = f"{count(score.stuck, 'note')} had no end, and got {STUCK_QUARTERS} beats" if score.stuck else None
        fields: dict[str, Sequence[Any]] = {"notes": [fault or stuck for fault in faults]}
        if self.bars or self.window is not None or self.segments is not None:
            fields["start"], fields["end"] = zip(*spans, strict=True)
        return Rows(NAMES, values, fields)

    def _spans(self, source: Source, score: Score) -> Sequence[Span]:
        if self.bars:
            return bars_of(score)
        if self.window is None:
            return [(score.notes.onset[0], score.seconds)] if self.segments is None else self.segments[source.id]
        spans = [(0.0, math.inf)] if self.segments is None else self.segments[source.id]
        return [part for span in spans for part in _windows_of(span, score.seconds, self.window, self.hop)]


def _is_within(span: Span, score: Score) -> bool:
    return span[0] < score.seconds and span[1] <= score.seconds + _OVERRUN_SECONDS


def _windows_of(span: Span, seconds: float, window: float, hop: float | None) -> Iterator[Span]:
    """The whole windows in the part of `span` that a piece of `seconds` covers, or else that part itself."""
    start, end = span
    limit = min(end + 1e-6, seconds + 1e-3 + 1e-6)
    whole = list(takewhile(lambda part: part[1] <= limit, windows(window, hop, start=start, until=limit)))
    yield from whole or [(start, max(start, min(end, seconds)))]
