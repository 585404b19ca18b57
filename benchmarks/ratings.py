"""`ratings` beside pandas with pingouin, on simulated raters."""

import sys
import tempfile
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


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        path, script = Path(scratch) / "ratings.csv", Path(scratch) / "peer.py"
        script.write_text(PEER.replace("PATH", repr(str(path))))
        for items, raters in ((500, 20), (20_000, 50)):
            write_table(simulated(items, raters), path)
            ours = command_cost(f"{MUEMO} ratings {path} --result reliability")
            theirs = command_cost(f"{sys.executable} {script}")
            inside = best_seconds(lambda: ratings(path, result="reliability"), repeats=2)
            sizes = [round(cost.megabytes) for cost in (ours, theirs)]
            rows.append([f"{items:,} x {raters}", inside, ours.cpu, theirs.cpu, *sizes])
    header = [
        "items x raters",
        "muemo, Python (s)",
        "muemo, shell (CPU s)",
        "pingouin (CPU s)",
        "muemo MB",
        "pingouin MB",
    ]
    print_table("Reliability of a complete table", header, rows)


if __name__ == "__main__":
    main()
