"""The words that tell groups of songs apart."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.features.lyrics.builtin import counts_in, lookup
from muemo_cli.features.lyrics.vocabulary import NUMBER, Vocabulary
from muemo_cli.messages import count, log
from muemo_cli.tables.arrow import arrow_array
from muemo_cli.tables.columns import need_column, without_failures
from muemo_cli.tables.metadata import metadata, with_metadata

_PRIOR_SHARE = 0.1
"""The prior holds as many words as this share of the whole collection."""


@dataclass
class TopWord:
    """One word of one group."""

    group: str
    word: str
    score: float
    count: int
    """The times that it is sung in the group."""
    songs: int
    """The group's songs that have it."""


def top_words_table(table: pa.Table, by: str | None, most: int) -> pa.Table:
    """The `telling_words` of a table of cleaned `text`, for each value of the column `by`."""
    table = without_failures(table)
    groups = ["all"] * table.num_rows if by is None else table[need_column(table, by)].cast(pa.string()).to_pylist()
    rows = zip(groups, table["text"].to_pylist(), table["notes"].to_pylist(), strict=True)
    songs = [(group, text) for group, text, note in rows if group is not None and text and not note]
    if not songs:
        raise MuemoError("no song has both a group and words in English or Chinese")
    if left_out := table.num_rows - len(songs):
        log.warning("left out %s with no group, no words or another language", count(left_out, "song"))
    words = telling_words(songs, most)
    types = {"group": pa.string(), "word": pa.string(), "score": pa.float64(), "count": pa.int64(), "songs": pa.int64()}
    columns = {name: arrow_array([getattr(word, name) for word in words], kind) for name, kind in types.items()}
    return with_metadata(pa.table(columns), content="top_words", by=by, steps=metadata(table)["steps"])


def telling_words(songs: Iterable[tuple[str, str]], most: int) -> list[TopWord]:
    """The `most` highest-scoring words of each group, from pairs of a group and a song's cleaned text.

    The score is the z-score of the log-odds of a word in the group against all the others, with the whole collection
    as the prior. A word counts once per song, so one chorus cannot carry it. With a
    single group, the score is the share of songs that have the word. Grammar and sung syllables are left out.
    """
    vocabulary = Vocabulary()
    sung: dict[str, Counter[int]] = defaultdict(Counter)
    present: dict[str, Counter[int]] = defaultdict(Counter)
    sizes: Counter[str] = Counter()
    for group, text in songs:
        ids, _ = vocabulary.encode([text.split("\n")])
        words = ids[vocabulary.kinds[ids] < NUMBER].tolist()
        sung[group].update(words)
        present[group].update(set(words))
        sizes[group] += 1
    overall = sum(present.values(), Counter[int]())
    overall = Counter({one: n for one, n in overall.items() if _has_content(vocabulary.words[one])})
    total = overall.total()
    found = []
    for group in sorted(present):
        own = {one: n for one, n in present[group].items() if one in overall}
        size = sum(own.values())
        scores = {
            one: n / sizes[group] if len(present) == 1 else _z(n, size, overall[one], total) for one, n in own.items()
        }
        best = sorted((one for one in own if scores[one] > 0), key=lambda one: (-scores[one], vocabulary.words[one]))
        found += [TopWord(group, vocabulary.words[one], scores[one], sung[group][one], own[one]) for one in best[:most]]
    return found


def _has_content(word: str) -> bool:
    return not (len(word) == 1 and word.isascii()) and not counts_in(lookup(word), "function", "vocable", "assent")


def _z(own: int, size: int, overall: int, total: int) -> float:
    prior, prior_size = _PRIOR_SHARE * overall, _PRIOR_SHARE * total
    inside, outside = own + prior, overall - own + prior
    rest_inside, rest_outside = size + prior_size - inside, total - size + prior_size - outside
    if min(rest_inside, rest_outside) < 1e-9:
        return 0.0
    return math.log(inside / rest_inside * rest_outside / outside) / math.sqrt(1 / inside + 1 / outside)
