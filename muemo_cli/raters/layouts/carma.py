"""CARMA and DARMA: one rater's trace of one recording. `tables.layouts.carma` has made a table of the file."""

import re
from pathlib import Path

import pyarrow as pa

from muemo_cli.raters.layouts.export import Export, without_own_columns
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.metadata import metadata


def read(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    if metadata(table).get("layout") != "carma":
        return None
    table = without_own_columns(table, re.compile("button"), columns)
    return Export(table, scales=[name for name in table.column_names if name not in ("id", "second")])
