"""The decorator for loops that NumPy cannot express, and a place for numba to keep what it compiles."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def ensure_cache() -> None:
    """Where home is read-only, as on some clusters, have numba use a private temporary folder.

    librosa cannot even be imported unless numba has somewhere to write.
    """
    if numba.config.CACHE_DIR or not hasattr(os, "getuid"):
        return
    usual = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()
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
