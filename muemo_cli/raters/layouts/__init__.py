"""The tables that experiment programs and data sets write. Each module knows its own by the maker's columns."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from muemo_cli.raters.coding import coded, is_constant_within, item_column
from muemo_cli.raters.layouts import carma, deam, gorilla, jspsych, psychopy, qualtrics
from muemo_cli.raters.layouts.export import Export
from muemo_cli.raters.long_form import SCALE_HEADERS, spread
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.columns import find_column, first_column, plain, split_names

LAYOUTS = (carma.read, deam.read, gorilla.read, jspsych.read, psychopy.read, qualtrics.read)


def recognised(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    """The ratings in a maker's table, or None for any other."""
    export = next(filter(None, (read(table, path, columns) for read in LAYOUTS)), None)
    return export and _named(_by_question(export, columns), split_names(columns.target))


def _by_question(export: Export, columns: RatingsColumns) -> Export:
    """A scale for each question, where one slider serves several, which a column of the experimenter's names."""
    table = export.table
    question = first_column(table, SCALE_HEADERS)
    if not question or len(export.scales) != 1:
        return export
    item = export.item or item_column(table, columns.id_column)
    if not item or is_constant_within(coded(table[item]).codes, table[question]):
        return export
    table, scales = spread(table, question, export.scales[0])
    return replace(export, table=table, scales=scales)


def _named(export: Export, targets: list[str]) -> Export:
    """A name in --target stands for `NAME.response` or `NAME.keys`, or for a lone scale that has no name."""
    names, lone = dict[str, str](), len(targets) == len(export.scales) == 1
    for target in (target for target in targets if not find_column(export.table, target)):
        meant = [f"{plain(target)}_response", f"{plain(target)}_keys", *(("rating", "response") if lone else ())]
        names |= {scale: target for scale in export.scales if plain(scale) in meant}
    return replace(
        export, table=export.table.rename_columns(names), scales=[names.get(one, one) for one in export.scales]
    )
