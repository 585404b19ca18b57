"""What a dictionary is: patterns, and what each adds to the dictionary's columns."""

import fnmatch
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

Entry = tuple[tuple[int, float], ...]
"""The columns that a word counts in, each with its weight."""

Pattern = tuple[str, ...]
"""A word or a phrase. A `*` stands for any letters: `happ*` is a stem, and `*ness` and `un*ed` are globs."""


class Condition(NamedTuple):
    """Columns that depend on a word's neighbours. It holds if any one of its three tests does."""

    then: Entry
    otherwise: Entry = ()
    after_columns: frozenset[int] = frozenset()
    """The word before counts in one of these."""
    after_words: Pattern = ()
    before_words: Pattern = ()
    replaces: bool = False
    """If it holds, `then` takes the place of the word's own entry."""


@dataclass
class Dictionary:
    """Words, wildcards and phrases with their entries."""

    columns: list[str]
    words: dict[str, Entry] = field(default_factory=dict)
    phrases: dict[Pattern, Entry] = field(default_factory=dict)
    conditions: dict[str, list[Condition]] = field(default_factory=dict)
    averaged: bool = False
    """A column is the mean score of the words that have one, rather than a share of all words."""

    @cached_property
    def _stem_sizes(self) -> list[int]:
        return sorted({len(word) - 1 for word in self.words if word.endswith("*")})

    @cached_property
    def globs(self) -> dict[str, re.Pattern[str]]:
        """The words with a wildcard before their end, as regular expressions."""
        words = [*self.words, *self.conditions, *(word for phrase in self.phrases for word in phrase)]
        return {word: re.compile(fnmatch.translate(word)) for word in words if "*" in word[:-1]}

    def _globs_of(self, word: str) -> list[str]:
        return [glob for glob, expression in self.globs.items() if expression.match(word)]

    def pattern(self, word: str) -> str | None:
        """The pattern that takes a word. As in the `liwc` package, the shortest wildcard comes first."""
        for end in self._stem_sizes:
            if end <= len(word) and word[:end] + "*" in self.words:
                return word[:end] + "*"
        return word if word in self.words else None

    def entry(self, word: str) -> Entry | None:
        """What a word counts as on its own; None if it is unknown. Globs add to the pattern that takes it."""
        entries = [self.words[pattern] for pattern in self._patterns_of(word) if pattern in self.words]
        return united(*entries) if entries else None

    def _patterns_of(self, word: str) -> list[str]:
        return [*self._globs_of(word), self.pattern(word) or ""]

    def conditions_of(self, word: str) -> list[Condition]:
        """The conditions of the pattern that takes a word, after those that could replace its entry."""
        replacing = [one for form in self.forms(word) for one in self.conditions.get(form, ()) if one.replaces]
        own = (one for pattern in self._patterns_of(word) for one in self.conditions.get(pattern, ()))
        return replacing + [one for one in own if not one.replaces]

    def forms(self, word: str) -> Iterable[str]:
        """Everything that could stand for this word in a phrase."""
        stems = (word[:end] + "*" for end in range(min(len(word), MAX_STEM), 0, -1))
        return [word, *stems, *self._globs_of(word)]

    def phrase_entry(self, pattern: Pattern, words: Sequence[str]) -> Entry:
        """What `words`, which fit the phrase `pattern`, count as together."""
        return self.phrases[pattern]


MAX_STEM = 64
"""The most letters before a `*`."""


def united(*entries: Entry) -> Entry:
    """The columns of all the entries, each once. A later weight replaces an earlier one."""
    return tuple(sorted({column: weight for entry in entries for column, weight in entry}.items()))
