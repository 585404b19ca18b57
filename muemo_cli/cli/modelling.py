"""The options that `reduce`, `train` and `crossval` share."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

Task = Annotated[
    str | None,
    Option("--task", metavar="NAME", help="regression, classification or shares; by default, as the target suggests."),
]
Param = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=VALUES", help="A learner's setting; several values are searched. Repeatable."),
]
Scale = Annotated[
    str | None,
    Option("--scale", metavar="NAME", help="standard, minmax, maxabs, quantile-uniform, quantile-normal or none."),
]
METHOD_NAMES = "correlation, pca, representative, filter-correlation, filter-information, embedded or rfe"


@dataclass
class Reducing:
    """The reducers' settings."""

    keep: Annotated[str | None, Option(metavar="N|N%", help="Keep this many features or components.")] = None
    threshold: Annotated[float | None, Option(metavar="R", help="correlation: the limit on |r|; 0.8 by default.")] = (
        None
    )
    variance: Annotated[
        float | None, Option(metavar="SHARE", help="pca, representative: explain this much of the variance.")
    ] = None
    per_family: Annotated[bool, Option("--per-family", help="pca: up to 50 components of each family.")] = False
    pick: Annotated[str | None, Option(metavar="NAME", help="rfe: first-peak (the default), any-peak or best.")] = None
