"""The model that ships with muemo, and how it scores a recording."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.extractor import Cutting, average, by_piece
from muemo_cli.features.audio.sets import feature_set
from muemo_cli.features.audio.tape import Tape
from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.tables.rows import Rows, Source
from muemo_cli.tables.times import Span

MODEL_PATH = Path(__file__).with_name("bundled.muemo")


@cache
def bundled_model() -> Model:
    """The bundled model. It reads the whole `emotion` set, in that set's order."""
    return load_model(MODEL_PATH)


@dataclass(frozen=True)
class PieceScorer:
    """Scores a recording in pieces as long as the training clips, and averages them.

    Silent and unfamiliar pieces, such as dialogue, are left out. The whole is unfamiliar if most of it is.
    """

    cutting: Cutting

    def __call__(self, source: Source) -> Rows:
        return self.cutting.rows(source, [*(target.name for target in bundled_model().targets), "unfamiliar"], _score)


def _score(tape: Tape, span: Span, keep_from: float) -> Array:
    model = bundled_model()
    x, seconds = by_piece(feature_set("emotion"), tape, span, keep_from)
    ratings, strange = np.column_stack(list(model.predict(x).values())), model.guard.unfamiliar(x)
    unfamiliar = seconds[strange].sum() > seconds.sum() / 2
    counted = slice(None) if unfamiliar else ~strange
    return np.append(average(ratings[counted], seconds[counted]), unfamiliar)
