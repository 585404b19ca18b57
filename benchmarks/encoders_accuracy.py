"""What encoders add to the usual features: `python -m benchmarks.encoders_accuracy [FOLDER for the features]`."""

import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_auc_score

from benchmarks.encoders import MINILM, WHISPER
from benchmarks.harness import data_folder, print_table
from muemo_cli import crossval, extract_audio, extract_lyrics, read_table, write_table

GROUPS = ("handcrafted", "embeddings", "both")
SETS = {
    "soundtracks": ("ratings.csv", "valence,energy,tension", "r2"),
    "musifeast": ("ratings.csv", "valence,arousal", "r2"),
    "4q": ("labels.csv", "quadrant", "accuracy"),
}
TEXT_ENCODERS = (MINILM, "sentence-transformers/all-mpnet-base-v2")


def sound(data: Path, tables: Path) -> None:
    rows = []
    for name, (labels, targets, metric) in SETS.items():
        if not (kept := tables / f"{name}.parquet").exists():
            write_table(extract_audio(data / name / "audio", labels=data / name / labels, encoder=WHISPER), kept)
        scores = crossval(kept, target=targets, fold_column="fold", feature_groups=GROUPS).to_pylist()
        for target in targets.split(","):
            found = {row["features"]: row[metric] for row in scores if row["target"] == target}
            rows.append((name, target, metric, *(found[group] for group in GROUPS)))
    print_table(f"The emotion set and {WHISPER}", ("data", "target", "score", *GROUPS), rows)


def valence_auc(songs: pa.Table, group: str) -> float:
    """Happy and relaxed against sad and angry, out of fold: the mean of three shuffles into ten folds."""
    songs = songs.append_column("side", pa.array(np.isin(songs["mood"].to_pylist(), ["happy", "relaxed"]) - 0.5))
    runs = (
        crossval(songs, target="side", feature_groups=group, folds=10, seed=seed, result="predictions")
        for seed in range(3)
    )
    return float(np.mean([roc_auc_score(run["observed"].to_numpy() > 0, run["predicted"].to_numpy()) for run in runs]))


def text(data: Path, tables: Path) -> None:
    rows = []
    for encoder in TEXT_ENCODERS:
        if not (kept := tables / f"{Path(encoder).name}.parquet").exists():
            with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(data / "lyrics-en/lyrics.zip") as archive:
                archive.extractall(folder)
                songs = extract_lyrics(Path(folder, "lyrics"), labels=data / "lyrics-en/moods.csv", encoder=encoder)
            write_table(songs, kept)
        rows.append((encoder, *(valence_auc(read_table(kept), group) for group in GROUPS)))
    print_table("The AUC of valence on lyrics-en", ("encoder", *GROUPS), rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for measure in (sound, text):
            measure(data_folder(), Path(sys.argv[1] if sys.argv[1:] else scratch))


if __name__ == "__main__":
    main()
