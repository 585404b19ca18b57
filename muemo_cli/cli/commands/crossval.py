from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from muemo_cli.batch.options import Cluster
from muemo_cli.cli.cnn import Cnn, Moods
from muemo_cli.cli.modelling import METHOD_NAMES, Folding, Param, Reducing, Scale, Task
from muemo_cli.cli.options import STDIN, Features, Learner, Seed, Table, Target
from muemo_cli.cli.output import Output
from muemo_cli.tables.options import Labelling


@dataclass
class Splitting(Folding):
    """What is held out, whole data sets included."""

    across: Annotated[
        str | None, Option(metavar="COLUMN", help="Train on each value of this column, and test on every other.")
    ] = None
    genre: Annotated[str | None, Option(metavar="COLUMN", help="Sum up --across by this column.")] = None


@dataclass
class Comparing:
    """What is tried."""

    learner: Learner = "kernel"
    param: Param = None
    scale: Scale = None
    reduce: Annotated[str | None, Option(metavar="NAME", help=f"Reduce in each fold: none, {METHOD_NAMES}.")] = None
    feature_groups: Annotated[
        str | None, Option(metavar="NAMES", help="Compare modalities or patterns: 'audio,lyrics,both'.")
    ] = None


def command(
    table: Table = STDIN,
    *,
    target: Target = None,
    features: Features = None,
    task: Task = None,
    comparing: Comparing,
    reducing: Reducing,
    no_refit: Annotated[
        bool, Option("--no-refit", help="Reduce on all rows first, which inflates the scores.")
    ] = False,
    splitting: Splitting,
    predictions: Annotated[Path | None, Option(metavar="FILE", help="Keep the out-of-fold predictions here.")] = None,
    seed: Seed = 0,
    labelling: Labelling,
    words: Moods,
    network: Cnn,
    cluster: Cluster,
    out: Output,
) -> None:
    """Score learners on rows that they have not seen.

    The learners are kernel, ridge, linear, stepwise, forest, extra-trees, xgboost, svr, knn, mlp, committee and cnn.
    Lists in --learner, --scale, --reduce and --feature-groups are compared on the same folds.

    \b
      muemo extract clips/ | muemo crossval --labels ratings.csv --group album
      muemo crossval songs.parquet --learner linear,forest --feature-groups audio,lyrics,both
    """
    from muemo_cli.api.crossval import crossval

    shared = vars(comparing) | vars(reducing) | vars(splitting) | vars(labelling) | vars(cluster)
    cnn = network.recipe(
        **vars(comparing),
        **vars(reducing),
        features=features,
        across=splitting.across,
        genre=splitting.genre,
        no_refit=no_refit,
        scheduler=cluster.scheduler or cluster.scheduler_file,
    )
    shared |= vars(words) | {"cnn": cnn}
    scores = crossval(
        table,
        target=target,
        features=features,
        task=task,
        refit=not no_refit,
        predictions=predictions,
        seed=seed,
        **shared,
    )
    out.write(scores, piped="csv")
