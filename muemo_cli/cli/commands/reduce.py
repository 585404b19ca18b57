from pathlib import Path
from typing import Annotated, Any

from typer import Option

from muemo_cli.cli.modelling import METHOD_NAMES, Reducing, Scale, Task
from muemo_cli.cli.options import STDIN, Features, Group, Jobs, Seed, Table, Target
from muemo_cli.cli.output import Output
from muemo_cli.errors import UsageError
from muemo_cli.tables.options import Labelling


def command(
    table: Table = STDIN,
    *,
    method: Annotated[str | None, Option(metavar="NAME", help=f"{METHOD_NAMES}.")] = None,
    scale: Scale = None,
    target: Target = None,
    features: Features = None,
    task: Task = None,
    reducing: Reducing,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="representative: choose on this unrelated table.")
    ] = None,
    curve: Annotated[Path | None, Option(metavar="FILE", help="rfe: write its curve here.")] = None,
    group: Group = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    labelling: Labelling,
    out: Output,
) -> None:
    """Scale features, or make them fewer. `crossval` and `train` do it again inside each fold.

    \b
      muemo reduce clips.parquet --method rfe --labels ratings.csv --target valence | muemo crossval
      muemo reduce clips.parquet --method pca --per-family | muemo reduce --scale minmax -o small.parquet
    """
    from muemo_cli.api.reduce import reduce

    if curve and out.output and curve.resolve() == out.output.resolve():
        raise UsageError("two outputs have the same name; give each its own")
    shared: dict[str, Any] = (
        vars(reducing) | vars(labelling) | {"target": target, "features": features, "task": task, "group": group}
    )
    reduced = reduce(
        table, method=method, scale=scale, reference=reference, curve=curve, seed=seed, jobs=jobs, **shared
    )
    out.write(reduced, piped="parquet", costly=True)
