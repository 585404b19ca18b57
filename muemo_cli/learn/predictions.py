"""From a table of features to the table of a model's predictions."""

import numpy as np
import pyarrow as pa

from muemo_cli.arrays import Array
from muemo_cli.batch.fingerprint import fingerprint
from muemo_cli.errors import MuemoError, listing
from muemo_cli.learn.model import Model
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, failed, float_column, matrix
from muemo_cli.tables.metadata import metadata, with_metadata
from muemo_cli.tables.rows import arrange


def predictions(model: Model, table: pa.Table) -> pa.Table:
    """Each target's prediction and interval, for every row that has features."""
    x, usable = model_inputs(model, table)
    table = _table(model, table, model.predict(x), model.guard.unfamiliar(x), usable)
    if shard := metadata(table).get("shard"):  # so that shards from different models are never merged
        table = with_metadata(
            table, shard=shard | {"settings": fingerprint((shard["settings"], _identity(model))).hex()}
        )
    scales = {target.name: [target.low, target.high] for target in model.targets if not target.classes}
    return with_metadata(table, content="predictions", scales=scales)


def model_inputs(model: Model, table: pa.Table) -> tuple[Array, Array]:
    """Rows by the model's features, and which rows have any."""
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
    return x, usable


def _identity(model: Model) -> list[object]:
    """What tells one model from another: its intervals come from its own residuals."""
    return [value for one in model.targets for value in (one.name, one.below, one.above, *one.classes)] + [
        str(model.about)
    ]


def _table(model: Model, table: pa.Table, values: dict[str, Array], unfamiliar: Array, usable: Array) -> pa.Table:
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
