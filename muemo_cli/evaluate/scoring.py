"""From out-of-fold outputs to rows of scores, tests between them, and a table of the predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array, ratio
from muemo_cli.evaluate.problem import Problem
from muemo_cli.evaluate.targets import spellings
from muemo_cli.learn import metrics
from muemo_cli.learn.fitting import Outcome
from muemo_cli.learn.folds import Split
from muemo_cli.tables.columns import KEYS

Row = dict[str, Any]
MAIN_SCORES = ("r2", "accuracy", "cosine")


@dataclass(frozen=True)
class Tested:
    """One target's out-of-fold outputs from one learner."""

    problem: Problem
    """One of `Problem.each()`."""
    labels: dict[str, str]
    """The learner, the target, and whatever else tells this from the others."""
    splits: Sequence[Split]
    outputs: Sequence[Array]
    """For each split, its test rows by outputs."""
    shares: Sequence[Mapping[str, float]] = field(default_factory=list)

    def scores(self, seed: int) -> Row:
        """The scores of all the predictions, pooled."""
        data, tests = self.problem.data, [split.test for split in self.splits]
        rows, outputs = np.concatenate(tests), np.concatenate(self.outputs)
        true, factors = data.y[rows], [factor[rows] for factor in data.factors]
        guess = np.repeat([data.y[split.train].mean(axis=0) for split in self.splits], list(map(len, tests)), axis=0)
        if data.classify:
            scores = metrics.class_scores(true.argmax(axis=1), outputs.argmax(axis=1), factors, seed)
        elif data.shares:
            scores = metrics.share_scores(true, outputs, guess)
            cosines = [metrics.share_rows(true, outputs)["cosine"]]
            ends = metrics.interval(lambda count, total: ratio(total, count), cosines, factors, seed)
            scores |= dict(zip(("cosine_low", "cosine_high"), ends, strict=True))
        else:
            scores = metrics.rating_scores(true[:, 0], outputs[:, 0], guess[:, 0], factors, seed)
        weighed = [shares for shares in self.shares if np.isfinite(list(shares.values())).any()]
        for modality in dict.fromkeys(name for shares in self.shares for name in shares):
            scores[f"share_of_{modality}"] = float(ratio(sum(own.get(modality, 0) for own in weighed), len(weighed)))
        first = {name: self.labels[name] for name in ("learner", "target")}
        return first | self.labels | {"n": len(np.unique(rows))} | scores

    def by_fold(self) -> Array:
        """The main score in each fold. If a fold has no R² of its own, all use the variance of every row."""
        data = self.problem.data
        pairs = [(data.y[split.test], outputs) for split, outputs in zip(self.splits, self.outputs, strict=True)]
        if data.classify:
            return np.array([np.mean(true.argmax(axis=1) == outputs.argmax(axis=1)) for true, outputs in pairs])
        if data.shares:
            return np.array([metrics.share_rows(true, outputs)["cosine"].mean() for true, outputs in pairs])
        own = all(len(true) > 2 and np.ptp(true) for true, _ in pairs)
        return np.array(
            [1 - np.mean((true - outputs) ** 2) / (true if own else data.y).var() for true, outputs in pairs]
        )

    def predictions(self, fold_column: str | None = None) -> Iterator[pa.Table]:
        """A row for each prediction, in the order of the table within each repeat; for shares, a table for each."""
        problem, tests = self.problem, [split.test for split in self.splits]
        sizes = list(map(len, tests))
        repeats = np.repeat([split.repeat for split in self.splits], sizes)
        folds = np.repeat(np.arange(len(tests)), sizes)
        folds -= folds[np.searchsorted(repeats, repeats)]
        order = np.lexsort((np.concatenate(tests), repeats))
        rows, outputs = np.concatenate(tests)[order], np.concatenate(self.outputs)[order]
        named = [
            name for name in dict.fromkeys([*KEYS, *problem.grouping.columns]) if name in problem.table.column_names
        ]
        columns = {name: problem.table[name].take(rows) for name in named}
        place = {"repeat": repeats[order] + 1} if repeats.any() else {}
        given = problem.table[fold_column].take(rows) if fold_column else None
        place["fold"] = folds[order] + 1 if given is None else given
        true = problem.data.y[rows]
        if problem.classes:
            true, outputs = (np.array(problem.classes)[own.argmax(axis=1)][:, None] for own in (true, outputs))
        for target, observed, predicted in zip(problem.targets, true.T, outputs.T, strict=True):
            labels = {name: pa.repeat(text, len(rows)) for name, text in (self.labels | {"target": target}).items()}
            yield pa.table(columns | labels | place | {"observed": observed, "predicted": predicted})


def tested_targets(
    problem: Problem, labels: dict[str, str], splits: Sequence[Split], outcomes: Sequence[Outcome]
) -> Iterator[Tested]:
    """One learner's outcomes on the splits, target by target."""
    for index, own in enumerate(problem.each()):
        outputs = [outcome.outputs[:, [index]] if problem.data.separable else outcome.outputs for outcome in outcomes]
        target = "shares" if own.data.shares else own.targets[0]
        named = {"learner": labels["learner"], "target": target} | labels
        yield Tested(own, named, splits, outputs, [outcome.shares[index] for outcome in outcomes])


def compared(results: Sequence[Tested], seed: int) -> list[Row]:
    """The scores of several methods on one target and the same folds, each tested against the best."""
    rows = [result.scores(seed) for result in results]
    if len(rows) == 1:
        return rows
    main = next(name for name in MAIN_SCORES if name in rows[0])
    best, splits = int(np.nan_to_num([row[main] for row in rows], nan=-np.inf).argmax()), results[0].splits
    overlap = sum(len(split.test) for split in splits) / sum(len(split.train) for split in splits)
    bar = results[best].by_fold()
    for index, (row, result) in enumerate(zip(rows, results, strict=True)):
        tests = metrics.paired_tests(result.by_fold(), bar, overlap)
        row |= {"best": index == best} | (dict.fromkeys(tests, np.nan) if index == best else tests)
    return rows


def rows_as_table(rows: Sequence[Row]) -> pa.Table:
    """A table with every column that any row has. NaN becomes null."""
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: pa.array([row.get(name) for row in rows], from_pandas=True) for name in names})


def predictions_table(results: Sequence[Tested], fold_column: str | None = None) -> pa.Table:
    """Every prediction. If some targets are classes and some are not, all values are written as text."""
    parts = [part for result in results for part in result.predictions(fold_column)]
    if len({part["observed"].type for part in parts}) > 1:
        text = [pa.field(name, pa.string()) for name in ("observed", "predicted")]
        parts = [part.cast(pa.schema([*list(part.schema)[:-2], *text])) for part in parts]
    return pa.concat_tables(parts, promote_options="default")


def set_names(problem: Problem, column: str) -> dict[str, Array]:
    """The positions of the rows with each value of a column, in order of appearance."""
    cells = np.array(spellings(problem.table, column), dtype=object)
    return {name: np.flatnonzero(cells == name) for name in dict.fromkeys(cells) if name is not None}
