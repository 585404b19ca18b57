"""jsPsych's data, as CSV or JSON: a row for each screen, whose `trial_type` names its plugin.

A rating belongs to the sound on its own screen, or else to the last one played.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.raters.coding import RATER_HEADERS
from muemo_cli.raters.layouts.export import Export, with_scales, without_own_columns
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.arrow import arrow_array
from muemo_cli.tables.cells import is_number
from muemo_cli.tables.columns import find_column, first_column, need_column, set_column, split_names
from muemo_cli.tables.ids import ID_HEADERS

_RATERS = ("prolific_pid", "run_id")
_ANSWERS = ("response", "responses", "button_pressed")
_LABELS = ("scale", "dimension", "question", "task", "trial_name")
"""Where experimenters usually note which question a screen asks."""
_OWN = re.compile(
    r"rt|responses?|button_pressed|key_press|stimulus|trial_(type|index)|time_elapsed|internal_node_id|plugin_version"
    r"|slider_start|question_order|view_history|success|timeout|failed_(images|audio|video)|task|trial_name"
)


class _Answer(NamedTuple):
    row: int
    rater: str
    item: str
    scale: str
    value: object
    on_a_scale: bool
    """False of a button or key, which may only mean "go on"."""


def read(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    if not {"trial_type", "trial_index"} <= set(table.column_names) or not first_column(table, _ANSWERS):
        return None
    named = [find_column(table, name) for name in split_names(columns.target)]
    if named and all(name and name not in _ANSWERS for name in named):
        return None  # the experimenter saved the ratings in columns of their own
    rater = first_column(table, (*RATER_HEADERS, *_RATERS), columns.rater_column)
    answers = _ratings(list(_answers(table, rater, columns.id_column)))
    if not answers:
        raise MuemoError(
            "this jsPsych file has no numeric response on or after a screen that plays a sound; "
            "if another column names the items, give it as --id-column"
        )
    table = without_own_columns(table.take(arrow_array(one.row for one in answers)), _OWN, columns)
    scales = [one.scale for one in answers]
    table = with_scales(table, scales, [one.value for one in answers])
    table = set_column(table, "id", arrow_array(one.item for one in answers))
    if rater or len({one.rater for one in answers}) > 1:
        table = set_column(table, rater or "rater", arrow_array(one.rater for one in answers))
    if columns.id_column and (item := need_column(table, columns.id_column)) != "id":
        table = table.drop_columns(item)
    return Export(table, scales=list(dict.fromkeys(scales)), item="id", rater_headers=_RATERS)


def _answers(table: pa.Table, rater_column: str | None, id_column: str | None) -> Iterator[_Answer]:
    """Every numeric answer that follows an item. Questions with no name are numbered in their order after it."""
    item_column = first_column(table, [header for header in ID_HEADERS if header != "stimulus"], id_column)
    played = any(re.match("audio|video", str(kind)) for kind in table["trial_type"].unique().to_pylist())
    label, runs = first_column(table, _LABELS), 0
    item, rater, index, asked = None, "", None, Counter[str]()
    for number, row in enumerate(table.to_pylist()):
        if index is None or (row["trial_index"] or 0) <= index:
            item, runs = None, runs + 1
            rater = f"run {runs}"
        index, kind = row["trial_index"] or 0, str(row["trial_type"])
        rater = str(row[rater_column]) if rater_column and row[rater_column] is not None else rater
        playing = re.match("audio|video", kind) is not None
        own = row[item_column] if item_column and (id_column or not played) else row.get("stimulus")
        if own is not None and (playing or (item_column not in (None, "stimulus") and (id_column or not played))):
            own = re.sub(r'^\["(.*?)".*\]$', r"\1", str(own))  # a video is a list of files
            if playing or own != item:
                item, asked = own, Counter()
        answer = next((row[name] for name in _ANSWERS if row.get(name) is not None), None)
        on_a_scale = re.search("slider|survey", kind) is not None
        for name, value in _parts(answer, str((label and row[label]) or "response")).items():
            if item and is_number(value):
                asked[key := f"{on_a_scale} {name}"] += 1
                scale = name if asked[key] == 1 else f"{name}_{asked[key]}"
                yield _Answer(number, rater, item, scale, value, on_a_scale)


def _parts(answer: Any, name: str) -> dict[str, Any]:
    """A survey's answers, which are JSON, by their questions' names; or else the one answer."""
    if isinstance(answer, str) and answer.startswith("{"):
        with suppress(ValueError):
            answer = json.loads(answer)
    return answer if isinstance(answer, dict) else {name: answer}


def _ratings(answers: list[_Answer]) -> list[_Answer]:
    """Without presses of "continue", and without the questions that are asked once, after the last of many items."""
    items = Counter(rater for rater, _ in {(one.rater, one.item) for one in answers})
    asked = Counter((one.rater, one.scale, one.on_a_scale) for one in answers)
    repeated = {key[1:] for key, times in asked.items() if times > 1 or max(items.values()) == 1}
    answers = [one for one in answers if (one.scale, one.on_a_scale) in repeated]
    if any(one.on_a_scale for one in answers):
        return [one for one in answers if one.on_a_scale]
    different = Counter(scale for scale, _ in {(one.scale, str(one.value)) for one in answers})
    return [one for one in answers if different[one.scale] > 1 or len(different) == 1]
