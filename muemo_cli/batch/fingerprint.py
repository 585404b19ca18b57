"""Digests that come out the same in every process and on every machine."""

import hashlib
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

_MOST_BYTES_READ = 2**26


def digest(data: bytes) -> bytes:
    """Sixteen bytes that stand for `data`."""
    return hashlib.blake2b(data, digest_size=16).digest()


def stamp(path: Path) -> tuple[int, int] | None:
    """A file's size and time; None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


@cache
def library_versions(names: tuple[str, ...]) -> dict[str, str]:
    """The version of each of these distributions that is installed."""
    from importlib.metadata import PackageNotFoundError, version

    found = {}
    for name in names:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def fingerprint(thing: object, *, stamps: bool = False) -> bytes:
    """A digest of a picklable object, and of the files that its `Path` members name: their contents, or `stamps`."""
    hasher = hashlib.blake2b(digest_size=16)
    pickler = _Canonical(SimpleNamespace(write=hasher.update), protocol=4)
    pickler.stamps = stamps
    pickler.fast = True  # or the bytes would depend on which equal objects are the same object
    pickler.dump(thing)
    return hasher.digest()


class _Canonical(pickle.Pickler):
    """Pickles only to be hashed: nothing ever loads the result."""

    stamps = False

    def persistent_id(self, thing: Any) -> Any:
        if isinstance(thing, set | frozenset):
            return sorted(thing, key=repr)
        if type(thing) is dict:
            return sorted(thing.items(), key=lambda item: repr(item[0]))
        if isinstance(thing, Path):
            if self.stamps:
                return str(thing.absolute()), stamp(thing)
            if not thing.is_file():
                return str(thing)
            with thing.open("rb") as file:
                return thing.stat().st_size, digest(file.read(_MOST_BYTES_READ))
        return None
