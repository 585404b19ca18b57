"""From a table and the user's options to something a learner can be fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array, pearson
from muemo_cli.errors import MuemoError, listing
from muemo_cli.evaluate.feature_choice import choose_features
from muemo_cli.evaluate.grouping import Grouping, codes, grouping
from muemo_cli.evaluate.options import Design
from muemo_cli.evaluate.targets import LARGEST_VALUE, Truth, check_variety, target_names, truths
from muemo_cli.learn.steps import matches
from muemo_cli.learn.training import Training
from muemo_cli.learn.transforms import extremes
from muemo_cli.messages import count, log
from muemo_cli.tables import columns
from muemo_cli.tables.columns import Names, need_column, split_names
from muemo_cli.tables.labels import attach_labels, read_labels
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.recipe import Recipe, Step, originals, recipe_of, unreduced, without

FEWEST_ROWS = 4
_SAMPLED_ROWS = 2000


@dataclass(frozen=True)
class Problem:
    """Targets that are learnt from the same rows: some ratings, or one target's classes, or a set of shares."""

    table: pa.Table
    """Those rows, without their features."""
    targets: list[str]
    classes: list[str]
    data: Training
    """The features are as they were before any `reduce`."""
    recipe: Recipe
    """Its steps must be fitted before any learner is."""
    grouping: Grouping

    def each(self) -> list["Problem"]:
        """A problem for each rating; classes and shares stay as they are."""
        if not self.data.separable:
            return [self]
        return [replace(self, targets=[name], data=self.data.output(index)) for index, name in enumerate(self.targets)]

    def take(self, rows: Array) -> "Problem":
        """The problem for some of the rows, by position."""
        factors = [factor[rows] for factor in self.grouping.factors]
        groups = replace(self.grouping, factors=factors, recordings=self.grouping.recordings[rows])
        return replace(self, table=self.table.take(rows), data=self.data.take(rows), grouping=groups)


def labelled_table(table: TableLike, labels: TableLike | None, id_column: str | None) -> pa.Table:
    """The usable rows of a table, with their labels. The labels are read first, so that they fail early."""
    known = read_labels(labels, id_column)
    return attach_labels(columns.without_failures(read_table(table)), known)


def feature_matrix(table: pa.Table, names: Sequence[str]) -> Array:
    """Rows by features, with NaN for what is missing or infinite."""
    x = columns.matrix(table, names)
    for column in x.T:
        column[np.abs(column) > LARGEST_VALUE] = np.nan
    return x


def pose(table: pa.Table, design: Design, *, refit: bool = True, needed: Sequence[str] = ()) -> list[Problem]:
    """The problems that a design poses."""
    return problems(table, design.target, design.features, design.group, task=design.task, refit=refit, needed=needed)


def problems(
    table: pa.Table,
    target: Names | None = None,
    features: Names | None = None,
    group: Names | None = None,
    *,
    task: str | None = None,
    refit: bool = True,
    needed: Sequence[str] = (),
    sets: Sequence[Sequence[str]] = (),
) -> list[Problem]:
    """The problems that the targets pose.

    With `refit`, a reduced table gives its unreduced features and its recipe. A row is used if it has the target, some
    feature, a value in each `needed` column, and some feature in each of the `sets` of patterns.
    """
    if not table.num_rows:
        raise MuemoError("the table has no rows")
    recipe, globs = recipe_of(table), split_names(features)
    before = list(originals(table)) if refit else []
    if before:
        table = unreduced(table)
    targets = target_names(table, target, task, recipe.targets)
    task = task or (recipe.task if set(targets) <= set(recipe.targets) else None)
    asked, needed = ([need_column(table, name) for name in given] for given in (split_names(group), needed))
    barred = [*targets, *asked, *needed]
    names = choose_features(table, globs, targets=targets, reserved=barred, known=[*before, *recipe.outputs])
    if before:
        made = {*before, *recipe.outputs}
        names = [name for name in before if name not in barred] + [name for name in names if name not in made]
        if globs:
            recipe = recipe.then(Step("keep", inputs=before, globs=globs))
    else:
        recipe = replace(recipe, steps=[], outputs=[])
    x, rest = feature_matrix(table, names), without(table, names)
    usable = _usable(rest, x, names, needed, sets)
    found = []
    for truth in _batched(truths(rest, targets, task)):
        labelled = np.isfinite(truth.y).all(axis=1) & (truth.y.shape[1] > 0)
        if unlabelled := int((usable & ~labelled).sum()):
            log.warning("skipping %s with no %s", count(unlabelled, "row"), listing(truth.names, 3))
        rows = usable & labelled
        found.append(_problem(rest, truth, x, names, rows, recipe, asked))
    for description in dict.fromkeys(problem.grouping.description for problem in found):
        log.info("%s", description)
    return found


def _usable(table: pa.Table, x: Array, names: list[str], needed: Sequence[str], sets: Sequence[Sequence[str]]) -> Array:
    known = np.isfinite(x)
    tests = {"features": known.any(axis=1)}
    for globs in sets:
        if own := [index for index, name in enumerate(names) if matches(name, globs)]:
            tests[" or ".join(globs)] = known[:, own].any(axis=1)
    tests |= {name: codes(table, name) >= 0 for name in needed}
    usable = np.ones(len(x), dtype=bool)
    for what, has in tests.items():
        if lacking := int((usable & ~has).sum()):
            log.warning("skipping %s with no %s", count(lacking, "row"), what)
        usable &= has
    return usable


def _batched(singles: list[Truth]) -> list[Truth]:
    """With the ratings that the same rows have put together, since some learners fit them all at once."""
    batches: dict[object, Truth] = {}
    for truth in singles:
        key = np.isnan(truth.y).tobytes() if truth.task == "regression" else truth.names[0]
        if earlier := batches.get(key):
            truth = replace(truth, names=earlier.names + truth.names, y=np.hstack([earlier.y, truth.y]))
        batches[key] = truth
    return list(batches.values())


def _problem(
    table: pa.Table, truth: Truth, x: Array, names: list[str], rows: Array, recipe: Recipe, asked: list[str]
) -> Problem:
    y = truth.y[rows]
    if truth.task == "regression":
        for index, name in enumerate(truth.names):
            check_variety(replace(truth, names=[name]), y[:, [index]])
    else:
        check_variety(truth, y)
    if len(y) < FEWEST_ROWS:
        raise MuemoError(
            f"only {count(len(y), 'row')} with {listing(truth.names, 3)}; learning needs {FEWEST_ROWS} or more"
        )
    if not rows.all():
        x, table = x[rows], table.filter(rows)
    if not np.subtract(*extremes(x)).any():
        raise MuemoError(f"every feature is constant ({listing(names, 3)}), so there is nothing to learn from")
    classes = [name for name, size in zip(truth.classes, y.sum(axis=0), strict=False) if size]
    if classes:
        y = y[:, y.any(axis=0)]
    step = max(1, len(x) // _SAMPLED_ROWS)
    alike = np.flatnonzero((np.abs(pearson(x[::step], y[::step], fewest=3)) > 0.9999).any(axis=1))
    if copies := [names[index] for index in alike if np.isfinite(x[:, index]).sum() > 10]:
        log.warning("%s is all but a copy of a target; leave it out if it was made from the labels", listing(copies, 3))
    groups = grouping(table, asked, x)
    crossed = groups.factors[1] if len(groups.factors) > 1 else None
    data = Training(x, y, groups.factors[0], names, bool(classes), truth.task == "shares", crossed)
    if not recipe.steps:
        data = replace(data, scaled=frozenset(recipe.scaled))
    return Problem(table, truth.names, classes, data, recipe, groups)
