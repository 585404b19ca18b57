"""Explaining a labelled table: learners are fitted as `crossval` fits them, and questioned on unseen rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.evaluate import explain_rows as rows_of
from muemo_cli.evaluate.fits import Workers, check_learners, fold_fits
from muemo_cli.evaluate.grouping import codes
from muemo_cli.evaluate.problem import Problem
from muemo_cli.evaluate.scoring import MAIN_SCORES, Row, Tested
from muemo_cli.evaluate.splitting import Scheme
from muemo_cli.learn import importance
from muemo_cli.learn.correlations import corrected, correlate
from muemo_cli.learn.fitting import fit_pipelines, pipeline_for
from muemo_cli.learn.folds import Split
from muemo_cli.learn.learners import Choice
from muemo_cli.learn.linear import Stepwise
from muemo_cli.learn.pipeline import Pipeline
from muemo_cli.learn.steps import fit_steps
from muemo_cli.messages import count, log

MOST_ROWS = 5000
"""Features are shuffled in a random sample of about this many test rows, if there are more."""
_ENOUGH_TRIALS = 1300
_MOST_SHUFFLES = 20


class _Fold(NamedTuple):
    alone: Array
    together: Array
    impurity: Array
    used: Array
    outputs: Array
    shares: Mapping[str, float]


@dataclass(frozen=True)
class Inquiry:
    """How to question a table."""

    learner: Choice
    scheme: Scheme
    workers: Workers
    shuffles: int | None
    correction: str
    spearman: bool
    seed: int

    def held_out(self, problem: Problem, level: str) -> list[Row]:
        """The importance of each feature, family, element or modality, for one of `Problem.each()`."""
        data, splits = problem.data, self.scheme.splits(problem, self.seed)
        groups, folds = self._shuffled(problem, level, splits)
        name, sizes = "shares" if data.shares else problem.targets[0], [len(split.test) for split in splits]
        *measures, outputs, shares = zip(*folds, strict=True)
        alone, together, impurities, used = map(np.array, measures)
        scores = self._scores(Tested(problem, {"learner": self.learner.name, "target": name}, splits, outputs, shares))
        # What a recipe throws away in every fold is no longer one of the table's features.
        kept: Array = (
            np.any(used, axis=0) if problem.recipe.steps and used.any() else np.ones(len(data.features), dtype=bool)
        )
        tests = self._tests(problem, data.y[:, 0]) if level == "feature" and data.y.shape[1] == 1 else []
        overall = next({f"held_out_{score}": scores[score]} for score in MAIN_SCORES if score in scores)
        rows = []
        for index, (about, every) in enumerate(groups):
            if not len(own := every[kept[every]]):
                continue
            row = about | _over_folds("importance", together[:, index], sizes)
            if level != "feature":
                singly = "importance_mean" if level == "element" else "importance_sum"
                row |= {"features": len(own), singly: np.average(rows_of.pooled(alone[:, own], level), weights=sizes)}
            if np.isfinite(impurities).any():
                row |= _over_folds("impurity", rows_of.pooled(np.nan_to_num(impurities[:, own]), level), sizes)
            if level == "feature" and not used.all():
                row["selected"] = used[:, index].mean()
            if level == "modality" and any(shares):
                row["committee_share"] = scores.get(f"share_of_{about['modality']}")
            if tests:
                row |= {key: tests[index][key] for key in ("r", "p_corrected")}
            rows.append(row | {"metric": "brier_skill" if data.classify else "r2"} | overall)
        return rows_of.ranked(name, rows)

    def _shuffled(
        self, problem: Problem, level: str, splits: Sequence[Split]
    ) -> tuple[list[tuple[Row, Array]], list[_Fold]]:
        """The groups of features at this level, and what each fold's pipeline loses without them."""
        data, width, random = problem.data, len(problem.data.features), np.random.default_rng(self.seed)
        tested = sum(len(split.test) for split in splits)
        shuffles = self.shuffles or min(-(-_ENOUGH_TRIALS // tested), _MOST_SHUFFLES)
        groups: list[tuple[Row, Array]] = []
        folds = []
        fits = fold_fits(problem, self.learner, splits, self.seed, self.workers)
        for (pipeline, unseen), split in zip(fits, splits, strict=True):
            groups = groups or rows_of.gathered(rows_of.catalogue(data.features, pipeline), level, np.ones(width))
            sets = [*np.arange(width)[:, None], *(own for _, own in groups if level != "feature")]
            test = np.sort(random.permutation(split.test)[: -(-len(split.test) * MOST_ROWS // tested)])
            donors = importance.donor_rows(data, test, shuffles, random)
            added = importance.added_error(pipeline, data, np.tile(test, shuffles), donors, sets)
            impurity = importance.impurity(pipeline, width)
            fold = _Fold(
                alone=added[:width],
                together=added[-len(groups) :],
                impurity=np.full(width, np.nan) if impurity is None else impurity,
                used=importance.used(pipeline, width),
                outputs=pipeline.predict(unseen.x),
                shares=rows_of.committee_shares(pipeline),
            )
            folds.append(fold)
        return groups, folds

    def _scores(self, result: Tested) -> Row:
        scores = result.scores(self.seed)
        main, name = next(score for score in MAIN_SCORES if score in scores), result.labels["target"]
        log.info("%s: %s %.2f on %s", name, main, scores[main], count(scores["n"], "test row"))
        if not scores[main] > max(scores[f"{main}_baseline"], 0):
            log.warning("%s is predicted no better than by a constant guess, so its importances mean little", name)
        if shares := [f"{key[9:]} {value:.0%}" for key, value in scores.items() if key.startswith("share_of_")]:
            said = ", ".join(shares)
            log.info("%s: %s", name, "no modality helps" if "nan%" in said else f"the committee's shares are {said}")
        return scores

    def correlations(self, problem: Problem) -> Iterator[Row]:
        """Each unreduced feature's correlation with a rating, with each share, or with being in each class."""
        names = output_names(problem)
        choices = [step for step in problem.recipe.steps if step.method in ("keep", "drop")]
        chosen = set(fit_steps(problem.data, choices, self.seed).data.features) or set(problem.data.features)
        entries = rows_of.catalogue(problem.data.features)
        for name, y in zip(names, problem.data.y.T, strict=True):
            pairs = zip(entries, self._tests(problem, y), strict=True)
            yield from rows_of.ranked(name, [about | test for about, test in pairs if about["feature"] in chosen])

    def _tests(self, problem: Problem, y: Array) -> list[Row]:
        found = correlate(problem.data.x, y, _cases(problem), ranks=self.spearman)
        pairs = zip(*found, corrected(found.p, self.correction), strict=True)
        return [dict(zip((*found._fields, "p_corrected"), values, strict=True)) for values in pairs]

    def equation(self, problem: Problem) -> list[Row]:
        """The stepwise equation for all the rows, as `train` would fit it."""
        check_learners(problem, [self.learner])
        if problem.data.shares:
            raise UsageError("an equation is for one rating; name the shares with --target, and add --task regression")
        fit = pipeline_for(fit_pipelines(problem.data, problem.recipe.steps, [self.learner], self.seed)[0], 0).predictor
        if not isinstance(fit, Stepwise):
            raise MuemoError(f"no feature is left to predict {problem.targets[0]} from")
        return rows_of.equation_rows(problem.targets[0], fit)

    def unseen(self, problem: Problem, row: int) -> tuple[Pipeline, Array]:
        """The pipeline of the fold that tests one row, and the rows that it learnt from."""
        split = next((split for split in self.scheme.splits(problem, self.seed) if row in split.test), None)
        if split is None:
            raise MuemoError("that row is not among the test rows; choose another, or split in another way")
        (fit,) = fold_fits(problem, self.learner, [split], self.seed, Workers(1))
        return fit.pipeline, problem.data.x[split.train]


def output_names(problem: Problem) -> list[str]:
    """A name for each rating, share or class."""
    return [f"{problem.targets[0]}: {one}" for one in problem.classes] or problem.targets


def _over_folds(name: str, values: Array, sizes: Sequence[int]) -> Row:
    return {name: np.average(values, weights=sizes), f"{name}_sd": values.std(ddof=1) if len(values) > 1 else np.nan}


def _cases(problem: Problem) -> Array:
    """A number shared by rows that are not independent: those of one --group, or else of one id."""
    if problem.grouping.asked:
        return min(problem.data.factors, key=lambda factor: len(np.unique(factor)))
    if "id" in problem.table.column_names and (ids := codes(problem.table, "id")).min() >= 0:
        return ids
    return problem.grouping.recordings
