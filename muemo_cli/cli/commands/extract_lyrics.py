import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from muemo_cli.cli.batch import Batch
from muemo_cli.cli.options import By, Inputs
from muemo_cli.features.options import Cuts
from muemo_cli.messages import printable
from muemo_cli.tables.options import Labelling

if TYPE_CHECKING:
    import pyarrow as pa


def command(
    paths: Inputs = None,
    *,
    text_column: Annotated[
        str | None, Option(metavar="COLUMN", help="Read the songs from this column of a table.")
    ] = None,
    dictionary: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Also count in this .dic, .dicx or table of word scores. May be repeated."),
    ] = None,
    builtin: Annotated[bool, Option(help="Count in the built-in dictionaries.")] = True,
    language: Annotated[
        str, Option(metavar="auto|en|zh|other", help="Take every song to be in this language.")
    ] = "auto",
    show_text: Annotated[bool, Option("--show-text", help="Print the lines that the cleaning keeps.")] = False,
    top_words: Annotated[
        bool, Option("--top-words", help="List the most telling words of each group of --by.")
    ] = False,
    by: By = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many words --top-words lists for a group.")] = 30,
    cuts: Cuts,
    labelling: Labelling,
    batch: Batch,
) -> None:
    """Clean Chinese and English lyrics, and count their words in categories.

    \b
      muemo extract-lyrics lyrics/ --dictionary mine.dic -o lyrics.parquet
      muemo extract-lyrics song.lrc --show-text
      muemo extract-lyrics songs.csv --text-column text --by mood --top-words
    """
    from muemo_cli.api.extract_lyrics import extract_lyrics

    table = extract_lyrics(
        paths or [],
        text_column=text_column,
        dictionaries=dictionary or [],
        builtin=builtin,
        language=language,
        show_text=show_text,
        top_words=top_words,
        by=by,
        top=top,
        **(vars(cuts) | vars(labelling)),
        batch=batch,
    )
    if top_words:
        batch.write(table, piped="csv")
    elif show_text and not batch.output and not batch.format:
        _print_text(table)
    else:
        batch.finish(table, piped="parquet")


def _print_text(table: "pa.Table") -> None:
    """Each row's text, under its id if there are several."""
    from typer import Exit

    from muemo_cli.messages import log

    rows = table.to_pylist()
    for row in rows:
        if row["error"]:
            log.warning("%s: %s", row["path"], row["error"])
            continue
        times = "" if row.get("start") is None else f" {row['start']:g}-{row['end']:g} s"
        lines = [f"==> {row['id']}{times} <=="] * (len(rows) > 1) + [row["text"]] * bool(row["text"])
        sys.stdout.buffer.write(printable("".join(f"{line}\n" for line in lines).replace("\t", " ")).encode())
    if failures := sum(bool(row["error"]) for row in rows):
        raise Exit(1 if failures == len(rows) else 3)
