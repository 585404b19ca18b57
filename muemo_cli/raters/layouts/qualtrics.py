"""A Qualtrics survey: a row for each respondent. `tables.layouts.qualtrics` has dealt with its headers and -99."""

import re
from collections import Counter
from pathlib import Path

import pyarrow as pa

from muemo_cli.errors import MuemoError
from muemo_cli.messages import count, log
from muemo_cli.raters.coding import RATER_HEADERS, item_column, numeric_columns
from muemo_cli.raters.layouts.export import Export, NoAnswers, without_own_columns
from muemo_cli.raters.long_form import lengthened, matching, stacked
from muemo_cli.raters.options import RatingsColumns
from muemo_cli.tables.arrow import arrow_array
from muemo_cli.tables.columns import find_column, first_column
from muemo_cli.tables.metadata import metadata

_OWN = re.compile(
    r"(start|end|recorded)date|status|ipaddress|progress|duration_\(in_seconds\)|finished|recipient.*|location.*"
    r"|external(data)?reference|distributionchannel|userlanguage|responseset|name|emailaddress|q_.*|sc\d+"
    r"|.*_(first_click|last_click|page_submit|click_count|text|do|do_.*)"
)
_NOT_REAL = ("1", "2", "8", "9", "12", "17", "survey preview", "survey test", "spam", "offline survey preview")
"""The values of `Status`, as numbers and as text, for previews, tests and spam."""
_NUMBERED = re.compile(r"([^\W\d_]*[ -]?\d+)(?:[_ ](.+))?")
_ENDS_NUMBERED = re.compile(r"(.+)[_ ]([^\W\d_]*\d+)")
_ITEM_NOUN = re.compile("song|track|clip|excerpt|stim(ulus)?|item|music|audio|sound|piece|cue", re.IGNORECASE)


def read(table: pa.Table, path: Path | None, columns: RatingsColumns) -> Export | None:
    if metadata(table).get("layout") != "qualtrics" and not {"ResponseId", "StartDate"} <= set(table.column_names):
        return None
    if status := find_column(table, "status"):
        real = [str(cell).lower() not in _NOT_REAL for cell in table[status].to_pylist()]
        if not all(real):
            log.warning("leaving out %s marked as a preview, a test or spam", count(real.count(False), "response"))
            table = table.filter(arrow_array(real))
    if not table.num_rows:
        raise NoAnswers("this Qualtrics file has no responses, besides any previews")
    table = without_own_columns(table, _OWN, columns)
    if (
        not columns.rater_column
        and not first_column(table, RATER_HEADERS)
        and (name := find_column(table, "responseid"))
    ):
        table = table.rename_columns({name: "rater"})
    if not numeric_columns(table) and not (columns.target and item_column(table, columns.id_column)):
        raise MuemoError("its answers are words; export it from Qualtrics again, with numeric values")
    if columns.item_columns:
        chosen = matching(table, columns.item_columns)
        meanings = _meanings(chosen)
        if len(meanings) < len(chosen) or len({scale for _, scale in meanings.values()}) < 2:
            return Export(lengthened(table, columns))
    elif item_column(table, columns.id_column) or not (meanings := _meanings(numeric_columns(table))):
        return Export(table)
    scales = list(dict.fromkeys(scale for _, scale in meanings.values()))
    return Export(stacked(table, meanings, "id"), scales=scales, item="id")


def _meanings(headers: list[str]) -> dict[str, tuple[str, str]]:
    """The item and scale of headers such as `clip1`, `clip1_valence`, `valence_3` and Loop & Merge's `3_Q5`.

    Qualtrics' own `Q5` and `Q5_1` could be any question, and a scale needs two items.
    """
    found = {}
    for header in headers:
        if (match := _NUMBERED.fullmatch(header)) and not re.fullmatch(r"Q(ID)?\d+", match[1]):
            item, scale = match[1], match[2] or "rating"
            word = item.rstrip("0123456789 -")
            if word and not match[2] and not _ITEM_NOUN.fullmatch(word):
                continue
        elif not match and (match := _ENDS_NUMBERED.fullmatch(header)):
            item, scale = (header, "rating") if _ITEM_NOUN.fullmatch(match[1]) else (match[2], match[1])
        else:
            continue
        found[header] = item, f"rating_{scale}" if scale.isdecimal() else scale
    items = Counter(scale for _, scale in found.values())
    return {header: meaning for header, meaning in found.items() if items[meaning[1]] > 1}
