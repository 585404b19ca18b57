"""Simulated signals and a small simulated study."""

import numpy as np
import pytest

from benchmarks.physio_signals import heart
from fixtures.make_study import make_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    make_study(folder, participants=3, excerpts=4, heard=4)
    return folder


@pytest.fixture
def body():
    """Two minutes at 250 Hz: 72 beats and 15 breaths a minute, 5 µS, and 0.01 mV of muscle noise."""
    rng, time = np.random.default_rng(0), np.arange(120 * 250) / 250
    beat = time * 1.2 % 1
    pulse = np.exp(-0.5 * ((beat - 0.22) / 0.07) ** 2) + 0.45 * np.exp(-0.5 * ((beat - 0.48) / 0.14) ** 2)
    noise = rng.standard_normal((4, len(time)))
    return {
        "PPG": pulse + 0.01 * noise[0],
        "RSP": np.sin(np.pi * time / 2) + 0.01 * noise[1],
        "EDA": 5 + 0.002 * noise[2],
        "Zygomaticus": 0.01 * noise[3],
    }


@pytest.fixture
def ecg():
    """The beat times and ECG of two minutes at 250 Hz."""
    return heart("sinus", 120, 250, np.random.default_rng(0))[::2]


@pytest.fixture
def save(tmp_path):
    """Writes columns as CSV, and returns the path."""

    def write(columns, name="p01.csv", *, header=True):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        values, names = np.column_stack(list(columns.values())), ",".join(columns) * header
        np.savetxt(path, values, fmt="%.6f", delimiter=",", header=names, comments="")
        return path

    return write
