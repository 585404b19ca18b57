"""Whose recording each input is, and the path patterns that gather one file per signal into one recording."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.tables.rows import Source, as_text

_FIELDS = ("participant", "signal", "trial", "id")
_FIELD = re.compile(r"\{(\w*)\}")


@dataclass(frozen=True)
class Session(Source):
    """One recording. `path` is the first of its files."""

    participant: str
    excerpt: str | None = None
    trial: str | None = None
    signals: tuple[tuple[str, Path, int], ...] = ()
    """With a file per signal: each one's name, path and time of last change, which a resumed run compares."""


def session_of(source: Source) -> Session:
    """A source as a session. Unless a pattern named the participant, that is the file's stem."""
    if isinstance(source, Session):
        return source
    stem = Path(re.sub(r"(?i)\.gz$", "", as_text(source.path.name))).stem
    return Session(source.id, source.path, source.kind, unicodedata.normalize("NFC", stem))


def is_pattern(path: Path) -> bool:
    """True of a path with a field, such as `{participant}`, that is not simply a file's name."""
    return _FIELD.search(str(path)) is not None and not path.exists()


class Pattern:
    """A path with fields in braces, and `*` for anything else within a name."""

    def __init__(self, path: Path) -> None:
        fixed = next((at for at, part in enumerate(path.parts) if _FIELD.search(part) or "*" in part), None)
        if fixed is None or not re.fullmatch(r"\.\w+", path.suffix):
            raise UsageError(
                f"the pattern '{path}' needs a field and an extension, as in '{{participant}}/{{signal}}.csv'"
            )
        self.path, self.folder, self.suffix = path, Path(*path.parts[:fixed]), path.suffix.lower()
        if not self.folder.is_dir():
            raise MuemoError(f"{self.folder}: there is no such folder")
        expression, seen = "", set()
        for piece in re.split(r"(\{\w*\}|\*+)", "/".join(path.parts[fixed:])):
            if not (field := _FIELD.fullmatch(piece)):
                expression += "[^/]*" if piece.startswith("*") else re.escape(unicodedata.normalize("NFC", piece))
            elif field[1] not in _FIELDS:
                raise UsageError(f"the pattern has an unknown field {piece}. {suggestion(field[1], _FIELDS)}")
            else:
                expression += f"(?P={field[1]})" if field[1] in seen else f"(?P<{field[1]}>[^/]+?)"
                seen.add(field[1])
        self.expression = re.compile(expression, re.IGNORECASE)

    def sessions(self, files: Iterable[Path]) -> list[Session]:
        """The files that match, with those that differ only in `{signal}` together."""
        groups: dict[str, list[tuple[dict[str, str], Path]]] = defaultdict(list)
        for path in sorted(files):
            below = unicodedata.normalize("NFC", as_text(path.relative_to(self.folder).as_posix()))
            if match := self.expression.fullmatch(below):
                fields = match.groupdict()
                name = "/".join(fields[key] for key in ("participant", "trial", "id") if key in fields)
                groups[name or self.folder.resolve().name].append((fields, path))
        if not groups:
            raise MuemoError(f"no file matches the pattern '{self.path}'")
        return [self._session(name, groups[name]) for name in sorted(groups, key=_natural)]

    def _session(self, name: str, files: list[tuple[dict[str, str], Path]]) -> Session:
        fields, first = files[0]
        if len({own.get("signal") for own, _ in files}) < len(files):
            raise UsageError(f"the pattern cannot tell {listing((path for _, path in files), 3)} apart; add {{trial}}")
        signals = tuple((own["signal"], path, path.stat().st_mtime_ns) for own, path in files if "signal" in own)
        participant = fields.get("participant", self.folder.resolve().name)
        return Session(name, first, "physio", participant, fields.get("id"), fields.get("trial"), signals)


def _natural(name: str) -> list[tuple[int, str]]:
    return [(int(part) if part.isascii() and part.isdigit() else -1, part) for part in re.split(r"(\d+)", name)]
