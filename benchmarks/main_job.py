"""The main job beside its peers: the `emotion` set and `classify-film`, on one file and on a folder."""

import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import muemo_cli
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from muemo_cli.features.audio.decode import open_recording

VIBENET = Path(sys.executable).with_name("vibenet")
SONARA = "import sys, sonara; sonara.analyze_batch(sys.argv[1:], mode='playlist')"
MUSIC_EXTRACTOR = """
import multiprocessing, sys
from essentia.standard import MusicExtractor
def measure(path):
    MusicExtractor()(path)
with multiprocessing.get_context('fork').Pool() as pool:
    pool.map(measure, sys.argv[1:], 1)
"""


def joined(clips: list[Path], path: Path, seconds: float) -> Path:
    """A stereo WAV of the clips, one after another and round again."""
    with soundfile.SoundFile(path, "w", 44_100, 2) as file:
        reel = np.concatenate([soundfile.read(clip, dtype="float32")[0] for clip in clips])
        while (left := int(seconds * 44_100) - file.frames) > 0:
            file.write(reel[:left])
    return path


def decode(clip: Path) -> None:
    """Only what every tool has to do first."""
    with open_recording(clip) as recording:
        for _ in recording.blocks():
            pass


def halves(clips: list[Path]) -> float:
    """The clips' length in half-minutes."""
    return sum(soundfile.info(clip).duration for clip in clips) / 30


def further_files(clips: list[Path]) -> None:
    """Whole commands on all cores, less the same command on two files, which is nearly all start-up."""
    lines = {
        "`muemo extract-audio`": (f"{MUEMO} extract-audio", clips),
        "`muemo classify-film`": (f"{MUEMO} classify-film", clips),
        "Essentia MusicExtractor": (shlex.join([sys.executable, "-c", MUSIC_EXTRACTOR]), clips[:14]),
        "vibenet": (f"{VIBENET} --quiet --format csv", clips),
        "sonara, playlist mode": (shlex.join([sys.executable, "-c", SONARA]), clips),
    }
    costs = {}
    for name, (line, files) in lines.items():
        few, many = (command_cost(f"{line} {shlex.join(map(str, some))}") for some in (files[:2], files))
        costs[name] = 1000 * np.subtract(many[:2], few[:2]) / halves(files[2:])
    rows = [(name, *map(round, cost), *(cost / costs["`muemo extract-audio`"])) for name, cost in costs.items()]
    print_table("Each further 30 s of mp3", ["", "ms", "CPU ms", "against muemo", "against muemo, CPU"], rows)


def from_python(clips: list[Path]) -> None:
    """With one worker."""
    calls = {
        "`extract_audio`": lambda: muemo_cli.extract_audio(clips, jobs=1),
        "with `tempo-key` too": lambda: muemo_cli.extract_audio(clips, sets="emotion,tempo-key", jobs=1),
        "`tempo-key` alone": lambda: muemo_cli.extract_audio(clips, sets="tempo-key", jobs=1),
        "decoding alone": lambda: list(map(decode, clips)),
        "decoding with soundfile": lambda: [len(soundfile.read(clip, dtype="float32")[0]) for clip in clips],
    }
    rows = [(name, round(1000 * best_seconds(call) / halves(clips))) for name, call in calls.items()]
    print_table(f"{len(clips)} film clips from Python", ["", "ms per 30 s of mp3"], rows)


def single_files(clips: list[Path], scratch: Path) -> None:
    """Whole processes."""
    cue = joined(clips[:3], scratch / "cue.wav", 30)
    lines = {
        "`muemo classify-film`, 30 s WAV": f"{MUEMO} classify-film {cue}",
        "`vibenet`, the same file": f"{VIBENET} {cue}",
        "`muemo --help`": f"{MUEMO} --help",
        "`import typer, rich.console`": f"{sys.executable} -c 'import typer, rich.console'",
    }
    costs = [(name, *command_cost(line, repeats=3)) for name, line in lines.items()]
    for minutes in (6, 60):
        line = f"{MUEMO} extract-audio --set emotion,tempo-key {joined(clips[:20], scratch / 'reel.wav', minutes * 60)}"
        costs.append((f"`extract-audio --set emotion,tempo-key`, {minutes} min WAV", *command_cost(line)))
    print_table("One file", ["", "seconds", "CPU seconds", "peak MB"], costs)


def main() -> None:
    clips = sorted((data_folder() / "soundtracks/audio").glob("*.mp3"))
    further_files(clips[::2])
    from_python(clips[::20])
    with tempfile.TemporaryDirectory() as scratch:
        single_files(clips, Path(scratch))


if __name__ == "__main__":
    main()
