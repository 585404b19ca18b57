"""Collecting the entries of a user's dictionary, whatever its format."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import product

from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.lyrics.dictionary import MAX_STEM, Condition, Dictionary, Entry, Pattern, united
from muemo_cli.features.lyrics.spelling import folded, has_han, segmented, simplified
from muemo_cli.features.lyrics.vocabulary import words_of
from muemo_cli.messages import count, log

MAX_ENTRIES = 500_000
MAX_CATEGORIES = 1_000
MAX_CELLS = 50_000_000
MAX_PHRASE_WORDS = 20
MAX_GLOBS = 2_000
"""Each is tried on every word, unlike a stem."""

IN_CONTEXT = re.compile(r"\(([\w' *]+)\) ?(\w\S*)")
"""An entry such as `(i) like`."""
_GLOB = re.compile(r"[\w']*(?:\*[\w']+)+\*?")
_REGULAR_EXPRESSION = re.compile(r"/.*[^\W\d]{2}.*/[a-z]?")


def column_name(text: str) -> str:
    """A category or file name as part of a column's name. `posemo (Positive Emotions)` becomes `posemo`."""
    text = unicodedata.normalize("NFKC", text)
    return re.sub(r"[\W_]+", "_", text.partition("(")[0].strip() or text).strip("_").lower()


class Builder:
    """Collects entries, spelling each as the lyrics' words will be spelt."""

    def __init__(self, names: Sequence[str], *, averaged: bool = False) -> None:
        if not names:
            raise MuemoError("it has no categories or scores; see the formats in docs/lyrics.md")
        if len(names) > MAX_CATEGORIES:
            raise MuemoError(f"it has over {MAX_CATEGORIES:,} categories, the limit for a dictionary")
        columns = [column_name(name) or f"category_{index}" for index, name in enumerate(names, 1)]
        if repeated := {name for name in columns if columns.count(name) > 1 or name == "coverage"}:
            raise MuemoError(f"two columns would be called {listing(sorted(repeated))}; rename a category")
        self.dictionary = Dictionary(columns, averaged=averaged)
        self._written: dict[str, tuple[int, Entry, list[Condition]]] = {}
        self._replaced: list[int] = []
        self._contexts: list[tuple[int, str, Condition]] = []

    def add(self, line: int, word: str, entry: Entry, conditions: Iterable[Condition] = ()) -> None:
        if word in self._written and self._written[word][1] != entry:
            self._replaced.append(line)
        self._written[word] = line, entry, list(conditions)
        if len(self._written) > min(MAX_ENTRIES, MAX_CELLS // len(self.dictionary.columns)):
            raise MuemoError(f"it has over {MAX_ENTRIES:,} entries, or {MAX_CELLS:,} entries times categories")

    def add_in_context(self, line: int, context: str, word: str, entry: Entry, codes: dict[int, int]) -> None:
        """An entry such as `(i) like`: the context is the words before, or a category that the word before is in."""
        columns = self.dictionary.columns
        if context.isdecimal() and len(context) < 10 and int(context) in codes:
            condition = Condition(entry, after_columns=frozenset({codes[int(context)]}), replaces=True)
        else:
            named = frozenset({columns.index(context)} if context in columns else ())
            condition = Condition(entry, after_columns=named, after_words=patterns(line, context)[0], replaces=True)
        self._contexts.append((line, word, condition))

    def finish(self, name: str) -> Dictionary:
        dictionary = self.dictionary
        rows = [(line, word, (), [condition]) for line, word, condition in self._contexts]
        for line, word, entry, conditions in [
            *rows,
            *((one[0], word, *one[1:]) for word, one in self._written.items()),
        ]:
            for pattern in patterns(line, word):
                if len(pattern) > 1 and conditions:
                    raise MuemoError(f"line {line}: a condition goes with a single word, not with '{word}'")
                if len(pattern) > 1:
                    dictionary.phrases[pattern] = united(dictionary.phrases.get(pattern, ()), entry)
                elif pattern:
                    if not any(condition.replaces for condition in conditions):
                        dictionary.words[pattern[0]] = united(dictionary.words.get(pattern[0], ()), entry)
                    if conditions:
                        dictionary.conditions.setdefault(pattern[0], []).extend(conditions)
        if not (dictionary.words or dictionary.phrases or dictionary.conditions):
            raise MuemoError("it has no words")
        if sum("*" in word[:-1] for word in self._written) > MAX_GLOBS:
            raise MuemoError(f"it has over {MAX_GLOBS:,} entries with a * before their end, the limit for those")
        if self._replaced:
            log.warning("%s: a word is listed again in line %s; its last line counts", name, listing(self._replaced, 5))
        if hidden := self._hidden():
            log.warning("%s: a wildcard hides %s: %s", name, count(len(hidden), "word"), listing(hidden, 3))
        return dictionary

    def _hidden(self) -> list[str]:
        """The entries that would count differently if a wildcard did not take their words first."""
        words = self.dictionary.words
        if not any(word.endswith("*") for word in words):
            return []
        takers = ((word, self.dictionary.pattern(word) or word) for word in words)
        return [f"{word} (by {taker})" for word, taker in takers if words[taker] != words[word]]


def patterns(line: int, written: str) -> list[Pattern]:
    """The token sequences that an entry stands for. A Chinese one may be cut up in a song, or be a single word."""
    if written.isascii() and written.isalpha():
        return [tuple(words_of(written))]
    if not any(char.isalnum() for char in written):
        return [()]
    if _REGULAR_EXPRESSION.fullmatch(written):
        raise MuemoError(f"line {line}: regular expressions are not read; write '{written[:70]}' as words with *")
    choices = []
    for part in written.replace("＊", "*").replace("_", " ").split():
        stem = part.rstrip("*")
        if not stem or len(stem) > MAX_STEM:
            raise MuemoError(f"line {line}: a word has 1 to {MAX_STEM} letters, and may end in *: '{written[:70]}'")
        if _GLOB.fullmatch(folded(part)):
            choices.append([[folded(simplified(part))]])
            continue
        cuts = dict.fromkeys(
            [simplified(stem), segmented(stem)] if has_han(stem) and part == written else [segmented(stem)]
        )
        if part == stem:
            choices.append([words_of(cut) for cut in cuts])
        else:
            # The letter keeps a stem such as `lovin*` from being respelt as a whole word would be.
            choices.append([[*found[:-1], found[-1][:-1] + "*"] for found in (words_of(c.strip() + "x") for c in cuts)])
    patterns = [tuple(word for part in parts for word in part) for parts in product(*choices)]
    if max(map(len, patterns)) > MAX_PHRASE_WORDS:
        raise MuemoError(f"line {line}: a phrase has at most {MAX_PHRASE_WORDS} words")
    return [pattern for pattern in patterns if "*" not in pattern[-1:]] or [()]
