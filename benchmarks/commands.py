"""Every command, from the shell and from Python, on a usual input and on one ten times that size.

The inputs are generated or simulated, so nothing was tuned to them.
"""

import logging
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import muemo_cli as muemo
from benchmarks.harness import MUEMO, best_seconds, command_cost, print_table

FIXTURES = Path(__file__).parent.parent / "fixtures"

CALLS: list[tuple[str, str, list[str], dict[str, Any]]] = [
    ("classify-film", "40 clips", ["audio"], {}),
    ("predict", "40 clips", ["audio"], {}),
    ("predict", "300 x 580", ["features.parquet"], {"model": "model.muemo"}),
    ("extract", "40 clips, scores and lyrics", ["audio", "midi", "lyrics"], {}),
    ("extract-audio", "40 clips", ["audio"], {}),
    ("extract-midi", "40 scores", ["midi"], {}),
    ("extract-physio", "a simulated study", ["physio"], {"trigger": "Trigger", "baseline": 20}),
    ("extract-lyrics", "40 lyrics", ["lyrics"], {}),
    ("ratings", "300 items x 30 raters", ["raters.csv"], {}),
    ("merge", "300 x 580 and 300 x 100", ["features.parquet", "more.parquet"], {}),
    ("merge", "300 x 580 and 9,000 ratings", ["features.parquet"], {"labels": "raters.csv"}),
    ("select", "300 x 580", ["features.parquet"], {"where": "valence > 0"}),
    ("select", "9,000 rows, sampled and sorted", ["raters.csv"], {"sample": 5, "by": "id", "sort": "-valence"}),
    ("reduce", "300 x 580", ["features.parquet"], {"method": "pca"}),
    ("reduce", "300 x 580", ["features.parquet"], {"method": "rfe", "target": "valence"}),
    ("train", "300 x 580", ["features.parquet"], {}),
    ("crossval", "300 x 580", ["features.parquet"], {}),
    ("explain", "300 x 580", ["features.parquet"], {"target": "valence"}),
    ("show", "300 x 580, as CSV", ["features.csv"], {}),
    ("show", "300 x 580, as a NumPy array", ["features.npz"], {}),
    ("plot", "300 points", ["features.parquet"], {"output": "plot.png"}),
]


def lay_out(made: Path, folder: Path, times: int) -> None:
    """The inputs, `times` the usual size."""
    kinds = {
        "audio": made.glob("clips/*.flac"),
        "midi": made.glob("clips/*.mid"),
        "lyrics": (FIXTURES / "lyrics/zh").iterdir(),
        "physio": (made / "study/recordings").iterdir(),
    }
    for kind, files in kinds.items():
        (folder / kind).mkdir(parents=True)
        for file in files:
            for copy in range(times):
                (folder / kind / f"{copy}-{file.name}").symlink_to(file.resolve())
    rng, rows = np.random.default_rng(times), 300 * times
    hidden = rng.normal(size=(rows, 12))
    x = np.tanh(hidden @ rng.normal(size=(12, 680)) / 3) + rng.normal(0, 0.5, (rows, 680))
    ids = {"id": [f"{row:05d}" for row in range(rows)]}
    labels = {"valence": hidden[:, 0] + rng.normal(0, 0.5, rows), "energy": hidden[:, 1] + hidden[:, 2] ** 2 / 2}
    table = pa.table(ids | {f"audio_x{n}": x[:, n] for n in range(580)} | labels | {"album": np.arange(rows) // 8})
    answers = {"id": np.repeat(ids["id"], 30), "rater": np.tile([f"r{n}" for n in range(30)], rows)}
    answers["valence"] = (4 + labels["valence"].repeat(30) + rng.normal(size=30 * rows)).round().clip(1, 7)
    more = pa.table(ids | {f"lyrics_x{n}": x[:, n] for n in range(580, 680)})
    files = {"features.parquet": table, "features.csv": table, "more.parquet": more, "raters.csv": pa.table(answers)}
    for name, content in files.items():
        muemo.write_table(content, folder / name)
    np.savez(folder / "features.npz", id=ids["id"], embedding=x[:, :580])
    muemo.save_model(muemo.train(table), folder / "model.muemo")


def timed(command: str, inputs: list[str], options: dict[str, Any], repeats: int) -> tuple[float, float, int]:
    """Seconds from the shell and from Python, and the shell's peak megabytes."""
    words = [MUEMO, command, *inputs, *(str(word) for name, value in options.items() for word in (f"--{name}", value))]
    cost = command_cost(shlex.join(words), repeats=repeats)
    function, given = getattr(muemo, command.replace("-", "_")), inputs if len(inputs) > 1 else inputs[0]
    return cost.wall, best_seconds(lambda: function(given, **options), repeats=repeats), round(cost.megabytes)


def main() -> None:
    logging.getLogger("muemo").setLevel(logging.ERROR)
    rows = [
        [f"`{name}`" + (f" {options['method']}" if "method" in options else ""), size]
        for name, size, _, options in CALLS
    ]
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(scratch)
        for script, out in (("make_music.py", made), ("make_study.py", made / "study")):
            subprocess.run([sys.executable, FIXTURES / script, out], check=True)
        for times in (1, 10):
            lay_out(made, made / str(times), times)
            os.chdir(made / str(times))
            for row, (command, _, inputs, options) in zip(rows, CALLS, strict=True):
                row += timed(command, inputs, options, repeats=2 if times == 1 else 1)
        os.chdir(FIXTURES)
    costs = ["shell, s", "Python, s", "MB"]
    print_table("Every command, all cores", ["", "usual input", *costs, *(f"10x: {name}" for name in costs)], rows)


if __name__ == "__main__":
    main()
