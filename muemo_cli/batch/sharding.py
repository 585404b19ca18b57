"""Dealing the inputs among shards, and the record that lets `tables.parts` put the shards together again."""

import json
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa

from muemo_cli.batch.fingerprint import digest, fingerprint
from muemo_cli.tables.metadata import metadata, with_metadata
from muemo_cli.tables.rows import Rows, Source, as_text


def shard_of(name: str, count: int) -> int:
    """The shard, from 1 to `count`, that an id belongs to. It depends on nothing else."""
    return int.from_bytes(digest(name.encode(errors="backslashreplace"))[:8], "little") % count + 1


def marked(table: pa.Table, applied: object) -> pa.Table:
    """The table, which if it is a shard now merges only with those that had the same model or labels `applied`."""
    if not (shard := metadata(table).get("shard")):
        return table
    return with_metadata(table, shard=shard | {"settings": fingerprint((shard["settings"], applied)).hex()})


def shard_record(
    shard: tuple[int, int],
    sources: Sequence[Sequence[Source]],
    results: Sequence[Iterable[tuple[Source, Rows]]],
    settings: bytes,
) -> dict[str, Any]:
    """The metadata described in `tables.shards`, from each job's sources in the whole run and results in this shard."""
    ids = [[source.id for source in own] for own in sources]
    record: dict[str, Any] = {"index": shard[0], "count": shard[1], "columns": []}
    record |= {"inputs": digest(json.dumps(ids).encode()).hex(), "settings": settings.hex()}
    owners: dict[str, str] = {}
    own_ranks: dict[str, int] = {}
    for number, done in enumerate(results):
        ranks = {name: rank for rank, name in enumerate(ids[number])}
        layouts: set[tuple[str, ...]] = set()
        seen: set[str] = set()
        for source, rows in done:
            own_ranks[source.id] = ranks[source.id]
            if any(name != source.id for name in rows.fields.get("id", ())):
                owners |= dict.fromkeys(rows.fields.get("path", [as_text(source.path)]), source.id)
            if (names := tuple(rows.names)) not in layouts:
                record["columns"].append([number, ranks[source.id], [name for name in names if name not in seen]])
                layouts.add(names)
                seen.update(names)
    # Several jobs are joined and sorted by id. One keeps the order of its sources.
    if len(ids) == 1:
        record["owners"] = owners
        if any(one > other for one, other in pairwise(ids[0])):
            record["ranks"] = own_ranks
    return record
