"""The table of out-of-fold predictions."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from muemo_cli.evaluate.scoring import Tested
from muemo_cli.learn.model import Target
from muemo_cli.tables.columns import KEYS, set_column
from muemo_cli.tables.metadata import with_metadata

OBSERVED, PREDICTED = "observed", "predicted"


def out_of_fold_table(results: Sequence[Tested], fold_column: str | None, kept: Sequence[str] = ()) -> pa.Table:
    """Every prediction, with the `kept` columns. If only some targets are ratings, all values are written as text."""
    parts = [part for result in results for part in _parts(result, fold_column, kept)]
    if len({part[OBSERVED].type for part in parts}) > 1:
        for name in (OBSERVED, PREDICTED):
            parts = [set_column(part, name, part[name].cast(pa.string())) for part in parts]
    classes = {result.labels["target"]: result.problem.classes for result in results if result.problem.classes}
    table = pa.concat_tables(parts, promote_options="default")
    return with_metadata(table, content="out-of-fold", classes=classes or None)


def _parts(result: Tested, fold_column: str | None, kept: Sequence[str]) -> Iterator[pa.Table]:
    """A row for each prediction, in the order of the table within each repeat; for shares, a table for each."""
    problem, order = result.problem, np.lexsort((result.predictions.rows, result.predictions.repeats))
    own = result.predictions.take(order)
    named = [
        name for name in dict.fromkeys([*KEYS, *problem.grouping.columns, *kept]) if name in own.table.column_names
    ]
    columns = {name: own.table[name].take(own.rows) for name in named}
    place = {"repeat": own.repeats + 1} if own.repeats.any() else {}
    first_folds = np.searchsorted([split.repeat for split in result.splits], own.repeats)
    place["fold"] = own.table[fold_column].take(own.rows) if fold_column else result.folds[order] - first_folds + 1
    if problem.classes:
        target = Target(problem.targets[0], classes=problem.classes, tags=problem.data.tags)
        observed = target.named(own.true, at_least_one=False)
        probabilities = dict(zip(target.probability_names, own.outputs.T, strict=True))
        values = [{OBSERVED: observed, PREDICTED: target.named(own.outputs)} | probabilities]
    else:
        values = [{OBSERVED: true, PREDICTED: said} for true, said in zip(own.true.T, own.outputs.T, strict=True)]
    for name, own_values in zip(problem.targets, values, strict=True):
        labels = {key: pa.repeat(text, len(order)) for key, text in (result.labels | {"target": name}).items()}
        yield pa.table(columns | labels | place | own_values)
