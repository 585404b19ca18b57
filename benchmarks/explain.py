"""Held-out permutation importance, beside scikit-learn's `permutation_importance` on the same folds.

Then `explain`, `plot`, `reduce --within` and teaching, at the usual size and ten times that.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import muemo_cli as muemo
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from muemo_cli.tables.columns import feature_columns, matrix

SHUFFLES = 5
PEERS = {
    "ridge": (Ridge(alpha=300), "alpha=300"),
    "svr": (SVR(), None),
    "extra-trees": (ExtraTreesRegressor(30, max_features=1 / 3, random_state=0), "n_estimators=30"),
}


def peer_seconds(table: pa.Table, learner: str) -> float:
    """One of the five folds, fitted and shuffled, times five. The scaling is left out of the shuffled work."""
    x, y, folds = matrix(table, feature_columns(table)), table["valence"].to_numpy(), table["fold"].to_numpy()
    test = folds == folds.min()

    def one_fold() -> None:
        z = make_pipeline(SimpleImputer(), StandardScaler()).fit(x[~test]).transform(x)
        fitted = PEERS[learner][0].fit(z[~test], y[~test])
        permutation_importance(fitted, z[test], y[test], n_repeats=SHUFFLES, random_state=0)

    return best_seconds(one_fold, repeats=1) * len(np.unique(folds))


def against_scikit_learn(table: pa.Table) -> None:
    rows = []
    for learner in ("kernel", *PEERS):
        param = PEERS[learner][1] if learner in PEERS else None
        options = {"target": "valence", "learner": learner, "param": param, "fold_column": "fold", "jobs": 1}
        scoring = best_seconds(partial(muemo.crossval, table, **options), repeats=2)
        own = best_seconds(partial(muemo.explain, table, shuffles=SHUFFLES, **options), repeats=2)
        peer = peer_seconds(table, learner) if learner in PEERS else None
        rows.append([learner, scoring, own, peer or "", peer / own if peer else ""])
    size = f"{table.num_rows} clips by {len(feature_columns(table))} features"
    header = ["learner", "crossval, s", "explain, s", "scikit-learn (one fold x 5), s", "times faster"]
    print_table(f"Importance from Python: {size}, 5 folds, {SHUFFLES} shuffles, one core", header, rows)


def jobs(table: pa.Table, folder: Path, copies: int) -> list[list[object]]:
    """The times of each job on noisy copies of the clips, which the bundled model has not heard."""
    random, names, rows = np.random.default_rng(0), feature_columns(table), copies * table.num_rows
    x = np.tile(matrix(table, names), (copies, 1))
    x += random.normal(size=x.shape) * np.nanstd(x, axis=0)
    keys = {"id": np.arange(rows).astype(str), "participant": (np.arange(rows) // 23).astype(str)}
    valence, sheet = np.tile(table["valence"], copies), folder / "corrections.csv"
    muemo.write_table(pa.table(keys | dict(zip(names, x.T, strict=True)) | {"valence": valence}), folder / "t.parquet")
    muemo.write_table(pa.table({"id": keys["id"][: 20 * copies], "emotion": ["sad"] * 20 * copies}), sheet)
    muemo.write_table(pa.table({"id": keys["id"][: 40 * copies], "mine": valence[: 40 * copies]}), folder / "study.csv")
    muemo.write_table(muemo.explain(folder / "t.parquet", result="correlations"), folder / "r.parquet")
    asked = [
        ("explain", "t.parquet", {}, "a.csv"),
        ("explain", "t.parquet", {"result": "correlations"}, "a.csv"),
        ("plot", "r.parquet", {}, "a.png"),
        ("reduce", "t.parquet", {"scale": "standard", "within": "participant"}, "a.parquet"),
        ("train", "t.parquet", {"from_": "bundled", "labels": sheet, "target": "emotion"}, "a.muemo"),
        ("train", "t.parquet", {"from_": "bundled", "labels": folder / "study.csv", "target": "mine"}, "a.muemo"),
    ]
    found = []
    for command, source, options, output in asked:
        flags = " ".join(f"--{name.rstrip('_')} {getattr(value, 'name', value)}" for name, value in options.items())
        wall, _, peak = command_cost(f"cd {folder} && {MUEMO} {command} {source} {flags} -o {output}", repeats=1)
        python = best_seconds(partial(getattr(muemo, command), folder / source, **options), repeats=1)
        found.append([f"{command} {flags}", rows, wall, python, peak])
    return found


def main() -> None:
    clips = data_folder() / "soundtracks"
    table = muemo.extract_audio(clips, labels=clips / "ratings.csv")
    against_scikit_learn(table)
    cue = clips / "audio/001.mp3"
    wall, _, peak = command_cost(f"{MUEMO} explain {cue}", repeats=1)
    rows = [["explain of a recording", 1, wall, best_seconds(partial(muemo.explain, cue), repeats=2), peak]]
    with tempfile.TemporaryDirectory() as folder:
        rows += [row for copies in (1, 10) for row in jobs(table, Path(folder), copies)]
    print_table("Explaining, plotting and teaching", ["job", "rows", "shell, s", "Python, s", "peak MB"], rows)


if __name__ == "__main__":
    main()
