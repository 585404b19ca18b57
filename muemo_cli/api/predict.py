"""`predict`."""

from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from muemo_cli.api.extract import jobs_by_kind
from muemo_cli.api.extract_audio import audible_sources, cutting
from muemo_cli.arrays import Array
from muemo_cli.batch.extraction import run_extraction
from muemo_cli.batch.fingerprint import fingerprint
from muemo_cli.batch.inputs import Paths, as_paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job, run_jobs
from muemo_cli.errors import MuemoError, UsageError, listing
from muemo_cli.film.bundled import PieceScorer, bundled_model
from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, failed, float_column, matrix, numbers
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.metadata import metadata, with_metadata, with_step
from muemo_cli.tables.read import TableLike, is_table_path, read_table
from muemo_cli.tables.recipe import unreduced
from muemo_cli.tables.rows import arrange

_CUTS = ("window", "hop", "bars", "beats_per_bar", "summarise", "frames")


def predict(
    inputs: Paths | pa.Table,
    *,
    model: Model | PathLike | None = None,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """Predictions for media files, or for a table of features, from `model` or else the bundled model.

    Each rating comes with a 90% interval, in `<target>_low` and `<target>_high`. `unfamiliar` is true where the input
    is unlike anything that the model was trained on.
    """
    loaded = bundled_model() if model is None else model if isinstance(model, Model) else load_model(model)
    cuts: dict[str, Any] = {"window": window, "hop": hop, "segments": segments, "id_column": id_column}
    cuts = {name: value for name, value in cuts.items() if value is not None}
    if (table := given_table(inputs)) is not None:
        if cuts.keys() - {"id_column"}:
            raise UsageError("--window, --hop and --segments cut recordings; give them to `extract` to cut a table")
        table = _from_features(loaded, unreduced(table))
    elif model is None:
        sources = audible_sources(inputs, batch)
        job = Job(sources, PieceScorer(cutting(sources, **cuts)), {"window": window, "hop": hop} | loaded.extractors)
        table = _from_scores(loaded, run_jobs([job], batch)[0])
    else:
        table = _from_features(loaded, _replayed(loaded, inputs, cuts, batch))
    if shard := metadata(table).get("shard"):  # so that shards from different models are never merged
        table = with_metadata(
            table, shard=shard | {"settings": fingerprint((shard["settings"], _identity(loaded))).hex()}
        )
    scales = {target.name: [target.low, target.high] for target in loaded.targets if not target.classes}
    return with_step(with_metadata(table, content="predictions", scales=scales), "predict", window=window, hop=hop)


def _identity(model: Model) -> list[object]:
    """What tells one model from another: its intervals come from its own residuals."""
    return [value for one in model.targets for value in (one.name, one.below, one.above, *one.classes)] + [
        str(model.about)
    ]


def given_table(inputs: Paths | pa.Table) -> pa.Table | None:
    """The table that `inputs` is or names; None if they are media files."""
    if isinstance(inputs, pa.Table):
        return read_table(inputs)
    paths = as_paths(inputs)
    if not any(is_table_path(path) for path in paths):
        return None
    if len(paths) > 1:
        raise UsageError("give either one table or media files; `muemo merge` joins tables")
    return read_table(paths[0])


def _replayed(model: Model, paths: Paths, cuts: dict[str, Any], batch: BatchOptions) -> pa.Table:
    """The model's features for new files, extracted with the settings that it was trained on."""
    from muemo_cli.learn.cnn.job import cnn_job, is_cnn

    if is_cnn(model):
        return run_jobs([cnn_job(model, audible_sources(paths, batch), **cuts)], batch)[0]
    kinds = [kind for kind in SUFFIXES if any(name.startswith(f"{kind}_") for name in model.features)]
    if not kinds or any(kind not in model.extractors for kind in kinds):
        raise MuemoError("this model does not record how its features were extracted; give it a table of them")
    sources = find_sources(paths, {kind: SUFFIXES[kind] for kind in [*kinds, *["midi"] * ("audio" in kinds)]}, batch)
    if len(kinds) > 1:
        refuse_shared_ids(sources)
    jobs = jobs_by_kind(sources, {kind: recut(model.extractors[kind], cuts) for kind in kinds})
    if not jobs:
        raise MuemoError(f"this model reads {listing(kinds)}, and none of the files has any")
    return run_extraction("extract", jobs, None, batch)


def recut(settings: dict[str, Any], cuts: dict[str, Any]) -> dict[str, Any]:
    """A model's extraction settings with the user's `cuts`. Windows or segments replace the model's way of cutting."""
    replaced = _CUTS if cuts.keys() & {"window", "segments"} else ()
    return {name: value for name, value in settings.items() if name not in replaced} | cuts


def _from_features(model: Model, table: pa.Table) -> pa.Table:
    lost = failed(table)
    present = set(table.column_names)
    # A whole modality may be absent, as it may from a single row. Part of one is a sign of the wrong table.
    kinds = {name.partition("_")[0] for name in model.features if name in present}
    missing = [
        name for name in model.features if name not in present and (not kinds or name.partition("_")[0] in kinds)
    ]
    if missing and not lost.all():
        raise MuemoError(
            f"the table lacks the model's features {listing(missing, 3)}; "
            "extract them as for training, or give `predict` the media files"
        )
    x = np.full((table.num_rows, len(model.features)), np.nan)
    x[:, [name in present for name in model.features]] = matrix(table, [n for n in model.features if n in present])
    usable = np.isfinite(x).any(axis=1) & ~lost
    return _predictions(model, table, model.predict(x), model.guard.unfamiliar(x), usable)


def _from_scores(model: Model, table: pa.Table) -> pa.Table:
    names = [*(target.name for target in model.targets), "unfamiliar"]
    blank = np.full(table.num_rows, np.nan)
    values = {name: numbers(table, name) if name in table.column_names else blank for name in names}
    return _predictions(model, table, values, values["unfamiliar"] > 0, np.isfinite(values["unfamiliar"]))


def _predictions(model: Model, table: pa.Table, values: dict[str, Array], unfamiliar: Array, usable: Array) -> pa.Table:
    columns = {name: table[name] for name in KEYS + BOOKKEEPING if name in table.column_names}
    for target in model.targets:
        if target.classes:
            columns[target.name] = pa.array(values[target.name].tolist(), pa.string(), mask=~usable)
            continue
        rating = np.where(usable, values[target.name], np.nan)
        columns[target.name] = float_column(rating)
        columns[f"{target.name}_low"] = float_column(np.clip(rating + target.below, target.low, target.high))
        columns[f"{target.name}_high"] = float_column(np.clip(rating + target.above, target.low, target.high))
    columns["unfamiliar"] = pa.array(unfamiliar, mask=~usable)
    return with_metadata(arrange(pa.table(columns)), **metadata(table) | {"labels": None, "extractors": None})
