"""The named sets of audio features. Each is a module here that defines `SET`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module

from muemo_cli.arrays import Array
from muemo_cli.audio.clip import Clip
from muemo_cli.errors import UsageError, suggestion
from muemo_cli.tables.registry import Feature

SET_NAMES = ("emotion", "mir12", "mir39", "librosa", "essentia")


@dataclass(frozen=True)
class FeatureSet:
    """Features that are measured together."""

    name: str
    version: int
    """Raised whenever a value changes, so that old models and half-done jobs are not mixed with new values."""
    features: Sequence[Feature]
    measure: Callable[[Clip], Array]
    """One value per feature, NaN where undefined. Raises `Unmeasurable` for a silent or short clip."""
    piece_seconds: float | None = None
    """If set, a long excerpt is measured in pieces of about this length, which are averaged."""
    max_seconds: float = 1800.0
    """Otherwise, the longest excerpt that the set will hold in memory."""


def feature_set(name: str) -> FeatureSet:
    """The set called `name`."""
    if name not in SET_NAMES:
        raise UsageError(f"there is no feature set '{name}'. {suggestion(name, SET_NAMES)}")
    found: FeatureSet = import_module(f"{__name__}.{name}").SET
    return found
