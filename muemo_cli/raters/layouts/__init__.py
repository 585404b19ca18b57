"""The tables that experiment programs and data sets write. Each module knows its own by the maker's columns."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from muemo_cli.raters.layouts import carma, deam, gorilla, jspsych, psychopy, qualtrics
from muemo_cli.raters.layouts.export import Export
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.columns import find_column, split_names

LAYOUTS = (carma.read, deam.read, gorilla.read, jspsych.read, psychopy.read, qualtrics.read)


def recognised(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    """The ratings in a maker's table, or None for any other. A lone scale with no name takes that of --target."""
    export = next(filter(None, (read(table, path, columns) for read in LAYOUTS)), None)
    named = split_names(columns.target)
    if export and len(named) == 1 and not find_column(export.table, named[0]):
        for scale in export.scales if len(export.scales) == 1 else ():
            if scale.lower() in ("rating", "response"):
                return replace(export, table=export.table.rename_columns({scale: named[0]}), scales=named)
    return export
