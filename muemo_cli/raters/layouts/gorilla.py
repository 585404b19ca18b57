"""Gorilla's task data: a row for each event. Task Builder 1 has zones, and Task Builder 2 has objects."""

import re
from collections import Counter
from pathlib import Path

import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.raters.coding import numeric_columns
from muemo_cli.raters.layouts.export import Export, with_scales, without_own_columns
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.arrow import arrow_array
from muemo_cli.tables.columns import find_column, first_column

_RATER = "participant_private_id"
_OWN = re.compile(
    r"(event|utc|local|experiment|tree_node|repeat|schedule|task|trial|screen|zone|object|component|reaction|absolute"
    r"|response|clock|[xy]_coordinate|randomise|timed)(_.*)?|participant_(?!private_id).*|(checkpoint|randomiser|order"
    r"|branch|counterbalance|allocator|quota)_\w{4}|(current_)?spreadsheet(_name|_row)?|attempt|(in)?correct|dishonest"
    r"|display|tag|onset_time|proportion"
)


def read(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    kind, response = first_column(table, ["zone_type", "response_type"]), find_column(table, "response")
    if not (kind and response and find_column(table, _RATER)):
        return None
    kinds = [str(cell) for cell in table[kind].to_pylist()]
    # A slider logs each move as `response_slider`, and where it was left as `response_slider_endValue`.
    moves = "response_slider" if "response_slider_endValue" in kinds else None
    table = table.filter(arrow_array([cell.startswith("response") and cell != moves for cell in kinds], pa.bool_()))
    if not table.num_rows:
        raise MuemoError(f"this Gorilla file has no responses in its column '{kind}'")
    scales = _scale_names(table, response)
    table = with_scales(
        without_own_columns(table.drop_columns(response), _OWN, columns), scales, table[response].to_pylist()
    )
    rated = numeric_columns(table.select(list(dict.fromkeys(scales))))
    return Export(table, scales=rated, rater_headers=[_RATER])


def _scale_names(table: pa.Table, response: str) -> list[str]:
    """What each row answers: its zone, or its screen where a trial has zones of one name, as the default is."""

    def cells(*headers: str) -> list[str]:
        name = first_column(table, headers)
        return [str(cell or "") for cell in table[name].to_pylist()] if name else [""] * table.num_rows

    zones, screens = cells("zone_name", "object_name"), cells("screen_name", "screen", "screen_number")
    places = set(zip(cells(_RATER), cells("trial_number"), cells("display"), zones, screens, strict=True))
    if max(Counter(place[:-1] for place in places).values()) > 1:
        several = len(set(zones)) > 1
        zones = [f"{screen} {zone}" if several else screen for screen, zone in zip(screens, zones, strict=True)]
    if len(set(zones)) == 1 and not re.search("valence|arousal", zones[0], re.IGNORECASE):
        return [response] * table.num_rows
    return [zone.strip() or response for zone in zones]
