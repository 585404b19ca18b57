"""Running many fits: checked beforehand, spread over workers, and shown as progress."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from muemo_cli.errors import MuemoError, listing
from muemo_cli.evaluate.problem import Problem
from muemo_cli.learn.committee import MOST_MODALITIES, modality_columns
from muemo_cli.learn.fitting import Outcome, Trial, pipeline_for, run_trials
from muemo_cli.learn.folds import Split
from muemo_cli.learn.learners import LEARNERS, Choice
from muemo_cli.learn.pipeline import Pipeline
from muemo_cli.learn.training import Training
from muemo_cli.messages import progress
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.recipe import GUIDED, Recipe

_QUICK_VALUES = 3_000_000
"""Closed-form fits on fewer values than this, all told, are done before workers could start."""
_LARGE_VALUES = 20_000_000
"""A table with more values than this is fitted one fold at a time unless --jobs says otherwise, to bound memory."""


@dataclass(frozen=True)
class Workers:
    """Where fits run."""

    jobs: int | None = None
    scheduler: str | None = None
    scheduler_file: PathLike | None = None

    def outcomes(self, sets: Sequence[Training], trials: Sequence[Trial], seed: int) -> Iterator[list[Outcome]]:
        """Each trial's outcomes, in order."""
        from muemo_cli.batch.executor import executor

        sizes = [sets[trial.data].x.size for trial in trials]
        quick = sum(sizes) < _QUICK_VALUES and all(map(_closed_form, trials))
        jobs = self.jobs or (1 if quick or max(sizes) > _LARGE_VALUES else None)
        with executor(jobs, self.scheduler, self.scheduler_file) as run, progress("fitting", len(trials)) as advance:
            for outcomes in run_trials(sets, trials, seed, run):
                advance(1)
                yield outcomes


def _closed_form(trial: Trial) -> bool:
    simple = all(LEARNERS[choice.name].batches and len(choice.candidates) == 1 for choice in trial.learners)
    return simple and not any(step.method in GUIDED for step in trial.steps)


def check_learners(problem: Problem, learners: Sequence[Choice]) -> None:
    """Stop if a learner cannot do this problem."""
    for choice in learners:
        for name in choice.members:
            if problem.classes and not LEARNERS[name].classifies:
                raise MuemoError(f"{name} predicts only ratings, and {problem.targets[0]} holds classes; try linear")
            if len(problem.data.x) > LEARNERS[name].most_rows:
                raise MuemoError(f"{name} would take days on over {LEARNERS[name].most_rows:,} rows; try kernel")
        for prefixes in choice.values.get("modalities", [None]) if choice.name == "committee" else []:
            found = modality_columns(problem.data.features, prefixes)
            absent = [one for one in (prefixes or "").split("+") if one and one.rstrip("_") not in found]
            if absent or not 2 <= len(found) <= MOST_MODALITIES:
                raise MuemoError(
                    f"a committee needs 2 to {MOST_MODALITIES} modalities, and the features have "
                    f"{listing(found) or 'none'}{f' but not {listing(absent)}' * bool(absent)}; "
                    "merge in another, or name prefixes with --param modalities=a_+b_"
                )


def refuse_lost_recipe(recipe: Recipe) -> None:
    """Stop if the labels have already had a hand in the features."""
    if recipe.lost:
        raise MuemoError(
            f"scores on this table would be inflated: {recipe.lost}. "
            "Pipe `reduce` straight in, or keep its output as Parquet; --no-refit scores it anyway"
        )


class FoldFit(NamedTuple):
    """A pipeline, and the rows of its problem that it has not seen."""

    pipeline: Pipeline
    test: Training


def fold_fits(
    problem: Problem, learner: Choice, splits: Sequence[Split], seed: int, workers: Workers
) -> Iterator[FoldFit]:
    """The recipe and the learner as fitted in each fold, for one of `Problem.each()`."""
    refuse_lost_recipe(problem.recipe)
    check_learners(problem, [learner])
    trials = [Trial(0, problem.recipe.steps, [learner], split, keep=True) for split in splits]
    for (outcome,), split in zip(workers.outcomes([problem.data], trials, seed), splits, strict=True):
        assert outcome.predictor is not None
        yield FoldFit(pipeline_for(outcome.predictor, 0), problem.data.take(split.test))
