"""From songs' lines to their numbers, many songs at a time."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.features.lyrics import builtin
from muemo_cli.features.lyrics.dictionary import Dictionary
from muemo_cli.features.lyrics.matching import Matcher
from muemo_cli.features.lyrics.vocabulary import (
    BREAK,
    CHINESE,
    KANA,
    KINDS,
    LATIN,
    NUMBER,
    OTHER_SCRIPT,
    SYMBOL,
    Vocabulary,
)

NEGATION_REACH = 3
"""A negation turns the next scored word, if that is at most this many words on, in the same clause."""

_KNOWN_ENGLISH, _KNOWN_CHINESE = 0.5, 0.25
_MIXED_FROM = 0.1
_MAX_VOCABULARY = 300_000


class Tokens(NamedTuple):
    """Several songs, or stretches of songs, as one run of tokens."""

    ids: Array
    kinds: Array
    owners: Array
    """The song that each token is in."""
    tally: Array
    """The number of tokens, songs by kinds."""
    words: Array
    """The number of words in each song."""

    def per_song(self, weights: Array) -> Array:
        """Each song's sum of one number per token."""
        return np.bincount(self.owners, weights, len(self.words))

    def known_share(self, rows: Array) -> Array:
        """The share of each song's words that a matcher found."""
        return ratio(self.per_song((rows > 0) & (self.kinds < BREAK)), self.words)


class Measurer:
    """Measures songs. It remembers the words that it has met, so it gets faster as it goes."""

    def __init__(self, dictionaries: Sequence[Dictionary], *, with_builtin: bool = True) -> None:
        self._dictionaries, self._with_builtin = dictionaries, with_builtin
        self._forget()

    def _forget(self) -> None:
        self.vocabulary = vocabulary = Vocabulary()
        self._own = [Matcher(dictionary, vocabulary) for dictionary in self._dictionaries]
        self._builtin = cache(lambda chinese: Matcher(builtin.Builtin(with_chinese=chinese), vocabulary))

    def tokens(self, songs: Sequence[Sequence[str]]) -> Tokens:
        """The tokens of each song's lines, valid until the next call."""
        if len(self.vocabulary) > _MAX_VOCABULARY:
            self._forget()
        ids, owners = self.vocabulary.encode(songs)
        kinds = self.vocabulary.kinds[ids]
        tally = np.bincount(owners * KINDS + kinds, minlength=len(songs) * KINDS).reshape(-1, KINDS)
        return Tokens(ids, kinds, owners, tally, tally[:, :BREAK].sum(axis=1))

    def languages(self, songs: Tokens) -> list[str | None]:
        """`en`, `zh` or `mixed` for each song; None for any other language."""
        known = np.bincount(songs.owners * KINDS + songs.kinds, self.vocabulary.known[songs.ids], songs.tally.size)
        return list(map(_language, songs.tally.tolist(), known.reshape(-1, KINDS).tolist()))

    def own_dictionary_fits(self, songs: Tokens) -> Array:
        """Where one of the user's dictionaries knows so many of the words that it must be for their language."""
        shares = [songs.known_share(own.match(songs.ids)) for own in self._own]
        return np.max([np.zeros(len(songs.words)), *shares], axis=0) >= _KNOWN_ENGLISH

    def measure(self, songs: Tokens, supported: Sequence[bool]) -> Array:
        """The values, songs by columns. Those of the built-in dictionaries need a `supported` language."""
        size, words = len(songs.words), songs.words[:, None]
        parts = [_text_values(songs)]
        if self._with_builtin:
            matcher = self._builtin(bool(songs.tally[:, CHINESE].any()))
            rows = matcher.match(songs.ids)
            values = ratio(matcher.totals(rows, songs.owners, size), words)
            values[:, :2], values[:, 2] = _scores(songs, rows, matcher.weights), songs.known_share(rows)
            parts.append(np.where(np.array(supported)[:, None], values, np.nan))
        for matcher in self._own:
            rows = matcher.match(songs.ids)
            # Rounded, since weights are summed in an order that depends on the other songs.
            totals = matcher.totals(rows, songs.owners, size).round(9)
            parts.append(ratio(*np.hsplit(totals, 2)) if matcher.dictionary.averaged else ratio(totals, words))
            parts.append(songs.known_share(rows))
        return np.column_stack(parts)


def _language(tally: list[int], known: Sequence[float]) -> str | None:
    lettered = sum(tally[:NUMBER])
    if tally[KANA] > 0.2 * (tally[KANA] + tally[CHINESE]) and tally[KANA] > 0.1 * lettered:
        return None
    if not lettered or tally[OTHER_SCRIPT] > 0.3 * lettered:
        return None
    if tally[LATIN] >= tally[CHINESE]:
        if known[LATIN] < _KNOWN_ENGLISH * tally[LATIN]:
            return None
        return "mixed" if tally[CHINESE] >= _MIXED_FROM * lettered else "en"
    if known[CHINESE] < _KNOWN_CHINESE * tally[CHINESE]:
        return None
    return "mixed" if tally[LATIN] >= _MIXED_FROM * lettered else "zh"


def _text_values(songs: Tokens) -> Array:
    """The columns of `text_features`."""
    words, marks = songs.words, songs.tally[:, SYMBOL:]
    # With each token number read as a character, words and lines can be split and compared as strings.
    text = str(songs.ids[songs.kinds <= BREAK].astype("<u4").data, "utf-32-le", "surrogatepass")
    ends = (words + songs.tally[:, BREAK]).cumsum().tolist()
    sung = [list(filter(None, text[start:end].split("\0"))) for start, end in pairwise([0, *ends])]
    lines, new_lines = np.array([(len(one), len(set(one))) for one in sung]).T
    pairs = np.sort((songs.owners << 32 | songs.ids)[songs.kinds < BREAK])
    different = np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=len(words))
    shares = ratio([songs.tally[:, LATIN], different], words)
    rates = ratio([marks.sum(axis=1), *marks.T[1:]], words)
    return np.column_stack([words, lines, ratio(words, lines), *shares, ratio(lines - new_lines, lines), *rates])


def _scores(songs: Tokens, rows: Array, weights: Array) -> Array:
    """Each song's mean valence and arousal. A word sung n times weighs as much as √n different ones."""
    roles = np.where(songs.kinds < BREAK, weights[:, builtin.ROLE].take(rows), builtin.BOUNDARY)
    places = (roles > 0).nonzero()[0]
    roles = roles.take(places)
    scored = roles == builtin.SCORED
    negated = ((np.roll(roles, 1) == builtin.NEGATOR) & (places - np.roll(places, 1) <= NEGATION_REACH))[scored]
    places = places[scored]
    rows, owners = rows.take(places), songs.owners.take(places)
    scores = weights[rows, :2].T
    scores = np.where(negated, builtin.negated(*scores), scores)
    keys = ((owners << 24 | songs.ids.take(places)) << 24 | rows) << 1 | negated
    _, which, times = np.unique(keys, return_inverse=True, return_counts=True)
    each = times.take(which) ** -0.5
    *sums, total = (np.bincount(owners, values, len(songs.words)) for values in (*(each * scores), each))
    return ratio(sums, total).T
