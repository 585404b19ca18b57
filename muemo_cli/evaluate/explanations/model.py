"""Explaining a model from what its file holds, and explaining one prediction."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeGuard

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.evaluate.explanations import rows as rows_of
from muemo_cli.evaluate.explanations.contributions import ShapleyValues, find_row
from muemo_cli.evaluate.explanations.options import LEVELS, Question
from muemo_cli.evaluate.options import Design
from muemo_cli.evaluate.scoring import Row
from muemo_cli.kinds import PREFIXES, SUFFIXES
from muemo_cli.learn import importance
from muemo_cli.learn.familiarity import Familiarity
from muemo_cli.learn.linear import Stepwise
from muemo_cli.learn.model import Head, Model, Target
from muemo_cli.learn.music_guard import MusicGuard
from muemo_cli.learn.pipeline import Pipeline, SideBySide
from muemo_cli.learn.predictions import model_inputs
from muemo_cli.messages import log
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, split_names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.recipe import unreduced


def is_model(source: object) -> TypeGuard[Model | PathLike]:
    """True of a model, or of the name of a model file."""
    return isinstance(source, Model) or _ends(source, ".muemo")


def is_recording(source: object) -> TypeGuard[PathLike]:
    """True of the name of an audio or MIDI file."""
    return _ends(source, *SUFFIXES["audio"], *SUFFIXES["midi"])


def _ends(source: object, *suffixes: str) -> bool:
    return isinstance(source, str | Path) and str(source).lower().endswith(suffixes)


def is_one_unrated_row(table: pa.Table, question: Question) -> bool:
    """True if one row is meant, and the table has nothing but keys and features."""
    if question.row is None and table.num_rows != 1:
        return False
    return all(name in (*KEYS, *BOOKKEEPING, "language") or name.startswith(PREFIXES) for name in table.column_names)


class Part(NamedTuple):
    """One target of a model."""

    target: Target
    head: Head
    output: int

    @property
    def pipeline(self) -> Pipeline:
        """What predicts this target, and perhaps others with it."""
        own = self.head.predictor
        own = own.predictors[self.output] if isinstance(own, SideBySide) else own
        return own if isinstance(own, Pipeline) else Pipeline([], own, [], {})

    @property
    def columns(self) -> list[int]:
        """Which of the pipeline's outputs are this target's."""
        alone = isinstance(self.head.predictor, SideBySide)
        return list(range(len(self.target.classes))) or [0 if alone else self.output]

    @property
    def names(self) -> list[str]:
        """A name for each of those."""
        return [f"{self.target.name}: {one}" for one in self.target.classes] or [self.target.name]


def parts(model: Model, targets: Sequence[str]) -> list[Part]:
    """The named targets, or all."""
    every = {one.name: Part(one, head, index) for head in model.heads for index, one in enumerate(head.targets)}
    for name in (name for name in targets if name not in every):
        raise MuemoError(f"the model has no target '{name}'. {suggestion(name, every)}")
    return [every[name] for name in targets or every]


def usual_values(model: Model) -> tuple[Array, Array]:
    """The centre and SD of each feature in training."""
    if isinstance(model.guard, Familiarity) and not model.listens:
        return model.guard.centre, model.guard.spread
    if isinstance(model.guard, MusicGuard):
        scaler = getattr(model.heads[0].predictor, "kernel", model.guard).scaler
        return scaler.median, scaler.width / 2
    raise MuemoError("this model reads spectrograms, so it has no features to rank; `muemo show` describes it")


def model_rows(model: Model, question: Question, design: Design) -> tuple[str, list[Row]]:
    """The result asked for or else the one that suits the learner, and its rows."""
    if question.row is not None:
        raise UsageError("--row needs a table too: `muemo explain TABLE --model FILE --row ID`")
    chosen, (centre, spread) = parts(model, split_names(design.target)), usual_values(model)
    fits = {part.target.name: fit for part in chosen if isinstance(fit := part.pipeline.predictor, Stepwise)}
    committee = any(rows_of.committee_shares(part.pipeline) for part in chosen)
    result = question.result or ("equation" if fits else "modalities" if committee else "features")
    if result == "equation" and fits:
        return result, [row for name, fit in fits.items() for row in rows_of.equation_rows(name, fit)]
    if result not in LEVELS:
        needs = "a stepwise model, or a table" if result == "equation" else "a labelled table, not a model"
        raise UsageError(f"--result {result} needs {needs}")
    level, rows, known = LEVELS[result], [], {}
    for part in chosen:
        pipeline, width = part.pipeline, len(centre)
        if id(pipeline.predictor) not in known:
            known[id(pipeline.predictor)] = importance.effects(pipeline, centre, spread, design.seed)
        impurity, shares = importance.impurity(pipeline, width), rows_of.committee_shares(pipeline)
        kept = importance.used(pipeline, width) if pipeline.features else np.ones(width)
        groups = rows_of.gathered(rows_of.catalogue(model.features, pipeline), level, kept)
        for name, effect in zip(part.names, known[id(pipeline.predictor)].T[part.columns], strict=True):
            own = []
            for about, members in groups:
                row = about | ({"committee_share": shares.get(about[level])} if shares and level == "modality" else {})
                if impurity is not None:
                    row["impurity"] = rows_of.pooled(impurity[members], level)
                size = effect[members[0]] if level == "feature" else rows_of.pooled(np.abs(effect[members]), level)
                own.append(row | {"effect": size})
            rows += rows_of.ranked(name, own)
    log.info("this is what the model responds to; for importance on held-out rows, give `explain` the table")
    return result, rows


def contribution_rows(model: Model, table: pa.Table, question: Question, design: Design) -> list[Row]:
    """What moved a model's ratings, or its winning class, for one row of a table."""
    if question.row is None and table.num_rows != 1:
        raise UsageError("say which prediction to explain, with --row ID; for the model as a whole, give no table")
    if question.result not in (None, *LEVELS):
        raise UsageError(f"one prediction is explained by {listing(LEVELS)}")
    chosen, usual = parts(model, split_names(design.target)), usual_values(model)[0]
    place = 0 if question.row is None else find_row(table, question.row)
    row = model_inputs(model, unreduced(table))[0][place]
    if not np.isfinite(row).any():
        raise MuemoError("that row has none of the model's features, so there is no prediction to explain")
    if model.guard.unfamiliar(row[None])[0]:
        log.warning("that row is unlike anything that the model was trained on")
    identity = {"id": table["id"][place].as_py()} if "id" in table.column_names else {}
    level, known, rows = LEVELS[question.result or "features"], {}, []
    for part in chosen:
        if (key := id(part.pipeline.predictor)) not in known:
            known[key] = ShapleyValues.of(part.pipeline, usual, row, design.seed)
        winner = known[key].prediction[part.columns].argmax()
        entries = rows_of.catalogue(model.features, part.pipeline)
        rows += known[key].rows(part.names[winner], part.columns[winner], entries, level, part.target)
    return [identity | one for one in rows]
