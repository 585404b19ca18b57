from typing import Annotated

from typer import Option

from muemo_cli.cli.options import STDIN, Features, Table
from muemo_cli.cli.output import Output
from muemo_cli.errors import UsageError


def command(
    table: Table = STDIN,
    *,
    list_features: Annotated[
        bool, Option("--list-features", help="List what every feature means, or those matching --features.")
    ] = False,
    features: Features = None,
    out: Output,
) -> None:
    """View a table, a model or any other input, or convert a table.

    \b
      muemo show features.parquet
      muemo show features.parquet -o features.csv
      muemo show scores.parquet --format latex
      muemo show --list-features --features 'audio_chord*'
    """
    from muemo_cli.api import show

    if features and not list_features:
        raise UsageError("--features goes with --list-features; to keep some columns, use `muemo select`")
    out.write(show.list_features(features) if list_features else show.show(table), piped="csv")
