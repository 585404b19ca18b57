"""The decorator for loops that NumPy cannot express, and a place for numba to keep what it compiles."""

import gc
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba
from numba.core import event

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


class _OneProcessAtATime(event.Listener):
    """Extends numba's compiler lock to every process that shares its cache, through a lock file in that cache.

    Two processes that compile one of librosa's gufuncs at once can each save half of it. The halves do not fit, and
    every later run that loads them crashes.
    """

    def __init__(self) -> None:
        self._threads, self._depth, self._file = threading.RLock(), 0, ExitStack()

    def on_start(self, _: event.Event) -> None:
        self._threads.acquire()
        self._depth += 1
        if self._depth == 1:
            with suppress(ImportError, OSError):  # Windows and some network file systems have no such locks
                import fcntl

                # Nothing is written, but NFS grants the lock only to a writer.
                fcntl.flock(self._file.enter_context(_lock_file().open("ab")), fcntl.LOCK_EX)

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self._file.close()
        self._threads.release()


@cache
def _lock_file() -> Path:
    """A file in the first folder that numba could keep librosa's code in. It tries them in this order."""
    librosa = find_spec("librosa")
    beside_librosa = Path(librosa.origin).with_name("__pycache__") if librosa and librosa.origin else None
    folders: list[str | Path | None] = [os.environ.get("NUMBA_CACHE_DIR"), beside_librosa, _user_cache() / "numba"]
    for folder in filter(None, folders):
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
            (file := Path(folder, "muemo.lock")).open("ab").close()
            return file
    raise OSError("numba has nowhere to keep code")


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()


@cache
def ensure_cache() -> None:
    """Make numba's cache safe for parallel first runs and for read-only installs."""
    event.register("numba:compiler_lock", _OneProcessAtATime())
    _find_room()


@contextmanager
def importing_librosa() -> Iterator[None]:
    """For importing librosa's functions, which on a first run compiles for a quarter of a minute.

    That makes millions of objects, so the garbage collector runs less often meanwhile. Never to run it would cost
    another 80 MB.
    """
    ensure_cache()
    usual = gc.get_threshold()
    gc.set_threshold(50_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def _find_room() -> None:
    """Where home is read-only, as on some clusters, have numba use a private temporary folder.

    librosa cannot even be imported unless numba has somewhere to write.
    """
    if os.environ.get("NUMBA_CACHE_DIR") or not hasattr(os, "getuid"):
        return
    usual = _user_cache()
    if os.access(next(folder for folder in (usual, *usual.parents) if os.path.exists(folder)), os.W_OK):
        return
    with suppress(OSError):
        folder = Path(tempfile.gettempdir()) / f"muemo-numba-{os.getuid()}"
        folder.mkdir(0o700, exist_ok=True)
        # The cache holds code, so a folder that someone else could have prepared is not used.
        private = folder.lstat().st_uid == os.getuid() and not folder.lstat().st_mode & 0o077
        os.environ["NUMBA_CACHE_DIR"] = str(folder) if private else tempfile.mkdtemp(prefix="muemo-numba-")
        numba.config.reload_config()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, keeping the code for later runs if there is anywhere to write it.

    numba notices only changes to a function's own file, so compiled functions never call one in another file.
    """
    ensure_cache()
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)
