from muemo_cli.batch.options import Cluster
from muemo_cli.cli.options import STDIN, Table
from muemo_cli.cli.output import Output
from muemo_cli.evaluate.options import (
    Comparison,
    CrossvalReporting,
    Design,
    Folding,
    Learning,
    Moods,
    Reduction,
    Teaching,
    Timing,
    Transfer,
)
from muemo_cli.learn.cnn.recipe import Recipe
from muemo_cli.tables.options import Labelling


def command(
    table: Table = STDIN,
    *,
    design: Design,
    learning: Learning,
    teaching: Teaching,
    comparison: Comparison,
    reduction: Reduction,
    folding: Folding,
    transfer: Transfer,
    reporting: CrossvalReporting,
    labelling: Labelling,
    timing: Timing,
    words: Moods,
    cnn: Recipe,
    cluster: Cluster,
    out: Output,
) -> None:
    """Score learners on rows that they have not seen.

    The learners are kernel, ridge, mixed, linear, stepwise, forest, extra-trees, xgboost, svr, knn, mlp, committee and
    cnn. Lists in --learner, --scale, --reduce and --feature-groups are compared on the same folds.

    \b
      muemo extract clips/ | muemo crossval --labels ratings.csv --group album
      muemo crossval songs.parquet --learner linear,forest --feature-groups audio,lyrics,both
      muemo extract-midi midi/ --window 4 --hop 1 | muemo crossval --labels traces.csv
    """
    from muemo_cli.api.crossval import crossval

    scores = crossval(
        table,
        design=design,
        learning=learning,
        teaching=teaching,
        comparison=comparison,
        reduction=reduction,
        folding=folding,
        transfer=transfer,
        reporting=reporting,
        labelling=labelling,
        timing=timing,
        words=words,
        cnn=cnn,
        cluster=cluster,
    )
    out.write(scores, piped="csv")
