"""DEAM's traces: a file for each scale, and a column for each sample, named like `sample_15000ms`.

The averaged files have a row for each song. The raw ones, such as `valence/2.csv`, have a row for each rater.
"""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.raters.coding import RATER_HEADERS, item_column
from muemo_cli.raters.layouts.export import Export
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.arrow import arrow_array
from muemo_cli.tables.columns import first_column, float_column, matrix, set_column

_SAMPLE = re.compile(r"sample_(\d+)ms", re.IGNORECASE)


def sample_times(table: pa.Table) -> dict[str, float]:
    """The seconds that each column of samples stands for."""
    return {name: int(match[1]) / 1000 for name in table.column_names if (match := _SAMPLE.fullmatch(name))}


def read(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    if not (samples := sample_times(table)):
        return None
    rest = table.drop_columns(list(samples))
    if not item_column(rest, columns.id_column):
        if path is None:
            raise MuemoError("DEAM's raw traces are named after their song, so name the file rather than piping it")
        rest = rest.append_column("id", arrow_array([path.stem] * table.num_rows, pa.string()))
        if not first_column(rest, RATER_HEADERS, columns.rater_column):
            raters = [f"{path.stem}, row {row + 1}" for row in range(table.num_rows)]
            rest = rest.append_column("rater", arrow_array(raters, pa.string()))
    values = matrix(table, list(samples))
    rows, places = np.nonzero(np.isfinite(values))
    rest = set_column(rest.take(arrow_array(rows)), "time", float_column(np.array(list(samples.values()))[places]))
    scale = _scale(path)
    return Export(set_column(rest, scale, float_column(values[rows, places])), scales=[scale], averaged=True)


def _scale(path: Path | None) -> str:
    """The scale that the file, or else its folder, is named after."""
    for name in (path.stem, path.absolute().parent.name) if path else ():
        if match := re.search("(valence|arousal).*?(_std)?$", name.lower()):
            return match[1] + (match[2] or "")
    return "rating"
