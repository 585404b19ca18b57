"""The stretches of a score that rows describe, with what several descriptors need worked out once."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.midi.runs import Runs
from muemo_cli.features.midi.score import Notes, Score
from muemo_cli.tables.times import Span

TOGETHER = 0.035
"""Onsets less than this many seconds apart are heard as one."""
STEP = 0.05
"""Seconds per step of `Passages.roll`."""

_EARLY = 2e-6  # spans are rounded to the microsecond, and a note on a bar line belongs to the new bar
_LOOK_BACK = np.arange(1, 9)[:, None]


class Chords(NamedTuple):
    """Pitched notes grouped by onset. A single note is a chord of one."""

    time: Array
    top: Array
    """The index of each chord's highest note."""
    bottom: Array
    runs: Runs


class Passages:
    """The notes in each of some spans, which may overlap. No passage's values depend on the others."""

    def __init__(self, score: Score, spans: Sequence[Span]) -> None:
        self.score, (self.start, self.end) = score, np.array(spans, dtype=float).T
        self.seconds = np.where(self.end > self.start, self.end - self.start, np.nan)
        first, last = score.notes.onset.searchsorted([self.start - _EARLY, self.end - _EARLY])
        struck = Runs.of_ranges(first, last)
        self.struck = score.notes.take(struck[0]), struck[1]
        """Every note that begins in a passage, drums included."""
        self.pitched = self._without_drums(*struck)
        """Those of them that are not drums."""
        self.sounding = self._without_drums(*self._still_sounding(first, last))
        """The pitched notes that begin in a passage or still sound from earlier."""
        self.steps = np.maximum(1, np.ceil((self.end - self.start) / STEP - 1e-6)).astype(int)

    def _without_drums(self, indices: Array, runs: Runs) -> tuple[Notes, Runs]:
        pitched = ~self.score.notes.drum[indices]
        return self.score.notes.take(indices[pitched]), runs.take(pitched)

    def _still_sounding(self, firsts: Array, lasts: Array) -> tuple[Array, Runs]:
        """Each passage is searched by itself, since under a long drone the candidates are the whole piece."""
        notes, found = self.score.notes, []
        earliests = self.score.sounded_until.searchsorted(self.start + _EARLY)
        for start, earliest, first, last in zip(self.start, earliests, firsts, lasts, strict=True):
            if earliest < first:
                alive = (notes.release[earliest:last] > start + _EARLY) | (notes.onset[earliest:last] >= start)
                found.append(earliest + alive.nonzero()[0])
            else:
                found.append(np.arange(first, last))
        return np.concatenate(found), Runs(np.arange(len(found)).repeat(list(map(len, found))), len(found))

    @property
    def empty(self) -> Array:
        """True where nothing is struck and nothing sounds."""
        return np.asarray(self.struck[1].count + self.sounding[1].count == 0)

    @cached_property
    def chords(self) -> Chords:
        """The pitched onsets."""
        notes, runs = self.pitched
        firsts = leading(notes.onset, runs).nonzero()[0]
        # One number holds a note's pitch and its index, so that the largest also says which note it is.
        coded = notes.pitch << 32 | np.arange(len(notes.pitch))
        top, bottom = np.maximum.reduceat(coded, firsts), np.minimum.reduceat(coded, firsts)
        return Chords(notes.onset[firsts], top & 0xFFFFFFFF, bottom & 0xFFFFFFFF, runs.take(firsts))

    @cached_property
    def melody(self) -> Array:
        """Indices of the top line: each chord's highest note, unless a higher one is still held."""
        return self._outer_line(self.chords.top, 1)

    @cached_property
    def bass(self) -> Array:
        """Indices of the bottom line."""
        return self._outer_line(self.chords.bottom, -1)

    def _outer_line(self, candidates: Array, direction: int) -> Array:
        notes, runs = self.pitched[0], self.chords.runs
        height, held_until = direction * notes.pitch[candidates], notes.offset[candidates] - 2 * TOGETHER
        earlier = np.maximum(np.arange(len(candidates)) - _LOOK_BACK, runs.first[runs.row])
        hidden = (height[earlier] > height) & (held_until[earlier] > self.chords.time)
        return candidates[~hidden.any(axis=0)]

    @cached_property
    def class_counts(self) -> Array:
        """How many of the sounding notes are of each pitch class: (passages, 12)."""
        notes, runs = self.sounding
        return runs.tally(notes.pitch % 12, 12)

    @cached_property
    def roll(self) -> Array:
        """How many notes of each pitch class sound at each step: (passages, steps, 12).

        Every note lasts at least a step. A passage that is shorter than the longest is silent after its end.
        """
        notes, runs = self.sounding
        start, steps = self.start[runs.row], self.steps[runs.row]
        on = np.minimum(np.maximum((notes.onset - start) / STEP + 0.5, 0), steps - 1).astype(int)
        off = np.minimum(np.maximum((notes.release - start) / STEP + 0.5, on + 1), steps).astype(int)
        classes, size = notes.pitch % 12, 12 * (self.steps.max() + 1)
        changes = runs.tally(12 * on + classes, size) - runs.tally(12 * off + classes, size)
        return changes.reshape(runs.size, -1, 12)[:, :-1].cumsum(axis=1).astype(float)


def leading(onsets: Array, runs: Runs) -> Array:
    """True for each onset that is heard apart from the one before."""
    leads = np.ones(len(onsets), bool)
    leads[runs.followed + 1] = runs.steps(onsets) >= TOGETHER
    return leads
