from pathlib import Path
from typing import Annotated

from typer import Argument

from muemo_cli.cli.options import STDIN
from muemo_cli.cli.output import Output
from muemo_cli.tables.options import Labelling, Merging


def command(
    tables: Annotated[
        list[Path] | None,
        Argument(metavar="TABLE", help="Tables, folders of shards, or - for standard input.", show_default=False),
    ] = None,
    *,
    merging: Merging,
    labelling: Labelling,
    out: Output,
) -> None:
    """Stack shards, join modalities or pool data sets.

    Shards must be all there, once each, and made with the same settings. Other tables are joined on the keys that
    they share, and unmatched rows are kept.

    \b
      muemo merge parts/ -o features.parquet
      muemo merge audio.parquet lyrics.parquet physio.parquet -o all.parquet
      muemo merge --stack film.parquet pop.parquet -o pooled.parquet
    """
    from muemo_cli.api.merge import merge

    out.write(merge(tables or [STDIN], merging=merging, labelling=labelling), piped="parquet")
