"""`select`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.evaluate.feature_choice import choose_features, could_be_features
from muemo_cli.learn.steps import matches
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import Names, need_column, plain, split_names
from muemo_cli.tables.metadata import metadata, with_metadata, with_step
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.recipe import SELECTED_ON, UNREDUCED, Recipe, Step, originals, recipe_of, with_recipe, without
from muemo_cli.tables.where import parse_condition


def select(
    table: TableLike,
    *,
    where: str | Sequence[str] | None = None,
    features: Names | None = None,
    drop: Names | None = None,
    rename: Mapping[str, str] | Names | None = None,
) -> pa.Table:
    """Some of a table's rows and columns. Any recipe from `reduce` is carried along.

    Rows must meet every condition in `where`. `features` keeps the features that match, and all keys and labels.
    `drop` removes any columns. `rename`, as `old=new`, comes last.
    """
    texts = [where] if isinstance(where, str) else list(where or [])
    conditions, renames = [parse_condition(text) for text in texts], _pairs(rename)
    rows = read_table(table)
    recipe = recipe_of(rows)
    if conditions:
        total, rows = rows.num_rows, rows.filter(reduce(pc.and_kleene, (test(rows) for test in conditions)))
        if not rows.num_rows:
            raise MuemoError(f"no row meets --where {' and '.join(texts)}")
        log.info("kept %d of %s", rows.num_rows, count(total, "row"))
    before = originals(rows)
    rows = without(rows, [SELECTED_ON, *[UNREDUCED] * bool(before)])
    made = [*before, *recipe.outputs]
    if globs := split_names(features):
        kept = choose_features(rows, globs, known=made)
        rows = without(rows, set(could_be_features(rows, made)) - set(kept))
        if before and set(made).isdisjoint(kept):
            recipe, before = Recipe(targets=recipe.targets, task=recipe.task, lost=recipe.lost), {}
        elif before:
            recipe = recipe.then(Step("keep", inputs=list(before), globs=globs))
    if globs := [_pattern(rows, glob) for glob in split_names(drop)]:
        rows = without(rows, [name for name in rows.column_names if matches(name, globs)])
        if before and any(matches(name, globs) for name in made):
            recipe = recipe.then(Step("drop", inputs=list(before), globs=globs))
    recipe = replace(recipe, outputs=[name for name in recipe.outputs if name in rows.column_names])
    if renames:
        names = {need_column(rows, _own(old)): _own(new) for old, new in renames.items()}
        if reduced := [name for pair in names.items() for name in pair if before and name in made]:
            raise MuemoError(f"the recipe from `reduce` knows {listing(reduced, 3)} by name; rename before reducing")
        rows, recipe = _renamed(rows, names), replace(recipe, targets=[names.get(one, one) for one in recipe.targets])
    rows = with_recipe(rows, recipe, before)
    return with_step(rows, "select", where=where, features=features, drop=drop, rename=renames or None)


def _pairs(rename: Mapping[str, str] | Names | None) -> dict[str, str]:
    if isinstance(rename, Mapping):
        return dict(rename)
    pairs = [[part.strip() for part in text.split("=")] for text in split_names(rename)]
    if any(len(pair) != 2 or not all(pair) for pair in pairs) or len({pair[0] for pair in pairs}) < len(pairs):
        raise UsageError("--rename takes old=new, such as energy=arousal, with each old name once")
    return {pair[0]: pair[1] for pair in pairs}


def _own(name: str) -> str:
    """The name, unless it is one of the recipe's."""
    if plain(name) == SELECTED_ON:
        raise MuemoError(f"{SELECTED_ON} keeps scores honest, so it stays as it is; see `crossval --no-refit`")
    return name


def _pattern(table: pa.Table, glob: str) -> str:
    return glob if any(matches(name, [glob]) for name in table.column_names) else need_column(table, _own(glob))


def _renamed(table: pa.Table, names: dict[str, str]) -> pa.Table:
    columns, about = [names.get(name, name) for name in table.column_names], metadata(table)
    if taken := [name for name in dict.fromkeys(names.values()) if columns.count(name) > 1]:
        raise MuemoError(f"there would be two columns called {listing(taken)}; drop or rename the other as well")
    if "labels" in about:
        about["labels"] = [names.get(name, name) for name in about["labels"]]
    if "scales" in about:
        about["scales"] = {names.get(name, name): scale for name, scale in about["scales"].items()}
    return read_table(with_metadata(table.rename_columns(columns), **about))
