import logging
import sys
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument

from muemo_cli.cli.options import STDIN
from muemo_cli.cli.output import FileOutput
from muemo_cli.report.figures.options import Content, Look
from muemo_cli.tables.options import Labelling


def command(
    source: Annotated[
        Path,
        Argument(
            metavar="TABLE|MODEL", help="A table or a .muemo model; standard input by default.", show_default=False
        ),
    ] = STDIN,
    *,
    content: Content,
    look: Look,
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
        stems = (f"figure-{number}" if number > 1 else "figure" for number in count(1))
        path = next(name for stem in stems if not (name := Path(f"{stem}.{look.format or 'png'}")).exists())
    plot(source, path or sys.stdout.buffer, content=content, look=look, labelling=labelling)
