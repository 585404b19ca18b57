"""The table that `classify-film` gives."""

from typing import Any

import numpy as np
import pyarrow as pa

from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.judge import SHARES, film_targets, nine_shares
from muemo_cli.film.timing import TIMECODES
from muemo_cli.tables.columns import BOOKKEEPING, KEYS, float_column, numbers
from muemo_cli.tables.metadata import metadata, with_metadata
from muemo_cli.tables.rows import arrange


def film_table(rated: pa.Table, targets: list[str] | None = None) -> pa.Table:
    """Shares, the top three and their colours, from predictions of `targets`. What is not music gets none."""

    def column(name: str) -> Any:
        return numbers(rated, name) if name in rated.column_names else np.full(rated.num_rows, np.nan)

    unfamiliar = column("unfamiliar")
    names = targets or film_targets(rated.column_names)
    values = {name: np.where(unfamiliar > 0, np.nan, column(name)) for name in names}
    nine = nine_shares(values)
    blank, ranking = np.isnan(nine).any(axis=1), np.argsort(-nine, axis=1, kind="stable")
    columns = {name: rated[name] for name in KEYS + TIMECODES + BOOKKEEPING if name in rated.column_names}
    for prefix, words in (("emotion", list(EMOTIONS)), ("colour", [colour.name for colour in EMOTIONS.values()])):
        for rank in range(3):
            named = [words[index] for index in ranking[:, rank]]
            columns[f"{prefix}_{rank + 1}"] = pa.array(named, pa.string(), mask=blank)
    columns |= {name: float_column(nine[:, index]) for index, name in enumerate(SHARES)}
    columns |= {name: float_column(values[name]) for name in ("valence", "energy") if name in values}
    columns["unfamiliar"] = pa.array(unfamiliar > 0, mask=np.isnan(unfamiliar))
    return with_metadata(arrange(pa.table(columns)), **metadata(rated) | {"content": "film"})
