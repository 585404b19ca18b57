import logging
import sys
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from muemo_cli.cli.options import STDIN, By, Features, Target
from muemo_cli.cli.output import FileOutput
from muemo_cli.tables.options import Labelling

_KINDS = (
    "plane, predicted, confusion, scores, transfer, importance, rfe, correlations, distribution, timeline, shares, "
    "cloud, words, reliability, raters, pairs or colours; by default, as the table suggests."
)


@dataclass
class Drawing:
    """What is shown, and how."""

    top: Annotated[int | None, Option(metavar="N", min=1, help="How many features, words or rows to show.")] = None
    metric: Annotated[str | None, Option(metavar="COLUMN", help="Draw this score, such as rmse or impurity.")] = None
    midpoint: Annotated[str | None, Option(metavar="X[,Y]", help="Where the plane's quadrants meet.")] = None
    title: Annotated[str | None, Option(metavar="TEXT", help="A title above the figure.")] = None
    font: Annotated[str | None, Option(metavar="NAME|FILE", help="The font to letter in.")] = None
    dpi: Annotated[int, Option(metavar="N", help="Dots per inch in a PNG.")] = 300
    format: Annotated[str | None, Option("--format", metavar="NAME", help="png, svg or pdf.")] = None


def command(
    source: Annotated[
        Path,
        Argument(
            metavar="TABLE|MODEL", help="A table or a .muemo model; standard input by default.", show_default=False
        ),
    ] = STDIN,
    *,
    kind: Annotated[str | None, Option(metavar="NAME", help=_KINDS)] = None,
    target: Target = None,
    features: Features = None,
    by: By = None,
    drawing: Drawing,
    labelling: Labelling,
    out: FileOutput,
) -> None:
    """Draw a table or a model, as PNG, SVG or PDF.

    Without -o, the figure goes into the pipe or, on a terminal, to figure.png or the next free name.

    \b
      muemo crossval songs.parquet --learner ridge,forest | muemo plot -o scores.png
      muemo explain songs.parquet --by genre | muemo plot -o importance.pdf
      muemo plot ratings.csv --kind plane --midpoint 5 -o plane.svg
    """
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # it remarks on its cache as it loads
    from muemo_cli.api.plot import plot

    path = out.output
    if path is None and sys.stdout.isatty():
        names = (Path(f"figure{f'-{number}' * (number > 1)}.{drawing.format or 'png'}") for number in count(1))
        path = next(name for name in names if not name.exists())
    options = vars(drawing) | vars(labelling)
    plot(source, path or sys.stdout.buffer, kind=kind, target=target, features=features, by=by, **options)
