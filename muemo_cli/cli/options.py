"""The arguments that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument

STDIN = Path("-")

Inputs = Annotated[list[Path] | None, Argument(metavar="PATH", help="Files and folders.", show_default=False)]
Table = Annotated[Path, Argument(metavar="TABLE", help="A table; standard input by default.", show_default=False)]
