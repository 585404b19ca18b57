"""Splitting rows into folds that keep groups whole."""

import numpy as np

from muemo_cli.arrays import Array


def group_folds(groups: Array, folds: int, seed: int) -> Array:
    """A fold number for each row. Groups go, in random order, to whichever fold is smallest so far."""
    _, codes, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    filled = np.zeros(min(folds, len(sizes)), dtype=int)
    fold_of = np.empty(len(sizes), dtype=int)
    for group in np.random.default_rng(seed).permutation(len(sizes)):
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[codes]
