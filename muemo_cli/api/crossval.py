"""`crossval`."""

import numpy as np
import pyarrow as pa

from muemo_cli.api.problem import codes, labelled_table, problems
from muemo_cli.learn import learners
from muemo_cli.learn.fitting import out_of_fold
from muemo_cli.learn.folds import group_folds
from muemo_cli.tables.columns import Names, need_column
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.read import TableLike


def crossval(
    table: TableLike,
    *,
    target: Names | None = None,
    features: Names | None = None,
    learner: str = "kernel",
    group: str | None = None,
    fold_column: str | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    seed: int = 0,
) -> pa.Table:
    """Scores of pooled out-of-fold predictions, a row per target."""
    fit = learners.learner(learner)
    scores = []
    for problem in problems(labelled_table(table, labels, id_column), target, features, group):
        data, rows = problem.data, problem.table
        folds = codes(rows, need_column(rows, fold_column)) if fold_column else group_folds(data.groups, 5, seed)
        outputs = out_of_fold(fit, data, folds, seed)
        score = {"learner": learner, "target": problem.target, "n": len(folds)}
        if problem.classes:
            score["accuracy"] = np.mean(outputs.argmax(axis=1) == data.y.argmax(axis=1))
        else:
            score["r2"] = 1 - np.mean((outputs - data.y) ** 2) / data.y.var()
        scores.append(score)
    return with_metadata(pa.Table.from_pylist(scores), content="scores")
