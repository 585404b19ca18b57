"""Ids: which files have them, and matching them to the way people write them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

import pyarrow as pa

from muemo_cli.errors import MuemoError, listing
from muemo_cli.kinds import SUFFIXES
from muemo_cli.tables.columns import first_column, need_column, set_column

_NOUNS = ("song", "track", "clip", "excerpt", "stimulus", "item", "music", "file", "audio", "cue")
ID_HEADERS = (
    "id",
    *(noun + gap + "id" for noun in _NOUNS for gap in ("_", "")),
    *("filename", "file_name", "file", "audio_file", "path", "number", "nro", "no_", "no", "nr"),
    *("clip", "excerpt", "stimulus", "item", "cue", "track", "name", "song", "title"),
)
"""Headers under which people put ids, the likeliest first."""

LISTENER_NOUNS = ("participant", "listener", "subject", "rater", "respondent", "annotator", "judge", "worker", "user")
LISTENER_HEADERS = tuple(noun + end for noun in LISTENER_NOUNS for end in ("", "_id", "id", "_name", "_no", "_number"))
"""Headers under which people put who listened or rated, the likeliest first."""

WORKS = ("artist", "album", "song", "artist_id", "artist_name", "album_id", "song_id", "excerpt", "stimulus")
"""Columns that tie excerpts together, the broadest first."""

_MEDIA = (*SUFFIXES["audio"], *SUFFIXES["midi"])
_EXTENSION = re.compile("(" + "|".join(re.escape(s) for suffixes in SUFFIXES.values() for s in suffixes) + ")$")


def with_id_column(table: pa.Table, id_column: str | None = None) -> pa.Table:
    """A person's table with its ids, as text, in `id`. They come from `id_column`, or from a usual header."""
    if id_column is not None:
        name = need_column(table, id_column)
    else:
        name = likeliest_id(table) or ""
        if not name:
            raise MuemoError(f"no column looks like an id ({listing(table.column_names)}); name one with --id-column")
    ids = table[name].cast(pa.string())
    return set_column(table if name == "song" else table.drop_columns(name), "id", ids)


def likeliest_id(table: pa.Table) -> str | None:
    """The column with the likeliest header, unless it gives numbered files one another's numbers, as row numbers do."""
    header = first_column(table, ID_HEADERS)
    files = next((name for name in table.column_names if names_files(table[name])), None)
    if not header or not files or files == header:
        return header or files
    ids = [cell and loose_id(cell) for cell in table[header].cast(pa.string()).to_pylist()]
    numbers = {cell for cell in ids if cell and cell.isdecimal()}
    stems = (cell and loose_id(cell).rpartition("/")[2] for cell in table[files].to_pylist()) if numbers else ids
    swapped = any(stem != own and {stem, own} <= numbers for stem, own in zip(stems, ids, strict=True))
    return files if swapped and len(table[files].unique()) >= len(set(ids)) else header


def names_files(column: pa.ChunkedArray) -> bool:
    """True if most of a column's first values are the names of audio, video or MIDI files."""
    cells = column.drop_null()[:50].to_pylist() if pa.types.is_string(column.type) else []
    return 2 * sum(cell.lower().endswith(_MEDIA) for cell in cells) > len(cells)


def unpooled_ids(table: pa.Table) -> list[str | None]:
    """Each row's id without the `source/` that `merge --stack` put before it."""
    ids = table["id"].to_pylist()
    if "source" not in table.column_names:
        return list(ids)
    sources = table["source"].to_pylist()
    return [name and name.removeprefix(f"{source}/") for name, source in zip(ids, sources, strict=True)]


def match_ids(written: Iterable[str], ids: Iterable[str], *, skip_ambiguous: bool = False) -> dict[str, str]:
    """For each id as someone wrote it, the one of `ids` that it means. Those that mean none are left out.

    Spellings are compared ever more loosely: as they are; without case, spacing, accent composition and extension;
    without leading zeros; without the folders that only one side has. A loose match never takes an id that a closer
    one has taken, and one that fits several ids is an error, unless `skip_ambiguous`.
    """
    free, waiting = set(ids), list(dict.fromkeys(written))
    found: dict[str, str] = {}
    for spelling in (str, _folded, _bare, loose_id):
        index = _index(free, spelling)
        found |= _unique({name: index.get(spelling(name), []) for name in waiting}, skip_ambiguous)
        free -= set(found.values())
        waiting = [name for name in waiting if name not in found]
        if not waiting or not free:
            return found
    index = _index(free, lambda name: loose_id(name).rpartition("/")[2])
    nested = _unique(
        {
            name: [other for other in index.get(loose_id(name).rpartition("/")[2], []) if _same_tail(name, other)]
            for name in waiting
        },
        skip_ambiguous,
    )
    for target, names in _index(nested, nested.__getitem__).items():
        if len({loose_id(name) for name in names}) > 1 and not skip_ambiguous:
            raise MuemoError(f"{listing(names)} could each mean the id '{target}'; use --root so that ids keep folders")
    return found | nested


def _index(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for name in sorted(names):
        index[key(name)].append(name)
    return index


def _unique(candidates: dict[str, list[str]], skip_ambiguous: bool) -> dict[str, str]:
    for name, options in candidates.items():
        if len(options) > 1 and not skip_ambiguous:
            raise MuemoError(f"'{name}' could mean any of the ids {listing(options)}; write it in full")
    return {name: options[0] for name, options in candidates.items() if options}


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split())


def _bare(name: str) -> str:
    """Without its extension, or the `.low` of MTG-Jamendo's smaller copies, such as `948.low.mp3`."""
    return re.sub(r"(?<=\d)\.low$", "", _EXTENSION.sub("", _folded(name)))


def loose_id(name: str) -> str:
    """An id without its case, spacing, accent composition, extension and leading zeros."""
    return re.sub(r"(^|/)0*(\d+?)(?:\.0)?$", r"\1\2", _bare(name))


def _same_tail(one: str, other: str) -> bool:
    one, other = "/" + loose_id(one), "/" + loose_id(other)
    return one.endswith(other) or other.endswith(one)
