"""Sounds without ratings that show what is music and what is not."""

import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import RATE
from training import alter, dialogue, sounds
from training.corpus import corpora
from training.recordings import features_of, measured, samples_of

_GENERATED = {
    "music": {"plain_tune": 100, "drums": 120},
    "speech": {"prompts": 100, "spoken_words": 120, "synthetic_speech": 60},
    "other": {"stamp_effects": 150, "noise": 130, "tone": 200},
}
_LENGTHS = ((8, 22), (3, 7), (1, 3.5))


class Examples(NamedTuple):
    """Sounds of one kind."""

    name: str
    kind: str
    """`music`, `speech` or `other`."""
    x: Array
    """Sounds by versions by features."""
    folds: Array


def examples(data: Path) -> Iterator[Examples]:
    """All of them. The first version of a file in `speech` or `effects` is the file as it is."""
    rated = corpora(data)
    paths = [path for corpus in rated.values() for path in corpus.paths]
    folds = np.concatenate([corpus.folds for corpus in rated.values()])
    yield Examples("excerpts", "music", measured("excerpts", _short_excerpts, paths), folds)
    voices = rated["nhs"]
    yield Examples("singing", "music", measured("singing", _in_other_voices, voices.paths), voices.folds)
    songs = sorted(data.glob("multimodal/songs/*.opus"))
    yield _unfolded("songs", "music", measured("songs", _recording, songs))
    pianos = [(data / "emopia/midis.zip", number) for number in range(0, 1000, 16)]
    yield _unfolded("piano", "music", measured("piano", _piano, pianos))
    for name, kind, measure in (("speech", "speech", _as_it_is), ("effects", "other", _in_other_voices)):
        files = dialogue.files(data, name)
        yield Examples(name, kind, measured(name, measure, files), np.array(list(map(dialogue.fold_of, files))))
    for name, kind in (("scenes", "speech"), ("ambience", "other")):
        folds = 1 + np.arange(200) % 5
        yield Examples(name, kind, measured(name, _scene, [(data, fold, kind) for fold in folds.tolist()]), folds)
    for kind, counts in _GENERATED.items():
        for name, count in counts.items():
            yield _unfolded(name, kind, measured(name, _generated, [name] * count))


def _unfolded(name: str, kind: str, x: Array) -> Examples:
    return Examples(name, kind, x, 1 + np.arange(len(x)) % 5)


def _excerpts(samples: Array, rng: np.random.Generator, lengths: Any = _LENGTHS) -> Array:
    """Features of a long, a short and a very short stretch, some of them dulled, in a room or over hiss."""
    clips = []
    for shortest, longest in lengths:
        clip = alter.levelled(alter.cropped(samples, rng.uniform(shortest, longest), rng))
        clip = alter.recorded_elsewhere(clip, rng)
        if rng.random() < 0.3:
            clip = dialogue.over(clip, sounds.noise(rng, len(clip) / RATE + 0.2), rng.uniform(-50, -16))
        clips.append(clip)
    return features_of(clips)


def _recording(rng: np.random.Generator, path: Path) -> Array:
    return _excerpts(samples_of(path), rng)


def _short_excerpts(rng: np.random.Generator, path: Path) -> Array:
    return _excerpts(samples_of(path), rng, _LENGTHS[1:])


def _as_it_is(rng: np.random.Generator, path: Path) -> Array:
    altered = alter.transposed(samples_of(path), rng.uniform(-3, 3))
    return np.vstack([features_of([samples_of(path)]), _excerpts(altered, rng, _LENGTHS[:1])])


def _in_other_voices(rng: np.random.Generator, path: Path) -> Array:
    shifted = (alter.transposed(samples_of(path), rng.uniform(-5, 5)) for _ in range(6))
    return np.vstack([features_of([samples_of(path)]), *(_excerpts(one, rng, _LENGTHS[:2]) for one in shifted)])


def _scene(rng: np.random.Generator, item: tuple[Path, int, str]) -> Array:
    """Effects in turn, or speech with or without them."""
    data, fold, kind = item
    background = dialogue.effects(data, fold, rng, 22)
    if kind == "other":
        return _excerpts(background, rng)
    voices = dialogue.speech(data, fold, rng, 22)
    return _excerpts(dialogue.over(background, voices, rng.uniform(0, 25)) if rng.random() < 0.5 else voices, rng)


def _generated(rng: np.random.Generator, kind: str) -> Array:
    return _excerpts(getattr(sounds, kind)(rng, rng.uniform(5, 20)), rng)


def _piano(rng: np.random.Generator, member: tuple[Path, int]) -> Array:
    with zipfile.ZipFile(member[0]) as archive, tempfile.TemporaryDirectory() as folder:
        name = sorted(name for name in archive.namelist() if name.endswith(".mid"))[member[1]]
        return _excerpts(samples_of(Path(archive.extract(name, folder)), 15), rng)
