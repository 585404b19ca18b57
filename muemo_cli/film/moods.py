"""The former home of `raters.moods`."""

from muemo_cli.raters.moods import MOODS, SHARE_COLUMNS, SYNONYMS, with_shares, words

__all__ = ["MOODS", "SHARE_COLUMNS", "SYNONYMS", "with_shares", "words"]
