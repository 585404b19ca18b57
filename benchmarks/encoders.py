"""`--encoder`: its speed beside a plain loop of librosa and transformers, and what it adds to the usual features.

python -m benchmarks.encoders [speed|accuracy] [--encoder NAME] [--clips N] [--tables FOLDER]
"""

import argparse
import shlex
import sys
import tempfile
import zipfile
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import MUEMO, command_cost, data_folder, print_table
from muemo_cli import crossval, extract_audio, extract_lyrics, read_table, write_table

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SETS = {
    "soundtracks": ("ratings.csv", "valence,energy,tension"),
    "musifeast": ("ratings.csv", "valence,arousal"),
    "4q": ("labels.csv", "quadrant"),
}

# The job as Whisper's model card would have it, on every core or on the GPU. It gives no other feature.
PEER = """
import sys
from pathlib import Path
import librosa, torch, transformers

device = "cuda" if torch.cuda.is_available() else "cpu"
processor = transformers.AutoFeatureExtractor.from_pretrained(sys.argv[1])
model = transformers.AutoModel.from_pretrained(sys.argv[1], dtype=torch.float32).encoder.to(device)
for path in sorted(Path(sys.argv[2]).iterdir()):
    samples, rate = librosa.load(path, sr=processor.sampling_rate)
    with torch.inference_mode():
        frames = model(**processor(samples, sampling_rate=rate, return_tensors="pt").to(device)).last_hidden_state
    print(path.stem, *frames[0, : len(samples) // 320].mean(dim=0).tolist())
"""


def speed(data: Path, work: Path, encoder: str, clips: int) -> None:
    (work / "peer.py").write_text(PEER)
    rows, start_up = [], {}
    for size in (2, clips):
        folder = work / str(size)
        folder.mkdir()
        for number, path in enumerate(islice(cycle(sorted((data / "soundtracks/audio").iterdir())), size)):
            (folder / f"{number:05}{path.suffix}").symlink_to(path)
        lines = {
            "librosa and transformers": shlex.join([sys.executable, str(work / "peer.py"), encoder, str(folder)]),
            "muemo, with the emotion set too": shlex.join([MUEMO, "extract-audio", str(folder), "--encoder", encoder]),
        }
        costs = {name: command_cost(line, repeats=2 if size == 2 else 1) for name, line in lines.items()}
        start_up = start_up or costs
        for name, cost in costs.items():
            further = 1000 * (cost.wall - start_up[name].wall) / (size - 2) if size > 2 else ""
            rows.append((size, name, cost.wall, costs["librosa and transformers"].wall / cost.wall, further))
    header = ("mp3s", "tool", "s", "times the loop's speed", "ms for each further mp3")
    print_table(f"{encoder} from the shell", header, rows)


def compared(table: pa.Table, kind: str, **options: object) -> dict[str, pa.Table]:
    """The default learner's scores with the usual features, the encoder's and both."""
    every = [name for name in table.column_names if name.startswith(f"{kind}_")]
    blocks = {
        "usual": [name for name in every if "_emb_" not in name],
        "encoder": [name for name in every if "_emb_" in name],
        "both": every,
    }
    return {block: crossval(table, features=names, **options) for block, names in blocks.items()}


def accuracy(data: Path, tables: Path, encoder: str) -> None:
    rows = []
    for name, (labels, targets) in SETS.items():
        if not (cached := tables / f"{name}.parquet").exists():
            write_table(extract_audio(data / name / "audio", labels=data / name / labels, encoder=encoder), cached)
        scores = compared(read_table(cached), "audio", target=targets, fold_column="fold")
        metric = "accuracy" if name == "4q" else "r2"
        columns = [scores["both"]["target"], *(table[metric] for table in scores.values())]
        rows += [(name, metric, *row) for row in zip(*(column.to_pylist() for column in columns), strict=True)]
    if not (cached := tables / "lyrics-en.parquet").exists():
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(data / "lyrics-en/lyrics.zip") as archive:
            archive.extractall(folder)
            songs = extract_lyrics(Path(folder, "lyrics"), labels=data / "lyrics-en/moods.csv", encoder=MINILM)
        write_table(songs, cached)
    songs = read_table(cached)
    pleasant = np.isin(songs["mood"].to_pylist(), ["happy", "relaxed"])
    songs = songs.append_column("side", pa.array(np.where(pleasant, "pleasant", "unpleasant")))
    scores = compared(songs, "lyrics", target="side", folds=10, repeats=5)
    rows.append(("lyrics-en", "auc", "valence", *(table["auc"][0].as_py() for table in scores.values())))
    print_table(f"With {encoder} and MiniLM", ("data", "score", "target", "usual", "encoder", "both"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=("speed", "accuracy"))
    parser.add_argument("--encoder", default="openai/whisper-tiny", help="a Whisper model")
    parser.add_argument("--clips", type=int, default=276)
    parser.add_argument("--tables", type=Path, help="a folder in which to keep the features")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.only != "accuracy":
            speed(data_folder(), Path(scratch), given.encoder, given.clips)
        if given.only != "speed":
            accuracy(data_folder(), given.tables or Path(scratch), given.encoder)


if __name__ == "__main__":
    main()
