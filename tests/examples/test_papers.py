"""Each paper's script runs on the simulated data folder, and finds what was planted there."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
PAPERS = ["ciborowski-2021", "eerola-2011", "vempala-russo-2018", "wang-2022", "xu-2021"]


@pytest.fixture(scope="session")
def simulated(fixtures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated data")
    subprocess.run([sys.executable, fixtures / "make_data.py", folder], check=True)
    return folder


@pytest.fixture
def run(shell, simulated, tmp_path):
    """Runs a paper's script, checks that it drew `figures`, and returns a reader of its tables."""

    def rows(name, **wanted):
        with (tmp_path / "the results" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]

    def script(paper, figures):
        shell(f"QUICK=1 '{EXAMPLES / paper}.sh' '{simulated}' 'the results'")
        drawn = {path.stem: path.read_bytes()[:4] for path in (tmp_path / "the results").glob("*.png")}
        drawn.pop("zh-words", None)  # Drawn only where a Chinese font is installed.
        assert drawn == dict.fromkeys(figures.split(), b"\x89PNG")
        return rows

    return script


def value(rows, column):
    (row,) = rows
    return float(row[column])


@pytest.mark.parametrize("paper", PAPERS)
def test_a_script_says_how_to_call_it(shell, paper):
    assert "DATA OUT" in shell(f"'{EXAMPLES / paper}.sh'", code=2).stderr


def test_eerola(run):
    rows = run("eerola-2011", "transfer importance")
    sets = {"film", "classical", "rock", "electronic", "pop"}
    for table in ("transfer", "transfer-nine"):
        for scale in ("happy", "sad", "tender", "tension"):
            pairs = {(row["train"], row["test"]) for row in rows(table, kind="set", target=scale)}
            assert pairs == {(train, test) for train in sets for test in sets}
    carried = [
        float(row["r"]) for row in rows("transfer", kind="set", train="film") if row["test"] != "film" and row["r"]
    ]
    assert sum(carried) / len(carried) > 0.2
    assert {row["source"] for row in rows("importance")} == sets


def test_wang(run):
    pytest.importorskip("essentia")
    rows = run("wang-2022", "learners grid-nested valence-curve energy-curve valence-families energy-families")
    assert len({row["learner"] for row in rows("learners")}) == 5
    inflated, nested = rows("grid-no-refit"), rows("grid-nested")
    assert len(inflated) == len(nested) == len(rows("grid-no-refit", inflated="true")) == 8
    assert "inflated" not in nested[0]
    assert sum(float(row["r2"]) for row in inflated) > sum(float(row["r2"]) for row in nested)
    assert len(rows("energy-curve", chosen="true")) == 1


def test_xu(run):
    rows = run("xu-2021", "en-words zh-correlations scores features")
    for language in ("zh", "en"):
        assert {row["group"] for row in rows(f"{language}-words")} == {"happy", "angry", "sad", "relaxed"}
        assert value(rows(f"{language}-correlations", target="valence", feature="lyrics_negemo"), "r") < -0.5
    assert {row["features"] for row in rows("scores")} == {"audio", "lyrics", "both"}
    assert value(rows("scores", learner="forest", features="lyrics", target="valence"), "r2") > 0.3


def test_vempala_russo(run):
    rows = run("vempala-russo-2018", "correlations scores felt-new-listeners")
    assert value(rows("correlations", target="arousal", feature="physio_heart_rate_change"), "r") > 0.8
    assert value(rows("correlations", target="valence", feature="physio_corrugator_change"), "r") < -0.8
    committee = rows("committee-regression", target="arousal")
    assert value(committee, "share_of_audio") + value(committee, "share_of_physio") == pytest.approx(1)
    assert {row["n"] for row in rows("felt-new-listeners")} == {"30"}


def test_ciborowski(run):
    rows = run("ciborowski-2021", "moods pairs colours scores top-three")
    assert (len(rows("moods")), len(rows("pairs")), len(rows("colours"))) == (19, 171, 81)
    kernel = rows("scores", learner="kernel")
    assert value(kernel, "cosine") > value(kernel, "cosine_baseline") + 0.1
    assert [row["id"] for row in rows("top-three")] == ["001", "002", "003", "004"]
