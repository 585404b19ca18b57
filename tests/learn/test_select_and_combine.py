"""`select`, its conditions, and the logic of `merge`."""

import contextlib
import random

import pyarrow as pa
import pytest

from muemo_cli import MuemoError, UsageError, reduce, select
from muemo_cli.tables.combine import combine
from muemo_cli.tables.where import parse_condition

SONGS = pa.table(
    {
        "id": ["1", "2", "10", "4"],
        "genre": ["Pop", "rock and roll", None, "R&B"],
        "Mean rating": [1.5, 4.0, 7.0, None],
        "live": [True, False, True, False],
        "audio_a": [1, 2, 3, 4],
        "lyrics_b": [1, 2, 3, 4],
    }
)


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("genre=pop", "1"),
        ("genre == 'rock and roll'", "2"),
        ("genre != pop", "2 4"),
        ('genre in (pop, "R&B")', "1 4"),
        ("genre not in pop,'R&B'", "2"),
        ("genre ~ r*", "2 4"),
        ("genre is null", "10"),
        ("mean rating>=4", "2 10"),
        ("id > 3", "10 4"),
        ("live = true and not (audio_a < 2 or genre is not null)", "10"),
        ("audio_a=1 | audio_a=2 & live=false", "1 2"),
        (["audio_a > 1", "audio_a <= 2e0"], "2"),
    ],
)
def test_conditions(where, ids):
    assert select(SONGS, where=where)["id"].to_pylist() == ids.split()


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("gnere=pop", "Did you mean 'genre'"),
        ("genre=jazz", "no row meets"),
        ("audio_a > high", "holds numbers"),
        ("genre = 'pop", "cannot read"),
        ("__import__('os')", "cannot read"),
        ("(" * 1000, "nested"),
    ],
)
def test_bad_conditions(where, message):
    with pytest.raises(MuemoError, match=message):
        select(SONGS, where=where)


def test_any_condition_is_answered_or_refused_and_logic_is_pythons():
    chance = random.Random(0)
    words = [*SONGS.column_names, *"=<>~(),'!&", "and", "or", "not", "in", "is", "null", "1", "1e999", "[", "é"]
    for _ in range(3000):
        with contextlib.suppress(MuemoError):
            assert len(parse_condition(" ".join(chance.choices(words, k=chance.randint(0, 5))))(SONGS)) == 4

    def expression(depth):
        if not depth:
            return f"audio_a {chance.choice(['<', '>=', '==', '!='])} {chance.randint(1, 4)}"
        return chance.choice(["{} and {}", "{} or {}", "not {}", "({} or {})"]).format(
            *(expression(depth - 1) for _ in "ab")
        )

    for text in (expression(3) for _ in range(100)):
        assert parse_condition(text)(SONGS).to_pylist() == [eval(text, row) for row in SONGS.to_pylist()]


def test_columns():
    chosen = select(SONGS, features="audio_*", drop="live", rename="Mean rating=valence,genre=style")
    assert chosen.column_names == ["id", "style", "valence", "audio_a"]
    with pytest.raises(MuemoError, match="two columns"):
        select(SONGS, rename="genre=live")
    with pytest.raises(UsageError, match="old=new"):
        select(SONGS, rename="genre")
    with pytest.raises(MuemoError, match="rename before reducing"):
        select(reduce(SONGS, scale="minmax"), rename="audio_a=audio_b")


def merged(*tables, stack=False):
    tables = [table if isinstance(table, pa.Table) else pa.table(table) for table in tables]
    return combine(tables, names=[f"sets/{name}.csv" for name in "abcd"[: len(tables)]], stack=stack).to_pydict()


def test_like_tables_are_stacked_and_unlike_ones_joined():
    assert merged(
        {"id": ["002"], "audio_a": [2]},
        {"id": ["001", "001"], "participant": ["p", "q"], "physio_b": [5, 6]},
        {"id": ["001"], "audio_a": [1.5]},
        {"filename": ["1.mp3", "3.mp3"], "valence": [7, 9]},
    ) == {
        "id": ["001", "001", "002", "3.mp3"],
        "participant": ["p", "q", None, None],
        "audio_a": [1.5, 1.5, 2, None],
        "physio_b": [5, 6, None, None],
        "valence": [7, 7, None, 9],
    }


def test_a_repeated_row_is_kept_once_and_a_rerun_mends_a_failure():
    first = {"id": ["a", "b"], "audio_a": [1.0, None], "error": [None, "cut off"]}
    second = {"id": ["a", "b"], "audio_a": [1.0, 2.0], "error": [None, None]}
    assert merged(first, second) == second
    with pytest.raises(MuemoError, match=r"both have the id 'a'.*--stack"):
        merged(first, second | {"audio_a": [3.0, 2.0]})


def test_pooled_data_sets_keep_their_ids_apart():
    assert merged({"id": ["1"], "album": [4]}, {"id": ["1"], "album": ["x"], "valence": [2]}, stack=True) == {
        "id": ["a/1", "b/1"],
        "source": ["a", "b"],
        "album": ["4", "x"],
        "valence": [None, 2],
    }


def test_recipes_that_cannot_be_one_are_refused(study):
    reduced = reduce(study(), method="filter-correlation", keep=2)
    for other, stack in ((study(), True), (study(), False), (reduce(study(), method="pca"), False)):
        with pytest.raises(MuemoError, match="merge first, then reduce"):
            merged(reduced, other, stack=stack)
