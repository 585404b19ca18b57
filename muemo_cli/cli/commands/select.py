from typing import Annotated

from typer import Option

from muemo_cli.cli.options import STDIN, Features, Table
from muemo_cli.cli.output import Output


def command(
    table: Table = STDIN,
    *,
    where: Annotated[
        list[str] | None, Option(metavar="CONDITION", help="Keep the rows that meet this. Repeatable.")
    ] = None,
    features: Features = None,
    drop: Annotated[str | None, Option(metavar="GLOBS", help="Columns to remove, comma-separated.")] = None,
    rename: Annotated[list[str] | None, Option(metavar="OLD=NEW", help="Columns to rename, comma-separated.")] = None,
    out: Output,
) -> None:
    """Keep some rows or columns of a table, or rename columns.

    A condition compares a column by = != < <= > >=, `in a,b`, `~ glob` or `is null`, and joins comparisons with and,
    or, not and brackets.

    \b
      muemo select songs.parquet --where "genre in pop,rock and valence > 4" --features 'audio_*'
      muemo select film.parquet --rename energy=arousal -o film-va.parquet
    """
    from muemo_cli.api.select import select

    out.write(select(table, where=where, features=features, drop=drop, rename=rename), piped="parquet")
