"""The decorator for loops that NumPy cannot express."""

from collections.abc import Callable
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, keeping the code beside the package or in the user's cache if either is writable.

    numba notices only changes to a function's own file, so compiled functions never call one in another file.
    """
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)
