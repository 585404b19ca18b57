"""The built-in dictionaries: reading `data/`, and the inflections and compounds that the files do not list.

A line of a data file is `categories [valence arousal]: words`. Scores run from -4 to 4, and `_` joins a phrase.
A word may stand on several lines; it has all their categories, and the scores of the last that gives any.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from muemo_cli.arrays import Array
from muemo_cli.features.lyrics.dictionary import Dictionary, Entry, Pattern, united
from muemo_cli.features.lyrics.features import DATA, categories
from muemo_cli.features.lyrics.spelling import has_han, segmented, tokens

COLUMNS = ["valence", "arousal", "role", *categories()]
VALENCE, AROUSAL, ROLE = range(3)
SCORED, NEGATOR, BOUNDARY = 1.0, 2.0, 3.0
"""The values of the `role` column: what a word does in the scores. A negation does not reach past a boundary."""

Score = TypeVar("Score", float, Array)

_INDEX = {name: index for index, name in enumerate(COLUMNS)}
_TOP_SCORE = 4
_ENDINGS = (
    *(("'s", ""), ("ies", "y"), ("s", ""), ("es", ""), ("ied", "y"), ("ed", "e"), ("ed", ""), ("ying", "ie")),
    *(("ing", "e"), ("ing", ""), ("ily", "y"), ("ly", ""), ("ly", "le"), ("iness", "y"), ("ness", "")),
    *(("ier", "y"), ("iest", "y"), ("est", "e"), ("est", "")),
)
_SUFFIXES = tuple(ending for ending, _ in _ENDINGS)
_STRETCHED = re.compile(r"(.)\1\1+")
_LONGEST_CHINESE = 4


def negated(valence: Score, arousal: Score) -> tuple[Score, Score]:
    """A word's scores after a negation: "not happy" is nearly sad, but "not sad" is hardly happy."""
    return valence * (-0.25 - 0.5 * (valence > 0)), arousal * -0.5


@cache
def _lineage(name: str) -> frozenset[int]:
    """The columns of a category and of those above it."""
    parent = categories()[name].parent
    return frozenset({_INDEX[name]}) | (_lineage(parent) if parent else frozenset())


@cache
def _below(*names: str) -> frozenset[int]:
    """The columns of some categories and of all under them."""
    return frozenset(_INDEX[name] for name in categories() if any(_INDEX[top] in _lineage(name) for top in names))


def _marks(*names: str) -> Entry:
    return tuple(sorted({(column, 1.0) for name in names for column in _lineage(name)}))


def _without(entry: Entry, columns: frozenset[int]) -> Entry:
    return tuple(item for item in entry if item[0] not in columns)


def counts_in(entry: Entry | None, *names: str) -> bool:
    """True if an entry is in one of the named categories."""
    return entry is not None and any((_INDEX[name], 1.0) in entry for name in names)


_FEELING = _below("affect") | {VALENCE, AROUSAL, ROLE}
_TENSES = _below("past", "present", "future")


def _read(language: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for path in sorted(DATA.glob(f"{language}-*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if not line or line.startswith("#"):
                continue
            head, _, words = line.partition(":")
            entry = _entry(head.split())
            for word in words.split():
                found[word] = united(found[word], entry) if word in found else entry
    return found


def _entry(head: list[str]) -> Entry:
    entry = _marks(*(name for name in head if name[0].isalpha() and name != "boundary"))
    if scores := [float(score) / _TOP_SCORE for score in head if not score[0].isalpha()]:
        return ((VALENCE, scores[0]), (AROUSAL, scores[1]), (ROLE, SCORED), *entry)
    if "negation" in head or "boundary" in head:
        return ((ROLE, NEGATOR if "negation" in head else BOUNDARY), *entry)
    return entry


class English:
    """The English words. The files list a word's plain form, and its inflections are worked out."""

    def __init__(self) -> None:
        self.listed = _read("en")
        lines = (DATA / "irregular-verbs.txt").read_text(encoding="utf-8").splitlines()
        verbs = [line.split() for line in lines if not line.startswith("#")]
        self._irregular = {form: verb for verb, *forms in verbs for form in forms}

    def stem(self, word: str) -> str | None:
        """The listed word of which this is an inflection."""
        if word in self._irregular:
            return self._irregular[word]
        if word.endswith(_SUFFIXES):
            for stem in self._stems(word):
                if stem in self.listed and (not counts_in(self.listed[stem], "function", "vocable") or "'" in word):
                    return stem
        return None

    def _stems(self, word: str) -> Iterator[str]:
        for ending, restored in _ENDINGS:
            if word.endswith(ending) and len(stem := word[: -len(ending)] + restored) > 2 - (word == "going"):
                yield stem
                if not restored and stem[-1] == stem[-2]:
                    yield stem[:-1]

    def with_g(self, word: str) -> str:
        """`lovin` as `loving`; a word that really ends in -in stays as it is."""
        if len(word) < 4 or word in self.listed:
            return word
        stem = self.stem(word + "g")
        return word + "g" if word + "g" in self.listed or counts_in(self.listed.get(stem or ""), "verb") else word

    def entry(self, word: str) -> Entry | None:
        """A word's own entry, with what it inherits from its stem."""
        own = self.listed.get(word)
        if counts_in(own, "function"):
            return own
        stem = self.stem(word)
        inherited = self.listed.get(stem or "")
        past = word in self._irregular or (word.endswith("ed") and not (own is not None and word.endswith("eed")))
        if own is not None and not past and not (word.endswith("ing") and counts_in(inherited, "verb")):
            return united(own, _marks("present")) if counts_in(own, "verb") else own
        if inherited is None:
            return self._stretched(word) if own is None else own
        if own is not None and any(column == VALENCE for column, _ in own):
            inherited = _without(inherited, _FEELING)
        if counts_in(inherited, "verb") and not word.endswith(("'s", "ly", "ness")):
            inherited = united(_without(inherited, _TENSES), _marks("past" if past else "present"))
        return united(inherited, own or ())

    def _stretched(self, word: str) -> Entry | None:
        """The entry of `love` for `loooove`."""
        if word.isdigit():
            return _marks("number")
        if not _STRETCHED.search(word):
            return None
        return self.entry(_STRETCHED.sub(r"\1\1", word)) or self.entry(_STRETCHED.sub(r"\1", word))


class Chinese:
    """The Chinese words. A compound that the files lack is read from its parts."""

    def __init__(self) -> None:
        self.listed = _read("zh")

    def entry(self, word: str) -> Entry | None:
        """A word's own entry, or that of its parts."""
        if word in self.listed:
            return self.listed[word]
        parts = [(part, self.listed.get(part)) for part in self._parts(word)]
        known = [entry for _, entry in parts if entry is not None]
        # One character says little about a compound's subject, unless the others are all grammar: 想你, 哭着.
        content = [part for part, entry in parts if not counts_in(entry, "function")]
        telling = [entry for part, entry in parts if entry is not None and (len(part) > 1 or len(content) < 2)]
        entry = united(*(_without(entry, frozenset({VALENCE, AROUSAL, ROLE})) for entry in telling))
        if content:
            entry = _without(entry, _below("function") - _below("pronoun", "negation") | {_INDEX["function"]})
        return united(entry, _compound_scores(known)) or None

    def _parts(self, word: str) -> Iterator[str]:
        """The longest listed words from left to right, and single characters between them."""
        while word:
            size = next((size for size in range(_LONGEST_CHINESE, 1, -1) if word[:size] in self.listed), 1)
            yield word[:size]
            word = word[size:]


def _compound_scores(parts: Sequence[Entry]) -> Entry:
    """The mean scores of a compound's parts, after negation. One that ends in a negation is a negation itself."""
    scores, turned = [], False
    for part in map(dict, parts):
        if part.get(ROLE) == SCORED:
            scores.append(negated(part[VALENCE], part[AROUSAL]) if turned else (part[VALENCE], part[AROUSAL]))
        turned = part.get(ROLE) == NEGATOR or (turned and ROLE not in part)
    if not scores:
        return ((ROLE, NEGATOR),) if turned else ()
    valences, arousals = zip(*scores, strict=True)
    return (VALENCE, sum(valences) / len(scores)), (AROUSAL, sum(arousals) / len(scores)), (ROLE, SCORED)


english = cache(English)
chinese = cache(Chinese)


class Builtin(Dictionary):
    """Both languages as one dictionary. The Chinese phrases are loaded only for songs that could hold them."""

    def __init__(self, *, with_chinese: bool) -> None:
        phrases = {tuple(word.split("_")): entry for word, entry in english().listed.items() if "_" in word}
        if with_chinese:
            listed = chinese().listed
            for cut, entry in zip(segmented("\n".join(listed)).split("\n"), listed.values(), strict=True):
                if len(cut.split()) > 1:
                    phrases[tuple(tokens(cut))] = entry
        super().__init__(COLUMNS, phrases=phrases)

    def entry(self, word: str) -> Entry | None:
        return lookup(word)

    def forms(self, word: str) -> Iterable[str]:
        stem = english().stem(word)
        return [word, stem] if stem else [word]

    def phrase_entry(self, pattern: Pattern, words: Sequence[str]) -> Entry:
        """The phrase decides the feeling; its words keep their other categories."""
        own = self.phrases[pattern]
        dropped = _FEELING if any(column == ROLE for column, _ in own) else frozenset({VALENCE, AROUSAL, ROLE})
        total: dict[int, float] = {}
        for word in words:
            for column, weight in _without(lookup(word) or (), dropped):
                total[column] = total.get(column, 0.0) + weight
        return united(own, tuple(total.items()))


def lookup(word: str) -> Entry | None:
    """The built-in entry of a token of either language."""
    return chinese().entry(word) if has_han(word) else english().entry(word)
