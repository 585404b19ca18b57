"""The regions and markers that REAPER's Region/Marker Manager exports."""

import re

import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.tables.grid import Grid
from muemo_cli.tables.layouts.markers import marker_table, records, starts_with


def read(grid: Grid) -> pa.Table | None:
    if not starts_with(grid, "#", "name", "start"):
        return None
    rows = records(grid)
    if not all(re.fullmatch(r"[RM]\d+", row["#"]) for row in rows):
        return None
    if rows and re.fullmatch(r"\d+\.\d+\.\d+", rows[0]["start"]):
        raise MuemoError(
            f"its times, such as {rows[0]['start']}, are measures and beats; "
            "set REAPER's ruler to Minutes:Seconds, and export it again"
        )
    return marker_table((row["name"], row["start"], row.get("end")) for row in rows)
