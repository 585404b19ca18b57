"""Held-out permutation importance, beside scikit-learn's `permutation_importance` on the same folds; and `plot`."""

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


def from_the_shell(folder: Path) -> None:
    x = np.random.default_rng(0).normal(size=(20_000, 580)).astype(np.float32)
    large = {f"audio_f{index}": column for index, column in enumerate(x.T)} | {"valence": x[:, :10].sum(axis=1)}
    muemo.write_table(pa.table(large), folder / "large.parquet")
    lines = {
        "crossval, Soundtracks, two targets": "crossval film.parquet",
        "explain, the same": "explain film.parquet -o importance.csv",
        "explain --result families": "explain film.parquet --result families",
        "explain --result correlations": "explain film.parquet --result correlations",
        "explain --row": "explain film.parquet --row 001",
        "plot of the importance, PNG": "plot importance.csv -o importance.png",
        "crossval, 20,000 rows by 580": "crossval large.parquet",
        "explain, the same rows": "explain large.parquet",
    }
    rows = [[name, *command_cost(f"cd {folder} && {MUEMO} {line}")] for name, line in lines.items()]
    print_table("explain and plot from the shell", ["command", "wall, s", "CPU, s", "peak MB"], rows)


def main() -> None:
    clips = data_folder() / "soundtracks"
    table = muemo.extract_audio(clips, labels=clips / "ratings.csv")
    against_scikit_learn(table)
    with tempfile.TemporaryDirectory() as folder:
        muemo.write_table(table, Path(folder, "film.parquet"))
        from_the_shell(Path(folder))


if __name__ == "__main__":
    main()
