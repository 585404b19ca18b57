"""Which rows must share a fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.evaluate.targets import spellings
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import find_column, need_column
from muemo_cli.tables.ids import ID_HEADERS

WORKS = ("artist", "album", "song", "artist_id", "artist_name", "album_id", "song_id", "excerpt", "stimulus")
"""Columns that tie excerpts together, the broadest first."""
LISTENERS = ("participant", "participant_id", "listener", "listener_id", "subject", "subject_id", "rater", "rater_id")

_LARGEST = 1 / 3
"""No optional rule may put more of the rows than this in one group."""
_FEWEST_TRIALS = 5
_TELLING_VALUES = 8


@dataclass(frozen=True)
class Grouping:
    """How rows hang together."""

    factors: list[Array]
    """A group number per row; two such if there are two kinds of group, which cross."""
    recordings: Array
    """A number per row that the windows of one recording share."""
    columns: list[str]
    """The columns whose values are new in a test fold."""
    asked: bool
    """True if the user named them."""
    description: str


def codes(table: pa.Table, name: str, *, exact: bool = False) -> Array:
    """A whole number for each distinct value of a column, and -1 for a blank. Case and spacing count if `exact`."""
    cells = table[name].to_pylist() if exact or name == "id" else spellings(table, name)
    numbers = {cell: number for number, cell in enumerate(sorted(set(cells) - {None, ""}, key=str))}
    return np.array([numbers.get(cell, -1) for cell in cells], dtype=int)


def grouping(table: pa.Table, asked: Sequence[str], x: Array) -> Grouping:
    """The groups of a table's rows, whose features are `x`: by the `asked` columns, or else by all that it shows."""
    name, listener = (_first(table, names) for names in (ID_HEADERS, LISTENERS))
    ids = codes(table, name, exact=True) if name else np.full(table.num_rows, -1)
    if not name and "start" in table.column_names:
        raise MuemoError("the table has windows, but no id to tell their recordings by; add an id column")
    ids = np.where(ids < 0, ids.max() + 1 + np.arange(len(ids)), ids)
    keys = [codes(table, key) for key in (listener, find_column(table, "trial")) if key]
    recordings = np.unique(np.column_stack([ids, *keys]), axis=0, return_inverse=True)[1].ravel()
    factors: list[Array] = []
    used: list[list[str]] = []

    def add(column: str, *, may_cross: bool, values: Array | None = None) -> bool:
        own = linked(recordings, _values(table, column, ids, lump=may_cross) if values is None else values)
        for index, factor in enumerate(factors):
            both = linked(factor, own)
            nested = both.max() == factor.max() or (may_cross and both.max() == own.max() > 0)
            if nested or np.bincount(both).max() <= max(_LARGEST * len(both), np.bincount(factor).max()):
                factors[index] = both
                used[index] += [column] * bool(both.max() < factor.max() or may_cross)
                return True
        if placed := may_cross and own.max() > 0 and len(factors) < 2:
            factors.append(own)
            used.append([column])
        return placed

    if asked:
        for column in (need_column(table, column) for column in asked):
            if not add(column, may_cross=True):
                cause = "cuts across both of the others" if len(factors) > 1 else "leaves all the rows in one group"
                raise MuemoError(f"--group {column} {cause}, so no fold could be new; name another column")
    else:
        for column in filter(None, (find_column(table, work) for work in WORKS)):
            values = codes(table, column)
            if values.max() > 0 and not add(column, may_cross=not factors, values=values if factors else None):
                log.warning("rows with the same %s may be in different folds; --group %s prevents that", column, column)
        if name and name not in WORKS:
            add(name, may_cross=True, values=ids)
        if listener and codes(table, listener).max() > 0:
            add(listener, may_cross=True)
        if len(factors) == 1 and _shared_trials(table, ids):
            add("trial", may_cross=True)
        if not factors:
            factors, used = [recordings], [["recording"]]
        if len(factors) == 1 and not listener:
            add("features", may_cross=False, values=_copies(x))
    if not factors[0].max():
        raise MuemoError("all the rows are from one recording, so none can be held out; use several recordings")
    named = [column for own in used for column in own if column in table.column_names]
    return Grouping(factors, recordings, named, bool(asked), _described(factors, used, name))


def linked(one: Array, other: Array) -> Array:
    """The groups that come of joining rows that share a number in either. In `other`, -1 joins nothing."""
    parent = list(range(one.max() + 1))

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    first: dict[int, int] = {}
    for group, link in zip(one.tolist(), other.tolist(), strict=True):
        if link >= 0:
            low, high = sorted((root(group), root(first.setdefault(link, group))))
            parent[high] = low
    return np.unique(np.array([root(group) for group in range(len(parent))])[one], return_inverse=True)[1]


def _first(table: pa.Table, names: Sequence[str]) -> str | None:
    found = (find_column(table, name) for name in names)
    return next((name for name in found if name and table[name].null_count < table.num_rows), None)


def _values(table: pa.Table, column: str, ids: Array, *, lump: bool) -> Array:
    """A column's codes. Blanks could all be the same thing, so they are one group, unless that would be most rows."""
    values = codes(table, column)
    if not lump or not (blank := values < 0).any():
        return values
    if blank.all():
        raise MuemoError(f"the column {column} is empty, so it cannot make groups")
    together = blank & (blank.mean() <= _LARGEST)
    if "source" in table.column_names:  # a pooled data set that never had the column
        sources = codes(table, "source")
        together &= np.isin(sources, sources[~blank])
    outcome = (
        "they share a fold"
        if together.sum() == blank.sum()
        else "only their ids keep them apart, which may inflate the scores"
    )
    log.warning("%s is blank in %s; %s", column, count(int(blank.sum()), "row"), outcome)
    # A recording whose other rows have a value takes that value.
    known = np.full(ids.max() + 1, -1)
    known[ids[~blank]] = values[~blank]
    stand_in = values.max() + 1 + np.where(together, 0, 1 + ids)
    return np.where(blank, np.where(known[ids] < 0, stand_in, known[ids]), values)


def _shared_trials(table: pa.Table, ids: Array) -> bool:
    """True if an id is a sitting of several trials, which may then be the same excerpts for everyone."""
    if "trial" not in table.column_names:
        return False
    trials = codes(table, "trial")
    return (
        len(set(zip(ids.tolist(), trials.tolist(), strict=True)))
        >= _FEWEST_TRIALS * len(np.unique(ids))
        > _FEWEST_TRIALS
    )


def _copies(x: Array) -> Array:
    """A number shared by rows with the very same features, as of one file under two names; -1 if it may be chance."""
    sample = np.ascontiguousarray(np.nan_to_num(x[:, :: max(1, x.shape[1] // 32)]))
    numbers = np.unique(sample.view(f"V{sample.strides[0]}").ravel(), return_inverse=True)[1]
    return np.where((sample != sample.round()).sum(axis=1) >= _TELLING_VALUES, numbers, -1)


def _described(factors: Sequence[Array], used: Sequence[list[str]], id_name: str | None) -> str:
    names = [" or ".join([column for column in own if column != id_name] or own) for own in used]
    sizes = [count(int(factor.max()) + 1, "group") for factor in factors]
    if len(factors) == 1:
        return f"rows with the same {names[0]} share a fold ({sizes[0]})"
    return (
        f"{names[0]} ({sizes[0]}) and {names[1]} ({sizes[1]}) are crossed, "
        "so a test row shares neither with the training rows"
    )
