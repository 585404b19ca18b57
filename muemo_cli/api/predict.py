"""`predict`."""

import pyarrow as pa

from muemo_cli.batch.inputs import Paths, given_table
from muemo_cli.batch.options import BatchOptions
from muemo_cli.errors import UsageError
from muemo_cli.features.options import Cuts
from muemo_cli.film.bundled import chosen_model
from muemo_cli.learn.options import ModelChoice
from muemo_cli.learn.predictions import predictions
from muemo_cli.learn.replay import replayed
from muemo_cli.options import keywords
from muemo_cli.tables.metadata import with_step
from muemo_cli.tables.recipe import unreduced


@keywords
def predict(inputs: Paths | pa.Table, *, choice: ModelChoice, cuts: Cuts, batch: BatchOptions) -> pa.Table:
    """Predictions for media files, or for a table of features, from `model` or else the bundled model.

    Each rating comes with a 90% interval, in `<target>_low` and `<target>_high`. `unfamiliar` is true where the input
    is unlike anything that the model was trained on.
    """
    model = chosen_model(choice.model)
    table = given_table(inputs)
    if table is not None and cuts.by_time:
        raise UsageError("--window, --hop and --segments cut recordings; give them to `extract` to cut a table")
    features = replayed(model, inputs, cuts, batch) if table is None else unreduced(table)
    return with_step(predictions(model, features), "predict", window=cuts.window, hop=cuts.hop)
