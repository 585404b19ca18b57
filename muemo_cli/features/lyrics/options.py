"""The options of lyrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from muemo_cli.errors import UsageError, suggestion
from muemo_cli.options import Options, option

LANGUAGES = ("auto", "en", "zh", "other")


@dataclass(kw_only=True)
class LyricsOptions(Options):
    """What is counted. In a job's settings, a dictionary is its record and not its path."""

    dictionaries: str | PathLike[str] | Sequence[str | PathLike[str] | Mapping[str, str]] | None = option(
        None,
        "FILE",
        "Also count in this .dic, .dicx or table of word scores. May be repeated.",
        flags=("--dictionary",),
        kind=list[Path] | None,
    )
    builtin: bool = option(True, None, "Count in the built-in dictionaries.", flags=("--builtin/--no-builtin",))
    language: str = option("auto", "|".join(LANGUAGES), "Take every song to be in this language.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language not in LANGUAGES:
            raise UsageError(f"--language '{self.language}' is unknown. {suggestion(self.language, LANGUAGES)}")


@dataclass(kw_only=True)
class SongText(Options):
    """Where the words come from, and the views of them that take the features' place."""

    text_column: str | None = option(None, "COLUMN", "Read the songs from this column of a table.")
    show_text: bool = option(False, None, "Print the lines that the cleaning keeps.")
    top_words: bool = option(False, None, "List the most telling words of each group of --by.")
    by: str | None = option(None, "COLUMN", "The column whose values --top-words compares.")
    top: int = option(30, "N", "How many words --top-words lists for a group.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.by is not None and not self.top_words:
            raise UsageError("--by goes with --top-words")
        if self.show_text and self.top_words:
            raise UsageError("give either --show-text or --top-words")
