"""The one reader of tables: Parquet, CSV, TSV, JSON and .xlsx, gzipped or not, told apart by their content."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from muemo_cli.errors import MuemoError, UsageError, cause
from muemo_cli.messages import log
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, plain, set_column
from muemo_cli.tables.files import WESTERN, PathLike, decode_text, is_outdated, unpack
from muemo_cli.tables.metadata import metadata

TableLike: TypeAlias = pa.Table | PathLike
"""A table, or the path of one; `-` is standard input."""

TABLE_SUFFIXES = (".parquet", ".pq", ".csv", ".tsv", ".json", ".xlsx")
_KNOWN = (*KEYS, *BOOKKEEPING, "valence", "arousal", "energy", "artist", "album", "song")


def is_table_path(path: PathLike) -> bool:
    """True if the name is that of a table or a folder of parts, rather than of a recording or a folder of them."""
    if os.path.isdir(path):
        from muemo_cli.tables.parts import holds_parts

        return holds_parts(Path(path))
    return str(path) == "-" or str(path).lower().removesuffix(".gz").endswith(TABLE_SUFFIXES)


def read_table(source: TableLike, *, encodings: Sequence[str] = WESTERN) -> pa.Table:
    """Read a table from a file, a folder of Parquet parts, or standard input (`-`). A table passes through.

    `encodings` are those that a text file may be in.
    """
    table = read_part(source, encodings=encodings)
    if not isinstance(source, pa.Table) and (shard := metadata(table).get("shard")) and shard["count"] > 1:
        name = "standard input" if str(source) == "-" else source
        log.warning(
            "%s is only shard %d of %d; name the folder of shards for all", name, shard["index"], shard["count"]
        )
    return table


def read_part(source: TableLike, *, encodings: Sequence[str] = WESTERN) -> pa.Table:
    """Like `read_table`, for a caller who expects that the table may be one shard of several."""
    if isinstance(source, pa.Table):
        return _tidied(source)
    piped = str(source) == "-"
    if not piped and os.path.isdir(source):
        from muemo_cli.tables.parts import read_folder

        return _tidied(read_folder(Path(source)))
    if piped and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("expected a table: name a file, or pipe one in, as in `muemo extract clips/ | muemo ...`")
    try:
        data = sys.stdin.buffer.read() if piped else Path(source).read_bytes()
        if piped and not data:
            raise MuemoError("nothing arrived; the command before this one probably failed")
        if not piped and is_outdated(Path(source)):
            log.warning("%s is from an earlier run; the latest has not finished (--resume goes on with it)", source)
        table = _parse(unpack(data), encodings)
        metadata(table)
        return _tidied(table)
    except (MuemoError, OSError) as error:
        reason = cause(error)
        raise MuemoError(f"{'standard input' if piped else source}: {reason}") from error


def _parse(data: bytes, encodings: Sequence[str]) -> pa.Table:
    if data.startswith(b"PAR1"):
        return _parquet(data)
    from muemo_cli.tables.delimited import table_from_rows, table_from_text

    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return table_from_rows(sheet_rows(data))
    text = decode_text(data, encodings=encodings)
    if "\0" in text:
        raise MuemoError("this is not a table (Parquet, CSV, TSV, JSON or .xlsx)")
    if text.lstrip().startswith("[") and text.lstrip()[1:].lstrip().startswith(("{", "]")):
        return _json(text)
    return table_from_text(text)


def _parquet(data: bytes) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    try:
        return ParquetFile(pa.BufferReader(data)).read()
    except (pa.ArrowException, OSError) as error:
        raise MuemoError("the Parquet data is damaged or cut off; whatever wrote it did not finish") from error


def _json(text: str) -> pa.Table:
    try:
        records = json.loads(text)
        names = dict.fromkeys(name for record in records for name in record)
        return pa.table({name: [record.get(name) for record in records] for name in names})
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise MuemoError(f"this is not a whole JSON list of rows ({error})") from error


def sheet_rows(data: bytes) -> Iterator[list[str]]:
    """The first sheet that holds anything, as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names)
        rows = next(filter(None, sheets), [])
    except CalamineError as error:
        raise MuemoError(f"this is not a readable workbook ({error})") from error
    for row in rows:
        yield [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]


def _tidied(table: pa.Table) -> pa.Table:
    """With muemo's own column names in their usual spelling, and its text keys as text."""
    names = table.column_names
    for index, name in enumerate(names):
        if plain(name) in _KNOWN and plain(name) not in names:
            names[index] = plain(name)
    if names != table.column_names:
        table = table.rename_columns(names).replace_schema_metadata(table.schema.metadata)
    for field in table.schema:
        if pa.types.is_dictionary(field.type):
            table = set_column(table, field.name, table[field.name].cast(field.type.value_type))
        if field.name in ("id", "participant", "trial") and field.type != pa.string():
            table = set_column(table, field.name, table[field.name].cast(pa.string()))
    return table
