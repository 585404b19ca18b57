"""Which columns are to be predicted, and whether they hold ratings, classes or shares."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array, ratio
from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.kinds import PREFIXES
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import (
    BOOKKEEPING,
    Names,
    find_column,
    is_numeric,
    looks_numeric,
    need_column,
    numbers,
    plain,
    split_names,
)

TASKS = ("regression", "classification", "shares")
SHARE = "share_"
MOST_CLASSES = 200
LARGEST_VALUE = 1e70
"""A larger number would overflow in a fit, so it counts as infinite."""
_USUAL = ("valence", "arousal", "energy")
_FEW_CODES = 12
_NUMBER = re.compile(r"\W*\d+([.,]\d+)?([eE][-+]?\d+)?\W*")
_CODED = re.compile(r"(^|_)(quadrant|class|cluster|category|label|code|genre|mood|emotion|type|condition|q)s?$")


@dataclass(frozen=True)
class Truth:
    """What is known of one target or, for shares, of all of them."""

    names: list[str]
    task: str
    y: Array
    """Rows by outputs; NaN where the row has no label."""
    classes: list[str]


def check_task(task: str | None) -> None:
    """Stop unless `task` is one."""
    if task is not None and task not in TASKS:
        raise UsageError(f"there is no task '{task}'. {suggestion(task, TASKS)}")


def target_names(table: pa.Table, target: Names | None, task: str | None, earlier: list[str]) -> list[str]:
    """The columns asked for; else those that `reduce` used; else valence and arousal or energy; else the shares."""
    shares = [name for name in table.column_names if name.startswith(SHARE)]
    asked = split_names(target) or (shares if task == "shares" else earlier)
    if not asked and task != "shares":
        asked = [name for name in _USUAL if name in table.column_names and _rated(table, name)]
        asked = [name for name in asked if name != "energy" or "arousal" not in asked] or shares
    if not asked:
        others = [f.name for f in table.schema if not f.name.startswith(PREFIXES) and not pa.types.is_nested(f.type)]
        columns = listing([name for name in others if name not in BOOKKEEPING], 20) or "all features"
        raise MuemoError(f"say what to predict with --target, and give any --labels; the columns are {columns}")
    found = []
    for name in asked:
        matched = [] if find_column(table, name) else [one for one in table.column_names if fnmatchcase(one, name)]
        found += matched or [need_column(table, name)]
    return list(dict.fromkeys(found))


def truths(table: pa.Table, names: list[str], task: str | None) -> list[Truth]:
    """The targets' values."""
    every = {name for name in table.column_names if name.startswith(SHARE)}
    if task == "shares" or (task is None and len(names) > 1 and set(names) == every):
        return [_shares(table, names)]
    found = []
    for name in names:
        if (task or _task(table, name)) == "classification":
            found.append(_classes(table, name))
        else:
            found.append(Truth([name], "regression", _ratings(table, name)[:, None], []))
    return found


def check_variety(truth: Truth, y: Array) -> None:
    """Stop unless the rows that will be used have something to learn."""
    name = listing(truth.names, 3)
    if not len(y):
        raise MuemoError(f"no row has both features and a value of {name}; check that the labels' ids match")
    if not np.ptp(y, axis=0).any():
        value = truth.classes[y[0].argmax()] if truth.classes else f"{y[0, 0]:g}"
        raise MuemoError(f"{name} is constant ({value} in {count(len(y), 'row')}), so there is nothing to predict")
    if lone := [one for one, size in zip(truth.classes, y.sum(axis=0), strict=False) if size == 1]:
        if 2 * len(lone) > len(y):
            raise MuemoError(f"most classes of {name} have one member ({listing(lone, 3)}); is it the right --target?")
        log.warning("%s has a class with only one member, which no test can get right: %s", name, listing(lone, 5))


def spellings(table: pa.Table, name: str) -> list[str | None]:
    """A column as text, None where blank. Cells that differ only in case or spacing get their commonest spelling."""
    cells = [None if cell is None or cell != cell else cell for cell in table[name].to_pylist()]
    usual: dict[str, str] = {}
    spelt: dict[object, str | None] = {None: None}
    for cell, _ in Counter(cell for cell in cells if cell is not None).most_common():
        text = (
            str(cell).lower() if isinstance(cell, bool) else " ".join(unicodedata.normalize("NFC", str(cell)).split())
        )
        text = text.removesuffix(".0") if isinstance(cell, float) else text
        spelt[cell] = usual.setdefault(unicodedata.normalize("NFKC", text).casefold(), text) or None
    return [spelt[cell] for cell in cells]


def _rated(table: pa.Table, name: str) -> bool:
    """True of a column of numbers, even if a stray word, a decimal comma or an odd sign has made it text."""
    if is_numeric(table[name].type):
        return True
    cells = [str(cell) for cell in table[name].drop_null().to_pylist()]
    return 2 * sum(_NUMBER.fullmatch(cell) is not None for cell in cells) > len(cells)


def _task(table: pa.Table, name: str) -> str:
    if pa.types.is_boolean(table[name].type) or not _rated(table, name):
        return "classification"
    values = _ratings(table, name)
    codes = np.unique(values[np.isfinite(values)])
    few = 1 < len(codes) <= _FEW_CODES and (codes == codes.round()).all()
    # Codes may be stored as text, as R's factors are. But a word for "missing" among them points to ratings.
    spelt = not is_numeric(table[name].type) and np.isnan(values).sum() == table[name].null_count
    if few and spelt and name not in _USUAL:
        return "classification"
    if few and _CODED.search(plain(name)):
        raise MuemoError(
            f"{name} holds {listing(f'{code:g}' for code in codes)}, which could be classes or amounts; "
            "add --task classification or --task regression"
        )
    return "regression"


def _ratings(table: pa.Table, name: str) -> Array:
    if not is_numeric(table[name].type):
        from muemo_cli.tables.delimited import table_from_rows

        # Text from Parquet, JSON or Python gets the reading that a CSV file's cells get.
        cells = ["" if cell is None else str(cell) for cell in table[name].to_pylist()]
        typed = table_from_rows([["row", "value"], *([str(row), cell] for row, cell in enumerate(cells))])["value"]
        if not is_numeric(typed.type):
            words = (cell for cell in typed.drop_null().to_pylist() if not looks_numeric(cell.replace(",", ".")))
            if stray := next(words, None):
                raise MuemoError(
                    f"column '{name}' should hold numbers, but has '{stray}'; "
                    "correct it, leave it empty, or add --task classification"
                )
        table = pa.table({name: typed})
    values = numbers(table, name)
    return np.where(np.abs(values) > LARGEST_VALUE, np.nan, values)


def _classes(table: pa.Table, name: str) -> Truth:
    cells = spellings(table, name)
    classes = sorted({cell for cell in cells if cell is not None})
    if len(classes) > MOST_CLASSES:
        raise MuemoError(
            f"{name} has {len(classes):,} classes, and the limit is {MOST_CLASSES}; is it the right --target?"
        )
    position: dict[str | None, int] = {one: index for index, one in enumerate(classes)}
    outputs = np.vstack([np.eye(len(classes)), np.full(len(classes), np.nan)])
    return Truth([name], "classification", outputs[[position.get(cell, -1) for cell in cells]], classes)


def _shares(table: pa.Table, names: list[str]) -> Truth:
    y = np.column_stack([_ratings(table, name) for name in names])
    if len(names) < 2 or (y < 0).any():
        raise MuemoError(f"shares need two or more columns with no negative value, which {listing(names, 3)} is not")
    return Truth(names, "shares", ratio(y, y.sum(axis=1, keepdims=True)), [])
