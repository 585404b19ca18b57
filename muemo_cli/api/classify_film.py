"""`classify-film`."""

from typing import Unpack

import numpy as np
import pyarrow as pa

from muemo_cli.api.predict import predict
from muemo_cli.batch.inputs import Paths
from muemo_cli.batch.options import BatchOptions
from muemo_cli.film.emotions import EMOTIONS, RATINGS, shares
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, float_column, numbers
from muemo_cli.tables.metadata import metadata, with_metadata
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.rows import arrange


def classify_film(
    inputs: Paths | pa.Table,
    *,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """Shares of the nine film emotions, and the top three with their colours. What is not music gets none."""
    rated = predict(inputs, window=window, hop=hop, segments=segments, id_column=id_column, **batch)
    music = numbers(rated, "unfamiliar") == 0
    ratings = {name: np.where(music, numbers(rated, name), np.nan) for name in RATINGS}
    nine = shares(ratings)
    ranking = np.argsort(-nine, axis=1, kind="stable")
    columns = {name: rated[name] for name in KEYS + BOOKKEEPING if name in rated.column_names}
    for prefix, words in (("emotion", list(EMOTIONS)), ("colour", [colour.name for colour in EMOTIONS.values()])):
        for rank in range(3):
            columns[f"{prefix}_{rank + 1}"] = pa.array([words[index] for index in ranking[:, rank]], mask=~music)
    columns |= {f"share_{name}": float_column(nine[:, index]) for index, name in enumerate(EMOTIONS)}
    columns |= {name: float_column(ratings[name]) for name in ("valence", "energy")}
    columns["unfamiliar"] = rated["unfamiliar"]
    return with_metadata(arrange(pa.table(columns)), **metadata(rated) | {"content": "film"})
