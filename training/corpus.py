"""The rated music, measured in several versions each."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import muemo_cli.features.audio
from muemo_cli.arrays import Array
from muemo_cli.batch.executor import executor
from muemo_cli.features.audio.clip import Clip, Unmeasurable
from muemo_cli.features.audio.emotion.analysis import RATE
from muemo_cli.features.audio.sets.emotion import SET
from muemo_cli.features.audio.tape import open_tape
from muemo_cli.film.emotions import RATINGS
from muemo_cli.tables.columns import matrix, numbers
from muemo_cli.tables.read import read_table
from training import alter

VERSIONS = 4
FELT = (
    "amazement",
    "solemnity",
    "tenderness",
    "nostalgia",
    "calmness",
    "power",
    "joyful_activation",
    "tension",
    "sadness",
)


@dataclass(frozen=True)
class Corpus:
    """Clips with their labels."""

    paths: list[Path]
    x: Array
    """Clips by `VERSIONS` by features. The first version is the clip as it is."""
    y: Array
    groups: Array
    folds: Array


def film(data: Path) -> Corpus:
    """Soundtracks (Eerola & Vuoskoski 2011), with the eight `RATINGS`, grouped by album."""
    table = read_table(data / "soundtracks/ratings.csv")
    paths = [data / f"soundtracks/audio/{name}.mp3" for name in table["id"].to_pylist()]
    albums = np.unique(table["album"].to_pylist(), return_inverse=True)[1]
    folds = numbers(table, "fold").astype(int)
    return Corpus(paths, measured(_versions, paths), matrix(table, list(RATINGS)), albums, folds)


def emotify(data: Path) -> Corpus:
    """Emotify (Aljanaki et al. 2016), with the share of listeners who felt each of `FELT`.

    It names no artists, but an album's tracks have neighbouring numbers, so runs of ten tracks make a group.
    """
    table = read_table(data / "emotify/raters.csv")
    paths = sorted((data / "emotify/audio").glob("*.opus"), key=lambda path: int(path.stem))
    tracks, answers = np.array(table["track id"].to_pylist(), dtype=int), matrix(table, FELT)
    shares = np.array([answers[tracks == int(path.stem)].mean(axis=0) for path in paths])
    groups = np.arange(len(paths)) // 10
    return Corpus(paths, measured(_versions, paths), shares, 1000 + groups, 1 + groups % 5)


def samples_of(path: Path, seconds: float = 40) -> Array:
    """The start of a recording, at `RATE`."""
    with open_tape(path) as tape:
        return Clip(tape.read(0, seconds), tape.rate).at(RATE)


def features_of(clips: Iterable[Array]) -> Array:
    """The `emotion` set for each clip, with NaN for one that cannot be measured."""
    rows = []
    for samples in clips:
        try:
            rows.append(SET.measure(Clip(samples.astype(np.float32), RATE)))
        except Unmeasurable:
            rows.append(np.full(len(SET.features), np.nan))
    return np.array(rows)


def measured(measure: Callable[[np.random.Generator, Any], Array], items: Sequence[Any]) -> Array:
    """`measure(rng, item)` of each item, on all cores. Results stay in build/ until their code changes."""
    audio = Path(muemo_cli.features.audio.__file__).parent
    makers = [Path(__file__).with_name(name) for name in ("alter.py", "corpus.py", "guard.py", "sounds.py")]
    code = [*sorted((audio / "emotion").glob("*.py")), audio / "sets/emotion.py", *makers]
    key = hashlib.sha256(b"".join(map(Path.read_bytes, code)))
    key.update(repr((measure.__name__, items)).encode())
    kept = Path(__file__).parent.parent / f"build/training/{key.hexdigest()[:16]}.npy"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with executor() as run:
            np.save(kept, np.array(list(run(_seeded, list(enumerate(items)), shared=measure))))
    return np.load(kept)


def _seeded(measure: Callable[[np.random.Generator, Any], Array], numbered: tuple[int, Any]) -> Array:
    return measure(np.random.default_rng(numbered[0]), numbered[1])


def _versions(rng: np.random.Generator, path: Path) -> Array:
    """Film clips go through Opus too, so that the codec cannot tell the model which collection a clip is from."""
    samples = samples_of(path)
    seconds = min(18, 0.75 * len(samples) / RATE)
    coded = alter.cropped(samples, 18, rng) if path.suffix == ".opus" else alter.through_opus(samples)
    shifted = [
        alter.equalised(alter.transposed(alter.cropped(samples, seconds, rng), step), rng) for step in (-0.8, 0.8)
    ]
    return features_of([samples, coded, *shifted])
