"""Many songs as one input. A song takes less time to measure than to hand to a worker, so thousands go in bundles."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from muemo_cli.errors import MuemoError, cause
from muemo_cli.features.lyrics.cleaning import Song
from muemo_cli.features.lyrics.extractor import Cell, LyricsExtractor, read_song
from muemo_cli.features.lyrics.lrc import MAX_CHARACTERS
from muemo_cli.tables.rows import Rows, Source, as_text

BUNDLED_FROM = 1000
_SIZE = 100


class Member(NamedTuple):
    """One song of a bundle."""

    id: str
    path: str
    text: str | None
    stamp: tuple[int, int] | None
    """Its file's size and time, so that a resumed run sees a change."""


@dataclass(frozen=True)
class Bundle(Source):
    """Some songs, under the id and path of the first."""

    members: tuple[Member, ...] = ()


def bundled(sources: Sequence[Source], stamp: Callable[[Path], tuple[int, int] | None]) -> list[Source]:
    """The sources in bundles, in their order. `stamp` gives a file's size and time."""
    members = [
        Member(one.id, str(one.path), one.text, None)
        if isinstance(one, Cell)
        else Member(one.id, str(one.path), None, stamp(one.path))
        for one in sources
    ]
    starts = range(0, len(sources), _SIZE)
    return [Bundle(sources[at].id, sources[at].path, "lyrics", tuple(members[at : at + _SIZE])) for at in starts]


@dataclass(frozen=True)
class BundleExtractor:
    """Gives the rows that `extractor` gives for each song of a bundle."""

    extractor: LyricsExtractor

    def __call__(self, bundle: Source) -> Rows:
        assert isinstance(bundle, Bundle)
        names = self.extractor.names
        results = [rows for group in _groups(bundle.members) for rows in self._rows(group)]
        sizes = [len(rows.values) for rows in results]
        fields: dict[str, Sequence[Any]] = {
            "id": [one.id for one, size in zip(bundle.members, sizes, strict=True) for _ in range(size)],
            "path": [as_text(one.path) for one, size in zip(bundle.members, sizes, strict=True) for _ in range(size)],
        }
        for name in dict.fromkeys(name for rows in results for name in rows.fields):
            fields[name] = [cell for rows in results for cell in rows.fields.get(name) or [None] * len(rows.values)]
        blank = np.full((1, len(names)), np.nan)
        return Rows(
            names, np.concatenate([blank if "error" in rows.fields else rows.values for rows in results]), fields
        )

    def _rows(self, songs: list[tuple[str, Song | Rows]]) -> list[Rows]:
        """Each song's rows. One that fails does not take the others with it."""
        good = [(name, song) for name, song in songs if isinstance(song, Song)]
        try:
            measured = iter(self.extractor.rows(good) if good else ())
        except MuemoError as error:
            return [self._rows([song])[0] for song in songs] if len(songs) > 1 else [Rows.failure(str(error))]
        return [song if isinstance(song, Rows) else next(measured) for _, song in songs]


def _groups(members: Sequence[Member]) -> Iterator[list[tuple[str, Song | Rows]]]:
    """The songs, or their failures, in groups that are small enough to measure at once."""
    group: list[tuple[str, Song | Rows]] = []
    size = 0
    for member in members:
        try:
            song = read_song(member.path, member.text)
            size += len("".join(song.lines()))
            group.append((member.id, song))
        except (MuemoError, OSError) as error:
            group.append((member.id, Rows.failure(cause(error))))
        if size > MAX_CHARACTERS:
            yield group
            group, size = [], 0
    yield group
