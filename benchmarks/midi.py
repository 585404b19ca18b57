"""MIDI: speed beside pretty_midi, accuracy on EMOPIA, and bars from tracked beats."""

import csv
import io
import logging
import shlex
import subprocess
import sys
import warnings
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mido
import numpy as np
import pretty_midi
import pyarrow as pa
import pyarrow.compute as pc

import muemo_cli as muemo
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from muemo_cli.features.audio.beats import tracked_bars
from muemo_cli.features.audio.tape import Tape, play_tape
from muemo_cli.features.midi.bars import bars_of
from muemo_cli.features.midi.render import RATE, render
from muemo_cli.features.midi.score import read_score

LOAD = "import os, sys, pretty_midi\nfor file in os.scandir(sys.argv[1]): pretty_midi.PrettyMIDI(file.path)"


def long_file(path: Path, hours: float) -> None:
    """Eight notes a second."""
    file = mido.MidiFile()
    track = file.add_track()
    for pitch in np.random.default_rng(0).integers(40, 90, round(hours * 3600 * 8)).tolist():
        track += [mido.Message("note_on", note=pitch), mido.Message("note_off", note=pitch, time=120)]
    path.parent.mkdir()
    file.save(path)


def load(folder: Path) -> None:
    for file in folder.iterdir():
        pretty_midi.PrettyMIDI(str(file))


def speed(folders: dict[str, Path]) -> None:
    rows = []
    for name, folder in folders.items():
        theirs = best_seconds(partial(load, folder), repeats=2)
        ours = best_seconds(partial(muemo.extract_midi, folder, jobs=1), repeats=2)
        rows.append([name, "Python", ours, theirs, theirs / ours, "", ""])
        quoted = shlex.quote(str(folder))
        peer = command_cost(f"{sys.executable} -W ignore -c '{LOAD}' {quoted}", repeats=2, one_core=True)
        own = command_cost(f"{MUEMO} extract-midi {quoted} --jobs 1", repeats=2, one_core=True)
        rows.append(
            [name, "shell", own.wall, peer.wall, peer.wall / own.wall, round(own.megabytes), round(peer.megabytes)]
        )
    header = [
        "input",
        "through",
        "extract-midi (s)",
        "pretty_midi, loading only (s)",
        "speed-up",
        "MB",
        "pretty_midi MB",
    ]
    print_table("Symbolic features, one core", header, rows)


def playing(song: Path) -> None:
    def ours() -> None:
        score = read_score(song)
        for _ in render(score, score.seconds):
            pass

    own = best_seconds(ours, repeats=1)
    theirs = best_seconds(lambda: pretty_midi.PrettyMIDI(str(song)).fluidsynth(RATE), repeats=1)
    header = ["music (s)", "muemo (s)", "pretty_midi's fluidsynth (s)", "speed-up"]
    print_table("Playing a song", header, [[round(read_score(song).seconds), own, theirs, theirs / own]])


def accuracy(midis: Path, labels: Path) -> None:
    extraction = shlex.join([MUEMO, "extract-midi", str(midis), "--labels", str(labels)])
    line = f"{extraction} | {MUEMO} crossval --target quadrant --group song"
    (piped,) = csv.DictReader(io.StringIO(subprocess.run(line, shell=True, capture_output=True, text=True).stdout))
    rows = [["five folds, songs kept whole", piped["n"], float(piped["accuracy"])]]
    table = muemo.extract_midi(midis, labels=labels)
    others = [muemo.crossval(table, target="quadrant", group="song", seed=seed)["accuracy"][0] for seed in range(1, 5)]
    rows.append(["the same, mean of four other seeds", piped["n"], pc.mean(pa.array(others)).as_py()])
    model = muemo.train(table.filter(pc.equal(table["split"], "train")), target="quadrant", group="song")
    for split in ("test", "val"):
        held = table.filter(pc.equal(table["split"], split))
        right = pc.equal(muemo.predict(held, model=model)["quadrant"], held["quadrant"])
        rows.append([f"the authors' split: train, then {split}", held.num_rows, pc.mean(right).as_py()])
    print_table("EMOPIA quadrants", ["scheme", "clips", "accuracy"], rows)


def bars(songs: list[Path]) -> None:
    """Tracked bars of the first 40 s of each rendered song, against the score's own."""
    lengths, hits = [], []
    for song in songs:
        score = read_score(song)
        with play_tape(song) as tape:
            found = np.array(tracked_bars(Tape([tape.read(0, 40)], RATE), min(4, int(score.metres.numerator[-1]))))
        true = np.array([bar for bar in bars_of(score) if bar[0] < found[-1, 0] + 0.1])
        lengths.append(abs(np.median(np.diff(found)) / np.median(np.diff(true)) - 1) < 0.04)
        hits.append(2 * (abs(found[:, :1] - true[:, 0]).min(axis=1) < 0.07).sum() / (len(found) + len(true)))
    header = ["songs", "bar length within 4%", "downbeat F-measure (70 ms)"]
    print_table("Bars from tracked beats", header, [[len(songs), float(np.mean(lengths)), float(np.mean(hits))]])


def main() -> None:
    warnings.filterwarnings("ignore", module="pretty_midi")
    logging.getLogger("muemo").setLevel(logging.ERROR)
    data = data_folder()
    songs = sorted((data / "multimodal/songs").glob("*.mid"))
    with TemporaryDirectory() as name:
        scratch = Path(name)
        zipfile.ZipFile(data / "emopia/midis.zip").extractall(scratch)
        long_file(scratch / "long/long.mid", hours=2)
        (scratch / "one").mkdir()
        (scratch / "one/song.mid").symlink_to(songs[0])
        speed({"EMOPIA, 1,078 clips": scratch / "midis", "one song": scratch / "one", "two hours": scratch / "long"})
        playing(songs[0])
        accuracy(scratch / "midis", data / "emopia/labels.csv")
    bars(songs[1::3])


if __name__ == "__main__":
    main()
