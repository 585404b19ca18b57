"""Many songs as one input. A song takes less time to measure than to hand to a worker, so thousands go in bundles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from muemo_cli.errors import MuemoError
from muemo_cli.lyrics.cleaning import Song
from muemo_cli.lyrics.extractor import Cell, LyricsExtractor, read_song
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
        blocks: list[Any] = []
        records: list[dict[str, Any]] = []
        for member, song in zip(bundle.members, list(map(_read, bundle.members)), strict=True):
            rows = self._rows(member, song)
            blocks.append(rows.values if len(rows.names) else np.full((len(rows.values), len(names)), np.nan))
            own = {"id": member.id, "path": as_text(member.path)}
            records += [
                own | dict(zip(rows.fields, cells, strict=True)) for cells in zip(*rows.fields.values(), strict=True)
            ]
        fields = dict.fromkeys(name for record in records for name in record)
        return Rows(names, np.concatenate(blocks), {name: [one.get(name) for one in records] for name in fields})

    def _rows(self, member: Member, song: Song | Rows) -> Rows:
        try:
            return song if isinstance(song, Rows) else self.extractor.rows(member.id, song)
        except MuemoError as error:
            return Rows.failure(str(error))


def _read(member: Member) -> Song | Rows:
    try:
        return read_song(member.path, member.text)
    except (MuemoError, OSError) as error:
        return Rows.failure(getattr(error, "strerror", None) or str(error))
