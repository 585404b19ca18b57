"""From a table and the user's options to something a learner can be fitted on."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, listing
from muemo_cli.learn.training import Training
from muemo_cli.messages import log
from muemo_cli.tables import columns
from muemo_cli.tables.columns import Names
from muemo_cli.tables.labels import attach_labels, read_labels
from muemo_cli.tables.read import TableLike, read_table


@dataclass(frozen=True)
class Problem:
    """One target, and the rows that have it."""

    table: pa.Table
    target: str
    classes: list[str]
    data: Training


def labelled_table(table: TableLike, labels: TableLike | None, id_column: str | None) -> pa.Table:
    """The usable rows of a table, with their labels. The labels are read first, so that they fail early."""
    known = read_labels(labels, id_column)
    return attach_labels(columns.without_failures(read_table(table)), known)


def codes(table: pa.Table, name: str) -> Array:
    """A whole number for each distinct value of a column."""
    return np.unique([str(cell) for cell in table[name].to_pylist()], return_inverse=True)[1]


def problems(table: pa.Table, target: Names | None, features: Names | None, group: str | None) -> list[Problem]:
    """A problem for each target."""
    usual = [name for name in ("valence", "arousal", "energy") if name in table.column_names]
    targets = [columns.need_column(table, name) for name in columns.split_names(target)] or usual
    if not targets:
        others = [name for name in table.column_names if not name.startswith(columns.PREFIXES)]
        raise MuemoError(f"say what to predict with --target; the columns are {listing(others, 20)}")
    names = [name for name in columns.feature_columns(table, features) if name not in targets]
    if not names:
        raise MuemoError("the table has no audio_, midi_, physio_ or lyrics_ columns; choose some with --features")
    group = group or next((name for name in ("artist", "album", "song") if name in table.column_names), "id")
    log.info("rows with the same %s share a fold", group)
    x, groups = columns.matrix(table, names), codes(table, columns.need_column(table, group))
    found = []
    for name in targets:
        classes: list[str] = []
        if columns.is_numeric(table[name].type):
            y = columns.numbers(table, name)[:, None]
            rows = np.isfinite(y[:, 0])
        else:
            cells = table[name].to_pylist()
            classes = sorted(set(cells) - {None})
            y = np.array([[cell == one for one in classes] for cell in cells], dtype=float)
            rows = y.any(axis=1)
        rows &= np.isfinite(x).any(axis=1)
        found.append(
            Problem(table.filter(rows), name, classes, Training(x, y, groups, names, bool(classes)).take(rows))
        )
    return found
