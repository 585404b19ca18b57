"""From a song's lines to its numbers."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.lyrics import builtin
from muemo_cli.lyrics.dictionary import Dictionary
from muemo_cli.lyrics.features import builtin_features, text_features
from muemo_cli.lyrics.matching import Matcher
from muemo_cli.lyrics.vocabulary import BREAK, CHINESE, KANA, KINDS, LATIN, NUMBER, OTHER_SCRIPT, SYMBOL, Vocabulary

NEGATION_REACH = 3
"""A negation turns the next scored word, if that is at most this many words on, in the same clause."""

_KNOWN_ENGLISH, _KNOWN_CHINESE = 0.5, 0.25
_MIXED_FROM = 0.1
_MAX_VOCABULARY = 300_000
_BLANK_TEXT, _BLANK_BUILTIN = (np.full(len(listed()), np.nan) for listed in (text_features, builtin_features))


class Tokens(NamedTuple):
    """Some lines as tokens."""

    ids: Array
    kinds: Array
    tally: list[int]
    """The number of tokens of each kind."""
    words: int
    chinese: bool


class Measurer:
    """Measures songs. It remembers the words that it has met, so it gets faster as it goes."""

    def __init__(self, dictionaries: Sequence[Dictionary], *, with_builtin: bool = True) -> None:
        self._dictionaries, self._with_builtin = dictionaries, with_builtin
        self._forget()

    def _forget(self) -> None:
        self.vocabulary = vocabulary = Vocabulary()
        self._own = [Matcher(dictionary, vocabulary) for dictionary in self._dictionaries]
        self._builtin = cache(lambda chinese: Matcher(builtin.Builtin(with_chinese=chinese), vocabulary))

    def tokens(self, lines: Sequence[str]) -> Tokens:
        """The tokens of some lines, valid until the next call."""
        if len(self.vocabulary) > _MAX_VOCABULARY:
            self._forget()
        ids = self.vocabulary.encode(lines)
        kinds = self.vocabulary.kinds[ids]
        tally = np.bincount(kinds, minlength=KINDS).tolist()
        return Tokens(ids, kinds, tally, sum(tally[:BREAK]), tally[CHINESE] > 0)

    def language(self, song: Tokens) -> str | None:
        """`en`, `zh` or `mixed`; None for any other language."""
        tally = song.tally
        lettered = song.words - tally[NUMBER]
        if tally[KANA] > 0.2 * (tally[KANA] + tally[CHINESE]) and tally[KANA] > 0.1 * lettered:
            return None
        if not lettered or tally[OTHER_SCRIPT] > 0.3 * lettered:
            return None
        known = np.bincount(song.kinds, self.vocabulary.known[song.ids], KINDS).tolist()
        if tally[LATIN] >= tally[CHINESE]:
            if known[LATIN] < _KNOWN_ENGLISH * tally[LATIN]:
                return None
            return "mixed" if tally[CHINESE] >= _MIXED_FROM * lettered else "en"
        if known[CHINESE] < _KNOWN_CHINESE * tally[CHINESE]:
            return None
        return "mixed" if tally[LATIN] >= _MIXED_FROM * lettered else "zh"

    def own_dictionary_fits(self, song: Tokens) -> bool:
        """True if one of the user's dictionaries knows so many of the words that it must be for their language."""
        return any(np.count_nonzero(own.match(song.ids)) >= _KNOWN_ENGLISH * song.words for own in self._own)

    def measure(self, song: Tokens, *, supported: bool = True) -> Array:
        """The values of all the columns. Those of the built-in dictionaries need a `supported` language."""
        parts: list[Array | list[float]] = [_text_values(song) if song.words else [0, 0, *_BLANK_TEXT[2:]]]
        if self._with_builtin:
            parts.append(self._builtin_values(song) if supported and song.words else _BLANK_BUILTIN)
        words = song.words or np.nan
        for matcher in self._own:
            rows = matcher.match(song.ids)
            totals = matcher.totals(rows).round(9)  # weights are summed in an order that depends on earlier songs
            parts.append(ratio(*totals.reshape(2, -1)) if matcher.dictionary.averaged else totals / words)
            parts.append([_known(song, rows) / words])
        return np.concatenate(parts)

    def _builtin_values(self, song: Tokens) -> Array:
        matcher = self._builtin(song.chinese)
        rows = matcher.match(song.ids)
        values = matcher.totals(rows) / song.words
        values[:2], values[2] = _scores(song, rows, matcher.weights), _known(song, rows) / song.words
        return values


def _known(song: Tokens, rows: Array) -> int:
    return int(np.count_nonzero(rows[song.kinds < BREAK]))


def _text_values(song: Tokens) -> list[float]:
    words, marks = song.words, song.tally[SYMBOL:]
    ids = song.ids[song.kinds <= BREAK] if any(marks) else song.ids
    # With each token number read as a character, lines can be split and compared as strings.
    lines = list(filter(None, str(ids.astype("<u4").data, "utf-32-le", "surrogatepass").split("\0")))
    ordered = np.sort(ids)
    different = np.count_nonzero(ordered[1:] != ordered[:-1])
    rates = [song.tally[LATIN], different, (1 - len(set(lines)) / len(lines)) * words, sum(marks), *marks[1:]]
    return [words, len(lines), words / len(lines), *[rate / words for rate in rates]]


def _scores(song: Tokens, rows: Array, weights: Array) -> Array:
    """The mean valence and arousal of the scored words. A word sung n times weighs as much as √n different ones."""
    roles = weights[:, builtin.ROLE][rows]
    scored = (roles == builtin.SCORED).nonzero()[0]
    if not len(scored):
        return np.full(2, np.nan)
    own_rows = rows.take(scored)
    scores, keys = weights[own_rows, :2], song.ids.take(scored) << 32 | own_rows
    for at in _negated(song, roles):
        place = scored.searchsorted(at)
        valence, arousal = scores[place].tolist()
        scores[place] = builtin.negated(valence, arousal)
        keys[place] *= -1
    ordered = np.sort(keys)
    each = (ordered.searchsorted(keys, "right") - ordered.searchsorted(keys)) ** -0.5
    return each.dot(scores) / each.sum()


def _negated(song: Tokens, roles: Array) -> Iterator[int]:
    """The places of the scored words that a negation reaches."""
    if negations := (roles == builtin.NEGATOR).nonzero()[0].tolist():
        roles[song.kinds >= BREAK] = builtin.BOUNDARY
        stops = roles.tolist()
        for at in negations:
            for then in range(at + 1, at + 1 + NEGATION_REACH):
                if stops[then]:
                    if stops[then] == builtin.SCORED:
                        yield then
                    break
