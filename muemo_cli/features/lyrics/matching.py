"""Finding a dictionary's words, phrases and conditional entries in a song."""

from typing import Any
from zlib import crc32

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.lyrics.dictionary import Condition, Dictionary, Entry, Pattern, united
from muemo_cli.features.lyrics.vocabulary import Column, Vocabulary

UNKNOWN, CONSUMED = 0, 1
"""The rows of a token that is in no entry, and of a phrase's words after the first. Both count in nothing."""


class Matcher:
    """Turns tokens into rows of `weights`, which has one row for each distinct entry met so far."""

    def __init__(self, dictionary: Dictionary, vocabulary: Vocabulary) -> None:
        self.dictionary, self._words = dictionary, vocabulary.words
        # A table of scores has a second block of columns, which counts the words that have each score.
        self.weights = np.zeros((64, len(dictionary.columns) * (2 if dictionary.averaged else 1)))
        self._rows: dict[Entry, int] = {}
        self._word_rows = Column(self._words, self._word_row)
        self._conditional = Column(self._words, lambda word: len(dictionary.conditions_of(word)))
        self._tree: dict[Any, Any] = {}
        for pattern in dictionary.phrases:
            node = self._tree
            for word in pattern:
                node = node.setdefault(word, {})
            node[None] = pattern
        # A phrase can start only where the first word's bits meet the second's, which rules out nearly every place.
        self._bits = {second: 1 << crc32(second.encode()) % 63 for node in self._tree.values() for second in node}
        self._used = {word for pattern in dictionary.phrases for word in pattern}
        self._forms: dict[str, list[str]] = {}
        self._leads = Column(self._words, self._lead_bits)
        self._follows = Column(self._words, lambda word: self._mask(self._forms_of(word)))
        self._phrase_rows: dict[tuple[int, ...], int] = {}

    def match(self, ids: Array) -> Array:
        """The row of each token. A phrase counts once, at its first word, and the longest wins."""
        rows = self._word_rows[ids]
        if self.dictionary.conditions:
            self._apply_conditions(ids, rows)
        if self._tree:
            starts = (self._leads[ids[:-1]] & self._follows[ids[1:]]).nonzero()[0].tolist()
            if starts:
                self._apply_phrases(ids.tolist(), starts, rows)
        return rows

    def totals(self, rows: Array, owners: Array, songs: int) -> Array:
        """The sum of each column over each song's tokens, songs by columns."""
        present = np.bincount(rows, minlength=1) > 0
        used = present.nonzero()[0]
        cells = owners * len(used) + (present.cumsum() - 1).take(rows)
        times = np.bincount(cells, minlength=songs * len(used)).reshape(songs, len(used))
        return times.astype(float) @ self.weights.take(used, axis=0)

    def _word_row(self, word: str) -> int:
        return self._row(self.dictionary.entry(word)) if word[0].isalnum() else UNKNOWN

    def _row(self, entry: Entry | None) -> int:
        if entry is None:
            return UNKNOWN
        if entry not in self._rows:
            row = self._rows[entry] = len(self._rows) + CONSUMED + 1
            if row == len(self.weights):
                self.weights = np.concatenate([self.weights, np.zeros_like(self.weights)])
            for column, weight in entry:
                self.weights[row, column] = weight
                if self.dictionary.averaged:
                    self.weights[row, len(self.dictionary.columns) + column] = 1
        return self._rows[entry]

    def _forms_of(self, word: str) -> list[str]:
        if word not in self._forms:
            self._forms[word] = [form for form in self.dictionary.forms(word) if form in self._used]
        return self._forms[word]

    def _mask(self, seconds: list[str]) -> int:
        return sum({self._bits.get(second, 0) for second in seconds})

    def _lead_bits(self, word: str) -> int:
        return self._mask([second for form in self._forms_of(word) for second in self._tree.get(form, ())])

    def _apply_phrases(self, ids: list[int], starts: list[int], rows: Array) -> None:
        free = 0
        for start in starts:
            if start >= free and (pattern := self._longest(ids, start)):
                free = start + len(pattern)
                key = tuple(ids[start:free])
                if key not in self._phrase_rows:
                    words = [self._words[one] for one in key]
                    self._phrase_rows[key] = self._row(self.dictionary.phrase_entry(pattern, words))
                rows[start:free] = CONSUMED
                rows[start] = self._phrase_rows[key]

    def _longest(self, ids: list[int], at: int) -> Pattern:
        """The longest phrase at a place. The line break that ends every line is in no phrase."""
        found: Pattern = ()
        nodes = [self._tree]
        while nodes:
            forms = self._forms[self._words[ids[at]]]
            nodes = [node[form] for node in nodes for form in forms if form in node]
            for node in nodes:
                if None in node:
                    found = node[None]
                    break
            at += 1
        return found

    def _apply_conditions(self, ids: Array, rows: Array) -> None:
        for at in self._conditional[ids].nonzero()[0].tolist():
            word = self._words[ids[at]]
            entry = self.dictionary.entry(word) or ()
            for condition in self.dictionary.conditions_of(word):
                holds = self._holds(condition, ids, rows, at)
                if holds and condition.replaces:
                    entry = condition.then
                    break
                entry = united(entry, condition.then if holds else condition.otherwise)
            rows[at] = self._row(entry or None)

    def _holds(self, condition: Condition, ids: Array, rows: Array, at: int) -> bool:
        if at and any(self.weights[rows[at - 1], column] for column in condition.after_columns):
            return True
        after, before = condition.after_words, condition.before_words
        return self._fits(after, ids[max(0, at - len(after)) : at]) or self._fits(before, ids[at + 1 :][: len(before)])

    def _fits(self, pattern: Pattern, ids: Array) -> bool:
        if not pattern or len(ids) != len(pattern):
            return False
        return all(form in self.dictionary.forms(self._words[one]) for form, one in zip(pattern, ids, strict=True))
