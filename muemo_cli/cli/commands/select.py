from muemo_cli.cli.options import STDIN, Table
from muemo_cli.cli.output import Output
from muemo_cli.tables.options import ColumnChoice, RowChoice


def command(table: Table = STDIN, *, rows: RowChoice, columns: ColumnChoice, out: Output) -> None:
    """Keep, draw or sort rows of a table, and keep or rename columns.

    A condition compares a column by = != < <= > >=, `in a,b`, `~ glob` or `is null`, and joins comparisons with and,
    or, not and brackets.

    \b
      muemo select songs.parquet --where "genre in pop,rock and valence > 4" --features 'audio_*'
      muemo select labels.csv --sample 10 --by quadrant --sort quadrant,-valence -o stimuli.csv
      muemo select film.parquet --rename energy=arousal -o film-va.parquet
    """
    from muemo_cli.api.select import select

    out.write(select(table, rows=rows, columns=columns), piped="parquet")
