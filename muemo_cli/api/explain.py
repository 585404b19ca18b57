"""`explain`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.evaluate import explain_model as models
from muemo_cli.evaluate.explain_rows import LEVELS, catalogue
from muemo_cli.evaluate.explain_table import Inquiry, output_names
from muemo_cli.evaluate.fits import Workers
from muemo_cli.evaluate.problem import FEWEST_ROWS, Problem, labelled_table, problems
from muemo_cli.evaluate.scoring import Row, rows_as_table, set_names
from muemo_cli.evaluate.splitting import Scheme
from muemo_cli.evaluate.targets import check_task
from muemo_cli.kinds import PREFIXES, SUFFIXES
from muemo_cli.learn.correlations import CORRECTIONS
from muemo_cli.learn.learners import Params, choices
from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.learn.transforms import moments
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, Names, need_column, split_names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.metadata import metadata, with_metadata, with_step
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.recipe import unreduced

RESULTS = (*LEVELS, "correlations", "equation")
MOST_PANELS = 50
MOST_SHUFFLES = 1000
MOST_FEATURES = 20_000


def explain(
    source: TableLike | Model | None = None,
    *,
    model: Model | PathLike | None = None,
    result: str | None = None,
    row: str | None = None,
    by: str | None = None,
    top: int | None = None,
    target: Names | None = None,
    features: Names | None = None,
    task: str | None = None,
    learner: str | None = None,
    param: Params | None = None,
    shuffles: int | None = None,
    correction: str = "holm",
    spearman: bool = False,
    group: Names | None = None,
    folds: int | None = None,
    repeats: int = 1,
    fold_column: str | None = None,
    leave_one_out: bool = False,
    test_size: float | None = None,
    stratify: str | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    scheduler_file: PathLike | None = None,
) -> pa.Table:
    """Which features matter: on the held-out rows of a labelled table, to a model, or for the one prediction `row`.

    `result` is `features`, `families`, `elements`, `modalities`, `correlations` or `equation`. By default it is the
    equation for `stepwise`, the modalities for a `committee`, and otherwise the features.
    """
    if is_model(source):
        if model is not None:
            raise UsageError("give one model; with --model, the other input is a table")
        source, model = None, source
    elif source is None and model is None:
        raise UsageError("give a table or a model to explain")
    elif not isinstance(source, pa.Table) and str(source).lower().endswith((*SUFFIXES["audio"], *SUFFIXES["midi"])):
        raise UsageError(f"{source}: `explain` reads features; use `muemo extract {source} | muemo explain`")
    scheme, targets = Scheme(folds, repeats, fold_column, leave_one_out, test_size, stratify), split_names(target)
    learners = choices(split_names(learner) or ["stepwise" if result == "equation" else "kernel"], param)
    inquiry = Inquiry(
        learners[0], scheme, Workers(jobs, scheduler, scheduler_file), shuffles, correction, spearman, seed
    )
    _check(inquiry, len(learners), result, row, by, top)
    check_task(task)
    fitting = any((learner, param, features, task, group, by, shuffles, scheme != Scheme()))
    if model is not None and fitting:
        raise UsageError("a model is already fitted; the options for learners, folds and --by go with a table alone")
    loaded = model if model is None or isinstance(model, Model) else load_model(model)
    if source is None:
        assert loaded is not None
        if row is not None or labels is not None:
            raise UsageError("--row and --labels need a table too: `muemo explain TABLE --model FILE --row ID`")
        result, found = models.model_rows(loaded, result, targets, seed)
        return _finished(found, result, top, [], {"seed": seed})
    table = labelled_table(source, labels, id_column)
    if loaded is None and not fitting and labels is None and _for_bundled(table, row):
        from muemo_cli.film.bundled import bundled_model

        log.info("the table has no ratings to learn from, so this explains the bundled model's prediction")
        loaded = bundled_model()
    if loaded is not None:
        found, result = _model_prediction(loaded, unreduced(table), row, result, targets, seed), "contributions"
    else:
        by, fold_column = (name and need_column(table, name) for name in (by, fold_column))
        posed = problems(table, target, features, group, task=task, needed=list(filter(None, (by, fold_column))))
        if lost := posed[0].recipe.lost:
            raise MuemoError(
                f"importances and tests on this table would be inflated: {lost}. "
                "Pipe `reduce` straight in, or keep its output as Parquet"
            )
        if len(posed[0].data.features) > MOST_FEATURES:
            raise MuemoError(f"`explain` takes at most {MOST_FEATURES:,} features; choose some with --features")
        if row is not None:
            found, result = list(_held_out_prediction(posed, inquiry, row, result)), "contributions"
        else:
            result = result or {"stepwise": "equation", "committee": "modalities"}.get(learners[0].name, "features")
            found = [one for problem in posed for own in problem.each() for one in _panels(own, inquiry, result, by)]
    options: Row = {"learner": learner, "param": param, "group": group, "by": by, "row": row, "shuffles": shuffles}
    options |= {"correction": correction, "spearman": spearman, "seed": seed} | vars(scheme)
    return _finished(found, result, top, metadata(table).get("steps", []), options)


def is_model(source: object) -> bool:
    """True of a model, or of the name of a model file."""
    return isinstance(source, Model) or (not isinstance(source, pa.Table) and str(source).lower().endswith(".muemo"))


def _check(
    inquiry: Inquiry, learners: int, result: str | None, row: str | None, by: str | None, top: int | None
) -> None:
    for what, name, known in (("result", result, RESULTS), ("correction", inquiry.correction, CORRECTIONS)):
        if name is not None and name not in known:
            raise UsageError(f"there is no {what} '{name}'. {suggestion(name, known)}")
    if learners > 1:
        raise UsageError("`explain` takes one --learner; `crossval` compares several")
    if result == "equation" and inquiry.learner.name != "stepwise":
        raise UsageError("--result equation goes with --learner stepwise")
    if row is not None and (by or result not in (None, *LEVELS)):
        raise UsageError(f"--row explains one prediction, by {listing(LEVELS)}, and without --by")
    if (top is not None and top < 1) or (inquiry.shuffles is not None and not 1 <= inquiry.shuffles <= MOST_SHUFFLES):
        raise UsageError(f"--top must be 1 or more, and --shuffles from 1 to {MOST_SHUFFLES:,}")


def _for_bundled(table: pa.Table, row: str | None) -> bool:
    """True if one row is meant, and the table has nothing but keys and features."""
    if row is None and table.num_rows != 1:
        return False
    return all(name in (*KEYS, *BOOKKEEPING, "language") or name.startswith(PREFIXES) for name in table.column_names)


def _panels(problem: Problem, inquiry: Inquiry, result: str, by: str | None) -> Iterator[Row]:
    """The result for all the rows, or for those with each value of `by`."""

    def answer(own: Problem) -> list[Row]:
        if result == "correlations":
            return list(inquiry.correlations(own))
        return inquiry.equation(own) if result == "equation" else inquiry.held_out(own, LEVELS[result])

    if by is None:
        yield from answer(problem)
        return
    panels = set_names(problem, by)
    if len(panels) > MOST_PANELS:
        raise MuemoError(f"--by {by} has {len(panels):,} values, and the limit is {MOST_PANELS}; name another column")
    for name, rows in panels.items():
        if len(rows) < FEWEST_ROWS or not np.ptp(problem.data.y[rows], axis=0).any():
            raise MuemoError(
                f"the {by} '{name}' has {count(len(rows), 'row')}, too few or too alike in {listing(problem.targets)} "
                "to learn from; leave it out with `muemo select`"
            )
    for name, rows in panels.items():
        log.info("%s %s:", by, name)
        try:
            found = answer(problem.take(rows))
        except MuemoError as error:
            raise type(error)(f"the {by} '{name}': {error}") from error
        yield from ({f"by_{by}" if by in one else by: name} | one for one in found)


def _held_out_prediction(posed: Sequence[Problem], inquiry: Inquiry, row: str, result: str | None) -> Iterator[Row]:
    for problem in (own for batch in posed for own in batch.each()):
        place = models.find_row(problem.table, row)
        pipeline, taught = inquiry.unseen(problem, place)
        names = output_names(problem)
        entries, level = catalogue(problem.data.features, pipeline), LEVELS[result or "features"]
        usual = np.where(np.isfinite(taught).any(axis=0), moments(taught)[0], np.nan)
        journey, named = (
            models.Journey.of(pipeline, usual, problem.data.x[place], inquiry.seed),
            problem.table["id"][place],
        )
        for output in [journey.ends[1].argmax()] if problem.classes else range(len(names)):
            yield from ({"id": named.as_py()} | one for one in journey.rows(names[output], output, entries, level))


def _model_prediction(
    model: Model, table: pa.Table, row: str | None, result: str | None, targets: Sequence[str], seed: int
) -> list[Row]:
    if row is None and table.num_rows != 1:
        raise UsageError("say which prediction to explain, with --row ID; for the model as a whole, give no table")
    if result not in (None, *LEVELS):
        raise UsageError(f"one prediction is explained by {listing(LEVELS)}")
    models.usual_values(model)
    one = table.slice(0 if row is None else models.find_row(table, row), 1)
    named = {"id": one["id"][0].as_py()} if "id" in one.column_names else {}
    values = models.model_features(model, one)[0]
    return [named | own for own in models.model_prediction(model, values, targets, LEVELS[result or "features"], seed)]


def _finished(rows: list[Row], result: str, top: int | None, steps: list[Row], options: Row) -> pa.Table:
    if not rows:
        raise MuemoError("the model uses no feature, so there is nothing to rank")
    table = rows_as_table([row for row in rows if top is None or row.get("rank", 0) <= top])
    content = "importance" if result in LEVELS else result
    return with_step(with_metadata(table, content=content, steps=steps), "explain", result=result, **options)
