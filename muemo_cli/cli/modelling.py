"""The options that `reduce`, `train` and `crossval` share."""

from dataclasses import dataclass
from typing import Annotated

from typer import Option

from muemo_cli.cli.options import Group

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


@dataclass
class Folding:
    """What is held out."""

    group: Group = None
    folds: Annotated[int | None, Option(metavar="N", help="The number of folds; 5 by default.")] = None
    repeats: Annotated[int, Option(metavar="N", help="Draw the folds this many times.")] = 1
    stratify: Annotated[str | None, Option(metavar="COLUMN", help="Balance the folds by this; classes always are.")] = (
        None
    )
    leave_one_out: Annotated[bool, Option("--leave-one-out", help="Make each group a fold.")] = False
    fold_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Take the folds, or one train/test split, from this column.")
    ] = None
    test_size: Annotated[float | None, Option(metavar="SHARE", help="Make one split, and test on this share.")] = None
