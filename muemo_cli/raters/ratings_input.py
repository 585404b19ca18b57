"""From a table of ratings, however it is laid out, to one row per rater and item."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.messages import count, log
from muemo_cli.tables.cells import holds_numbers
from muemo_cli.tables.columns import (
    BOOKKEEPING,
    Names,
    float_column,
    need_column,
    numbers,
    plain,
    split_names,
)
from muemo_cli.tables.ids import ID_HEADERS, LISTENER_HEADERS, LISTENER_NOUNS, loose_id

RATER_HEADERS = tuple(sorted(LISTENER_HEADERS, key=lambda header: not header.startswith("rater")))
_SCALE_HEADERS = ("scale", "dimension", "question", "variable")
_NOT_SCALES = (*BOOKKEEPING, *ID_HEADERS, *RATER_HEADERS, "start", "end", "age", "gender", "sex", "fold")
_NOT_SCALES += ("trial", "order", "block", "session", "time", "timestamp", "duration", "rt", "response_time")
_RATER_IN_HEADER = re.compile(rf"(?:(.+?)_)??((?:{'|'.join(LISTENER_NOUNS)}|[rps])_?\d+|^\d+$)(?:_(.+))?")


class Coded(NamedTuple):
    """A column as whole numbers into its distinct values, with -1 for a blank."""

    codes: Array
    names: list[str]


def first_column(table: pa.Table, headers: Iterable[str], given: str | None = None) -> str | None:
    """The column that the user named, or else the one with the first of the usual `headers`."""
    if given is not None:
        return need_column(table, given)
    own = {plain(name): name for name in table.column_names}
    return next((own[header] for header in headers if header in own), None)


def item_column(table: pa.Table, id_column: str | None) -> str | None:
    """The column of items. A usual header with repeated values wins over one that only numbers the rows."""
    if id_column is not None:
        return need_column(table, id_column)
    found = [name for header in ID_HEADERS if (name := first_column(table, [header]))]
    repeating = (name for name in found if len(table[name].drop_null().unique()) < len(table[name].drop_null()))
    return next(repeating, found[0] if found else None)


def coded(column: pa.ChunkedArray) -> Coded:
    """A column's values as text, in order of first appearance."""
    encoded = pc.dictionary_encode(column.cast(pa.string()).combine_chunks())
    return Coded(encoded.indices.fill_null(-1).to_numpy().astype(np.int64), encoded.dictionary.to_pylist())


def coded_ids(column: pa.ChunkedArray, beside: Coded | None = None, *, quiet: bool = False) -> Coded:
    """Like `coded`, but `001`, `1` and `001.WAV` are one id, under its commonest spelling.

    They stay apart if some value of `beside` (a rater, for items) has both, since that person then met two items.
    """
    codes, names = coded(column)
    uses = np.bincount(codes[codes >= 0], minlength=len(names))
    spellings: dict[str, list[int]] = {}
    for code in np.argsort(-uses, kind="stable"):
        spellings.setdefault(loose_id(names[code]), []).append(code)
    meant = np.arange(len(names))
    merged = []
    for same in (same for same in spellings.values() if len(same) > 1):
        rows = np.isin(codes, same)
        if beside is None or len(set(zip(beside.codes[rows], codes[rows], strict=True))) == len(
            set(beside.codes[rows])
        ):
            meant[same] = same[0]
            merged.append(" = ".join(names[code] for code in same))
    if merged and not quiet:
        log.warning("taking different spellings as one: %s", listing(merged, 3))
    kept, renumbered = np.unique(meant, return_inverse=True)
    return Coded(np.append(renumbered, -1)[codes], [names[code] for code in kept])


def is_constant_within(codes: Array, column: pa.ChunkedArray) -> bool:
    """True if the rows with one code never have two values in `column`."""
    values = coded(column).codes
    codes, values = codes[values >= 0], values[values >= 0]
    some = np.zeros(codes.max(initial=0) + 1, int)
    some[codes] = values
    return bool((some[codes] == values).all())


def numeric_columns(table: pa.Table, skip: Iterable[str | None]) -> list[str]:
    """The columns that could be ratings. One that is mostly numbers counts, so that its stray text gets an error."""
    skipped = set(skip)
    names = [name for name in table.column_names if name not in skipped and plain(name) not in _NOT_SCALES]
    return [name for name in names if holds_numbers(table[name]) and table[name].null_count < table.num_rows]


def lengthened(table: pa.Table, *, raters: Names | None, items: Names | None, target: Names | None) -> pa.Table:
    """The table with a row per rater and item and a column per scale, if it has raters, items or scales otherwise."""
    if raters and items:
        raise UsageError("the columns are either --rater-columns or --item-columns, not both")
    named = split_names(target)
    kind = first_column(table, _SCALE_HEADERS)
    default = named[0] if len(named) == 1 and not kind else "rating"
    if items:
        table = _stacked(table, {name: (name, default) for name in _matching(table, items)}, "id")
    elif raters or not first_column(table, RATER_HEADERS):
        chosen = _matching(table, raters) if raters else table.column_names
        parts = {name: match for name in chosen if (match := _RATER_IN_HEADER.fullmatch(plain(name)))}
        if len({match[2] for match in parts.values()}) > 1 and (not raters or len(parts) == len(chosen)):
            table = _stacked(
                table, {name: (_as_written(name, m), m[1] or m[3] or default) for name, m in parts.items()}, "rater"
            )
        elif raters:
            table = _stacked(table, {name: (name, default) for name in chosen}, "rater")
    value = first_column(table, ("rating", "value", "score", "response", "answer"))
    return _spread(table, kind, value) if kind and value else table


def _as_written(header: str, match: re.Match[str]) -> str:
    """The rater's name in a header, which keeps its own spelling where it is the whole header."""
    return match[2] if match[1] or match[3] else header


def _matching(table: pa.Table, globs: Names) -> list[str]:
    """The columns that match `globs`. A wildcard takes only those that could be ratings."""
    numeric = numeric_columns(table, [])
    found = []
    for glob in split_names(globs):
        if not set(glob) & set("*?["):
            found.append(need_column(table, glob))
        elif matches := [name for name in numeric if fnmatchcase(name.casefold(), glob.casefold())]:
            found += matches
        else:
            raise MuemoError(f"'{glob}' matches no numeric column. {suggestion(glob, numeric)}")
    return list(dict.fromkeys(found))


def _stacked(table: pa.Table, meanings: dict[str, tuple[str, str]], into: str) -> pa.Table:
    """One row for each row and each value of `into`, from columns that each mean such a value and a scale."""
    if repeated := [meaning for meaning, times in Counter(meanings.values()).items() if times > 1]:
        raise MuemoError(f"several columns hold the {repeated[0][1]} of {repeated[0][0]}; keep one")
    place = {name: index for index, name in enumerate(dict.fromkeys(name for name, _ in meanings.values()))}
    scales = {scale: np.full((table.num_rows, len(place)), np.nan) for _, scale in meanings.values()}
    for column, (name, scale) in meanings.items():
        scales[scale][:, place[name]] = numbers(table, column)
    log.info("taking %s as columns: %s", count(len(place), "rater" if into == "rater" else "item"), listing(place, 4))
    rest = table.drop_columns(list(meanings))
    if into == "id" and not first_column(rest, RATER_HEADERS):
        rest = rest.append_column("rater", pa.array([f"row {row + 1}" for row in range(table.num_rows)]))
    rest = rest.take(np.repeat(np.arange(table.num_rows), len(place)))
    columns = dict(zip(rest.column_names, rest.columns, strict=True))
    columns[into] = pa.array(list(place)).take(np.tile(np.arange(len(place)), table.num_rows))
    return pa.table(columns | {scale: float_column(values.ravel()) for scale, values in scales.items()})


def _spread(table: pa.Table, kind: str, value: str) -> pa.Table:
    """A column for each scale that `kind` names, null in the other scales' rows."""
    scales, values = coded(table[kind]), numbers(table, value)
    names: Sequence[str] = [plain(name) for name in scales.names]
    if len(set(names)) * table.num_rows > 10**8:
        raise MuemoError(f"column '{kind}' names {len(names):,} scales, which is too many for this many rows")
    columns = {name: table[name] for name in table.column_names if name not in (kind, value)}
    for name in dict.fromkeys(names):
        own = np.isin(scales.codes, [code for code, other in enumerate(names) if other == name])
        columns[name] = float_column(np.where(own, values, np.nan))
    return pa.table(columns)
