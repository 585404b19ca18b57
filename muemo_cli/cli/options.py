"""The options that mean one thing in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

STDIN = Path("-")

Inputs = Annotated[list[Path] | None, Argument(metavar="PATH", help="Files and folders.", show_default=False)]
Table = Annotated[Path, Argument(metavar="TABLE", help="A table; standard input by default.", show_default=False)]

Labels = Annotated[Path | None, Option("--labels", metavar="FILE", help="A table of ratings or classes, by id.")]
IdColumn = Annotated[
    str | None, Option("--id-column", metavar="COLUMN", help="The column of your own table that holds the ids.")
]
Target = Annotated[str | None, Option("--target", metavar="COLUMNS", help="What to predict, comma-separated.")]
Features = Annotated[
    str | None, Option("--features", metavar="GLOBS", help="Feature columns, comma-separated: 'audio_*,tempo'.")
]
Learner = Annotated[str, Option("--learner", metavar="NAME", help="The learning method.")]
ModelFile = Annotated[
    Path | None, Option("--model", metavar="FILE", help="A .muemo model, in place of the bundled one.")
]
Group = Annotated[str | None, Option("--group", metavar="COLUMN", help="What must be new in a test fold.")]
By = Annotated[str | None, Option("--by", metavar="COLUMN", help="Give a result for each value of this column.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, max=2**31 - 1, help="Seeds every random choice.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", min=1, help="Cores to use; all by default.")]
