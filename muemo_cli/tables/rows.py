"""What an extractor is given and what it returns, and how the results become a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.tables.columns import KEYS, float_column


@dataclass(frozen=True)
class Source:
    """One input file."""

    id: str
    path: Path
    kind: str
    """audio, midi, lyrics or physio."""


@dataclass
class Rows:
    """The rows that one source gives."""

    names: Sequence[str]
    values: Array
    """Rows by `names`, with NaN where a value is undefined."""
    fields: dict[str, Sequence[Any]] = field(default_factory=dict)
    """Other columns, a value for each row: keys, `error`, `notes`, text. `id` defaults to the source's."""

    @classmethod
    def failure(cls, reason: str) -> "Rows":
        """The one row of a file that could not be used."""
        return cls((), np.empty((1, 0)), {"error": [reason]})


Extractor = Callable[[Source], Rows]
"""Measures one file, or raises `MuemoError` with the reason. It must be picklable."""

_TYPES = dict.fromkeys(("id", "participant", "trial", "path", "error", "notes"), pa.string())
_TYPES |= {"start": pa.float64(), "end": pa.float64()}


def as_text(name: object) -> str:
    """A file name as valid text: bytes that are not UTF-8 are spelt out."""
    return str(name).encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def rows_table(results: Sequence[tuple[Source, Rows]]) -> pa.Table:
    """One table of the results: keys, other fields, numbers, and then `path`, `error` and `notes`."""
    layouts = dict.fromkeys(tuple(rows.names) for _, rows in results)
    position = {name: index for index, name in enumerate(dict.fromkeys(name for names in layouts for name in names))}
    places = {names: [position[name] for name in names] for names in layouts}
    total = sum(len(rows.values) for _, rows in results)
    values = np.full((total, len(position)), np.nan, order="F")
    fields: dict[str, list[Any]] = {name: [None] * total for name in ("id", "path", "error", "notes")}
    first = 0
    for source, rows in results:
        size = len(rows.values)
        span = slice(first, first + size)
        values[span, places[tuple(rows.names)]] = rows.values
        for name, cells in ({"id": [source.id] * size, "path": [as_text(source.path)] * size} | rows.fields).items():
            if name not in fields:
                fields[name] = [None] * total
            fields[name][span] = cells
        first += size
    columns = {name: pa.array(cells, _TYPES.get(name)) for name, cells in fields.items()}
    return arrange(pa.table(columns | {name: float_column(values[:, index]) for name, index in position.items()}))


def arrange(table: pa.Table) -> pa.Table:
    """The table with its keys first and `path`, `error` and `notes` last."""
    first = [name for name in KEYS if name in table.column_names]
    last = [name for name in ("path", "error", "notes") if name in table.column_names]
    return table.select([*first, *(name for name in table.column_names if name not in first + last), *last])
