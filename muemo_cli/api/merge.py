"""`merge`."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.tables.metadata import metadata, with_step
from muemo_cli.tables.parts import Part, gather
from muemo_cli.tables.read import TableLike, is_table, read_part


def merge(tables: TableLike | Iterable[TableLike], *, stack: bool = False) -> pa.Table:
    """One table of several: shards stacked in the order of a single run, and modalities joined on their keys.

    A folder of Parquet parts is one table. With `stack`, the tables are separate data sets, whose rows are pooled
    with a `source` column and ids kept apart.
    """
    sources = [tables] if isinstance(tables, pa.Table | str | os.PathLike) else list(tables)
    if not sources:
        raise UsageError("name the tables, or the folders of shards, to merge")
    if sum(not is_table(source) and str(source) == "-" for source in sources) > 1:
        raise UsageError("standard input can be read only once; name the other tables")
    runs: dict[object, list[Part]] = {}
    for number, source in enumerate(sources, 1):
        part = _part(source, number)
        # Shards belong to one run unless they measure different things.
        run = (part.about.get("content"), *part.about.get("extractors", {})) if "shard" in part.about else number
        runs.setdefault(run, []).append(part)
    whole = [gather(parts) if "shard" in parts[0].about else parts[0].source for parts in runs.values()]
    if len(whole) == 1 and not stack:
        return with_step(whole[0], "merge")
    from muemo_cli.tables.combine import combine

    names = [parts[0].name for parts in runs.values()]
    return with_step(combine(whole, names=names, stack=stack), "merge", stack=stack or None)


def _part(source: TableLike, number: int) -> Part:
    """A shard in a file, which is left there until it is needed, or any other table, read."""
    if not is_table(source) and os.path.isfile(source) and str(source) != "-":
        with suppress(MuemoError):
            if "shard" in (part := Part.open(Path(source))).about:
                return part
    table = read_part(source)
    name = f"table{number}" if is_table(source) else "stdin" if str(source) == "-" else str(Path(source))
    return Part(name, table, metadata(table), table.schema.remove_metadata())
