"""What a CNN learns from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.learn.folds import stratified_folds

_HELD_BACK_ONE_IN = 7


@dataclass(frozen=True)
class Examples:
    """Labelled excerpts. Splits are made between excerpts, so the windows of one are never on both sides."""

    windows: Sequence[Sequence[Array]]
    """For each excerpt, its windows of a log-mel strip."""
    y: Array
    """Excerpts by outputs: ratings, or shares that sum to 1."""
    groups: Array
    softmax: bool

    def take(self, rows: Array) -> "Examples":
        """Some of the excerpts, by position or by mask."""
        windows = [self.windows[row] for row in np.arange(len(self.y))[rows]]
        return replace(self, windows=windows, y=self.y[rows], groups=self.groups[rows])

    def held_back(self, seed: int) -> Array:
        """Which excerpts decide when training stops: about one in seven, in whole groups, and of every class."""
        if len(np.unique(self.groups)) < 3:
            raise MuemoError("a CNN needs three or more recordings or groups to train on, since one is held back")
        strata = self.y.argmax(axis=1) if self.softmax else np.zeros(len(self.y), dtype=int)
        commonest = np.bincount(strata[np.unique(self.groups, return_index=True)[1]]).max()
        folds = stratified_folds(self.groups, strata, int(np.clip(commonest, 3, _HELD_BACK_ONE_IN)), seed)
        sizes = np.bincount(folds)
        return folds == np.abs(sizes - len(folds) / _HELD_BACK_ONE_IN).argmin()

    def fingerprint(self, *settings: object) -> str:
        """A name that changes with the sound, the labels or `settings`."""
        digest = hashlib.sha256(repr((settings, self.softmax, [len(own) for own in self.windows])).encode())
        for array in (self.y, *(window for own in self.windows for window in own)):
            digest.update(array.tobytes())
        return digest.hexdigest()[:20]
