"""Splitting rows into folds that keep groups whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.training import Training


class Split(NamedTuple):
    """One test fold. Its training rows share no fold with it in any of the `assignments`."""

    assignments: Sequence[Array]
    """For each kind of group, a fold number per row."""
    fold: tuple[int, ...]
    repeat: int = 0

    @property
    def test(self) -> Array:
        """The test rows' positions."""
        return np.flatnonzero(self._inside().all(axis=0))

    @property
    def train(self) -> Array:
        """The training rows' positions."""
        return np.flatnonzero(~self._inside().any(axis=0))

    def _inside(self) -> Array:
        return np.array([folds == fold for folds, fold in zip(self.assignments, self.fold, strict=True)])


def group_folds(groups: Array, folds: int, seed: int) -> Array:
    """A fold number for each row. Groups go, in random order, to whichever fold is smallest so far."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    filled = np.zeros(min(folds, len(sizes)), dtype=int)
    fold_of = np.empty(len(sizes), dtype=int)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[codes]


def stratified_folds(groups: Array, strata: Array, folds: int, seed: int) -> Array:
    """Like `group_folds`, but each group goes to the fold that is shortest of its strata."""
    codes, kinds = (np.unique(values, return_inverse=True)[1] for values in (groups, strata))
    counts = np.zeros((codes.max() + 1, kinds.max() + 1))
    np.add.at(counts, (codes, kinds), 1)
    shares, sizes = counts / counts.sum(axis=0), counts.sum(axis=1)
    filled, rows = np.zeros((min(folds, len(counts)), counts.shape[1])), np.zeros(min(folds, len(counts)))
    fold_of = np.empty(len(counts), dtype=int)
    for group in np.random.default_rng(seed).permutation(len(counts)):
        fold = fold_of[group] = np.lexsort((rows, (filled @ shares[group]).round(12)))[0]
        filled[fold] += shares[group]
        rows[fold] += sizes[group]
    return fold_of[codes]


def splits_of(assignments: Sequence[Array], repeat: int = 0) -> list[Split]:
    """A split for each fold that has test rows. Two assignments cross: each pair of their folds is tested."""
    occupied = set(zip(*(folds.tolist() for folds in assignments), strict=True))
    return [Split(assignments, fold, repeat) for fold in sorted(occupied)]


def inner_splits(data: Training, seed: int, folds: int = 5) -> list[Split]:
    """The splits that a learner makes of its own training rows. There are none if they are all one group."""
    factors = [data.groups] if data.crossed is None or not np.ptp(data.crossed) else data.factors
    assignments = [group_folds(factor, folds if len(factors) == 1 else min(folds, 3), seed) for factor in factors]
    return [split for split in splits_of(assignments) if len(split.train)]
