"""Speed and memory of the papers' feature sets, beside librosa and Essentia's MusicExtractor."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache, partial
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
    "mir12": ("MusicExtractor, defaults", music_extractor),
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


def joined_clips(path: Path, seconds: int) -> Path:
    """A stereo file of film clips, end to end."""
    clips = sorted((data_folder() / "soundtracks" / "audio").glob("*.mp3"))
    listing = path.with_suffix(".txt")
    listing.write_text("".join(f"file '{clip}'\n" for clip in clips))
    joined = ["-f", "concat", "-safe", "0", "-i", listing, "-t", str(seconds), "-ac", "2"]
    subprocess.run(["ffmpeg", "-v", "fatal", *joined, "-compression_level", "9", path], check=True)
    return path


def in_python(inputs: dict[str, Path]) -> None:
    """Calls in a warm process."""
    rows, peer_seconds = [], cache(lambda call, path, repeats: cpu_seconds(partial(call, path), repeats))
    for name, (peer, call) in PEERS.items():
        for label, path in inputs.items():
            repeats = 3 if label.startswith("15 s") else 1
            ours = cpu_seconds(partial(muemo_cli.extract_audio, [path], sets=name, jobs=1), repeats)
            theirs = peer_seconds(call, path, repeats)
            rows.append([name, label, ours, peer, theirs, f"{theirs / ours:.1f}x"])
    header = ["set", "input", "muemo, s", "peer", "peer, s", "speed"]
    print_table("The papers' feature sets from Python (processor time, decoding included)", header, rows)


def in_shell(short: Path, long: Path, minutes: int) -> None:
    """Whole processes, imports included. A first run is one that finds no compiled code."""
    scripts = {"librosa": _PEER_SCRIPT.format(path=short)}
    for name, options in (("essentia", PAPER_FRAMES), ("mir12", {}), ("mir39", {})):
        scripts[name] = f"import essentia.standard as e; e.MusicExtractor(**{options})('{short}')"
    rows = []
    for name, script in scripts.items():
        ours = f"NUMBA_CACHE_DIR={short.parent}/{name} {MUEMO} extract-audio --set {name} --jobs 1 --quiet"
        theirs = f'NUMBA_CACHE_DIR={short.parent}/{name}-peer {sys.executable} -c "{script}"'
        times = [command_cost(line, one_core=True).cpu for line in 2 * [f"{ours} {short}", theirs]]
        whole = command_cost(f"{ours} {long}", one_core=True)
        rows.append([name, *times, whole.cpu, round(whole.megabytes)])
    header = ["set", "first run, s", "peer, s", "later run, s", "peer, s", f"{minutes} min, s", f"{minutes} min, MB"]
    print_table("The papers' feature sets from the shell (processor time; a 15 s mp3, and a long WAV)", header, rows)


def main(minutes: int = 10) -> None:
    """Print both tables. `python -m benchmarks.audio_sets 30` makes the long file half an hour."""
    with tempfile.TemporaryDirectory() as name:
        inputs = {f"{seconds} s mp3": joined_clips(Path(name, f"{seconds}.mp3"), seconds) for seconds in (15, 150)}
        in_python(inputs)
        in_shell(inputs["15 s mp3"], joined_clips(Path(name, "long.wav"), 60 * minutes), minutes)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
