from typing import Annotated

from typer import Option

from muemo_cli.cli.options import STDIN, Features, Group, Labelling, Learner, Seed, Table, Target
from muemo_cli.cli.output import Output


def command(
    table: Table = STDIN,
    *,
    target: Target = None,
    features: Features = None,
    learner: Learner = "kernel",
    group: Group = None,
    fold_column: Annotated[str | None, Option(metavar="COLUMN", help="Take the folds from this column.")] = None,
    seed: Seed = 0,
    labelling: Labelling,
    out: Output,
) -> None:
    """Score a learner on rows that it has not seen.

    \b
      muemo extract clips/ | muemo crossval --labels ratings.csv --group album
    """
    from muemo_cli.api.crossval import crossval

    scores = crossval(
        table,
        target=target,
        features=features,
        learner=learner,
        group=group,
        fold_column=fold_column,
        seed=seed,
        **vars(labelling),
    )
    out.write(scores, piped="csv")
