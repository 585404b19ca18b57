"""Speech and effects, alone and over music. Each actor and each effect belongs to one fold, as each album does."""

from functools import cache
from pathlib import Path

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import RATE
from training import alter, sounds


def fold_of(path: Path) -> int:
    """The fold of a file in `speech`, by its actor, or in `effects`, by the recording that it was cut from."""
    parts = path.stem.split("-")
    return 1 + int(parts[0] if path.parent.name == "speech" else parts[-2]) % 5


@cache
def files(data: Path, name: str, fold: int | None = None) -> list[Path]:
    """The files of `speech` or `effects`, or those of one fold."""
    return [path for path in sorted((data / name).glob("*.opus")) if fold in (None, fold_of(path))]


def speech(data: Path, fold: int, rng: np.random.Generator, seconds: float) -> Array:
    """Acted sentences, prompts or spoken words, in some room."""
    kind = rng.random()
    if kind < 0.55:
        acted = sounds.in_turn(files(data, "speech", fold), rng, 1.2 * seconds)
        voice = alter.transposed(acted, rng.uniform(-2.5, 2.5)) if rng.random() < 0.6 else acted
    else:
        voice = (sounds.prompts if kind < 0.78 else sounds.spoken_words)(rng, seconds)
    return np.resize(alter.recorded_elsewhere(voice, rng), round(seconds * RATE))


def effects(data: Path, fold: int, rng: np.random.Generator, seconds: float) -> Array:
    """One to three everyday sounds, in turn."""
    chosen = list(rng.choice(files(data, "effects", fold), rng.integers(1, 4)))
    return np.resize(alter.recorded_elsewhere(sounds.in_turn(chosen, rng, seconds), rng), round(seconds * RATE))


def over(music: Array, other: Array, decibels: float) -> Array:
    """A mix in which `other` is `decibels` louder than the music, by RMS level over the whole."""
    return alter.levelled(music) + alter.levelled(np.resize(other, len(music)), decibels)


def acted(data: Path, fold: int, rng: np.random.Generator, seconds: float) -> Array:
    """Sentences by the actors of one fold, as they were recorded: the speech of the tests."""
    return sounds.in_turn(files(data, "speech", fold), rng, seconds)
