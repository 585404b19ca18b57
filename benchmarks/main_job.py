"""The main job beside its peers: the `emotion` set, and one `classify-film` from a cold start."""

import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import muemo_cli
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from muemo_cli.features.audio.decode import open_recording


def peers() -> dict[str, Callable[[str], object]]:
    """Each peer, as a function of one file."""
    import essentia
    import onnxruntime
    import sonara
    import vibenet
    from essentia.standard import MusicExtractor

    essentia.log.infoActive = essentia.log.warningActive = False
    network = vibenet.load_model()
    # vibenet means to use one thread but does not pass that on, and ONNX Runtime's threads choose their own cores.
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = one_thread.inter_op_num_threads = 1
    weights = Path(vibenet.__file__).with_name("artifacts") / "efficientnet_model.onnx"
    network.ort_sess = onnxruntime.InferenceSession(weights, one_thread)
    return {
        "Essentia MusicExtractor": lambda path: MusicExtractor()(path),
        "vibenet": network.predict,
        "sonara, playlist mode": lambda path: sonara.analyze_file(path, mode="playlist"),
    }


def joined(clips: list[Path], path: Path, seconds: float) -> Path:
    """A stereo WAV of the clips, one after another and round again."""
    with soundfile.SoundFile(path, "w", 44_100, 2) as file:
        reel = np.concatenate([soundfile.read(clip, dtype="float32")[0] for clip in clips])
        while (left := int(seconds * 44_100) - file.frames) > 0:
            file.write(reel[:left])
    return path


def decode(path: str) -> None:
    """Only what every tool has to do first."""
    with open_recording(Path(path)) as recording:
        for _ in recording.blocks():
            pass


def extraction(clips: list[Path]) -> None:
    """Seconds per 30 s of mp3, in one process on one core."""
    files = [str(clip) for clip in clips]
    halves = sum(soundfile.info(file).duration for file in files) / 30
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with threadpool_limits(1):
        times = {
            "muemo `extract_audio`": best_seconds(lambda: muemo_cli.extract_audio(files, jobs=1), repeats=4),
            "muemo `predict`": best_seconds(lambda: muemo_cli.predict(files, jobs=1)),
        }
        for name, call in (peers() | {"decoding alone": decode}).items():
            times[name] = best_seconds(lambda call=call: [call(file) for file in files], repeats=2 + (name[0] != "E"))
    os.sched_setaffinity(0, cores)
    ours = times["muemo `extract_audio`"]
    rows = [(name, round(1000 * seconds / halves), seconds / ours) for name, seconds in times.items()]
    print_table(f"Features of {len(files)} film clips, one core", ["", "ms per 30 s of mp3", "against muemo"], rows)


def commands(folder: Path, scratch: Path) -> None:
    """Whole processes."""
    clips = sorted(folder.glob("*.mp3"))
    cue, python = joined(clips[:3], scratch / "cue.wav", 30), sys.executable
    lines = {
        "`muemo classify-film`, 30 s WAV": f"{MUEMO} classify-film {cue}",
        "`vibenet`, the same file": f"{Path(python).with_name('vibenet')} {cue}",
        "`muemo --help`": f"{MUEMO} --help",
        "`import typer, rich.console`": f"{python} -c 'import typer, rich.console'",
        f"`extract-audio`, {len(clips)} clips, 1 worker": f"{MUEMO} extract-audio -j1 {folder}",
        f"`extract-audio`, {len(clips)} clips, 2 workers": f"{MUEMO} extract-audio -j2 {folder}",
    }
    costs = [(name, *command_cost(line, repeats=3)) for name, line in lines.items()]
    for minutes in (12, 120):
        reel = joined(clips[:20], scratch / "reel.wav", minutes * 60)
        costs.append((f"`classify-film`, {minutes} min WAV", *command_cost(f"{MUEMO} classify-film {reel}")))
    print_table("Whole commands", ["", "seconds", "CPU seconds", "peak MB"], costs)


def main() -> None:
    folder = data_folder() / "soundtracks/audio"
    extraction(sorted(folder.glob("*.mp3"))[::12])
    with tempfile.TemporaryDirectory() as scratch:
        commands(folder, Path(scratch))


if __name__ == "__main__":
    main()
