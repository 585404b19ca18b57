from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from muemo_cli.cli.options import STDIN, By, Table, Target
from muemo_cli.cli.output import Output
from muemo_cli.features.options import Cuts


@dataclass
class Layout:
    """Where the items, raters and times are, if their headers are not the usual ones."""

    rater_column: Annotated[str | None, Option(metavar="COLUMN", help="The column that says who rated.")] = None
    rater_columns: Annotated[
        str | None, Option(metavar="GLOBS", help="Columns that each hold one rater's ratings.")
    ] = None
    item_columns: Annotated[str | None, Option(metavar="GLOBS", help="Columns that each hold one item's ratings.")] = (
        None
    )
    time_column: Annotated[str | None, Option(metavar="COLUMN", help="The times of continuous traces.")] = None


@dataclass
class SurveyOptions:
    """The options for categorical answers."""

    anchors: Annotated[
        Path | None,
        Option(metavar="FILE", help="Excerpts and their accepted emotions; whoever contradicts two is left out."),
    ] = None
    second_weight: Annotated[float, Option(metavar="W", help="What a second emotion counts for, from 0 to 1.")] = 0.0
    alpha: Annotated[float, Option(metavar="P", help="The significance level of --result pairs.")] = 0.001


def command(
    table: Table = STDIN,
    *,
    result: Annotated[
        str, Option(metavar="NAME", help="items, reliability or raters; for a survey also moods, pairs or colours.")
    ] = "items",
    target: Target = None,
    by: By = None,
    drop_disagreeing: Annotated[
        bool, Option("--drop-disagreeing", help="Leave out the raters who disagree with the rest.")
    ] = False,
    layout: Layout,
    cuts: Cuts,
    survey: SurveyOptions,
    out: Output,
) -> None:
    """Average people's ratings into labels, and say how well they agree.

    It reads a row per rater and item, raters as columns, continuous traces, or a survey's chosen emotions.

    \b
      muemo ratings raters.csv -o labels.csv
      muemo ratings raters.csv --result reliability
      muemo ratings traces.csv --window 5 -o labels.csv
      muemo ratings survey.csv --anchors anchors.csv --result moods
    """
    from muemo_cli.api.ratings import ratings

    options = vars(layout) | vars(cuts) | vars(survey)
    found = ratings(table, result=result, target=target, by=by, drop_disagreeing=drop_disagreeing, **options)
    out.write(found, piped="csv")
