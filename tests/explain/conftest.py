"""A made-up study whose causes are known."""

import numpy as np
import pyarrow as pa
import pytest


@pytest.fixture(scope="session")
def planted():
    """Valence is 2 `audio_tempo` + `physio_pulse`. Arousal is `audio_level` in pop, and `physio_pulse` in folk."""
    random, rows = np.random.default_rng(0), 160
    names = [
        "audio_tempo",
        "audio_level",
        *(f"audio_mfcc{number}" for number in range(4)),
        "physio_pulse",
        "physio_skin",
    ]
    x = dict(zip(names, random.normal(size=(len(names), rows)), strict=True))
    genre = np.array(["pop", "folk"])[np.arange(rows) % 2]
    labels = {
        "valence": 2 * x["audio_tempo"] + x["physio_pulse"] + 0.3 * random.normal(size=rows),
        "arousal": np.where(genre == "pop", x["audio_level"], x["physio_pulse"]) + 0.1 * random.normal(size=rows),
        "mood": np.array(["sad", "calm", "happy"])[np.digitize(x["audio_tempo"], [-0.5, 0.5])],
    }
    return pa.table({"id": [f"{row:03}" for row in range(rows)], "genre": genre} | x | labels)
