"""The `lyrics_*` columns."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from muemo_cli.tables.registry import Feature

VERSION = 1
"""Raised whenever the cleaning, the built-in dictionaries or a definition changes a value."""

DATA = Path(__file__).with_name("data")

PUNCTUATION = {
    "period": ".。",
    "comma": ",、",
    "colon": ":;",
    "question_mark": "?",
    "exclamation_mark": "!",
    "dash": "-–—~",
    "quote": '"“”„«»「」『』《》',
    "bracket": "()[]{}【】",
}
"""The marks of each kind, after full-width forms have become plain ones."""


class Category(NamedTuple):
    """A category of the built-in dictionaries. Its words also count in `parent`."""

    parent: str
    meaning: str


@cache
def categories() -> dict[str, Category]:
    """The categories that the built-in dictionaries share, by name."""
    rows = (line.split("\t") for line in (DATA / "categories.tsv").read_text(encoding="utf-8").splitlines())
    return {name: Category(parent, meaning) for name, parent, meaning in rows}


def text_features() -> list[Feature]:
    """The columns that need no dictionary."""
    return [
        _feature("word_count", "words", "Words sung, repeats included", "counts"),
        _feature("line_count", "lines", "Lines sung, repeats included", "counts"),
        _feature("words_per_line", "words", "Mean length of a line", "counts"),
        _feature("latin_share", "share of words", "Words in Latin letters", "counts"),
        _feature("type_token_ratio", "ratio", "Different words over all words", "repetition"),
        _feature("repetition", "share of lines", "Lines that repeat an earlier line word for word", "repetition"),
        _feature("punctuation", "per word", "Punctuation marks and symbols of any kind", "punctuation"),
        *(
            _feature(f"punctuation_{name}", "per word", f"The marks {' '.join(marks)}", "punctuation")
            for name, marks in PUNCTUATION.items()
        ),
    ]


def builtin_features() -> list[Feature]:
    """The columns from the built-in dictionaries."""
    return [
        _feature("valence", "-1 to 1", "Weighted mean pleasantness of the scored words, after negation", "word scores"),
        _feature("arousal", "-1 to 1", "Weighted mean excitement of the scored words, after negation", "word scores"),
        _feature("coverage", "share of words", "Words that the built-in dictionaries know", "counts"),
        *(_feature(name, "share of words", one.meaning, "word categories") for name, one in categories().items()),
    ]


def _feature(name: str, unit: str, meaning: str, family: str) -> Feature:
    return Feature(f"lyrics_{name}", unit, meaning, "words", family)
