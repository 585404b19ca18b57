"""The modelling bench beside plain scikit-learn, on Soundtracks and on a large made-up table.

    python -m benchmarks.modelling [--table FEATURES.parquet] [--full]

`RFECV(step=1)` grows thousands of forests for one fit, so its time is estimated from single forests, and its
accuracy is that of a coarser step. `--full` runs the real thing on every fold instead.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.feature_selection import RFECV
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from xgboost import XGBRegressor

import muemo_cli as muemo
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from muemo_cli.arrays import Array
from muemo_cli.tables.columns import feature_columns, matrix

CORES = len(os.sched_getaffinity(0))
FIVE = "ridge,forest,extra-trees,xgboost,svr"


def arrays(table: pa.Table) -> tuple[Array, Array, PredefinedSplit]:
    """Features with their gaps filled, valence, and the folds, for scikit-learn."""
    x = matrix(table, feature_columns(table))
    x = np.where(np.isnan(x), np.nanmean(x, axis=0), x)
    return x, table["valence"].to_numpy(), PredefinedSplit(table["fold"].to_numpy())


def elimination(table: pa.Table, full: bool) -> None:
    """`rfe` beside RFECV: the time of one selection on all rows, and R² with the selection made in each fold."""
    x, y, folds = arrays(table)
    peer = RFECV(ExtraTreesRegressor(random_state=0), step=1 if full else 0.2, cv=5, n_jobs=CORES)
    if full:
        theirs = best_seconds(lambda: peer.fit(x, y), repeats=1)
    else:
        sizes, rows = np.linspace(1, x.shape[1], 5).astype(int), len(x) * 4 // 5
        each = [best_seconds(lambda n=n: ExtraTreesRegressor().fit(x[:rows, :n], y[:rows]), repeats=1) for n in sizes]
        theirs = 5 * np.trapezoid(each, sizes) / CORES
    name = "RFECV, step=1" if full else "RFECV (time estimated for step=1; R² at step=0.2)"
    results = [[name, theirs, 1.0, r2_score(y, cross_val_predict(peer, x, y, cv=folds))]]
    for pick in ("first-peak", "best"):
        ours = best_seconds(lambda pick=pick: muemo.reduce(table, method="rfe", target="valence", pick=pick), repeats=2)
        options = {"learner": "extra-trees", "param": "max_features=1.0", "fold_column": "fold"}
        scores = muemo.crossval(table, target="valence", reduce="rfe", pick=pick, **options)
        results.append([f"muemo rfe, {pick}", ours, theirs / ours, scores["r2"][0].as_py()])
    title = f"Recursive elimination, {x.shape[0]} rows by {x.shape[1]} features, {CORES} cores"
    print_table(title, ["method", "seconds", "speed", "held-out R² of extra trees"], results)


def five_learners(table: pa.Table) -> None:
    """One `crossval` beside a loop over the libraries' defaults, and beside a loop with muemo's settings."""
    x, y, folds = arrays(table)
    boosting = {"n_estimators": 200, "learning_rate": 0.05, "max_depth": 4, "subsample": 0.8, "colsample_bytree": 0.3}
    results = []

    def timed(name: str, call) -> None:
        scores = []
        results.append([name, best_seconds(lambda: scores.extend(call()), repeats=1), *scores])

    for name, forests, boosted in (
        ("scikit-learn loop, its defaults", {}, {}),
        ("scikit-learn loop, muemo's settings", {"max_features": 1 / 3}, boosting | {"max_bin": 32}),
    ):
        models = [
            make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-2, 1e6, 25))),
            RandomForestRegressor(random_state=0, **forests),
            ExtraTreesRegressor(random_state=0, **forests),
            XGBRegressor(**boosted),
            make_pipeline(StandardScaler(), SVR()),
        ]
        timed(name, lambda models=models: [r2_score(y, cross_val_predict(one, x, y, cv=folds)) for one in models])
    timed("muemo", lambda: muemo.crossval(table, target="valence", learner=FIVE, fold_column="fold")["r2"].to_pylist())
    print_table(f"Five learners on valence, {CORES} cores", ["method", "seconds", *FIVE.split(",")], results)


def commands(table: pa.Table, folder: Path) -> None:
    """Whole commands, start-up included."""
    muemo.write_table(table, folder / "small.parquet")
    random = np.random.default_rng(0)
    large = {f"audio_f{index}": random.normal(size=100_000) for index in range(500)}
    large["valence"] = np.tanh(large["audio_f0"]) + large["audio_f1"] + random.normal(size=100_000)
    muemo.write_table(pa.table({"id": np.arange(100_000).astype(str)} | large), folder / "large.parquet")
    lines = {
        f"crossval, {table.num_rows} rows, two targets": (f"crossval {folder}/small.parquet", 3),
        "reduce --method rfe, valence": (f"reduce {folder}/small.parquet --method rfe --target valence", 2),
        "train, 100,000 rows by 500": (f"train {folder}/large.parquet -o {folder}/large.muemo", 1),
    }
    costs = [[name, *command_cost(f"{MUEMO} {line}", repeats=repeats)] for name, (line, repeats) in lines.items()]
    print_table("Modelling commands", ["command", "seconds", "CPU seconds", "peak MB"], costs)


def main(arguments: list[str] | None = None) -> None:
    """Print the tables."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", help="Soundtracks' features with its labels, to save extracting them")
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args(arguments or [])
    if options.table:
        table = muemo.read_table(options.table)
    else:
        clips = data_folder() / "soundtracks"
        table = muemo.extract_audio(clips / "audio", labels=clips / "ratings.csv")
    with tempfile.TemporaryDirectory() as folder:
        commands(table, Path(folder))
    five_learners(table)
    elimination(table, options.full)


if __name__ == "__main__":
    main(sys.argv[1:])
