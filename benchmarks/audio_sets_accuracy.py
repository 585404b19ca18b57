"""How closely the papers' feature sets match MIRtoolbox, librosa and Essentia."""

import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import audio_sets_references as references
from benchmarks.harness import data_folder, print_table


def main() -> None:
    """Print the parity of every column, which docs/audio-sets.md sums up."""
    rows = []
    for name, (ours, theirs) in references.mirtoolbox_pairs(data_folder()).items():
        rows.append([f"`{name}`", f"{np.corrcoef(ours, theirs)[0, 1]:.3f}", f"{np.median(ours / theirs):.2f}"])
    print_table("Against MIRtoolbox", ["column", "r", "median ratio"], rows)

    paths = sorted((data_folder() / "soundtracks" / "audio").glob("*.mp3"))[3::7]
    clips = [references.read_clip(path) for path in paths]
    expected = {"librosa": [references.librosa_values(clip.at(22050)) for clip in clips], "essentia": []}
    with tempfile.TemporaryDirectory() as folder:
        for clip in clips:
            soundfile.write(Path(folder, "clip.wav"), clip.at(44100), 44100, "FLOAT")
            expected["essentia"].append(references.essentia_values(Path(folder, "clip.wav")))
    rows = []
    for name, theirs in expected.items():
        errors = references.errors([references.measured(name, clip) for clip in clips], theirs)
        worst = max(errors, key=errors.get)
        rows.append([name, len(clips), len(errors), sum(one > 1e-3 for one in errors.values()), errors[worst], worst])
    header = ["set", "clips", "columns compared", "over 1e-3", "largest error / spread", "in"]
    print_table("Against the libraries", header, rows)


if __name__ == "__main__":
    main()
