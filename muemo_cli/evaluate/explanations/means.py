"""Means by condition, with 95% intervals that leave out the differences between listeners."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy import special

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.evaluate.explanations.options import Question
from muemo_cli.evaluate.explanations.rows import panel_name
from muemo_cli.evaluate.explanations.statistics import subjects
from muemo_cli.evaluate.options import Design
from muemo_cli.evaluate.scoring import Row
from muemo_cli.evaluate.targets import spellings, target_names
from muemo_cli.learn.within import group_means
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import feature_columns, need_column, numbers

MOST_CONDITIONS = 50


def mean_rows(table: pa.Table, question: Question, design: Design) -> Iterator[Row]:
    """A row for each measure and each value of `by`. Each listener's rows in a condition are averaged first."""
    assert question.by is not None
    by = need_column(table, question.by)
    table = table.filter([cell is not None for cell in spellings(table, by)])
    cells = spellings(table, by)
    places = {name: place for place, name in enumerate(sorted({cell for cell in cells if cell}))}
    if not 1 <= len(places) <= MOST_CONDITIONS:
        raise MuemoError(f"--by {by} has {len(places):,} values; name a column of 1 to {MOST_CONDITIONS} conditions")
    unit, people = subjects(table, question.within)
    grid = np.zeros((people.max() + 1, len(places)))
    cell_of = np.ravel_multi_index((people, [places[cell] for cell in cells if cell]), grid.shape)
    remarks = set()
    for name in _measures(table, design):
        found = group_means(numbers(table, name)[:, None], cell_of)[:, 0]
        own = np.pad(found, (0, grid.size - len(found)), constant_values=np.nan).reshape(grid.shape)
        own = own[np.isfinite(own).any(axis=1)]
        complete = own[np.isfinite(own).all(axis=1)]
        within = len(places) > 1 and 2 * len(complete) >= len(own)
        if within and len(complete) < len(own):
            remarks.add(len(own) - len(complete))
        summaries = _summaries(complete, _normalised(complete)) if within else _summaries(own, own)
        for condition, summary in zip(places, summaries, strict=True):
            row = {"target": name} | summary | {"interval": "within" if within else "between"}
            yield {panel_name(by, row): condition} | row
    log.info("each %s counts once in each condition", unit)
    if remarks:
        log.warning(
            "a measure leaves out any %s who lacks it in a condition (up to %s)", unit, count(max(remarks), unit)
        )


def _measures(table: pa.Table, design: Design) -> list[str]:
    """The columns named; else the features; else the usual ratings."""
    ratings = target_names(table, design.target, None, []) if design.target else []
    if design.target and not design.features:
        return ratings
    features = feature_columns(table, design.features)
    if not design.features:
        features = [name for name in features if not name.endswith("_quality")]
    return list(dict.fromkeys([*ratings, *features])) or target_names(table, None, None, [])


def _normalised(means: Array) -> Array:
    """Listeners by conditions, less each listener's own mean (Cousineau 2005), with Morey's (2008) correction."""
    conditions = means.shape[1]
    return np.asarray((means - means.mean(axis=1, keepdims=True)) * np.sqrt(conditions / (conditions - 1)))


def _summaries(means: Array, scatter: Array) -> Iterator[Row]:
    """Each condition's mean over listeners, with a t interval whose width comes of `scatter`."""
    for values, deviations in zip(means.T, scatter.T, strict=True):
        known = np.isfinite(values)
        n = int(known.sum())
        mean = values[known].mean() if n else np.nan
        sd, spread = (one[known].std(ddof=1) if n > 1 else np.nan for one in (values, deviations))
        reach = special.stdtrit(n - 1, 0.975) * spread / np.sqrt(n) if n > 1 else np.nan
        yield {"n": n, "mean": mean, "mean_low": mean - reach, "mean_high": mean + reach, "sd": sd}
