"""Explaining a model from what its file holds, and explaining one prediction."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.evaluate import explain_rows as rows_of
from muemo_cli.evaluate.problem import feature_matrix
from muemo_cli.evaluate.scoring import Row
from muemo_cli.learn import importance
from muemo_cli.learn.familiarity import Familiarity
from muemo_cli.learn.linear import Stepwise
from muemo_cli.learn.model import Head, Model, Target
from muemo_cli.learn.music_guard import MusicGuard
from muemo_cli.learn.pipeline import Pipeline, SideBySide
from muemo_cli.messages import count, log
from muemo_cli.tables.columns import numbers
from muemo_cli.tables.ids import match_ids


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
    if isinstance(model.guard, Familiarity) and model.about.get("learner") != "cnn":
        return model.guard.centre, model.guard.spread
    if isinstance(model.guard, MusicGuard):
        scaler = getattr(model.heads[0].predictor, "kernel", model.guard).scaler
        return scaler.median, scaler.width / 2
    raise MuemoError("this model reads spectrograms, so it has no features to rank; `muemo show` describes it")


def model_rows(model: Model, result: str | None, targets: Sequence[str], seed: int) -> tuple[str, list[Row]]:
    """The result asked for or else the one that suits the learner, and its rows."""
    chosen, (centre, spread) = parts(model, targets), usual_values(model)
    fits = {part.target.name: fit for part in chosen if isinstance(fit := part.pipeline.predictor, Stepwise)}
    committee = any(rows_of.committee_shares(part.pipeline) for part in chosen)
    result = result or ("equation" if fits else "modalities" if committee else "features")
    if result == "equation" and fits:
        return result, [row for name, fit in fits.items() for row in rows_of.equation_rows(name, fit)]
    if result not in rows_of.LEVELS:
        needs = "a stepwise model, or a table" if result == "equation" else "a labelled table, not a model"
        raise UsageError(f"--result {result} needs {needs}")
    level, rows, known = rows_of.LEVELS[result], [], {}
    for part in chosen:
        pipeline, width = part.pipeline, len(centre)
        if id(pipeline.predictor) not in known:
            known[id(pipeline.predictor)] = importance.effects(pipeline, centre, spread, seed)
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


def model_features(model: Model, table: pa.Table) -> Array:
    """Rows by the model's features."""
    if missing := sorted(set(model.features) - set(table.column_names)):
        raise MuemoError(f"the table lacks the model's features {listing(missing, 3)}; extract them as for training")
    return feature_matrix(table, model.features)


def find_row(table: pa.Table, wanted: str) -> int:
    """The position of the one row with an id or, given `ID@SECONDS`, of its window at that time."""
    if "id" not in table.column_names:
        raise MuemoError("--row needs an id column; add one")
    ids = table["id"].to_pylist()
    known, name, time = list(dict.fromkeys(filter(None, ids))), wanted, None
    if wanted not in known and "@" in wanted and {"start", "end"} <= set(table.column_names):
        name, _, seconds = wanted.rpartition("@")
        time = float(seconds) if seconds.replace(".", "", 1).isdecimal() else np.nan
    if (meant := match_ids([name], known).get(name)) is None:
        raise MuemoError(f"there is no usable row with the id '{name}'. {suggestion(name, known)}")
    rows = np.flatnonzero(np.array(ids, dtype=object) == meant)
    if time is not None:
        rows = rows[(numbers(table, "start")[rows] <= time) & (time < numbers(table, "end")[rows])]
        rows = rows[numbers(table, "start")[rows] == numbers(table, "start")[rows].max(initial=-np.inf)]
    if len(rows) != 1:
        raise MuemoError(
            f"--row {wanted} fits {count(len(rows), 'row')}; name a window as {name}@SECONDS, "
            "or keep one row with `muemo select`"
        )
    return int(rows[0])


class Journey(NamedTuple):
    """A pipeline's outputs on the way from the usual values of the features to one row's."""

    usual: Array
    row: Array
    ends: Array
    """The outputs at the start and at the end."""
    moves: Array
    """Features by outputs."""

    @classmethod
    def of(cls, pipeline: Pipeline, usual: Array, row: Array, seed: int) -> "Journey":
        """Share out the difference that the row makes."""
        return cls(usual, row, pipeline.predict(np.array([usual, row])), importance.shapley(pipeline, row, usual, seed))

    def rows(
        self, name: str, output: int, entries: Sequence[Row], level: str, scale: Target | None = None
    ) -> list[Row]:
        """One output's rows. If keeping it on its `scale` shortens the way, every contribution shrinks alike."""
        ends, moves = self.ends[:, output], self.moves[:, output]
        if scale is not None and not scale.classes and np.ptp(ends):
            ends, moves = (kept := ends.clip(scale.low, scale.high)), moves * np.ptp(kept) / np.ptp(ends)
        facts = {"value": self.row, "usual": self.usual, "baseline": ends[0], "prediction": ends[1]}
        return rows_of.contribution_rows(name, entries, level, moves, facts)


def model_prediction(model: Model, row: Array, targets: Sequence[str], level: str, seed: int) -> Iterator[Row]:
    """What moved a model's ratings, or its winning class, for one row of its features."""
    chosen, usual, journeys = parts(model, targets), usual_values(model)[0], {}
    if not np.isfinite(row).any():
        raise MuemoError("that row has none of the model's features, so there is no prediction to explain")
    if model.guard.unfamiliar(row[None])[0]:
        log.warning("that row is unlike anything that the model was trained on")
    for part in chosen:
        if (key := id(part.pipeline.predictor)) not in journeys:
            journeys[key] = Journey.of(part.pipeline, usual, row, seed)
        winner = journeys[key].ends[1, part.columns].argmax()
        entries = rows_of.catalogue(model.features, part.pipeline)
        yield from journeys[key].rows(part.names[winner], part.columns[winner], entries, level, part.target)
