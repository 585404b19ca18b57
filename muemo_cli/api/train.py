"""`train`."""

import numpy as np

from muemo_cli.api.problem import labelled_table, problems
from muemo_cli.learn import learners
from muemo_cli.learn.familiarity import Familiarity
from muemo_cli.learn.fitting import out_of_fold
from muemo_cli.learn.folds import group_folds
from muemo_cli.learn.model import Head, Model, Target
from muemo_cli.tables.columns import Names
from muemo_cli.tables.metadata import metadata
from muemo_cli.tables.read import TableLike


def train(
    table: TableLike,
    *,
    target: Names | None = None,
    features: Names | None = None,
    learner: str = "kernel",
    group: str | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    seed: int = 0,
) -> Model:
    """A model of the targets, with 90% intervals from out-of-fold residuals."""
    fit = learners.learner(learner)
    rows = labelled_table(table, labels, id_column)
    heads = []
    for problem in problems(rows, target, features, group):
        data = problem.data
        described = Target(problem.target, classes=problem.classes)
        if not problem.classes:
            residuals = data.y - out_of_fold(fit, data, group_folds(data.groups, 5, seed), seed)
            described = Target(problem.target, data.y.min(), data.y.max(), *np.quantile(residuals, [0.05, 0.95]))
        heads.append(Head([described], fit(data, seed=seed)))
    about = {"learner": learner, "rows": len(data.x)}
    return Model(list(data.features), heads, Familiarity.fit(data.x), metadata(rows).get("extractors", {}), about)
