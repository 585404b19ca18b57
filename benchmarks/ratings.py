"""`ratings` beside pandas with pingouin, on simulated raters."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import MUEMO, best_seconds, command_cost, print_table
from muemo_cli import ratings, write_table

PEER = """
import pandas, pingouin
table = pandas.read_csv(PATH)
pingouin.intraclass_corr(table, "id", "rater", "valence")
pingouin.cronbach_alpha(table, items="rater", scores="valence", subject="id")
"""


def simulated(items: int, raters: int) -> pa.Table:
    random = np.random.default_rng(0)
    item, rater = np.divmod(np.arange(items * raters), raters)
    values = random.normal(5, 1, items)[item] + random.normal(0, 0.5, raters)[rater] + random.normal(0, 1, len(item))
    return pa.table({"id": item, "rater": rater, "valence": values.round(1)})


def traces(pieces: int) -> pa.Table:
    """Twenty raters of each piece, with a sample a second for a minute."""
    piece, rater, time = np.unravel_index(np.arange(pieces * 20 * 60), (pieces, 20, 60))
    values = np.sin(time / 9 + piece) + np.random.default_rng(0).normal(0, 0.5, len(time))
    return pa.table({"id": piece, "rater": 20 * piece + rater, "time": time, "valence": values.round(2)})


def gorilla(items: int, raters: int) -> pa.Table:
    table = simulated(items, raters).rename_columns(["clip", "Participant Private ID", "Response"])
    kinds = pa.array(["response_slider_endValue"] * table.num_rows)
    return table.append_column("Zone Type", kinds).add_column(0, "Event Index", table["clip"])


def beside_pingouin(path: Path) -> None:
    rows, peer = [], PEER.replace("PATH", repr(str(path)))
    (script := path.with_name("peer.py")).write_text(peer)
    for items, raters in ((500, 20), (20_000, 50)):
        write_table(simulated(items, raters), path)
        ours = command_cost(f"{MUEMO} ratings {path} --result reliability", repeats=2)
        theirs = command_cost(f"{sys.executable} {script}", repeats=2)
        inside = best_seconds(lambda: ratings(path, result="reliability")), best_seconds(lambda: exec(peer))
        sizes = [round(cost.megabytes) for cost in (ours, theirs)]
        rows.append([f"{items:,} x {raters}, shell", ours.wall, theirs.wall, theirs.wall / ours.wall, *sizes])
        rows.append([f"{items:,} x {raters}, Python", *inside, inside[1] / inside[0], "", ""])
    header = ["items x raters", "muemo s", "pingouin s", "times faster", "muemo MB", "pingouin MB"]
    print_table("Reliability of a complete table, from its CSV file", header, rows)


def other_layouts(path: Path) -> None:
    rows = []
    for size in (1, 10):
        for name, table, window in (("traces", traces(100 * size), 4), ("Gorilla", gorilla(100, 50 * size), None)):
            write_table(table, path)
            cost = command_cost(f"{MUEMO} ratings {path}" + (f" --window {window}" if window else ""))
            inside = best_seconds(partial(ratings, path, window=window), repeats=1)
            rows.append([name, f"{table.num_rows:,}", cost.wall, inside, round(cost.megabytes)])
    print_table("Labels from other layouts", ["layout", "rows", "shell s", "Python s", "MB"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        beside_pingouin(Path(scratch) / "ratings.csv")
        other_layouts(Path(scratch) / "ratings.csv")


if __name__ == "__main__":
    main()
