import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from muemo_cli.batch.options import Cluster
from muemo_cli.cli.modelling import Folding, Param, Task
from muemo_cli.cli.options import STDIN, By, Features, Learner, ModelFile, Seed, Target
from muemo_cli.cli.output import Output
from muemo_cli.messages import log
from muemo_cli.tables.options import Labelling

_SHOWN = 15


@dataclass
class Measuring:
    """How importance and correlation are measured."""

    shuffles: Annotated[
        int | None, Option(metavar="N", help="Shuffle each feature this often; by default, more for fewer rows.")
    ] = None
    correction: Annotated[str, Option(metavar="NAME", help="For p: holm, bonferroni or fdr.")] = "holm"
    spearman: Annotated[bool, Option("--spearman", help="Correlate ranks, in place of Pearson's r.")] = False


def command(
    source: Annotated[
        Path | None,
        Argument(
            metavar="TABLE|MODEL", help="A table or a .muemo model; standard input by default.", show_default=False
        ),
    ] = None,
    *,
    result: Annotated[
        str | None, Option(metavar="NAME", help="features, families, elements, modalities, correlations or equation.")
    ] = None,
    row: Annotated[
        str | None, Option(metavar="ID", help="Explain this one prediction; ID@SECONDS for a window.")
    ] = None,
    model: ModelFile = None,
    by: By = None,
    top: Annotated[int | None, Option(metavar="N", min=1, help="Keep the first N of each ranking.")] = None,
    target: Target = None,
    features: Features = None,
    task: Task = None,
    learner: Learner = "",
    param: Param = None,
    measuring: Measuring,
    folding: Folding,
    seed: Seed = 0,
    labelling: Labelling,
    cluster: Cluster,
    out: Output,
) -> None:
    """Say which features matter: in a labelled table, to a model, or for one prediction.

    Importance is the R² lost on held-out rows when a feature is shuffled. Correlated features cover for each other,
    so each looks small; --result families, elements or modalities shuffles them together.

    \b
      muemo extract clips/ | muemo explain --labels ratings.csv --target valence
      muemo explain songs.parquet --result elements --learner extra-trees --by genre
      muemo explain valence.muemo
      muemo extract cue.wav | muemo explain --model valence.muemo --row cue
    """
    from muemo_cli.api.explain import explain

    piped = row is not None or model is None
    options = vars(measuring) | vars(folding) | vars(labelling) | vars(cluster)
    options |= {"target": target, "features": features, "task": task, "learner": learner or None, "param": param}
    table = explain(
        source or (STDIN if piped else None), model=model, result=result, row=row, by=by, top=top, seed=seed, **options
    )
    if sys.stdout.isatty() and not out.output and not out.format:
        from muemo_cli.report.rankings import for_terminal

        shown = for_terminal(table, top or _SHOWN)
        out.write(shown, piped="csv")
        if shown.shape != table.shape:
            log.info("this was a preview; add -o FILE.csv to keep the whole table, or --top N for more of it")
    else:
        out.write(table, piped="csv")
