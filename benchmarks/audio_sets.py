"""Speed and memory of the papers' feature sets, beside librosa and Essentia's MusicExtractor."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import muemo_cli
from benchmarks.audio_sets_references import PAPER_FRAMES, librosa_calls
from benchmarks.harness import MUEMO, command_cost, data_folder, print_table


def nine_calls(path: Path) -> None:
    """librosa, as people write it."""
    import librosa

    librosa_calls(librosa.load(path)[0])


def music_extractor(path: Path, **options: int) -> None:
    """Essentia's own extractor."""
    import essentia

    essentia.log.infoActive = essentia.log.warningActive = False
    from essentia.standard import MusicExtractor

    MusicExtractor(**options)(str(path))


PEERS = {
    "librosa": ("the nine librosa calls", nine_calls),
    "essentia": ("MusicExtractor, 10 ms hop", partial(music_extractor, **PAPER_FRAMES)),
    "mir39": ("MusicExtractor, defaults", music_extractor),
}
_PEER_SCRIPT = """
import librosa; f = librosa.feature; y = librosa.load('{path}')[0]
for call in (f.mfcc, f.spectral_centroid, f.spectral_bandwidth, f.spectral_rolloff, f.spectral_flatness,
             f.spectral_contrast, f.tonnetz, f.chroma_stft, f.tempo): call(y=y)
"""


def cpu_seconds(call: Callable[[], object], repeats: int) -> float:
    """The least processor time of several calls."""
    timings = []
    for _ in range(repeats):
        began = time.process_time()
        call()
        timings.append(time.process_time() - began)
    return min(timings)


def make_inputs(folder: Path) -> dict[str, Path]:
    """Stereo files of 15 s and 10 min, joined from film clips."""
    clips = sorted((data_folder() / "soundtracks" / "audio").glob("*.mp3"))[:45]
    (folder / "list.txt").write_text("".join(f"file '{clip}'\n" for clip in clips))
    inputs = {}
    for length, seconds in (("15 s", 15), ("10 min", 600)):
        for kind in ("mp3", "wav"):
            inputs[f"{length} {kind}"] = path = folder / f"{seconds}.{kind}"
            joined = ["-f", "concat", "-safe", "0", "-i", folder / "list.txt", "-t", str(seconds), "-ac", "2"]
            subprocess.run(["ffmpeg", "-v", "fatal", *joined, "-compression_level", "9", path], check=True)
    return inputs


def in_python(inputs: dict[str, Path]) -> None:
    """Calls in a warm process."""
    rows = []
    for name, (peer, call) in PEERS.items():
        for label, path in inputs.items():
            repeats = 4 if label.startswith("15 s") else 1
            ours = cpu_seconds(partial(muemo_cli.extract_audio, [path], sets=name, jobs=1), repeats)
            theirs = cpu_seconds(partial(call, path), repeats)
            rows.append([name, label, ours, peer, theirs, f"{theirs / ours:.1f}x"])
    header = ["set", "input", "muemo, s", "peer", "peer, s", "speed"]
    print_table("The papers' feature sets from Python (processor time, decoding included)", header, rows)


def in_shell(inputs: dict[str, Path]) -> None:
    """Whole processes, imports included."""
    short, long = inputs["15 s mp3"], inputs["10 min wav"]
    scripts = {"librosa": _PEER_SCRIPT.format(path=short)}
    for name, options in (("essentia", PAPER_FRAMES), ("mir39", {})):
        scripts[name] = f"import essentia.standard as e; e.MusicExtractor(**{options})('{short}')"
    rows = []
    for name in ("mir12", "mir39", "librosa", "essentia"):
        line = f"{MUEMO} extract-audio --set {name} --jobs 1 --quiet"
        ours = command_cost(f"{line} {short}", one_core=True)
        theirs = command_cost(f'{sys.executable} -c "{scripts[name]}"', one_core=True).cpu if name in scripts else ""
        whole, windowed = (command_cost(f"{line} {long} {option}").megabytes for option in ("", "--window 30"))
        rows.append([name, ours.cpu, theirs, round(ours.megabytes), round(whole), round(windowed)])
    header = ["set", "15 s mp3, s", "peer, s", "15 s, MB", "10 min, MB", "10 min with --window 30, MB"]
    print_table("The papers' feature sets from the shell (processor time, start-up included)", header, rows)


def main() -> None:
    """Print both tables."""
    with tempfile.TemporaryDirectory() as name:
        inputs = make_inputs(Path(name))
        in_python(inputs)
        in_shell(inputs)


if __name__ == "__main__":
    main()
