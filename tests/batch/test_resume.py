"""Saved progress: interruptions, changes, full disks and rivals."""

import os
import random
import signal
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from toy_extractor import extract

from muemo_cli import MuemoError, UsageError, read_table, write_table
from muemo_cli.batch.fingerprint import fingerprint
from muemo_cli.batch.journal import Journal, pack
from muemo_cli.tables.files import progress_header
from muemo_cli.tables.rows import Rows

SAVED = Path(".out.parquet.progress")


def resumed(**options):
    return extract("in", output="out.parquet", **{"resume": True} | options)


@pytest.mark.parametrize(
    ("number", "whole_group", "code"),
    [
        (signal.SIGKILL, False, -9),
        (signal.SIGTERM, False, 143),
        (signal.SIGTERM, True, 143),
        (signal.SIGINT, True, 130),
    ],
)
def test_a_stopped_run_leaves_no_output_or_workers_and_resumes_to_the_same_table(toys, number, whole_group, code):
    toys.make(12, n06="hold", n07="hold")
    job = toys.start("in", "-j2", "-o", "out.parquet")
    toys.until(lambda: {"06", "07"} <= toys.readers().keys() and SAVED.read_bytes().count(b"{}") >= 6)
    (os.killpg if whole_group else os.kill)(job.pid, number)
    said = job.communicate()[1].decode()
    assert job.returncode == code
    assert said == ("" if code < 0 else "muemo: stopped with 6 of 12 files saved; add --resume to go on\n")
    toys.gone(toys.readers().values())
    assert not Path("out.parquet").exists()
    toys.reads()
    Path("go").touch()
    table = resumed()
    assert toys.reads() == [f"{index:02}" for index in range(6, 12)]
    assert table.equals(extract("in"), check_metadata=True)


def test_resume_does_only_what_is_new_or_changed(toys):
    toys.make(6)
    resumed(resume=False)
    toys.reads()
    resumed()
    assert toys.reads() == []
    was = os.stat("in/01.toy")
    Path("in/01.toy").write_text("100")
    os.utime("in/01.toy", ns=(was.st_atime_ns, was.st_mtime_ns))
    Path("in/02.toy").write_text("9 ")
    os.utime("in/02.toy", ns=(0, 1))
    Path("in/03.toy").unlink()
    Path("in/new.toy").write_text("7")
    table = resumed()
    assert toys.reads() == ["01", "02", "new"]
    assert table["midi_0"].to_pylist() == [0, 100, 9, 4, 5, 7]


@pytest.mark.parametrize("change", [{"gain": 2.0}, {"width": 3}, {"resume": False}])
def test_other_settings_or_a_fresh_start_read_everything_again(toys, change):
    toys.make(3)
    resumed()
    size = SAVED.stat().st_size
    toys.reads()
    for _ in range(4):
        resumed(**change)
        assert SAVED.stat().st_size < 2.5 * size
    assert set(toys.reads()) == {"00", "01", "02"}


def test_failures_are_kept_until_asked_for(toys):
    toys.make(3, n01="fail")
    resumed()
    toys.reads()
    Path("go").touch()
    assert resumed()["error"].to_pylist() == [None, "told to fail", None]
    assert resumed(resume=False, retry_failed=True)["midi_0"].to_pylist() == [0, 1, 2]
    assert toys.reads() == ["01"]


def test_a_run_that_finds_the_disk_away_keeps_the_saved_results(toys):
    toys.make(3)
    listed = sorted(Path("in").iterdir())
    extract(listed, output="out.parquet")
    os.rename("in", "away")
    assert extract(listed, output="out.parquet", resume=True)["error"].null_count == 0
    os.rename("away", "in")
    toys.reads()
    assert extract(listed, output="out.parquet", resume=True)["midi_0"].to_pylist() == [0, 1, 2]
    assert toys.reads() == []


def test_an_output_that_an_unfinished_run_was_to_replace_says_so(toys, caplog):
    toys.make(3)
    Path("parts").mkdir()
    options = {"shard": "1/1", "output": "parts/1.parquet", "resume": True}
    write_table(extract("in", **options), "parts/1.parquet")
    extract("in", **options)
    assert read_table("parts").num_rows == 3
    Path("in/01.toy").write_text("100")
    unwritten = extract("in", **options)
    assert read_table("parts/1.parquet").num_rows == 3
    assert "has not finished" in caplog.text
    with pytest.raises(MuemoError, match="from an earlier run"):
        read_table("parts")
    write_table(unwritten, "parts/1.parquet")
    assert read_table("parts")["midi_0"].to_pylist() == [0, 100, 2]


def test_resume_needs_an_output_and_one_file_leaves_nothing_behind(toys):
    toys.make(1)
    with pytest.raises(UsageError, match="need -o"):
        extract("in", resume=True)
    resumed(resume=False)
    assert not SAVED.exists()


def test_a_second_job_on_one_output_is_refused_and_the_first_finishes(toys, shell):
    toys.make(4, n02="hold")
    first = toys.start("in", "-j1", "-o", "out.parquet")
    toys.until(lambda: "02" in toys.readers())
    assert "another muemo job is writing" in shell("toy in/00.toy --gain 5 -o ./out.parquet", code=1).stderr
    Path("go").touch()
    assert first.wait() == 0
    assert read_table("out.parquet")["midi_0"].to_pylist() == [0, 1, 2, 3]


@pytest.mark.parametrize(("width", "said"), [(600, "cannot save results"), (100, "cannot write out.parquet")])
def test_the_old_output_survives_a_full_disk(toys, shell, width, said):
    toys.make(8)
    Path("out.parquet").write_text("old")
    assert said in shell(f"ulimit -f 20; toy in --width {width} -o out.parquet", code=1).stderr
    assert Path("out.parquet").read_text() == "old"
    assert not list(Path().glob(".*.tmp"))
    toys.reads()
    assert resumed(width=width)["midi_0"].to_pylist() == list(range(8))
    assert len(toys.reads()) < 8


@pytest.mark.parametrize("seed", range(40))
def test_a_damaged_journal_gives_back_only_whole_results(seed):
    chance, file = random.Random(seed), BytesIO()
    journal, ends = Journal(file, "memory"), []
    for index in range(8):
        rows = Rows(["a", f"b{index % 3}"], np.full((index, 2), index), {"notes": ["é"] * index})
        journal.add(bytes([index]) * 16, pack(rows))
        ends.append(len(file.getvalue()))
    data, at = bytearray(file.getvalue()), chance.randrange(len(progress_header()), ends[-1])
    data[at:] = chance.choice([b"", bytes([data[at] ^ 0x55]) + data[at + 1 :]])
    file = BytesIO(data)
    Journal(file, "memory").add(b"z" * 16, pack(Rows(["a", "b2"], np.ones((1, 2)))))
    journal = Journal(file, "memory")
    assert journal.rows(b"z" * 16).names == ("a", "b2")
    for index, end in enumerate(ends):
        assert journal.has(bytes([index]) * 16) == (end <= at)
        if end <= at:
            rows = journal.rows(bytes([index]) * 16)
            assert (rows.values.tolist(), rows.fields) == ([[index] * 2] * index, {"notes": ["é"] * index})


def test_fingerprints_follow_contents_not_order_or_identity(tmp_path):
    word = "word"
    assert fingerprint(({"a": 1, "b": 2}, {8, 0}, [word, word])) == fingerprint(
        ({"b": 2, "a": 1}, {0, 8}, [word, "".join(word)])
    )
    (path := tmp_path / "words.dic").write_text("glad")
    before = fingerprint([path])
    path.write_text("glum")
    assert fingerprint([path]) != before
