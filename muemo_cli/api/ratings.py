"""`ratings`."""

import numpy as np
import pyarrow as pa

from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.messages import count, log
from muemo_cli.raters import ratings_scales as scales
from muemo_cli.raters import ratings_survey as surveys
from muemo_cli.raters.ratings_input import (
    RATER_HEADERS,
    Coded,
    coded_ids,
    first_column,
    is_constant_within,
    item_column,
    lengthened,
    numeric_columns,
)
from muemo_cli.raters.ratings_sheet import Sheet, Timing, read_sheet
from muemo_cli.tables.columns import Names, is_numeric, need_column, split_names
from muemo_cli.tables.join import sort_by_id
from muemo_cli.tables.labels import naming, read_segments
from muemo_cli.tables.metadata import with_metadata, with_step
from muemo_cli.tables.read import TableLike, is_table, read_table
from muemo_cli.tables.times import check_window

CONTENTS = {
    "items": "ratings",
    "reliability": "reliability",
    "raters": "raters",
    "moods": "moods",
    "pairs": "mood_pairs",
    "colours": "emotion_colours",
}
"""Each result, and the `content` in its table's metadata."""


def ratings(
    table: TableLike,
    *,
    result: str = "items",
    target: Names | None = None,
    id_column: str | None = None,
    rater_column: str | None = None,
    rater_columns: Names | None = None,
    item_columns: Names | None = None,
    by: str | None = None,
    drop_disagreeing: bool = False,
    time_column: str | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    anchors: TableLike | None = None,
    second_weight: float = 0.0,
    alpha: float = 0.001,
) -> pa.Table:
    """Summarise people's ratings, continuous traces, or a survey's categorical answers.

    `result` is `items` (each item's means or shares, which serve as labels), `reliability` or `raters`; for a survey
    also `moods`, `pairs` or `colours`, which are Tables 4, 6 and 7 of Ciborowski et al. (2021).
    """
    result = result.replace("colors", "colours")
    _check(result, by, second_weight, alpha)
    check_window(window, hop)
    timing = Timing(time_column, window, hop, None if segments is None else read_segments(segments))
    rows = read_table(table)
    source = table if is_table(table) or str(table) != "-" else "standard input"
    accepted = None if anchors is None else read_table(anchors)
    with naming(source, "ratings"):
        if rater_column is None or rater_columns or item_columns:
            rows = lengthened(rows, raters=rater_columns, items=item_columns, target=target)
        rater = first_column(rows, RATER_HEADERS, rater_column)
        item = "id" if item_columns else item_column(rows, id_column) or first_column(rows, ["mood"])
        rows, items, raters = _identified(rows, item, rater)
        if emotion := _answer_column(rows, items, [item, rater], target):
            if by or drop_disagreeing or timing != Timing():
                raise UsageError("--by, --drop-disagreeing and the options for traces need numeric ratings")
            answers: surveys.Survey | Sheet = surveys.read_survey(rows, [item, rater], items, raters, emotion)
        elif accepted is not None or second_weight or result in ("moods", "pairs", "colours"):
            raise UsageError("that needs a survey's answers, in a column called `emotion` or named by --target")
        else:
            answers = read_sheet(rows, [item, rater], items, raters, target, timing)
    if accepted is not None and isinstance(answers, surveys.Survey):
        with naming(anchors, "anchors"):
            answers = surveys.with_anchors(answers, accepted)
    with naming(source, "ratings"):
        if isinstance(answers, Sheet):
            found = _from_scales(answers, result, by, drop_disagreeing)
        else:
            found = _from_survey(answers, result, second_weight, alpha)
    options = {"window": window, "hop": hop, "drop_disagreeing": drop_disagreeing, "second_weight": second_weight}
    return with_step(with_metadata(found, content=CONTENTS[result]), "ratings", result=result, **options)


def _check(result: str, by: str | None, second_weight: float, alpha: float) -> None:
    if result not in CONTENTS:
        raise UsageError(f"there is no result '{result}'. {suggestion(result, CONTENTS)}")
    if by and result != "reliability":
        raise UsageError("--by goes with --result reliability; for a survey's shares by mood, use --result moods")
    if not 0 <= second_weight <= 1 or not 0 < alpha < 1:
        raise UsageError("--second-weight and --alpha must be between 0 and 1")


def _identified(rows: pa.Table, item: str | None, rater: str | None) -> tuple[pa.Table, Coded, Coded | None]:
    """The rows that name an item, their items, and their raters."""
    if item is None:
        raise MuemoError(
            f"no column looks like an id ({listing(rows.column_names)}); name one with --id-column, "
            "or, if each item is a column, name those with --item-columns"
        )
    if rows[item].null_count:
        log.warning("ignoring %s with no %s", count(rows[item].null_count, "row"), item)
        rows = rows.filter(rows[item].is_valid())
    if not rows.num_rows:
        raise MuemoError("it has no rows")
    if rater and rows[rater].null_count:
        raise MuemoError(f"column '{rater}' is empty in {count(rows[rater].null_count, 'row')}; fill or remove them")
    raters = coded_ids(rows[rater], coded_ids(rows[item], quiet=True)) if rater else None
    items = coded_ids(rows[item], raters)
    if raters is None and np.bincount(items.codes).max() == 1 and "start" not in rows.column_names:
        raise MuemoError(
            f"each {item} has only one row; if each rater is a column, name those with --rater-columns, "
            "and if the items are in another column, name it with --id-column"
        )
    return rows, items, raters


def _answer_column(rows: pa.Table, items: Coded, used: list[str | None], target: Names | None) -> str | None:
    """The column of categorical answers, if this is a survey. An `emotion` that is fixed for each item describes it."""
    named = [need_column(rows, name) for name in split_names(target)]
    numeric = numeric_columns(rows, used)
    column = named[0] if len(named) == 1 else None if named else first_column(rows, surveys.EMOTION_HEADERS)
    if column is None or column in numeric or is_numeric(rows[column].type):
        return None
    return column if named or not numeric or not is_constant_within(items.codes, rows[column]) else None


def _from_scales(sheet: Sheet, result: str, by: str | None, drop: bool) -> pa.Table:
    if result == "raters":
        return scales.rater_table(sheet)
    sheet = scales.screened(sheet, drop=drop)
    return scales.reliability_table(sheet, by) if result == "reliability" else sort_by_id(scales.item_table(sheet))


def _from_survey(survey: surveys.Survey, result: str, second_weight: float, alpha: float) -> pa.Table:
    if result in ("items", "moods"):
        found = surveys.share_table(survey, by_mood=result == "moods", second_weight=second_weight)
        return found if result == "moods" else sort_by_id(found)
    if result == "pairs":
        return surveys.pair_table(survey, alpha)
    tables = {
        "colours": surveys.colour_table,
        "reliability": surveys.agreement_table,
        "raters": surveys.respondent_table,
    }
    return tables[result](survey)
