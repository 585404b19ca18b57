"""Taking out what is particular to each listener, or to any other group of rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array, ratio
from muemo_cli.errors import MuemoError, listing
from muemo_cli.learn.transforms import fit_scaler
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import find_column, float_column, matrix, plain
from muemo_cli.tables.recipe import Step

WITHIN = "within"
"""The option of a scaling step that names the listeners' column."""
_ROUNDING = 1e-12


def group_means(x: Array, groups: Array) -> Array:
    """Groups by columns: the mean of the known values. Groups are numbered from 0."""
    means = np.empty((groups.max(initial=-1) + 1, x.shape[1]))
    for index, column in enumerate(x.T):
        known = np.isfinite(column)
        means[:, index] = ratio(np.bincount(groups, np.where(known, column, 0)), np.bincount(groups, known))
    return means


def centred_within(x: Array, groups: Array) -> Array:
    """Rows by columns, less the mean of each row's group. What does not vary in a group is exactly 0 there."""
    centred = x - group_means(x, groups)[groups]
    centred[np.abs(centred) <= _ROUNDING * np.abs(x)] = 0
    return centred


def scaled_within(x: Array, groups: Array, method: str) -> Array:
    """Each group's rows, scaled by themselves. A lone row has nothing to be compared with, and becomes NaN."""
    scaled, order = np.full(x.shape, np.nan), np.argsort(groups, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if len(rows) > 1:
            scaled[rows] = fit_scaler(x[rows], method).transform(x[rows])
    return scaled


def within_steps(steps: Sequence[Step]) -> list[Step]:
    """The steps that `reduce --within` made. Each is the first to touch its `inputs`."""
    return [step for step in steps if WITHIN in step.options]


def within_groups(table: pa.Table, steps: Sequence[Step]) -> Array | None:
    """A number for each row's listener, if any of the steps scales within listeners."""
    columns = list(dict.fromkeys(step.options[WITHIN] for step in within_steps(steps)))
    if not columns:
        return None
    if len(columns) > 1:
        raise MuemoError(f"the features were scaled within {listing(columns)}; use one column for all of them")
    if (name := find_column(table, columns[0])) is None:
        raise MuemoError(f"the features are scaled within each {columns[0]}, so the table needs that column")
    cells = [plain(cell or "") for cell in table[name].cast(pa.string()).to_pylist()]
    if blank := cells.count(""):
        raise MuemoError(f"{name} is blank in {count(blank, 'row')}; fill it in, or drop them with `muemo select`")
    return np.unique(cells, return_inverse=True)[1]


def with_scaled_listeners(table: pa.Table, steps: Sequence[Step]) -> pa.Table:
    """A table of unreduced features, with each listener's rows scaled as the steps say.

    This is what a model reads, in a test fold and in `predict` alike. It looks at no label and at no other listener.
    Fitting scales each listener's training rows again by themselves, which leaves no trace of the test rows in them.
    """
    if (groups := within_groups(table, steps)) is None:
        return table
    if lone := int((np.bincount(groups) == 1).sum()):
        what = count(lone, within_steps(steps)[0].options[WITHIN])
        log.warning("leaving blank the features of %s with only one row, which cannot be scaled by itself", what)
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for step in within_steps(steps):
        names = [name for name in step.inputs or () if name in columns]
        scaled = scaled_within(matrix(table, names), groups, step.method)
        columns |= {name: float_column(values) for name, values in zip(names, scaled.T, strict=True)}
    return pa.table(columns).replace_schema_metadata(table.schema.metadata)
