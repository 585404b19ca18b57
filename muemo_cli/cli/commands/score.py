from muemo_cli.cli.options import STDIN, Table
from muemo_cli.cli.output import Output
from muemo_cli.evaluate.options import Delay, Pairing, Reporting
from muemo_cli.tables.options import Labelling


def command(
    table: Table = STDIN, *, pairing: Pairing, labelling: Labelling, delay: Delay, reporting: Reporting, out: Output
) -> None:
    """Compare predictions, from muemo or any other tool, with labels.

    The scores and intervals are those of `crossval`. Rows that the model was trained on are left out.

    \b
      muemo predict new/ --model m.muemo | muemo score --labels ratings.csv --by genre
      muemo score other-tool.csv --labels ratings.csv --target arousal --predicted activation
    """
    from muemo_cli.api.score import score

    out.write(score(table, pairing=pairing, labelling=labelling, delay=delay, reporting=reporting), piped="csv")
