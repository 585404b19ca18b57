"""`reduce`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.evaluate.feature_choice import choose_features
from muemo_cli.evaluate.preparing import Reduction
from muemo_cli.evaluate.problem import Problem, feature_matrix, labelled_table, problems
from muemo_cli.evaluate.targets import check_task, target_names
from muemo_cli.learn.elimination import Curve
from muemo_cli.learn.steps import METHODS, fit_steps
from muemo_cli.learn.training import Training
from muemo_cli.learn.transforms import SCALERS
from muemo_cli.messages import count, log, progress
from muemo_cli.tables.columns import Names, float_column, split_names, without_failures
from muemo_cli.tables.files import PathLike, check_output
from muemo_cli.tables.labels import naming
from muemo_cli.tables.metadata import metadata, with_metadata, with_step
from muemo_cli.tables.read import TableLike, read_table
from muemo_cli.tables.recipe import GUIDED, Recipe, Step, originals, recipe_of, unreduced, with_recipe
from muemo_cli.tables.write import output_format, write_table


def reduce(
    table: TableLike,
    *,
    method: str | None = None,
    scale: str | None = None,
    target: Names | None = None,
    features: Names | None = None,
    task: str | None = None,
    threshold: float | None = None,
    keep: int | str | None = None,
    variance: float | None = None,
    per_family: bool = False,
    pick: str | None = None,
    reference: TableLike | None = None,
    curve: PathLike | None = None,
    group: Names | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> pa.Table:
    """The table with its features scaled, or fewer, or both, and with the recipe that `crossval` and `train` refit.

    Features outside `features` pass through. With several targets, a label-guided method keeps whatever any of them
    needs. `curve` names a file for the curve of `rfe`.
    """
    reduction = Reduction(threshold, keep, variance, per_family, pick)
    reduction.check([method] if method else [], [scale] if scale else [])
    check_task(task)
    if method in (None, "none") and scale is None:
        raise UsageError(f"say how to reduce, with --method ({listing(METHODS)}) or --scale")
    if reference is not None and method != "representative":
        raise UsageError("--reference goes only with --method representative")
    if curve is not None:
        if method != "rfe" or keep is not None:
            raise UsageError("--curve goes only with --method rfe, and without --keep")
        output_format(curve)
        check_output(Path(curve), [Path(one) for one in (table, labels) if isinstance(one, str | Path)])
    unrelated = None if reference is None else without_failures(unreduced(read_table(reference)))
    rows = labelled_table(table, labels, id_column)
    if rows.num_rows < 2:
        raise MuemoError(f"the table has {count(rows.num_rows, 'row')}, which is too few to reduce")
    recipe, before, globs = recipe_of(rows), originals(rows), split_names(features)
    posed = problems(rows, target, features, group, task=task, refit=False) if method in GUIDED else []
    if posed:
        targets, names = [name for problem in posed for name in problem.targets], list(posed[0].data.features)
    else:
        targets = target_names(rows, target, task, []) if target else recipe.targets
        names = choose_features(rows, globs, targets=targets, known=recipe.outputs)
    before |= {name: rows[name] for name in names if name not in recipe.outputs}
    steps = [Step(scale)] if scale else []
    if method and method != "none":
        steps.append(Step(method, reduction.options(method, list(dict.fromkeys([*before, *names])))))
    if unrelated is not None and reference is not None:
        with naming(reference, "reference"):
            steps[-1] = Step("representative", {"chosen": _representatives(unrelated, names, recipe, steps)})
    data = fit_steps(_unlabelled(rows, names, recipe), steps[:-1] if posed else steps, seed).data
    kept, curves = _chosen(posed, steps, seed, jobs) if posed else (set(data.features), [])
    made = {name: float_column(column) for name, column in zip(data.features, data.x.T, strict=True) if name in kept}
    if not made:
        raise MuemoError(f"every feature is constant or missing ({listing(names, 3)}), so none is left")
    if clash := [name for name in made if name in rows.column_names and name not in names]:
        raise MuemoError(f"the table has {listing(clash, 3)} already; reduce all the features at once, or rename those")
    log.info("%s: %d of %s", " and ".join(step.method for step in steps), len(made), count(len(names), "feature"))
    # On a first reduction, `inputs` says it all. Later ones need the patterns, since earlier steps vary with the fold.
    patterns = globs if recipe.steps else []
    for step in steps:
        recipe = recipe.then(replace(step, inputs=list(before), globs=patterns))
    recipe = replace(
        recipe,
        outputs=[*(name for name in recipe.outputs if name not in names), *made],
        scaled=[
            *(name for name in recipe.scaled if name not in names),
            *(name for name in made if name in data.scaled),
        ],
        targets=targets,
        task=task or (recipe.task if targets == recipe.targets else None),
    )
    result = with_recipe(_replaced(rows, names, made), recipe, before)
    options = {"method": method, "scale": scale, "target": target, "features": features, "seed": seed} | vars(reduction)
    result = with_step(with_metadata(result, curves=curves) if curves else result, "reduce", **options)
    if curve is not None:
        write_table(rfe_curve(result), curve)
    return result


def rfe_curve(table: pa.Table) -> pa.Table:
    """The curve that the latest `rfe` recorded in a table: a row for each target and number of features."""
    if not (points := metadata(table).get("curves")):
        raise MuemoError("the table has no elimination curve; `muemo reduce --method rfe` records one")
    return with_metadata(pa.Table.from_pylist(points), content="rfe-curve")


def _unlabelled(table: pa.Table, names: Sequence[str], recipe: Recipe) -> Training:
    rows = table.num_rows
    return Training(
        feature_matrix(table, names), np.empty((rows, 0)), np.arange(rows), names, scaled=frozenset(recipe.scaled)
    )


def _representatives(reference: pa.Table, names: Sequence[str], recipe: Recipe, steps: Sequence[Step]) -> list[str]:
    if earlier := [step.method for step in recipe.steps if step.method not in SCALERS]:
        raise MuemoError(f"it cannot stand for features that have been through {earlier[0]}; use it first")
    if missing := [name for name in names if name not in reference.column_names]:
        raise MuemoError(f"it lacks {listing(missing, 3)}; extract the same features, or use --features")
    if reference.num_rows < 3:
        raise MuemoError("it has too few rows")
    return list(fit_steps(_unlabelled(reference, names, Recipe()), steps, 0).data.features)


def _chosen(
    posed: Sequence[Problem], steps: Sequence[Step], seed: int, jobs: int | None
) -> tuple[set[str], list[dict[str, Any]]]:
    """The features that any target keeps, and the points of any curves."""
    from muemo_cli.batch.executor import executor

    singles, kept, points = [own for problem in posed for own in problem.each()], set(), []
    with executor(jobs if steps[-1].method == "rfe" else 1) as run, progress("choosing", len(singles)) as advance:
        for problem, (names, curve) in zip(
            singles, run(_choose, [own.data for own in singles], (steps, seed)), strict=True
        ):
            advance(1)
            kept |= set(names)
            target = "shares" if problem.data.shares else problem.targets[0]
            if len(singles) > 1:
                log.info("%s: %s", target, count(len(names), "feature"))
            for size, score, spread in zip(*curve[:3], strict=True) if curve else []:
                point = {"target": target, "n_features": size, "metric": "accuracy" if problem.classes else "r2"}
                points.append(point | {"score": score, "score_sd": spread, "chosen": size == curve.chosen})
    return kept, points


def _choose(shared: tuple[Sequence[Step], int], data: Training) -> tuple[Sequence[str], Curve | None]:
    state = fit_steps(data, *shared)
    return state.data.features, state.curve


def _replaced(table: pa.Table, names: Sequence[str], made: dict[str, pa.Array]) -> pa.Table:
    """The table with `made` where the first of `names` was, and without the rest of those."""
    columns, gone = dict[str, pa.Array](), set(names)
    for name in table.column_names:
        if name == names[0]:
            columns |= made
        elif name not in gone:
            columns[name] = table[name]
    return pa.table(columns).replace_schema_metadata(table.schema.metadata)
