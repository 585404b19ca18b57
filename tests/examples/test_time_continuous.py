"""The time-continuous study runs on made-up pieces, whose arousal follows their loudness."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pretty_midi

SCRIPT = Path(__file__).resolve().parents[2] / "examples/time-continuous.sh"


def test_it_follows_a_planted_swell(shell, tmp_path):
    folder, random, lines = tmp_path / "data/vgmidi-traces", np.random.default_rng(0), ["id,rater,time,valence,arousal"]
    (folder / "midi").mkdir(parents=True)
    for piece in range(10):
        times = np.arange(0, 30, 0.5)
        height, loudness = np.sin(times / random.uniform(3, 6, (2, 1)) + random.uniform(0, 6, (2, 1)))
        score, piano = pretty_midi.PrettyMIDI(), pretty_midi.Instrument(0)
        for time, pitch, velocity in zip(times, 64 + 12 * height, 70 + 40 * loudness, strict=True):
            piano.notes.append(pretty_midi.Note(int(velocity), int(pitch), time, time + 0.5))
        score.instruments.append(piano)
        score.write(str(folder / f"midi/{piece}.mid"))
        for rater in "ab":
            rated = np.array([height, loudness]) + random.normal(0, 0.1, (2, len(times)))
            lines += [f"{piece},{rater},{time + 2},{v:.2f},{a:.2f}" for time, v, a in zip(times, *rated, strict=True)]
    (folder / "traces.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    shell(f"'{SCRIPT}' data out")
    scores, piece = (list(csv.DictReader((tmp_path / "out" / name).open())) for name in ("scores.csv", "piece.csv"))
    assert [float(row["r_within"]) > 0.8 for row in scores] == [True, True]
    assert [float(row["end"]) for row in piece] == list(range(4, 31))
    assert (tmp_path / "out/piece.png").read_bytes()[:4] == b"\x89PNG"
