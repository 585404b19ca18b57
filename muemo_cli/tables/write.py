"""Writing tables as Parquet, CSV, TSV or JSON."""

import csv
import gzip
import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import pyarrow as pa

from muemo_cli.errors import UsageError, suggestion
from muemo_cli.tables.files import PathLike, replacing
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.spill import block_rows, release_pages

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
        _parquet(with_metadata(table), stream)
        return
    flat = table.select([field.name for field in table.schema if not pa.types.is_struct(field.type)])
    for text in _json(flat) if format == "json" else _delimited(flat, "," if format == "csv" else "\t"):
        stream.write(text.encode())


def _parquet(table: pa.Table, stream: IO[bytes] | gzip.GzipFile) -> None:
    """The footer is written last and only on success: an interrupted table must not read as a shorter one."""
    from pyarrow.parquet import ParquetWriter

    text = [field.name for field in table.schema if pa.types.is_string(field.type)]
    height = block_rows(table.num_columns)
    gate = _Gate(stream)
    with ParquetWriter(gate, table.schema, use_dictionary=text) as writer:
        try:
            for start in range(0, max(1, table.num_rows), height):
                writer.write_table(table.slice(start, height))
                release_pages()
        except BaseException:
            gate.stream = None
            raise


class _Gate:
    """Passes bytes on to `stream` until that is taken away."""

    closed = False

    def __init__(self, stream: IO[bytes] | gzip.GzipFile) -> None:
        self.stream: IO[bytes] | gzip.GzipFile | None = stream

    def write(self, data: bytes) -> None:
        if self.stream is not None:
            self.stream.write(data)


def _batches(table: pa.Table) -> Iterator[pa.RecordBatch]:
    for batch in table.to_batches(max_chunksize=256):
        yield batch
        release_pages()


def _delimited(table: pa.Table, delimiter: str) -> Iterator[str]:
    # Before Python 3.13 only the characters of the line end are quoted, so rows are written with both and then trimmed.
    trimming = SimpleNamespace(write=lambda line: line.removesuffix("\r\n") + "\n")
    writer = csv.writer(trimming, delimiter=delimiter, lineterminator="\r\n")

    def lines(rows: Any) -> str:
        return "".join(map(writer.writerow, rows))

    yield lines([map(_cell, table.column_names)])
    for batch in _batches(table):
        columns = [c.to_pylist() if pa.types.is_floating(c.type) else map(_cell, c.to_pylist()) for c in batch.columns]
        yield lines(zip(*columns, strict=True))


def _cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which muemo's reader takes off again."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _json(table: pa.Table) -> Iterator[str]:
    opening = "[\n"
    for batch in _batches(table):
        for row in batch.to_pylist():
            finite = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
            yield opening + json.dumps(finite, ensure_ascii=False, default=str)
            opening = ",\n"
    yield "\n]\n" if table.num_rows else "[]\n"
