"""A stretch of mono audio in memory, shared by the feature sets that measure it."""

import soxr

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError


class Unmeasurable(MuemoError):
    """This stretch is silent or too short, though the rest of its file may be fine."""


class Clip:
    """Samples at their own rate, resampled at most once for each other rate."""

    def __init__(self, samples: Array, rate: int) -> None:
        self.samples, self.rate = samples, rate
        self.seconds = len(samples) / rate
        self._versions = {rate: samples}

    def at(self, rate: int) -> Array:
        """The samples at `rate` Hz. Callers must not change them."""
        if rate not in self._versions:
            self._versions[rate] = soxr.resample(self.samples, self.rate, rate, quality="HQ")
        return self._versions[rate]
