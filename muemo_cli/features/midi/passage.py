"""The stretch of a score that one row describes, with what several descriptors need worked out once."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.midi.score import Notes, Score
from muemo_cli.tables.times import Span

TOGETHER = 0.035
"""Onsets less than this many seconds apart are heard as one."""
STEP = 0.05
"""Seconds per row of `Passage.roll`."""

_EARLY = 2e-6  # spans are rounded to the microsecond, and a note on a bar line belongs to the new bar
_LOOK_BACK = np.arange(1, 9)[:, None]


class Chords(NamedTuple):
    """Pitched notes grouped by onset. A single note is a chord of one."""

    time: Array
    top: Array
    """The index of each chord's highest note."""
    bottom: Array


class Passage:
    """The notes between two times."""

    def __init__(self, score: Score, span: Span) -> None:
        self.score, (self.start, self.end) = score, span
        self.seconds = self.end - self.start
        first, last = score.notes.onset.searchsorted([self.start - _EARLY, self.end - _EARLY])
        self.struck = score.notes.take(slice(first, last))
        """Every note that begins here, drums included."""
        self.pitched = _pitched(self.struck)
        """Those of them that are not drums."""
        self.sounding = self.pitched
        """The pitched notes that begin here or still sound from earlier."""
        earliest = score.sounded_until.searchsorted(self.start + _EARLY) if first else 0
        if earliest < first:
            near = score.notes.take(slice(earliest, last))
            self.sounding = _pitched(near.take((near.release > self.start + _EARLY) | (near.onset >= self.start)))

    @property
    def is_empty(self) -> bool:
        """True where nothing is struck and nothing sounds."""
        return not len(self.struck.onset) and not len(self.sounding.onset)

    @cached_property
    def chords(self) -> Chords:
        """The pitched onsets."""
        notes = self.pitched
        leads = leading(notes.onset)
        # One number holds a note's pitch and its index, so that the largest also says which note it is.
        coded, firsts = notes.pitch << 32 | np.arange(len(leads)), leads.nonzero()[0]
        top, bottom = np.maximum.reduceat(coded, firsts), np.minimum.reduceat(coded, firsts)
        return Chords(notes.onset[firsts], top & 0xFFFFFFFF, bottom & 0xFFFFFFFF)

    @cached_property
    def melody(self) -> Array:
        """Indices of the top line: each chord's highest note, unless a higher one is still held."""
        return self._outer_line(self.chords.top, 1)

    @cached_property
    def bass(self) -> Array:
        """Indices of the bottom line."""
        return self._outer_line(self.chords.bottom, -1)

    def _outer_line(self, candidates: Array, direction: int) -> Array:
        height = direction * self.pitched.pitch[candidates]
        held_until = self.pitched.offset[candidates] - 2 * TOGETHER
        earlier = np.maximum(np.arange(len(candidates)) - _LOOK_BACK, 0)
        hidden = (height[earlier] > height) & (held_until[earlier] > self.chords.time)
        return candidates[~hidden.any(axis=0)]

    @cached_property
    def class_counts(self) -> Array:
        """How many of the sounding notes are of each pitch class."""
        return np.bincount(self.sounding.pitch % 12, minlength=12)

    @cached_property
    def roll(self) -> Array:
        """How many notes of each pitch class sound at each step: (steps, 12). Every note lasts at least a step."""
        notes, steps = self.sounding, max(1, math.ceil(self.seconds / STEP - 1e-6))
        on = np.minimum(np.maximum((notes.onset - self.start) / STEP + 0.5, 0), steps - 1).astype(int)
        off = np.minimum(np.maximum((notes.release - self.start) / STEP + 0.5, on + 1), steps).astype(int)
        classes, size = notes.pitch % 12, 12 * (steps + 1)
        changes = np.bincount(12 * on + classes, minlength=size) - np.bincount(12 * off + classes, minlength=size)
        return changes.reshape(-1, 12)[:-1].cumsum(axis=0).astype(float)


def leading(onsets: Array) -> Array:
    """True for each onset that is heard apart from the one before."""
    leads = np.ones(len(onsets), bool)
    leads[1:] = onsets[1:] - onsets[:-1] >= TOGETHER
    return leads


def _pitched(notes: Notes) -> Notes:
    return notes.take(~notes.drum) if np.count_nonzero(notes.drum) else notes
