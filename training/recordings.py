"""Reading and measuring sounds for training, on all cores."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.batch.executor import executor
from muemo_cli.features.audio.clip import Clip, Unmeasurable
from muemo_cli.features.audio.emotion.analysis import RATE
from muemo_cli.features.audio.sets.emotion import SET
from muemo_cli.features.audio.tape import open_tape, play_tape

KEPT = Path(__file__).parent.parent / "build/training"
"""Measurements stay here, by name. `make model` clears them."""


@lru_cache(maxsize=500)
def samples_of(path: Path, seconds: float = 40) -> Array:
    """The start of a recording or of a MIDI file's sound, at `RATE`. Callers must not change it."""
    if path.suffix == ".g722":  # telephone speech with no header, which muemo does not read
        with av.open(str(path), format="g722") as file:
            return Clip(np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)]) / 2**15, 16_000).at(RATE)
    with (play_tape if path.suffix == ".mid" else open_tape)(path) as tape:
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


def measured(name: str, measure: Callable[[np.random.Generator, Any], Array], items: Sequence[Any]) -> Array:
    """`measure(rng, item)` of each item, with a seed for each item and `name`."""
    kept = KEPT / f"{name}.npy"
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        with executor() as run:
            np.save(kept, np.array(list(run(_seeded, list(enumerate(items)), shared=(name, measure))), np.float32))
    return np.load(kept)


def _seeded(task: tuple[str, Callable[[np.random.Generator, Any], Array]], numbered: tuple[int, Any]) -> Array:
    name, measure = task
    return measure(np.random.default_rng([numbered[0], *name.encode()]), numbered[1])
