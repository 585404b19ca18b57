"""`crossval`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from muemo_cli.errors import UsageError
from muemo_cli.evaluate import across as transfer
from muemo_cli.evaluate.fits import Workers, check_learners, refuse_lost_recipe
from muemo_cli.evaluate.preparing import Preparation, Reduction, group_globs, preparations
from muemo_cli.evaluate.problem import Problem, labelled_table, problems
from muemo_cli.evaluate.scoring import Tested, compared, predictions_table, rows_as_table, set_names, tested_targets
from muemo_cli.evaluate.splitting import Scheme
from muemo_cli.evaluate.targets import check_task
from muemo_cli.learn.cnn.recipe import Recipe as CnnRecipe
from muemo_cli.learn.fitting import Outcome, Trial
from muemo_cli.learn.folds import Split
from muemo_cli.learn.learners import Choice, Params, choices
from muemo_cli.learn.steps import fit_steps
from muemo_cli.messages import log
from muemo_cli.raters.moods import share_labels
from muemo_cli.tables.columns import Names, need_column, split_names
from muemo_cli.tables.files import PathLike, check_output
from muemo_cli.tables.metadata import metadata, with_metadata, with_step
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.recipe import Step, recipe_of
from muemo_cli.tables.write import output_format, write_table


class _Series(NamedTuple):
    """One preparation of one problem, to be tried on some splits."""

    problem: Problem
    labels: dict[str, str]
    steps: list[Step]
    splits: list[Split]


def crossval(
    table: TableLike,
    *,
    target: Names | None = None,
    features: Names | None = None,
    task: str | None = None,
    learner: Names = "kernel",
    param: Params | None = None,
    scale: Names | None = None,
    reduce: Names | None = None,
    feature_groups: Names | None = None,
    threshold: float | None = None,
    keep: int | str | None = None,
    variance: float | None = None,
    per_family: bool = False,
    pick: str | None = None,
    refit: bool = True,
    group: Names | None = None,
    folds: int | None = None,
    repeats: int = 1,
    fold_column: str | None = None,
    leave_one_out: bool = False,
    test_size: float | None = None,
    stratify: str | None = None,
    across: str | None = None,
    genre: str | None = None,
    predictions: PathLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    vocabulary: str | None = None,
    moods: TableLike | None = None,
    cnn: CnnRecipe | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: PathLike | None = None,
) -> pa.Table:
    """Scores of pooled out-of-fold predictions: a row for each learner and target, with all fitting inside the folds.

    Lists in `learner`, `scale`, `reduce` and `feature_groups` are compared on the same rows and folds, each against
    the best. With `across`, there is a row for each pair of data sets instead. `predictions` names a file for the
    predictions themselves.
    """
    scheme = Scheme(folds, repeats, fold_column, leave_one_out, test_size, stratify)
    if split_names(learner) == ["cnn"]:
        from muemo_cli.evaluate.cnn import crossval_cnn

        return crossval_cnn(
            table,
            labels=labels,
            recipe=cnn,
            target=target,
            task=task,
            vocabulary=vocabulary,
            moods=moods,
            group=group,
            id_column=id_column,
            seed=seed,
            jobs=jobs,
            predictions=predictions,
            scheme=scheme,
        )
    learners = choices(split_names(learner), param)
    scales, methods, groups = (split_names(names) for names in (scale, reduce, feature_groups))
    reduction = Reduction(threshold, keep, variance, per_family, pick)
    reduction.check(methods, scales)
    check_task(task)
    if genre is not None and across is None:
        raise UsageError("--genre sums up the results of --across, so give that too")
    if predictions is not None:
        output_format(predictions)
        check_output(Path(predictions), [Path(one) for one in (table, labels) if isinstance(one, str | Path)])
    rows = labelled_table(table, labels, id_column)
    rows, target, task = share_labels(rows, target, task, vocabulary=vocabulary, moods=moods)
    fold_column, across, genre = (name and need_column(rows, name) for name in (fold_column, across, genre))
    needed = [name for name in (fold_column, across, genre) if name]
    sets = [group_globs(name) for name in groups]
    series = []
    for problem in problems(rows, target, features, group, task=task, refit=refit, needed=needed, sets=sets):
        check_learners(problem, learners)
        ways = preparations([*problem.data.features, *problem.recipe.outputs], groups, scales, methods, reduction)
        if across:
            problem = transfer.standardised(problem, across)
            if genre:
                transfer.genres(problem, across, genre)
            places = list(transfer.cells(problem, across, scheme, seed))
        else:
            _warn_of_pooled_scales(problem)
            places = [({}, scheme.splits(problem, seed))]
        for way in ways:
            for ready, steps in _prepared(problem, way, refit, seed):
                series += [_Series(ready, way.labels | place, steps, splits) for place, splits in places]
    results = _results(series, learners, seed, Workers(jobs, scheduler, scheduler_file))
    apart: dict[object, list[Tested]] = {}
    for result in results:
        method = tuple(text for name, text in result.labels.items() if name not in ("train", "test"))
        apart.setdefault(method if across else result.labels["target"], []).append(result)
    scores = [
        row
        for own in apart.values()
        for row in (transfer.transfer_rows(own, across, genre, seed) if across else compared(own, seed))
    ]
    recipe = recipe_of(rows)
    if not refit and (recipe.steps or recipe.lost or scales or methods):
        log.warning("these scores are inflated: with --no-refit, the test rows helped to choose or scale the features")
        scores = [row | {"inflated": True} for row in scores]
    options = {"learner": learner, "param": param, "group": group, "seed": seed, "refit": refit} | vars(scheme)

    def finished(result: pa.Table, content: str) -> pa.Table:
        return with_step(
            with_metadata(result, content=content, steps=metadata(rows).get("steps", [])), "crossval", **options
        )

    if predictions is not None:
        write_table(finished(predictions_table(results, fold_column), "out-of-fold"), predictions)
    return finished(rows_as_table(scores), "transfer" if across else "scores")


def _prepared(problem: Problem, way: Preparation, refit: bool, seed: int) -> list[tuple[Problem, list[Step]]]:
    """The problem with the steps to fit in each fold; without `refit`, after they have been fitted on all rows."""
    recipe = problem.recipe
    for step in way.steps:
        recipe = recipe.then(step)
    if refit:
        refuse_lost_recipe(recipe)
    steps = recipe.steps
    if refit or not steps:
        return [(problem, steps)]
    return [(replace(own, data=fit_steps(own.data, steps, seed).data), []) for own in problem.each()]


def _results(series: Sequence[_Series], learners: Sequence[Choice], seed: int, workers: Workers) -> list[Tested]:
    sets = {id(one.problem): one.problem.data for one in series}
    position = {key: index for index, key in enumerate(sets)}
    trials, owners = [], []
    for index, one in enumerate(series):
        # Learners share the fitting of any steps. With none to share, smaller trials keep the workers evenly busy.
        for batch, split in product([learners] if one.steps else [[choice] for choice in learners], one.splits):
            trials.append(Trial(position[id(one.problem)], one.steps, batch, split))
            owners.append(index)
    outcomes: dict[tuple[int, str], list[Outcome]] = {}
    for found, trial, owner in zip(workers.outcomes(list(sets.values()), trials, seed), trials, owners, strict=True):
        for choice, outcome in zip(trial.learners, found, strict=True):
            outcomes.setdefault((owner, choice.name), []).append(outcome)
    return [
        result
        for choice, (index, one) in product(learners, enumerate(series))
        for result in tested_targets(
            one.problem, {"learner": choice.name} | one.labels, one.splits, outcomes[index, choice.name]
        )
    ]


def _warn_of_pooled_scales(problem: Problem) -> None:
    """Pooled data sets that were rated on different scales can be told apart, and that alone earns a high R²."""
    if "source" not in problem.table.column_names or problem.classes or problem.data.shares:
        return
    sets, y = list(set_names(problem, "source").values()), problem.data.y
    if len(sets) <= min(transfer.MOST_SETS, len(y) // 5):
        between = sum((len(rows) * (y[rows].mean(axis=0) - y.mean(axis=0)) ** 2 for rows in sets), np.zeros(y.shape[1]))
        for name, share in zip(problem.targets, between / len(y) / y.var(axis=0), strict=True):
            if share > 0.25:
                log.warning(
                    "the source alone gives %s an R² of %.2f; if their scales differ, use --across source", name, share
                )
