"""Teaching the bundled model to tell music from speech, noise and test tones."""

import tempfile
import zipfile
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from muemo_cli.arrays import Array
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.emotion.analysis import RATE
from muemo_cli.features.audio.extractor import Cutting
from muemo_cli.learn.music_guard import MusicGuard
from muemo_cli.learn.scaler import AsinhScaler
from muemo_cli.tables.rows import Source
from training import alter, sounds
from training.corpus import Corpus, features_of, measured, samples_of

_OTHER = {"recorded_speech": 300, "synthetic_speech": 120, "noise": 160, "tone": 220}
_LENGTHS = ((8, 22), (3, 7), (1, 3.5))


def examples(data: Path, rated: list[Corpus]) -> tuple[Array, Array, Array]:
    """Features, what each row is of, and which rows are versions of one sound."""
    files = [path for corpus in rated for path in corpus.paths] + sorted(data.glob("multimodal/songs/*.opus"))
    pianos = [(data / "emopia/midis.zip", number) for number in range(0, 1000, 16)]
    parts = [("music", corpus.x) for corpus in rated] + [("music", measured(_recording, files))]
    parts += [("piano", measured(_piano, pianos)), ("plain_tune", measured(_generated, ["plain_tune"] * 150))]
    parts += [(kind, measured(_generated, [kind] * count)) for kind, count in _OTHER.items()]
    # Numbers restart for the recordings, so that a rated clip has one number in both of its parts.
    firsts = [0, len(rated[0].x), 0, *range(1000, 100_000, 1000)]
    x = np.concatenate([rows.reshape(-1, rows.shape[2]) for _, rows in parts])
    kinds = np.concatenate([np.full(rows.shape[:2], kind).ravel() for kind, rows in parts])
    groups = np.concatenate(
        [
            np.repeat(first + np.arange(len(rows)), rows.shape[1])
            for first, (_, rows) in zip(firsts, parts, strict=False)
        ]
    )
    usable = np.isfinite(x).any(axis=1)
    return x[usable], kinds[usable], groups[usable]


def is_other(kinds: Array) -> Array:
    """Which rows are not music."""
    return np.isin(kinds, list(_OTHER))


def fit_guard(x: Array, kinds: Array) -> MusicGuard:
    """The guard, from `examples`."""
    scaler = AsinhScaler.fit(x)
    network = MLPClassifier((64,), alpha=0.3, max_iter=300, tol=1e-3, random_state=0)
    network.fit(scaler.transform(x), is_other(kinds))
    (hidden, output), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
    return MusicGuard(scaler, hidden, hidden_bias, output[:, 0], float(output_bias[0]))


def _excerpts(samples: Array, rng: np.random.Generator) -> Array:
    """Features of a long, a short and a very short stretch, some of them dulled, in a room or over hiss."""
    clips = []
    for shortest, longest in _LENGTHS:
        clip = alter.cropped(samples, rng.uniform(shortest, longest), rng)
        clip = (0.1 * clip / (clip.std() or 1)).astype(np.float32)
        if rng.random() < 0.5:
            clip = alter.equalised(clip, rng, 5)
        if rng.random() < 0.3:
            clip = alter.in_a_room(clip, rng)
        if rng.random() < 0.3:
            hiss = sounds.noise(rng, len(clip) / RATE + 0.2)[: len(clip)]
            clip = clip + hiss * (clip.std() / hiss.std() * 10 ** rng.uniform(-2.5, -0.8))
        if rng.random() < 0.2:
            rate = int(rng.choice([8000, 11_025, 16_000]))
            clip = Clip(Clip(clip, RATE).at(rate), rate).at(RATE)
        clips.append(clip)
    return features_of(clips)


def _recording(rng: np.random.Generator, path: Path) -> Array:
    return _excerpts(samples_of(path), rng)


def _generated(rng: np.random.Generator, kind: str) -> Array:
    return _excerpts(getattr(sounds, kind)(rng, rng.uniform(5, 20)), rng)


def _piano(rng: np.random.Generator, member: tuple[Path, int]) -> Array:
    with zipfile.ZipFile(member[0]) as archive, tempfile.TemporaryDirectory() as folder:
        name = sorted(name for name in archive.namelist() if name.endswith(".mid"))[member[1]]
        with Cutting().open(Source(name, Path(archive.extract(name, folder)), "midi")) as tape:
            return _excerpts(Clip(tape.read(0, 15), tape.rate).at(RATE), rng)
