"""`train`."""

from typing import Any

import numpy as np

from muemo_cli.errors import UsageError
from muemo_cli.evaluate.fits import Workers, check_learners
from muemo_cli.evaluate.preparing import Reduction, preparations
from muemo_cli.evaluate.problem import Problem, labelled_table, problems
from muemo_cli.evaluate.scoring import MAIN_SCORES, Tested, tested_targets
from muemo_cli.evaluate.targets import check_task
from muemo_cli.learn.cnn.recipe import Recipe as CnnRecipe
from muemo_cli.learn.committee import Committee
from muemo_cli.learn.familiarity import Familiarity
from muemo_cli.learn.fitting import Trial, pipeline_for
from muemo_cli.learn.folds import Split, inner_splits
from muemo_cli.learn.learners import Params, choices
from muemo_cli.learn.model import Head, Model, Target
from muemo_cli.messages import count, log
from muemo_cli.raters.moods import share_labels
from muemo_cli.tables.columns import Names, split_names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.metadata import metadata
from muemo_cli.tables.read import TableLike

ENOUGH_RESIDUALS = 10_000
"""Folds are tested only until this many rows have been."""


def train(
    table: TableLike,
    *,
    target: Names | None = None,
    features: Names | None = None,
    task: str | None = None,
    learner: str = "kernel",
    param: Params | None = None,
    scale: str | None = None,
    group: Names | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    vocabulary: str | None = None,
    moods: TableLike | None = None,
    cnn: CnnRecipe | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: PathLike | None = None,
) -> Model:
    """A model of the targets, with any recipe from `reduce` baked in, and 90% intervals from out-of-fold residuals."""
    if split_names(learner) == ["cnn"]:
        from muemo_cli.evaluate.cnn import train_cnn

        return train_cnn(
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
        )
    learners, scales = choices(split_names(learner), param), split_names(scale)
    if len(learners) > 1 or len(scales) > 1:
        raise UsageError("`train` takes one --learner and one --scale; `crossval` compares several")
    Reduction().check([], scales)
    check_task(task)
    rows = labelled_table(table, labels, id_column)
    rows, target, task = share_labels(rows, target, task, vocabulary=vocabulary, moods=moods)
    described, posed = metadata(rows), problems(rows, target, features, group, task=task)
    del rows
    trials, splits = [], [_checks(problem, seed) for problem in posed]
    for index, problem in enumerate(posed):
        check_learners(problem, learners)
        steps = problem.recipe.steps + preparations(problem.data.features, [], scales, [], Reduction())[0].steps
        trials += [Trial(index, steps, learners, split, keep=split is None) for split in (None, *splits[index])]
    if lost := posed[0].recipe.lost:
        log.warning("the model's intervals will be too narrow, and it records no scores: %s", lost)
    workers = Workers(jobs, scheduler, scheduler_file)
    outcomes = iter([found[0] for found in workers.outcomes([problem.data for problem in posed], trials, seed)])
    largest = max(posed, key=lambda problem: len(problem.data.x)).data
    about: dict[str, Any] = {"learner": learners[0].name, "rows": len(largest.x), "seed": seed, "scores": []}
    heads = []
    for problem, own in zip(posed, splits, strict=True):
        predictor = next(outcomes).predictor
        assert predictor is not None
        targets = []
        checked = tested_targets(problem, {"learner": learners[0].name}, own, [next(outcomes) for _ in own])
        for index, result in enumerate(checked):
            targets += described_targets(result, described.get("scales", {}))
            pipeline, name = pipeline_for(predictor, index), result.labels["target"]
            if own and not lost:
                about["scores"].append(scores := result.scores(seed))
                main = next(score for score in MAIN_SCORES if score in scores)
                log.info("%s: %s %.2f on %s held out", name, main, scores[main], count(scores["n"], "row"))
            if len(learners[0].candidates) > 1:
                log.info("%s: chose %s", name, ", ".join(f"{key}={value}" for key, value in pipeline.params.items()))
            if isinstance(pipeline.predictor, Committee):
                shares = ", ".join(f"{kind} {share:.0%}" for kind, share in pipeline.predictor.shares.items())
                about[f"{name}_shares"] = shares = "no modality helps" if "nan%" in shares else shares
                log.info("%s: the committee's shares are %s", name, shares)
        heads.append(Head(targets, predictor))
    about["steps"] = [step.method for step in trials[0].steps]
    # Features that were changed by a recipe that is now gone cannot be made again from new files.
    replayable = posed[0].recipe.steps or not described.get("recipe", {}).get("steps")
    extractors = described.get("extractors", {}) if replayable else {}
    if extractors.get("lyrics", {}).get("dictionaries"):
        from muemo_cli.features.lyrics.job import self_contained

        extractors["lyrics"] = self_contained(extractors["lyrics"], largest.features)
    return Model(list(largest.features), heads, Familiarity.fit(largest.x), extractors, about)


def _checks(problem: Problem, seed: int) -> list[Split]:
    """The folds that give the intervals and scores."""
    splits = inner_splits(problem.data, seed)
    tested = np.cumsum([len(split.test) for split in splits])
    return splits[: np.searchsorted(tested, ENOUGH_RESIDUALS) + 1]


def described_targets(result: Tested, scales: dict[str, list[float]]) -> list[Target]:
    """The targets of a result, with their scales and the intervals that its held-out errors give."""
    problem, y = result.problem, result.problem.data.y
    if problem.classes:
        return [Target(problem.targets[0], classes=problem.classes)]
    residuals = [y[split.test] - outputs for split, outputs in zip(result.splits, result.outputs, strict=True)]
    below, above = np.quantile(np.concatenate(residuals or [y - y.mean(axis=0)]), [0.05, 0.95], axis=0)
    found = []
    for index, name in enumerate(problem.targets):
        ends = [0, 1] if problem.data.shares else [*scales.get(name, []), y[:, index].min(), y[:, index].max()]
        found.append(Target(name, float(min(ends)), float(max(ends)), min(below[index], 0.0), max(above[index], 0.0)))
    return found
