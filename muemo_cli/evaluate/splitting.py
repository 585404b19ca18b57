"""The outer folds of a cross-validation."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.evaluate.grouping import codes
from muemo_cli.evaluate.problem import Problem
from muemo_cli.evaluate.targets import spellings
from muemo_cli.learn.folds import Split, group_folds, splits_of, stratified_folds
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import is_numeric, need_column, numbers

FOLDS = 5
MOST_SPLITS = 10_000
_TRAINING = ("train", "training", "val", "valid", "validation", "dev")
_TESTING = ("test", "testing")
_BINS = 5


@dataclass(frozen=True)
class Scheme:
    """How to split. By default, five folds that keep groups whole and, for classes, their proportions."""

    folds: int | None = None
    repeats: int = 1
    fold_column: str | None = None
    leave_one_out: bool = False
    test_size: float | None = None
    stratify: str | None = None

    def __post_init__(self) -> None:
        fixed = self.fold_column is not None or self.leave_one_out
        if (
            sum((self.folds is not None, self.fold_column is not None, self.leave_one_out, self.test_size is not None))
            > 1
        ):
            raise UsageError("give just one of --folds, --fold-column, --leave-one-out and --test-size")
        if fixed and (self.repeats > 1 or self.stratify):
            raise UsageError(
                "--fold-column and --leave-one-out fix the folds, so --repeats and --stratify do not apply"
            )
        if (self.folds is not None and self.folds < 2) or not 1 <= self.repeats <= MOST_SPLITS:
            raise UsageError(f"--folds must be 2 or more, and --repeats from 1 to {MOST_SPLITS:,}")
        if self.test_size is not None and not 0.001 <= self.test_size <= 0.999:
            raise UsageError("--test-size is the share of rows to test on, such as 0.2")

    def splits(self, problem: Problem, seed: int) -> list[Split]:
        """The problem's test folds."""
        if self.fold_column is not None:
            found = _given(problem, need_column(problem.table, self.fold_column))
        elif self.leave_one_out:
            found = splits_of(problem.data.factors)
        else:
            strata, folds, found = self._strata(problem), self._count(problem), []
            for repeat in range(self.repeats):
                found += self._drawn(problem, strata, folds, seed + repeat * 1_000_003, repeat)
                if len(found) > MOST_SPLITS:
                    break
        if len(found) > MOST_SPLITS:
            raise MuemoError(f"that makes over {MOST_SPLITS:,} folds; ask for fewer, with --folds")
        if not found or any(len(split.train) < 2 for split in found):
            raise MuemoError(f"too few rows are left to train or test on, since {problem.grouping.description}")
        return found

    def _count(self, problem: Problem) -> int:
        """The number of folds. The default gives way to the number of groups, but a number asked for does not."""
        sizes = [len(np.unique(factor)) for factor in problem.data.factors]
        if self.folds is not None and max(sizes) < self.folds:
            raise MuemoError(
                f"there are fewer groups than the {self.folds} folds: {problem.grouping.description}; "
                f"use --folds {max(sizes)} or another --group"
            )
        if self.folds is None and self.test_size is None and max(sizes) < FOLDS:
            log.warning("there are only %d groups, so there are that many folds, not %d", max(sizes), FOLDS)
        return self.folds or FOLDS

    def _strata(self, problem: Problem) -> Array | None:
        if self.stratify is None:
            return problem.data.y.argmax(axis=1) if problem.classes else None
        name = need_column(problem.table, self.stratify)
        strata = codes(problem.table, name)
        if strata.max() >= 2 * _BINS and is_numeric(problem.table[name].type):
            values = numbers(problem.table, name)
            return np.digitize(values, np.nanquantile(values, np.arange(1, _BINS) / _BINS))
        if strata.max() >= 1000:
            raise MuemoError(f"--stratify {name} has over 1,000 different values; name a column of classes")
        return strata

    def _drawn(self, problem: Problem, strata: Array | None, folds: int, seed: int, repeat: int) -> list[Split]:
        factors = problem.data.factors
        share = (self.test_size or 0) ** (1 / len(factors))
        if share:
            # The test set is some of the folds, such as three out of ten, which keeps it grouped and stratified.
            folds = max(2, Fraction(share).limit_denominator(20 if 0.05 <= share <= 0.95 else 1000).denominator)
        drawn = [
            group_folds(factor, folds, seed) if strata is None else stratified_folds(factor, strata, folds, seed)
            for factor in factors
        ]
        if self.test_size is None:
            return splits_of(drawn, repeat)
        held = []
        for own in drawn:
            reached = np.cumsum(np.bincount(own))[:-1] / len(own)
            held.append((own <= np.abs(reached - share).argmin()).astype(int))
        return [split for split in splits_of(held, repeat) if all(split.fold)]


def _given(problem: Problem, name: str) -> list[Split]:
    """The folds in a column, or its one split into train and test, provided that they keep every group whole."""
    words = [(cell or "").lower() for cell in spellings(problem.table, name)]
    fixed = set(words) <= {*_TRAINING, *_TESTING} and not set(words).isdisjoint(_TESTING)
    folds = np.isin(words, _TESTING).astype(int) if fixed else codes(problem.table, name)
    if not np.ptp(folds):
        raise MuemoError(f"--fold-column {name} has only one value, which leaves nothing to train on")
    table, groups = problem.table, problem.grouping
    if (row := _straddler(groups.recordings, folds)) is not None:
        which = f" ('{table['id'][row]}')" if "id" in table.column_names else ""
        raise MuemoError(
            f"--fold-column {name} splits the windows of one recording{which} between folds, which inflates scores; "
            "give each recording one fold, or leave the folds to muemo"
        )
    split = {column: _straddler(codes(table, column), folds) for column in groups.columns}
    for column, row in split.items():
        if row is not None:
            whole = next((other for other in reversed(split) if split[other] is None), name)
            remedy = "correct the folds" if groups.asked else f"add --group {whole} to accept that"
            raise MuemoError(
                f"--fold-column {name} splits the {column} '{table[column][row]}' between folds, which inflates "
                f"scores; {remedy}, or leave the folds to muemo"
            )
    if fixed:
        log.info(
            "testing on the %s that %s marks as test, and training on the rest", count(int(folds.sum()), "row"), name
        )
    return splits_of([folds])[fixed:]


def _straddler(groups: Array, folds: Array) -> int | None:
    """A row whose group is in another fold too."""
    fold_of = np.zeros(groups.max() + 2, dtype=int)
    fold_of[groups] = folds
    rows = np.flatnonzero((fold_of[groups] != folds) & (groups >= 0))
    return int(rows[0]) if len(rows) else None
