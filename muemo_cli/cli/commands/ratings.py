from pathlib import Path
from typing import Annotated

from typer import Argument

from muemo_cli.cli.options import STDIN
from muemo_cli.cli.output import Output
from muemo_cli.features.options import Cuts
from muemo_cli.raters.options import RatingsColumns, RatingsResult, SurveyOptions


def command(
    tables: Annotated[
        list[Path] | None,
        Argument(metavar="TABLE", help="Tables, or folders of them; standard input by default.", show_default=False),
    ] = None,
    *,
    wanted: RatingsResult,
    columns: RatingsColumns,
    cuts: Cuts,
    survey: SurveyOptions,
    out: Output,
) -> None:
    """Average people's ratings into labels, and say how well they agree.

    It reads a row per rater and item, raters as columns, continuous traces, a survey's chosen emotions, and the files
    of Qualtrics, Gorilla, PsychoPy, jsPsych, CARMA and DARMA.

    \b
      muemo ratings raters.csv -o labels.csv
      muemo ratings data/ --result reliability
      muemo ratings traces.csv --window 5 -o labels.csv
      muemo ratings survey.csv --anchors anchors.csv --result moods
    """
    from muemo_cli.api.ratings import ratings

    out.write(ratings(tables or STDIN, wanted=wanted, columns=columns, cuts=cuts, survey=survey), piped="csv")
