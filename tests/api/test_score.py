"""`score`: any predictions against labels."""

import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from muemo_cli import MuemoError, UsageError, crossval, score, write_table

RANDOM = np.random.default_rng(0)
TRUE, NOISE = RANDOM.normal(4, 1, 60), RANDOM.normal(0, 0.5, 60)
IDS, GENRES = [f"{n:03}" for n in range(60)], np.repeat(["pop", "film"], 30)
LABELS = pa.table({"id": IDS, "valence_mean": TRUE, "arousal": -TRUE, "genre": GENRES, "album": np.arange(60) // 3})


def test_columns_are_paired_by_name_and_rows_by_id():
    said = pa.table({"filename": [f"{n}.wav" for n in range(60)], "valence": TRUE + NOISE, "energy": NOISE - TRUE})
    valence, arousal = score(said.take(np.arange(60)[::-1]), labels=LABELS).to_pylist()
    assert (valence["target"], arousal["target"], valence["n"]) == ("valence_mean", "arousal", 60)
    expected = [metrics.r2_score(TRUE, TRUE + NOISE), np.abs(NOISE).mean()]
    assert [valence["r2"], arousal["mae"]] == pytest.approx(expected)


def test_by_gives_each_part_its_own_scores():
    said = pa.table({"id": IDS, "guess": TRUE + NOISE})
    rows = score(said, labels=LABELS, target="valence", predicted="guess", by="Genre", permutations=19).to_pylist()
    assert [(row["genre"], row["n"]) for row in rows] == [("all", 60), ("film", 30), ("pop", 30)]
    assert rows[2]["r2"] == pytest.approx(metrics.r2_score(TRUE[:30], (TRUE + NOISE)[:30]))
    assert rows[0]["p_permutation"] == 0.05


def test_classes_however_they_are_spelt_or_as_probabilities():
    guessed = np.where(np.arange(60) < 20, "POP ", "film")
    probabilities = {"genre_p_pop": (guessed != "film") * 0.8, "genre_p_film": np.full(60, 0.5)}
    for said in ({"genre": guessed}, probabilities):
        (row,) = score(pa.table({"id": IDS} | said), labels=LABELS, target="genre").to_pylist()
        assert row["accuracy"] == pytest.approx(5 / 6)
    with pytest.raises(MuemoError, match="same words"):
        score(pa.table({"id": IDS, "genre": ["Q1"] * 60}), labels=LABELS)


@pytest.mark.parametrize("options", [{"target": "valence", "repeats": 2}, {"target": "genre"}, {"target": "share_*"}])
def test_out_of_fold_predictions_get_the_scores_and_intervals_of_crossval(options):
    shares = {"share_a": TRUE, "share_b": 8 - TRUE}
    table = pa.table({"id": IDS, "audio_a": TRUE + NOISE, "audio_b": NOISE**2} | shares)
    options = options | {"labels": LABELS, "learner": "ridge", "by": None}
    (expected,) = crossval(table, **options).to_pylist()
    assert score(crossval(table, **options, result="predictions")).to_pylist() == [pytest.approx(expected)]


def test_crossval_by():
    table = pa.table({"id": IDS, "audio_a": TRUE + NOISE})
    rows = crossval(table, labels=LABELS, target="arousal", learner="ridge", by="genre").to_pylist()
    assert [(row["genre"], row["n"]) for row in rows] == [("all", 60), ("film", 30), ("pop", 30)]
    assert rows[0]["rmse"] ** 2 == pytest.approx((rows[1]["rmse"] ** 2 + rows[2]["rmse"] ** 2) / 2)


def test_another_scale_is_pointed_out(caplog):
    score(pa.table({"id": IDS, "valence": TRUE / 10}), labels=LABELS)
    assert "if their scales differ" in caplog.text


def test_what_cannot_be_scored():
    said = pa.table({"id": IDS, "activation": TRUE})
    with pytest.raises(MuemoError, match=r"--predicted.*activation"):
        score(said, labels=LABELS)
    with pytest.raises(UsageError, match="--labels"):
        score(said)


def test_the_pipe(shell, tmp_path):
    table = pa.table({"id": IDS, "audio_a": TRUE + NOISE, "audio_b": NOISE**2})
    for name, rows in (("old", table.slice(0, 30)), ("all", table), ("y", LABELS)):
        write_table(rows, tmp_path / f"{name}.csv")
    shell("muemo train old.csv --labels y.csv --target valence --learner linear -o m.muemo")
    done = shell("muemo predict all.csv --model m.muemo | muemo score --labels y.csv")
    (row,) = csv.DictReader(io.StringIO(done.stdout))
    assert (row["n"], float(row["r"]) > 0.7) == ("30", True)
