"""From the options to the work of measuring lyrics."""

from collections.abc import Mapping, Sequence
from typing import Any

from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.features.lyrics.features import VERSION, builtin_features, text_features
from muemo_cli.messages import log
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.labels import read_segments, spans_by_id
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Job, Source
from muemo_cli.tables.times import check_window

LANGUAGES = ("auto", "en", "zh", "other")


def job(
    sources: Sequence[Source],
    *,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    dictionaries: Sequence[PathLike | Mapping[str, str]] = (),
    builtin: bool = True,
    language: str = "auto",
    version: int = VERSION,
) -> Job:
    """The work of measuring `sources`. A dictionary is a path, or its record from an earlier job's settings."""
    from muemo_cli.features.lyrics.extractor import LyricsExtractor
    from muemo_cli.features.lyrics.own_dictionaries import load_dictionaries

    if version != VERSION:
        raise MuemoError("the model's lyric features were defined differently in its version of muemo; train it again")
    if language not in LANGUAGES:
        raise UsageError(f"--language '{language}' is unknown. {suggestion(language, LANGUAGES)}")
    check_window(window, hop)
    own = load_dictionaries(dictionaries, [feature.name for feature in features()])
    names = [feature.name for feature in (features() if builtin else text_features())]
    names += [column for one in own for column in one.columns]
    spans = None if segments is None else spans_by_id(read_segments(segments, id_column), (s.id for s in sources))
    extractor = LyricsExtractor(tuple(names), [one.dictionary for one in own], builtin, language, window, hop, spans)
    settings = {"window": window, "hop": hop, "builtin": builtin, "language": language, "version": VERSION}
    return Job(sources, extractor, settings | {"dictionaries": [dict(one.record) for one in own]})


def features() -> list[Feature]:
    """Every lyric feature but those of the user's dictionaries."""
    return [*text_features(), *builtin_features()]


def self_contained(settings: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """A job's settings with the dictionaries behind `columns` inside them, for a model to work without their files."""
    from muemo_cli.features.lyrics.own_dictionaries import with_content

    needed = [
        with_content(record)
        for record in settings["dictionaries"]
        if any(column.startswith(f"lyrics_{record['name']}_") for column in columns)
    ]
    if copied := [record["name"] for record in needed if "content" in record]:
        log.warning("the model holds a copy of the dictionary %s; mind its licence if you share it", listing(copied))
    return {**settings, "dictionaries": needed}
