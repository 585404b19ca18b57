"""Finding the files that a command was given, and naming them."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.tables.files import PathLike, check_output
from muemo_cli.tables.rows import Source, as_text

Paths = PathLike | Iterable[PathLike]
"""A file or folder, or several."""

_PAPERWORK = re.compile(r"(read_?me|licen[cs]e|copying|changelog|requirements)([._ -].*)?\.txt", re.IGNORECASE)


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def find_sources(paths: Paths, suffixes: Mapping[str, Sequence[str]], options: BatchOptions) -> list[Source]:
    """The inputs, in order of id. `suffixes` gives the extensions of each kind that is wanted.

    Folders are searched for those extensions. A file named by itself is always an input, of the first kind if its
    extension says nothing, so that it gets a row even when it is missing or unreadable.
    """
    if options.get("id", "name") not in ("name", "path"):
        raise UsageError("--id must be 'name' or 'path'")
    found: dict[str, Source] = {}
    named = as_paths(paths)
    if not named:
        raise UsageError("name at least one file or folder")
    for given in named:
        folder = given.is_dir()
        for path in _walk(given) if folder else [given]:
            kind, suffix = _kind(path.name, suffixes)
            if kind or not folder:
                name = _id(path, suffix, given if folder else path.parent, options)
                found.setdefault(os.path.abspath(path), Source(name, path, kind or next(iter(suffixes))))
    if not found:
        wanted = listing((suffix for kind in suffixes.values() for suffix in kind[:4]), 16)
        raise MuemoError(f"found nothing to read in {listing(named)}; muemo looks for files such as {wanted}")
    if output := options.get("output"):
        check_output(Path(output), (source.path for source in found.values()))
    return sorted(found.values(), key=lambda source: (source.id, str(source.path)))


def refuse_shared_ids(sources: Iterable[Source]) -> None:
    """Stop if two files of one kind have one id, since their rows could not be told apart."""
    paths = defaultdict(list)
    for source in sources:
        paths[source.kind, source.id].append(as_text(source.path))
    for (_, name), same in paths.items():
        if len(same) > 1:
            raise UsageError(f"{listing(same, 3)} would share the id '{name}'; use --id path, or name only one")


def _walk(folder: Path) -> Iterator[Path]:
    """Every file below a folder that is not hidden. Links are followed, except in circles."""

    def visit(here: Path, above: frozenset[str]) -> Iterator[Path]:
        real = os.path.realpath(here)
        if real in above:
            return
        with os.scandir(here) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".") and entry.name != "__MACOSX"]
        for entry in entries:
            if os.path.isdir(entry):
                yield from visit(Path(entry), above | {real})
            elif not _PAPERWORK.fullmatch(entry.name):
                yield Path(entry)

    return visit(folder, frozenset())


def _kind(name: str, suffixes: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """A file's kind (empty if it has none of the extensions), and its extension."""
    lower = name.lower()
    for kind, endings in suffixes.items():
        if lower.endswith(tuple(endings)):
            return kind, max((ending for ending in endings if lower.endswith(ending)), key=len)
    return "", Path(name).suffix


def _id(path: Path, suffix: str, base: Path, options: BatchOptions) -> str:
    root = options.get("root")
    if root is not None:
        try:
            path = Path(os.path.abspath(path)).relative_to(os.path.abspath(root))
        except ValueError:
            raise UsageError(f"{path} is not below --root {root}") from None
    name = path.as_posix()
    if options.get("id") != "path":
        name = name if root is not None else path.relative_to(base).as_posix()
        name = name[: len(name) - len(suffix)]
    return unicodedata.normalize("NFC", as_text(name))
