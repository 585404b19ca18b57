"""Ratings on numeric scales, as arrays: one per rater and item, with continuous traces averaged into items."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, listing
from muemo_cli.evaluate.grouping import WORKS
from muemo_cli.evaluate.targets import spellings
from muemo_cli.messages import count, log
from muemo_cli.raters.panel import Panel
from muemo_cli.raters.ratings_input import Coded, coded, first_column, is_constant_within, numeric_columns
from muemo_cli.raters.traces import span_means, trace_ends
from muemo_cli.tables.columns import Names, float_column, is_numeric, matrix, need_column, numbers, plain, split_names
from muemo_cli.tables.labels import spans_by_id
from muemo_cli.tables.times import Span, parse_time, windows, with_seconds

MAX_TRACE_MEANS = 20_000_000
_TIME_HEADER = re.compile(r"(time|timestamp|t|seconds|sec|ms)(_?\(?(s|sec|seconds|ms|milliseconds)\)?)?")


@dataclass(frozen=True)
class Sheet:
    """Who rated what."""

    items: pa.Table
    """A row per item: its keys, and whatever else is the same in all of its rows, such as its genre."""
    raters: list[str] | None
    panels: dict[str, Panel]
    """The ratings on each scale."""


@dataclass(frozen=True)
class Timing:
    """How continuous traces become items."""

    time_column: str | None = None
    window: float | None = None
    hop: float | None = None
    segments: pa.Table | None = None

    def spans(self, within: list[Span] | None, length: float) -> list[Span]:
        """The stretches of an excerpt. As with audio, windows are whole, and a shorter excerpt stays as it is."""
        found = []
        for start, end in [(0.0, length)] if within is None else within:
            found += list(self._windows(start, min(end, length))) or [(start, end)]
        return found

    def _windows(self, start: float, end: float) -> Iterable[Span]:
        endless = windows(self.window, self.hop, start=start) if self.window else ()
        return takewhile(lambda span: span[1] <= end + 1e-3, endless)


def read_sheet(
    table: pa.Table, used: list[str | None], items: Coded, raters: Coded | None, target: Names | None, timing: Timing
) -> Sheet:
    """The ratings in a table with a row per rater and item, or per sample. `used` are its item and rater columns."""
    time = _time_column(table, items, raters, timing)
    timed = {"start", "end"} <= set(table.column_names) and not time
    others = [name for name in table.column_names if name not in (*used, time, "id", "start", "end")]
    others = [name for name in others if not pa.types.is_nested(table[name].type)]
    about = item_facts(table, items, others)
    facts = about.column_names[1:]
    scales = [need_column(table, name) for name in split_names(target)] or _scales(
        table.select(others), facts, items, raters
    )
    about = about.drop_columns([name for name in facts if name in scales])
    values, which, who = matrix(table, scales), items.codes, raters.codes if raters else None
    bounds = None
    if time:
        which, who, bounds, values = _averaged(_seconds(table, time), values, items, raters, timing)
    elif timed:
        bounds = matrix(with_seconds(table.select(["start", "end"])), ["start", "end"])
        if np.isnan(bounds).any():
            raise MuemoError("some rows have no start or end; fill them in, or remove those columns")
    if bounds is not None:
        keys, which = np.unique(np.column_stack([which, bounds.round(6)]), axis=0, return_inverse=True)
        about = about.take(keys[:, 0].astype(int))
        about = about.add_column(1, "start", float_column(keys[:, 1])).add_column(2, "end", float_column(keys[:, 2]))
    panels = {name: Panel(which, who, column).once_each() for name, column in zip(scales, values.T, strict=True)}
    if repeats := max(
        int(np.isfinite(column).sum()) - len(panel.values)
        for column, panel in zip(values.T, panels.values(), strict=True)
    ):
        log.warning("%s repeated the same rater's earlier one of that item; averaging them", count(repeats, "rating"))
    if empty := [name for name, panel in panels.items() if not len(panel.values)]:
        raise MuemoError(f"there are no ratings of {listing(empty)}")
    return Sheet(about, raters.names if raters else None, panels)


def item_facts(table: pa.Table, items: Coded, names: list[str]) -> pa.Table:
    """A row per item: its id, and those of the named columns that have one value for each item."""
    columns = {"id": pa.array(items.names, pa.string())}
    for name in names:
        column = table[name]
        if pa.types.is_nested(column.type) or column.null_count == len(column):
            continue
        if pa.types.is_string(column.type):
            column = pa.chunked_array([pa.array(spellings(table, name), pa.string())])
        known = np.flatnonzero(coded(column).codes >= 0)
        row = np.full(len(items.names), -1)
        row[items.codes[known]] = known
        if is_constant_within(items.codes, column):
            columns[name] = column.take(pa.array(row, mask=row < 0))
        elif plain(name) in WORKS:
            log.warning("leaving out '%s', which differs between rows of one item; folds will not follow it", name)
    return pa.table(columns)


def _scales(table: pa.Table, facts: list[str], items: Coded, raters: Coded | None) -> list[str]:
    """The numeric columns, except those that describe the item or the rater."""
    names = numeric_columns(table, [])
    if raters and len(np.unique(raters.codes * len(items.names) + items.codes)) > len(raters.names):
        names = [name for name in names if not is_constant_within(raters.codes, table[name])]
    names = [name for name in names if name not in facts] or names
    if not names:
        raise MuemoError(f"no column holds ratings ({listing(table.column_names)}); name them with --target")
    log.info("the scales are %s; choose others with --target", listing(names, 20))
    return names


def _time_column(table: pa.Table, items: Coded, raters: Coded | None, timing: Timing) -> str | None:
    """The column of sample times, if these are traces. Beside single ratings, a `time` is how long one took."""
    usual = [plain(name) for name in table.column_names if _TIME_HEADER.fullmatch(plain(name))]
    name = first_column(table, usual, timing.time_column)
    if name and not timing.time_column and _holds_dates(table[name]):
        name = None
    asked = timing.time_column or timing.window or timing.segments is not None
    if asked and not name:
        raise MuemoError("--window and --segments cut continuous traces; name their times with --time-column")
    if asked or not name:
        return name
    if raters:
        return name if len(items.codes) > 2 * len(np.unique(raters.codes * len(items.names) + items.codes)) else None
    raise MuemoError(
        f"there is a column '{name}' but none of raters; if each item is one continuous trace, add --time-column "
        "with that name, and otherwise name the raters with --rater-column or remove it"
    )


def _holds_dates(column: pa.ChunkedArray) -> bool:
    """True of the dates that a web form stamps on its rows."""
    return any(re.search(r"\d+([-/.])\d+\1\d+", str(cell)) for cell in column.drop_null()[:1].to_pylist())


def _seconds(table: pa.Table, name: str) -> Array:
    if is_numeric(table[name].type):
        seconds = numbers(table, name)
    else:
        codes, texts = coded(table[name])
        seconds = np.array([*map(parse_time, texts), np.nan])[codes]
    if np.isnan(seconds).any():
        raise MuemoError(
            f"column '{name}' is empty in {count(int(np.isnan(seconds).sum()), 'row')}; fill or remove them"
        )
    return seconds / 1000 if re.search(r"ms\b|milli", plain(name)) else seconds


def _averaged(
    times: Array, values: Array, items: Coded, raters: Coded | None, timing: Timing
) -> tuple[Array, Array | None, Array | None, Array]:
    """The excerpt, the rater, the bounds and the mean values of each stretch of each trace."""
    who = raters.codes if raters else np.zeros_like(items.codes)
    order = np.lexsort((times, who, items.codes))
    segments = None if timing.segments is None else spans_by_id(timing.segments, items.names)
    parts, total = [], 0
    for excerpt in _runs(order, items.codes):
        item = items.codes[excerpt[0]]
        traces = _runs(excerpt, who)
        ends = trace_ends([np.unique(times[rows]) for rows in traces])
        spans = np.array(timing.spans(None if segments is None else segments.get(items.names[item], []), max(ends)))
        if (total := total + len(spans) * len(traces)) > MAX_TRACE_MEANS:
            raise MuemoError(f"that makes over {MAX_TRACE_MEANS:,} means of a rater in a window; use a longer --hop")
        for rows, end in zip(traces, ends, strict=True) if len(spans) else ():
            if raters is None and len(np.unique(times[rows])) < len(rows):
                raise MuemoError(
                    f"'{items.names[item]}' has several samples at one time; name the raters with --rater-column"
                )
            means = span_means(times[rows], values[rows], end, spans)
            parts.append((np.full(len(spans), item), np.full(len(spans), who[rows[0]]), spans, means))
    log.info("averaged %s over time", count(len(parts), "continuous trace"))
    which, who, bounds, means = map(np.concatenate, zip(*parts, strict=True))
    return which, who if raters else None, bounds if timing.window or segments is not None else None, means


def _runs(rows: Array, codes: Array) -> list[Array]:
    """`rows`, split wherever their code changes."""
    return np.split(rows, np.flatnonzero(np.diff(codes[rows])) + 1)
