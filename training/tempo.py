"""Fitting the network that picks a recording's tempo among the candidates: `python -m training.tempo DATA`."""

import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from muemo_cli.arrays import Array
from muemo_cli.features.audio import tempo
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.emotion.analysis import FRAME_RATE, PIECE_SECONDS, analyse
from training.tempo_music import drum_loops, played, recorded, written_tempo

TOLERANCE = 0.04
FOLDS = 4
NETWORKS, UNITS = 3, 24
"""Several small networks are fitted and added up, which is steadier than one large one."""


class Example(NamedTuple):
    """A piece of known tempo."""

    source: str
    fold: int
    bpm: float
    curves: Array


def examples(data: Path) -> Iterator[Example]:
    """Rendered scores, recordings with the tempo of their MIDI arrangements, and drum loops."""

    def example(source: str, number: int, bpm: float, clip: Clip) -> Example:
        return Example(source, number % FOLDS, bpm, tempo.onset_curves(analyse(clip)))

    for number, path in enumerate(sorted((data / "vgmidi-traces/midi").glob("*.mid"))):
        yield example("vgmidi-traces", number, written_tempo(path), played(path))
    for number, path in enumerate(sorted((data / "multimodal/songs").glob("*.mid"))):
        yield example("multimodal scores", number, written_tempo(path), played(path))
        yield example("multimodal songs", number, written_tempo(path, np.inf), recorded(path.with_suffix(".opus")))
    for number, (_, bpm, clip) in enumerate(drum_loops(seed=0, tempos=70, slowest=56, fastest=190)):
        yield example("drum loops", number, bpm, clip)


def excerpts(example: Example, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The candidates of random excerpts, and which are right. Pieces are also played up to 16% faster or slower."""
    loop = example.source == "drum loops"
    for _ in range(2 if loop else 12):
        length = round(rng.uniform(4 if loop else 8, 1.5 * PIECE_SECONDS) * FRAME_RATE)
        curves = example.curves[:, rng.integers(max(1, example.curves.shape[1] - length)) :][:, :length]
        speed, frames = 1 if loop else np.exp(rng.uniform(-0.15, 0.15)), np.arange(curves.shape[1])
        curves = np.array([np.interp(np.arange(0, frames[-1], speed), frames, curve) for curve in curves])
        bpm, inputs = tempo.candidates(tempo.evidence(curves))
        if (right := np.abs(bpm / (speed * example.bpm) - 1) < TOLERANCE).any():
            yield inputs, right


def fit(rows: Sequence[tuple[int, Array, Array]]) -> dict[str, Array]:
    """The weights that `tempo.choose` takes, from rows of a fold, candidates and which are right."""
    inputs, right = np.vstack([row[1] for row in rows]), np.concatenate([row[2] for row in rows])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        networks = [
            MLPClassifier([UNITS], alpha=0.01, learning_rate_init=0.003, max_iter=40, random_state=seed).fit(
                inputs.astype(np.float32), right
            )
            for seed in range(NETWORKS)
        ]
    return {
        "hidden": np.hstack([network.coefs_[0] for network in networks]),
        "bias": np.hstack([network.intercepts_[0] for network in networks]),
        "output": np.hstack([network.coefs_[1][:, 0] for network in networks]),
    }


def held_out(pieces: Sequence[Example], rows: Sequence[tuple[int, Array, Array]]) -> dict[str, str]:
    """For each source, how many pieces a network that has not heard them gets right."""
    right: Counter[str] = Counter()
    for fold in range(FOLDS):
        network = fit([row for row in rows if row[0] != fold])
        for piece in (piece for piece in pieces if piece.fold == fold):
            found = tempo.choose(tempo.candidates(tempo.evidence(piece.curves)), network)
            right[piece.source] += abs(found / piece.bpm - 1) < TOLERANCE
    return {source: f"{right[source]} of {count}" for source, count in Counter(one.source for one in pieces).items()}


def main(data: Path) -> None:
    """Print the cross-validated accuracy, and write the network that is fitted to everything."""
    rng, pieces = np.random.default_rng(0), list(examples(data))
    rows = [(piece.fold, *row) for piece in pieces for row in excerpts(piece, rng)]
    for source, score in held_out(pieces, rows).items():
        print(f"{source}: {score} within {TOLERANCE:.0%}, held out")
    np.savez(tempo.NETWORK, allow_pickle=False, **fit(rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
