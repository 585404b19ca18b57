"""Ranking a library by the emotions that are wanted."""

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import UsageError, suggestion
from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.judge import SHARES
from muemo_cli.tables.columns import KEYS, Names, failed, float_column, matrix, split_names


def wanted_shares(emotions: Names) -> Array:
    """Equal shares of the named emotions."""
    names = [name.lower() for part in split_names(emotions) for name in part.replace(";", " ").split()]
    for name in names or [""]:
        if name not in EMOTIONS:
            raise UsageError(f"--find: there is no emotion '{name}'. {suggestion(name, EMOTIONS)}")
    return np.isin(list(EMOTIONS), names) / len(set(names))


def ranked(table: pa.Table, wanted: Array, top: int | None = None) -> pa.Table:
    """The rows, best first, with `rank` and `match`. Those with no emotion come last; `top` keeps only failed ones.

    The match is the squared Bhattacharyya coefficient, (sum of sqrt(share * wanted share)) squared. It is 1 for the
    same shares, the share itself if one emotion is wanted, and favours a cue with all the wanted emotions over a cue
    with only one of them.
    """
    match = np.minimum((np.sqrt(matrix(table, SHARES)) @ np.sqrt(wanted)) ** 2, 1)
    order = np.argsort(-match, kind="stable")
    if top is not None:
        order = np.concatenate([order[np.isfinite(match[order])][:top], np.flatnonzero(failed(table))])
    table, match = table.take(order), match[order]
    place = sum(name in KEYS for name in table.column_names)
    table = table.add_column(place, "rank", pa.array(np.arange(1, len(order) + 1), mask=np.isnan(match)))
    return table.add_column(place + 1, "match", float_column(match))
