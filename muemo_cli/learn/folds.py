"""Splitting rows into folds that keep groups whole."""

import warnings
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.training import Training

_MOST_BALANCED = 1000
"""`StratifiedGroupKFold` is slow. With more groups than this, it is enough to stratify them by their first rows."""


class Split(NamedTuple):
    """One test fold. Its training rows share no fold with it in any of the `assignments`."""

    assignments: Sequence[Array]
    """For each kind of group, a fold number per row."""
    fold: tuple[int, ...]
    repeat: int = 0
    purged: Array | None = None
    """The positions of any further rows that training leaves out."""

    @property
    def test(self) -> Array:
        """The test rows' positions."""
        return np.flatnonzero(self._inside().all(axis=0))

    @property
    def train(self) -> Array:
        """The training rows' positions."""
        outside = self._inside().sum(axis=0) == 0
        if self.purged is not None:
            outside[self.purged] = False
        return np.flatnonzero(outside)

    def _inside(self) -> Array:
        return np.array([folds == fold for folds, fold in zip(self.assignments, self.fold, strict=True)])


def group_folds(groups: Array, folds: int, seed: int) -> Array:
    """A fold number for each row, from scikit-learn's shuffled `GroupKFold`. There are no more folds than groups."""
    from sklearn.model_selection import GroupKFold

    if (folds := min(folds, len(np.unique(groups)))) < 2:
        return np.zeros(len(groups), dtype=int)
    return _numbered(GroupKFold(folds, shuffle=True, random_state=seed).split(groups, groups=groups), len(groups))


def stratified_folds(groups: Array, strata: Array, folds: int, seed: int) -> Array:
    """Like `group_folds`, with each stratum spread evenly."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    folds, usual = min(folds, len(first)), strata[first]
    pure = (usual[codes] == strata).all()
    whole_groups = pure or len(first) > _MOST_BALANCED
    if folds < 2 or np.unique(usual if whole_groups else strata, return_counts=True)[1].max() < folds:
        return group_folds(groups, folds, seed)
    with warnings.catch_warnings(action="ignore"):  # of a class with fewer members than there are folds
        if whole_groups:
            by_group = StratifiedKFold(folds, shuffle=True, random_state=seed).split(usual, usual)
            return _numbered(by_group, len(usual))[codes]
        splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
        return _numbered(splitter.split(strata, strata, groups), len(groups))


def tag_folds(groups: Array, tags: Array, folds: int, seed: int) -> Array:
    """Like `group_folds`, with each column of 0/1 `tags` spread evenly, for which scikit-learn has no splitter.

    A fold with more than its share of a tag is predicted from rows with less, which would bias a pooled AUC down. So
    groups go, the most tagged first, to the fold that is shortest of their tags (after Sechidis et al. 2011).
    """
    codes = np.unique(groups, return_inverse=True)[1]
    held = np.zeros((codes.max() + 1, tags.shape[1] + 1))
    np.add.at(held, codes, np.column_stack([tags, np.ones(len(tags))]))
    held /= np.sqrt(np.maximum(held.sum(axis=0), 1))
    order = np.random.default_rng(seed).permutation(len(held))
    filled, fold_of = np.zeros((min(folds, len(held)), held.shape[1])), np.empty(len(held), dtype=int)
    # Sizes are compared only by their powers of two, so that another seed gives other folds.
    for group in order[np.argsort(-np.log2(held[order].sum(axis=1)).round(), kind="stable")]:
        fold_of[group] = (filled @ held[group]).argmin()
        filled[fold_of[group]] += held[group]
    return fold_of[codes]


def _numbered(splits: Iterable[tuple[Array, Array]], rows: int) -> Array:
    numbers = np.empty(rows, dtype=int)
    for number, (_, test) in enumerate(splits):
        numbers[test] = number
    return numbers


def splits_of(assignments: Sequence[Array], repeat: int = 0) -> list[Split]:
    """A split for each fold that has test rows. Two assignments cross: each pair of their folds is tested."""
    occupied = set(zip(*(folds.tolist() for folds in assignments), strict=True))
    return [Split(assignments, fold, repeat) for fold in sorted(occupied)]


def inner_splits(data: Training, seed: int, folds: int = 5) -> list[Split]:
    """The splits that a learner makes of its own training rows. There are none if they are all one group."""
    factors = [data.groups] if data.crossed is None or not np.ptp(data.crossed) else data.factors
    assignments = [group_folds(factor, folds if len(factors) == 1 else min(folds, 3), seed) for factor in factors]
    return [split for split in splits_of(assignments) if len(split.train)]
