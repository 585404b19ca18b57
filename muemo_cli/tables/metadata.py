"""What a table says about itself, kept as JSON in its Arrow and Parquet metadata.

Every table has `version`, `format` and `steps`. Others: `content` (what kind of result it is), `extractors` (the
settings behind each kind of feature), `labels` (the columns that came from --labels), `scales` (targets' ranges),
`classes` (the order of ordered classes), `shard` (which part of a sharded run it is).
"""

import json
from typing import Any

import pyarrow as pa

from muemo_cli import __version__
from muemo_cli.errors import MuemoError

TABLE_FORMAT = 1
_KEY = b"muemo"


def metadata(table: pa.Table | pa.Schema) -> dict[str, Any]:
    """The table's muemo metadata; empty for a foreign table."""
    schema = table if isinstance(table, pa.Schema) else table.schema
    found = json.loads((schema.metadata or {}).get(_KEY, b"{}"))
    if found.get("format", TABLE_FORMAT) > TABLE_FORMAT:
        raise MuemoError(f"this table was written by muemo {found.get('version')}, in a newer format; upgrade muemo")
    return dict(found)


def with_metadata(table: pa.Table, **entries: Any) -> pa.Table:
    """The table with `entries` set in its metadata. An entry set to None is removed."""
    merged = {"steps": []} | metadata(table) | entries | {"version": __version__, "format": TABLE_FORMAT}
    kept = {key: value for key, value in sorted(merged.items()) if value is not None}
    return table.replace_schema_metadata({_KEY: json.dumps(kept, default=str)})


def with_step(table: pa.Table, command: str, /, **options: Any) -> pa.Table:
    """The table with one more step in its history."""
    step = {"command": command, "options": {key: value for key, value in options.items() if value is not None}}
    return with_metadata(table, steps=[*metadata(table).get("steps", []), step])
