"""From one audio file to its rows."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.audio.clip import Clip, Unmeasurable
from muemo_cli.audio.sets import FeatureSet, feature_set
from muemo_cli.audio.tape import WHOLE, Tape, cut, open_tape, pieces
from muemo_cli.errors import MuemoError
from muemo_cli.tables.rows import Rows, Source
from muemo_cli.tables.times import Span

Measure = Callable[[Tape, Span, float], Array]
"""Values for one span of a tape. The third argument is the earliest time that must stay readable afterwards."""

_OVERRUN_SECONDS = 0.5


@dataclass(frozen=True)
class Cutting:
    """How files are opened and cut into rows."""

    window: float | None = None
    hop: float | None = None
    segments: Mapping[str, Sequence[Span]] | None = None

    def open(self, source: Source) -> AbstractContextManager[Tape]:
        """The source's sound."""
        return open_tape(source.path)

    def rows(self, source: Source, names: Sequence[str], measure: Measure) -> Rows:
        """One row per window or segment, or one for the whole file.

        A stretch that cannot be measured, such as a silent window, has nulls and a note. The file fails only if
        all of its stretches do.
        """
        spans = [WHOLE] if self.segments is None else self.segments.get(source.id, [])
        if not spans:
            return Rows(names, np.empty((0, len(names))))
        results: list[tuple[Span, Array, str | None]] = []
        with self.open(source) as tape:
            for span, keep_from in cut(tape, spans, self.window, self.hop):
                values, note = np.full(len(names), np.nan), None
                try:
                    measured = measure(tape, span, keep_from)
                except Unmeasurable as reason:
                    note = str(reason)
                if span != WHOLE and not tape.reaches(span[1] - _OVERRUN_SECONDS):
                    note = f"the segment runs past the end of the audio, at {tape.seconds:.1f} s"
                results.append((span, values if note else measured, note))
        notes = [note for _, _, note in results]
        if all(notes):
            raise MuemoError(notes[0])
        fields: dict[str, Sequence[Any]] = {"notes": notes}
        if self.window is not None or self.segments is not None:
            fields |= {"start": [span[0] for span, _, _ in results], "end": [span[1] for span, _, _ in results]}
        return Rows(names, np.array([values for _, values, _ in results]), fields)


@dataclass(frozen=True)
class AudioExtractor:
    """Measures the named feature sets, decoding each file once."""

    sets: tuple[str, ...]
    cutting: Cutting

    def __call__(self, source: Source) -> Rows:
        sets = [feature_set(name) for name in self.sets]
        names = [feature.name for one in sets for feature in one.features]
        return self.cutting.rows(source, names, lambda tape, span, keep: _measure_sets(sets, tape, span, keep))


def _measure_sets(sets: Sequence[FeatureSet], tape: Tape, span: Span, keep_from: float) -> Array:
    whole = None
    if limited := [one for one in sets if one.piece_seconds is None]:
        strictest = min(limited, key=lambda one: one.max_seconds)
        whole = Clip(tape.read(span[0], min(span[1], span[0] + strictest.max_seconds + 1)), tape.rate)
        if whole.seconds > strictest.max_seconds:
            minutes = strictest.max_seconds / 60
            raise MuemoError(f"the {strictest.name} set measures up to {minutes:g} minutes at once; use --window")
    values = [
        one.measure(whole) if whole and one.piece_seconds is None else average(*by_piece(one, tape, span, keep_from))
        for one in sets
    ]
    return np.concatenate(values)


def by_piece(chosen: FeatureSet, tape: Tape, span: Span, keep_from: float) -> tuple[Array, Array]:
    """A set's values for each measurable piece of a span (pieces by features), and those pieces' lengths."""
    assert chosen.piece_seconds is not None
    values, seconds = [], []
    reason = Unmeasurable()
    for samples in pieces(tape, span, chosen.piece_seconds, keep_from=keep_from):
        clip = Clip(samples, tape.rate)
        try:
            values.append(chosen.measure(clip))
            seconds.append(clip.seconds)
        except Unmeasurable as error:
            reason = error
    if not values:
        raise reason
    return np.array(values), np.array(seconds)


def average(values: Array, weights: Array) -> Array:
    """The weighted mean of each column's defined values."""
    if len(values) == 1:
        return values[0]
    return ratio(weights @ np.nan_to_num(values), weights @ np.isfinite(values))
