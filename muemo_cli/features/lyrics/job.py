"""From the options to the work of measuring lyrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.cuts import segment_spans
from muemo_cli.features.encoders.encoder import LIBRARIES, Encoders, as_encoders, recorded_in_settings
from muemo_cli.features.lyrics.features import VERSION, builtin_features, text_features
from muemo_cli.features.lyrics.options import LyricsOptions
from muemo_cli.features.options import Cuts
from muemo_cli.messages import log
from muemo_cli.options import keywords
from muemo_cli.tables.arrow import arrow_array
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Job, Source


@keywords
def job(
    sources: Sequence[Source], *, cuts: Cuts, lyrics: LyricsOptions, encoders: Encoders = (), version: int = VERSION
) -> Job:
    """The work of measuring `sources`. `version` is that of the features that a model was trained on."""
    from muemo_cli.features.lyrics.extractor import LyricsExtractor
    from muemo_cli.features.lyrics.own_dictionaries import load_dictionaries

    if version != VERSION:
        raise MuemoError("the model's lyric features were defined differently in its version of muemo; train it again")
    given = [lyrics.dictionaries] if isinstance(lyrics.dictionaries, str | PathLike) else lyrics.dictionaries or []
    own = load_dictionaries(given, [feature.name for feature in features()])
    names = [feature.name for feature in (features() if lyrics.builtin else text_features())]
    names += [column for one in own for column in one.columns]
    dictionaries, spans = [one.dictionary for one in own], segment_spans(sources, cuts)
    extractor = LyricsExtractor(
        tuple(names), dictionaries, lyrics.builtin, lyrics.language, cuts.window, cuts.hop, spans
    )
    settings: dict[str, Any] = {"window": cuts.window, "hop": cuts.hop, "builtin": lyrics.builtin}
    settings |= {"language": lyrics.language, "version": VERSION, "dictionaries": [dict(one.record) for one in own]}
    if not (pretrained := as_encoders(encoders)):
        return Job(sources, extractor, settings)
    from muemo_cli.features.lyrics.embedding import EmbeddingExtractor

    settings |= recorded_in_settings(pretrained)
    return Job(sources, EmbeddingExtractor.of(extractor, pretrained), settings, LIBRARIES)


def text_job(measuring: Job) -> Job:
    """The same job, giving each row's cleaned `text` in place of its features."""
    extractor: Any = measuring.extractor
    return Job(
        measuring.sources, replace(extractor, names=(), with_text=True), measuring.settings | {"show_text": True}
    )


def features() -> list[Feature]:
    """Every lyric feature but those of the user's dictionaries."""
    return [*text_features(), *builtin_features()]


def describe(path: Path) -> pa.Table:
    """What `show` prints: a dictionary's categories, or a song's lines as they are counted."""
    from muemo_cli.features.lyrics.extractor import read_song
    from muemo_cli.features.lyrics.own_dictionaries import load_dictionaries

    if path.name.lower().removesuffix(".gz").endswith((".dic", ".dicx")):
        dictionary = load_dictionaries([path], [])[0].dictionary
        entries = Counter(at for entry in [*dictionary.words.values(), *dictionary.phrases.values()] for at, _ in entry)
        sizes = [entries[at] for at in range(len(dictionary.columns))]
        return pa.table({"category": arrow_array(dictionary.columns), "entries": arrow_array(sizes)})
    song = read_song(Source(path.stem, path, "lyrics"))
    if song.reason:
        raise MuemoError(song.reason)
    times = {"start": arrow_array([start for start, _ in song.timed()])} if song.timed() else {}
    lines = [line for _, line in song.timed()] or song.lines()
    return pa.table(times | {"line": arrow_array(lines)})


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
