"""Finding the columns of items, raters and ratings, and numbering their values."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from muemo_cli.arrays import Array
from muemo_cli.errors import listing
from muemo_cli.messages import log
from muemo_cli.tables.arrow import numpy_array
from muemo_cli.tables.cells import holds_numbers
from muemo_cli.tables.columns import (
    BOOKKEEPING,
    first_column,
    need_column,
    plain,
)
from muemo_cli.tables.ids import ID_HEADERS, LISTENER_HEADERS, loose_id, names_files

RATER_HEADERS = tuple(sorted(LISTENER_HEADERS, key=lambda header: not header.startswith("rater")))
_NOT_SCALES = (*BOOKKEEPING, *ID_HEADERS, *RATER_HEADERS, "start", "end", "age", "gender", "sex", "fold")
_NOT_SCALES += ("trial", "order", "block", "session", "time", "timestamp", "duration", "rt", "response_time")


class Coded(NamedTuple):
    """A column as whole numbers into its distinct values, with -1 for a blank."""

    codes: Array
    names: list[str]


def item_column(table: pa.Table, id_column: str | None) -> str | None:
    """The column of items. A usual header with repeated values wins over one that only numbers the rows.

    A column that names recordings wins over a header that it disagrees with, such as the order of presentation.
    """
    if id_column is not None:
        return need_column(table, id_column)
    found = [name for header in ID_HEADERS if (name := first_column(table, [header]))]
    repeating = (name for name in found if len(table[name].drop_null().unique()) < len(table[name].drop_null()))
    usual = next(repeating, found[0] if found else None)
    files = next((name for name in table.column_names if names_files(table[name])), None)
    return usual if not files or (usual and is_constant_within(coded(table[usual]).codes, table[files])) else files


def coded(column: pa.ChunkedArray) -> Coded:
    """A column's values as text, in order of first appearance."""
    encoded = pc.dictionary_encode(column.cast(pa.string()).combine_chunks())
    return Coded(np.nan_to_num(numpy_array(encoded.indices), nan=-1).astype(np.int64), encoded.dictionary.to_pylist())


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
    known = (codes >= 0) & (values >= 0)
    codes, values = codes[known], values[known]
    some = np.zeros(codes.max(initial=0) + 1, int)
    some[codes] = values
    return bool((some[codes] == values).all())


def numeric_columns(table: pa.Table) -> list[str]:
    """The columns that could be ratings. One that is mostly numbers counts, so that its stray text gets an error."""
    names = [name for name in table.column_names if plain(name) not in _NOT_SCALES]
    return [name for name in names if holds_numbers(table[name]) and table[name].null_count < table.num_rows]
