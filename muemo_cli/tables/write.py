"""Writing tables as Parquet, CSV, TSV or JSON."""

import csv
import gzip
import io
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from muemo_cli.errors import UsageError, suggestion
from muemo_cli.tables.files import PathLike, replacing
from muemo_cli.tables.metadata import with_metadata

FORMATS = ("parquet", "csv", "tsv", "json")
_FORMULA = re.compile(r"'*[=+@\t\r-]")


def output_format(path: PathLike, format: str | None = None) -> str:
    """The format to write `path` in: `format` if given, else what its extension says."""
    if format is not None:
        if format not in FORMATS:
            raise UsageError(f"there is no format '{format}'. {suggestion(format, FORMATS)}")
        return format
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix[1:]
    if suffix not in (*FORMATS, "pq"):
        raise UsageError(f"cannot tell a format from the name {path}; use .parquet, .csv, .tsv or .json, or --format")
    return "parquet" if suffix == "pq" else suffix


def write_table(table: pa.Table, path: PathLike, *, format: str | None = None) -> None:
    """Write a table to a file, whole or not at all. A name that ends in .gz is compressed."""
    format = output_format(path, format)
    with replacing(path) as temporary, temporary.open("wb") as file:
        if str(path).lower().endswith(".gz"):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                write_stream(table, packed, format)
        else:
            write_stream(table, file, format)


def write_stream(table: pa.Table, stream: IO[bytes] | gzip.GzipFile, format: str) -> None:
    """Write a table to an open binary stream. Only Parquet keeps metadata and nested columns."""
    if format == "parquet":
        from pyarrow import parquet

        text_columns = [field.name for field in table.schema if pa.types.is_string(field.type)]
        parquet.write_table(with_metadata(table), stream, use_dictionary=text_columns, row_group_size=16_384)
        return
    flat = table.select([field.name for field in table.schema if not pa.types.is_struct(field.type)])
    for text in _json(flat) if format == "json" else _delimited(flat, "," if format == "csv" else "\t"):
        stream.write(text.encode())


def _delimited(table: pa.Table, delimiter: str) -> Iterator[str]:
    def lines(rows: Any) -> str:
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter, lineterminator="\n").writerows(rows)
        return buffer.getvalue()

    yield lines([map(_cell, table.column_names)])
    for batch in table.to_batches(max_chunksize=1024):
        columns = [c.to_pylist() if pa.types.is_floating(c.type) else map(_cell, c.to_pylist()) for c in batch.columns]
        yield lines(zip(*columns, strict=True))


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which muemo's reader takes off again."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _json(table: pa.Table) -> Iterator[str]:
    opening = "[\n"
    for batch in table.to_batches(max_chunksize=1024):
        for row in batch.to_pylist():
            finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
            yield opening + json.dumps(finite, ensure_ascii=False, default=str)
            opening = ",\n"
    yield "\n]\n" if table.num_rows else "[]\n"
