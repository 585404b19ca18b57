"""`train` and `crossval` with `--learner cnn`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pyarrow as pa

from muemo_cli.api.train import described_targets
from muemo_cli.arrays import Array
from muemo_cli.batch.inputs import Paths
from muemo_cli.batch.machine import usable_cores
from muemo_cli.evaluate.cnn_excerpts import Labelled
from muemo_cli.evaluate.scoring import predictions_table, rows_as_table, tested_targets
from muemo_cli.evaluate.splitting import Scheme
from muemo_cli.learn.cnn.examples import Examples
from muemo_cli.learn.cnn.predictor import CnnPredictor
from muemo_cli.learn.cnn.recipe import Recipe, require_torch
from muemo_cli.learn.familiarity import Familiarity
from muemo_cli.learn.fitting import Outcome
from muemo_cli.learn.folds import Split
from muemo_cli.learn.model import Head, Model
from muemo_cli.messages import log
from muemo_cli.tables.columns import Names, need_column
from muemo_cli.tables.files import PathLike, check_output
from muemo_cli.tables.metadata import with_metadata, with_step
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.write import output_format, write_table

_LEARNER = {"learner": "cnn"}


def train_cnn(
    paths: Paths,
    *,
    labels: TableLike | None = None,
    recipe: Recipe | None = None,
    target: Names | None = None,
    task: str | None = None,
    vocabulary: str | None = None,
    moods: TableLike | None = None,
    group: Names | None = None,
    id_column: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> Model:
    """A CNN of the recordings' shares, classes or ratings. Its 90% intervals come from the held-back recordings."""
    recipe = recipe or Recipe()
    labelled = Labelled.read(paths, labels, id_column, target, task, vocabulary, moods)
    _check(recipe)
    problem, examples = labelled.posed(recipe.imaging, group, [], jobs)
    split = Split([examples.held_back(seed).astype(int)], (1,))
    with _cores(jobs):
        predictor, guard = _fit(examples, recipe, seed)
        outcome = _outcome(predictor, guard, examples.take(split.test).windows)
    results = tested_targets(problem, _LEARNER, [split], [outcome])
    targets = [target for result in results for target in described_targets(result, {})]
    epochs = {"epochs": len(predictor.losses), "best_epoch": int(np.argmin(predictor.losses)) + 1}
    about = _LEARNER | {"backbone": predictor.backbone, "rows": len(examples.y), "seed": seed} | epochs
    return Model(predictor.features, [Head(targets, predictor)], guard, {"audio": {}}, about)


def crossval_cnn(
    paths: Paths,
    *,
    labels: TableLike | None = None,
    recipe: Recipe | None = None,
    scheme: Scheme | None = None,
    target: Names | None = None,
    task: str | None = None,
    vocabulary: str | None = None,
    moods: TableLike | None = None,
    group: Names | None = None,
    predictions: PathLike | None = None,
    id_column: str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> pa.Table:
    """Scores of pooled out-of-fold predictions. Each fold trains a network, and stops it on its own training rows."""
    recipe, scheme = recipe or Recipe(), scheme or Scheme()
    if predictions is not None:
        output_format(predictions)
        check_output(Path(predictions), [Path(one) for one in (labels, moods) if isinstance(one, str | Path)])
    labelled = Labelled.read(paths, labels, id_column, target, task, vocabulary, moods)
    fold_column = scheme.fold_column and need_column(labelled.table, scheme.fold_column)
    _check(recipe)
    problem, examples = labelled.posed(recipe.imaging, group, [fold_column] if fold_column else [], jobs)
    splits, outcomes = scheme.splits(problem, seed), []
    for split in splits:
        examples.take(split.train).held_back(seed)  # a fold that is too small stops the run now, not hours in
    with _cores(jobs):
        for number, split in enumerate(splits, 1):
            log.info("fold %d of %d", number, len(splits))
            predictor, guard = _fit(examples.take(split.train), recipe, seed)
            outcomes.append(_outcome(predictor, guard, examples.take(split.test).windows))
    results = list(tested_targets(problem, _LEARNER, splits, outcomes))
    options = _LEARNER | {"group": group, "seed": seed} | asdict(recipe) | asdict(scheme)

    def finished(table: pa.Table, content: str) -> pa.Table:
        return with_step(with_metadata(table, content=content), "crossval", **options)

    if predictions is not None:
        write_table(finished(predictions_table(results, fold_column), "out-of-fold"), predictions)
    return finished(rows_as_table([result.scores(seed) for result in results]), "scores")


def _check(recipe: Recipe) -> None:
    require_torch()
    from muemo_cli.learn.cnn.network import check_backbone

    check_backbone(recipe.backbone)
    if recipe.checkpoints is not None:
        Path(recipe.checkpoints).mkdir(parents=True, exist_ok=True)


@contextmanager
def _cores(jobs: int | None) -> Iterator[None]:
    from muemo_cli.learn.cnn.network import threads

    with threads(jobs or usable_cores()):
        yield


def _fit(examples: Examples, recipe: Recipe, seed: int) -> tuple[CnnPredictor, Familiarity]:
    from muemo_cli.learn.cnn.training import train_network

    predictor = train_network(examples, recipe, seed)
    return predictor, predictor.guard_for(examples.windows)


def _outcome(predictor: CnnPredictor, guard: Familiarity, excerpts: Sequence[Sequence[Array]]) -> Outcome:
    """The outputs for some excerpts, by the same route as `predict` takes."""
    outputs = predictor.predict(np.array([predictor.readings(windows, guard) for windows in excerpts]))
    return Outcome(outputs, [{}] * outputs.shape[1], None)
