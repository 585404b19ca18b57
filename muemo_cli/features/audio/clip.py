"""A stretch of mono audio in memory, shared by the feature sets that measure it."""

from collections.abc import Callable
from typing import Any, TypeVar

import soxr

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError

T = TypeVar("T")

SILENT_RANGE = 1e-4
"""Peak to peak: wide enough for the dither in a silent 16-bit file."""


class Unmeasurable(MuemoError):
    """This stretch is silent or too short, though the rest of its file may be fine."""


class Clip:
    """Samples at their own rate, resampled at most once for each other rate."""

    def __init__(self, samples: Array, rate: int) -> None:
        self.samples, self.rate = samples, rate
        self.seconds = len(samples) / rate
        self._versions = {rate: samples}
        self._shared: dict[object, Any] = {}

    def at(self, rate: int) -> Array:
        """The samples at `rate` Hz. Callers must not change them."""
        if rate not in self._versions:
            self._versions[rate] = soxr.resample(self.samples, self.rate, rate, quality="HQ")
        return self._versions[rate]

    def shared(self, analyse: Callable[["Clip"], T]) -> T:
        """`analyse(clip)`, worked out once however many sets ask."""
        if analyse not in self._shared:
            self._shared[analyse] = analyse(self)
        result: T = self._shared[analyse]
        return result

    def require_sound(self, seconds: float) -> None:
        """Raise `Unmeasurable` if the clip is shorter than `seconds`, or silent."""
        if self.seconds < seconds:
            raise Unmeasurable(f"it is too short to measure ({self.seconds:.2f} s); the minimum is {seconds:g} s")
        if self.samples.max() - self.samples.min() < SILENT_RANGE:
            raise Unmeasurable("it is silent")
