"""Finding the files that a command was given, and naming them."""

import os
import re
import sys
import unicodedata
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa

from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.kinds import SUFFIXES
from muemo_cli.tables.files import PathLike, check_output, decode_text
from muemo_cli.tables.read import is_table_path, read_table
from muemo_cli.tables.rows import Source, as_text

Paths = PathLike | Iterable[PathLike]
"""A file or folder, or several."""

AUDIBLE = {kind: SUFFIXES[kind] for kind in ("audio", "midi")}
MAX_LIST_BYTES = 2**29
# LICENSE-MIT.txt is paperwork, but "License to Kill.txt" is a song.
_PAPERWORK = re.compile(
    r"(read_?me([._ -].*)?|(licen[cs]e|copying|changelog|requirements)([._ -](cc[\w.-]*|[a-z]{1,6}[-.\d]*))?)\.txt",
    re.IGNORECASE,
)


def as_paths(paths: Paths) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def given_table(inputs: Paths | pa.Table) -> pa.Table | None:
    """The table that `inputs` is or names; None if they are media files."""
    if isinstance(inputs, pa.Table):
        return read_table(inputs)
    paths = as_paths(inputs)
    if not any(is_table_path(path) for path in paths):
        return None
    if len(paths) > 1:
        raise UsageError("give either one table or media files; `muemo merge` joins tables")
    return read_table(paths[0])


def audible_sources(paths: Paths, options: BatchOptions) -> list[Source]:
    """The inputs that have a sound."""
    from muemo_cli.features.audio.job import recordings_first

    return recordings_first(find_sources(paths, AUDIBLE, options))


def find_sources(paths: Paths, suffixes: Mapping[str, Sequence[str]], options: BatchOptions) -> list[Source]:
    """The inputs, in order of id. `suffixes` gives the extensions of each kind that is wanted.

    Folders are searched for those extensions. A file named by itself is always an input, of the first kind if its
    extension says nothing, so that it gets a row even when it is missing or unreadable.
    """
    named = as_paths(paths) + listed_paths(options.files_from)
    if not named:
        raise UsageError("name at least one file or folder, or give a list of them with --files-from")
    if Path("-") in named:
        raise UsageError("media cannot be read from standard input; for a list of names, use --files-from -")
    kinds = {suffix: kind for kind, endings in reversed(list(suffixes.items())) for suffix in endings}
    found: dict[str, Source] = {}
    for given in named:
        folder = os.path.isdir(given)
        for below in _walk(given) if folder else [given.name]:
            suffix = _suffix(below, kinds)
            if suffix in kinds or not folder:
                path = given / below if folder else given
                kind = kinds.get(suffix) or next(iter(suffixes))
                found.setdefault(os.path.abspath(path), Source(_id(path, below, suffix, options), path, kind))
    if not found:
        wanted = listing((suffix for kind in suffixes.values() for suffix in kind[:4]), 16)
        raise MuemoError(f"found nothing to read in {listing(named)}; muemo looks for files such as {wanted}")
    if output := options.output:
        check_output(Path(output), (source.path for source in found.values()))
    return sorted(found.values(), key=lambda source: (source.id, str(source.path)))


def listed_paths(source: PathLike | Sequence[PathLike] | None) -> list[Path]:
    """The paths in a file or on standard input (`-`), one per line or NUL-separated. A list passes through."""
    if not isinstance(source, str | os.PathLike):
        return as_paths(source or [])
    piped = str(source) == "-"
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("--files-from - expects a list of names, as in `find . -name '*.wav' | muemo ...`")
    with nullcontext(sys.stdin.buffer) if piped else open(source, "rb") as file:
        data = file.read(MAX_LIST_BYTES + 1)
    where = "standard input" if piped else source
    if len(data) > MAX_LIST_BYTES:
        raise MuemoError(f"{where}: a list of files may be up to {MAX_LIST_BYTES >> 20} MiB; split it")
    # Names are bytes, and need not be valid text. Only a byte-order mark says that an editor has saved them.
    marked = data.startswith((BOM_UTF8, BOM_UTF16_LE, BOM_UTF16_BE))
    text = decode_text(data) if marked else os.fsdecode(data)
    if "\0" in text:
        if re.search(r"[\x01-\x08]", text):
            raise MuemoError(f"{where} is not a list of files; name media files without --files-from")
        names = text.split("\0")
    else:
        names = [_as_typed(line) for line in re.split(r"[\r\n]", text)]
    if not any(names):
        raise MuemoError(f"{where} lists no files" + "; the command before this one probably failed" * piped)
    return [Path(name) for name in names if name]


def _as_typed(line: str) -> str:
    """A line without the spaces or quotes around it, unless they are part of a file's name."""
    bare = re.sub(r'^"(.*)"$', r"\1", line.strip())
    return line if bare == line or os.path.lexists(line) else bare


def refuse_shared_ids(sources: Iterable[Source]) -> None:
    """Stop if two files of one kind have one id, since their rows could not be told apart."""
    paths = defaultdict(list)
    for source in sources:
        paths[source.kind, source.id].append(source.path)
    for (_, name), same in paths.items():
        if len(same) > 1:
            raise UsageError(
                f"{listing(map(as_text, same), 3)} would share the id '{name}'; use --id path, or name only one"
            )


def _walk(folder: Path) -> Iterator[str]:
    """The path below `folder` of every file that is not hidden. Links are followed, unless they lead back up."""

    def visit(here: str, prefix: str, above: frozenset[Path]) -> Iterator[str]:
        real = Path(os.path.realpath(here))
        if real in above:
            return
        with os.scandir(here) as scan:
            entries = [entry for entry in scan if not entry.name.startswith(".") and entry.name != "__MACOSX"]
        for entry in entries:
            linked = entry.is_symlink()
            if os.path.isdir(entry) if linked else entry.is_dir():
                yield from visit(entry.path, f"{prefix}{entry.name}/", above | {real, *real.parents})
            elif (linked or entry.is_file()) and not _PAPERWORK.fullmatch(entry.name):
                yield prefix + entry.name

    return visit(str(folder), "", frozenset())


def _suffix(name: str, known: Container[str]) -> str:
    """A name's extension in lower case: its last two, such as .edf.gz, if those are known together."""
    stem, last = os.path.splitext(name.lower())
    both = os.path.splitext(stem)[1] + last
    return both if both in known else last


def _id(path: Path, below: str, suffix: str, options: BatchOptions) -> str:
    if (root := options.root) is not None:
        whole, base = os.path.abspath(path), os.path.join(os.path.abspath(root), "")
        if not whole.startswith(base):
            raise UsageError(f"{path} is not below --root {root}")
        below = whole.removeprefix(base).replace(os.sep, "/")
    elif options.id == "path":
        below = path.as_posix()
    name = below if options.id == "path" else below[: len(below) - len(suffix)]
    return unicodedata.normalize("NFC", as_text(name))
