"""MIDI: speed beside MusPy's features, windows, and playing beside pretty_midi."""

import logging
import shlex
import sys
import warnings
import zipfile
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import mido
import numpy as np
import pretty_midi

import muemo_cli as muemo
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from muemo_cli.features.midi.render import RATE, render
from muemo_cli.features.midi.score import read_score

MUSPY = """
import os, muspy
def measure(folder):
    for file in os.scandir(folder):
        music = muspy.read_midi(file.path)
        for metric in (
            muspy.pitch_range, muspy.n_pitches_used, muspy.n_pitch_classes_used, muspy.polyphony, muspy.polyphony_rate,
            muspy.scale_consistency, muspy.pitch_entropy, muspy.pitch_class_entropy, muspy.empty_beat_rate,
        ):
            metric(music)
"""
"""Nine of its metrics, against muemo's 132 features."""


def long_file(path: Path, minutes: float) -> Path:
    """Eight notes a second, in a folder of its own."""
    file = mido.MidiFile()
    track = file.add_track()
    for pitch in np.random.default_rng(0).integers(40, 90, round(minutes * 60 * 8)).tolist():
        track += [mido.Message("note_on", note=pitch), mido.Message("note_off", note=pitch, time=120)]
    path.mkdir()
    file.save(path / "long.mid")
    return path


def speed(folders: dict[str, Path]) -> None:
    rows, peer = [], {}
    exec(MUSPY, peer)
    for name, folder in folders.items():
        theirs = best_seconds(partial(peer["measure"], folder), repeats=1)
        ours = best_seconds(partial(muemo.extract_midi, folder, jobs=1), repeats=2)
        rows.append([name, "Python", ours, theirs, theirs / ours, "", ""])
        script = [sys.executable, "-W", "ignore", "-c", f"{MUSPY}measure({str(folder)!r})"]
        other = command_cost(shlex.join(script), one_core=True)
        own = command_cost(shlex.join([MUEMO, "extract-midi", str(folder), "--jobs", "1"]), one_core=True)
        megabytes = [round(own.megabytes), round(other.megabytes)]
        rows.append([name, "shell", own.wall, other.wall, other.wall / own.wall, *megabytes])
    header = ["input", "through", "extract-midi (s)", "MusPy (s)", "speed-up", "MB", "MusPy MB"]
    print_table("Symbolic features, one core", header, rows)


def windows(folders: dict[str, Path]) -> None:
    rows = []
    for name, folder in folders.items():
        line = shlex.join([MUEMO, "extract-midi", str(folder), "--window", "4", "--hop", "0.5", "--jobs", "1"])
        cost = command_cost(line, one_core=True)
        rows.append([name, cost.wall, round(cost.megabytes)])
    print_table("Windows of 4 s every 0.5 s, one core", ["input", "s", "MB"], rows)


def playing(song: Path, seconds: float = 30) -> None:
    music = pretty_midi.PrettyMIDI(song)
    music.adjust_times([0, seconds], [0, seconds])
    music.write(song)

    def ours() -> None:
        score = read_score(song)
        for _ in render(score, score.seconds):
            pass

    own = best_seconds(ours, repeats=1)
    theirs = best_seconds(lambda: pretty_midi.PrettyMIDI(song).fluidsynth(RATE), repeats=1)
    header = ["music (s)", "muemo (s)", "pretty_midi's fluidsynth (s)", "speed-up"]
    print_table("Playing a song", header, [[round(read_score(song).seconds), own, theirs, theirs / own]])


def main() -> None:
    warnings.filterwarnings("ignore", module="pretty_midi")
    logging.getLogger("muemo").setLevel(logging.ERROR)
    data = data_folder()
    with TemporaryDirectory() as name, zipfile.ZipFile(data / "emopia/midis.zip") as emopia:
        scratch, clips = Path(name), sorted(clip for clip in emopia.namelist() if clip.endswith(".mid"))
        folders = {}
        for size in (10, 100):
            emopia.extractall(scratch / str(size), clips[:: len(clips) // size][:size])
            folders[f"{size} EMOPIA clips"] = scratch / str(size) / "midis"
        pieces = {f"{length} minutes": long_file(scratch / f"long{length}", length) for length in (4, 40)}
        speed(folders | pieces)
        windows(pieces)
        (scratch / "song.mid").write_bytes(min((data / "multimodal/songs").glob("*.mid")).read_bytes())
        playing(scratch / "song.mid")


if __name__ == "__main__":
    main()
