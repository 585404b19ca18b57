"""Local workers: how many, and what a bad file costs."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from toy_extractor import extract, scaled, threads

from muemo_cli import MuemoError, read_table
from muemo_cli.batch import machine
from muemo_cli.batch.executor import executor, pooled
from muemo_cli.batch.machine import THREAD_VARIABLES, cgroup_quotas, usable_cores


def test_the_table_is_the_same_whatever_the_number_of_workers(toys):
    toys.make(30, n04="fail", n09="extra=b", n20="extra=a")
    one = extract("in", jobs=1)
    assert one["midi_1"].to_pylist() == [None if index == 4 else index / 2 for index in range(30)]
    assert one.column_names == ["id", "midi_0", "midi_1", "midi_b", "midi_a", "path", "error", "notes"]
    assert extract("in", jobs=3).equals(one, check_metadata=True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_or_a_hang_costs_one_row(toys, shell, jobs):
    toys.make(8, n01="crash", n03="hold", n07="exit")
    shell(f"ulimit -c 0; toy in -j {jobs} --timeout 1.5 -o out.csv", code=3)
    table = read_table("out.csv")
    assert table["midi_0"].to_pylist() == [0, None, 2, None, 4, 5, 6, None]
    crashed, late, left = filter(None, table["error"].to_pylist())
    assert "Segmentation fault" in crashed and "timed out after 1.5 s" in late and "exit code 7" in left


def test_small_inputs_go_in_groups_and_a_bad_one_costs_only_its_own_row(toys):
    toys.make(14, n05="fail", n09="exit")
    table = extract("in", together=True, jobs=1, output="out.parquet")
    assert table["midi_0"].to_pylist() == [None if index in (5, 9) else index for index in range(14)]
    assert table["notes"].to_pylist() == ["one of 4"] * 4 + [None] * 8 + ["one of 2"] * 2
    assert table["error"].drop_null().to_pylist() == [
        "told to fail",
        "it crashed its worker process twice (exit code 7)",
    ]
    Path("in/01.toy").write_text("100")
    toys.reads()
    assert extract("in", together=True, output="out.parquet", resume=True)["midi_0"][1].as_py() == 100
    assert toys.reads() == ["01"]


def test_a_new_interpreter_does_not_run_the_callers_script_again(shell, tmp_path):
    (tmp_path / "unguarded.py").write_text(
        "from muemo_cli.batch.pool import Pool\n"
        "print('started', flush=True)\n"
        "print(list(Pool(lambda item: 2 * item, 1, fresh=True).outcomes([21])))\n"
    )
    assert shell(f"{sys.executable} unguarded.py").stdout == "started\n[(0, 42)]\n"


def test_windows_gets_no_more_workers_than_it_can_wait_for(monkeypatch):
    monkeypatch.setattr(machine, "cgroup_quotas", list)
    monkeypatch.setattr(machine, "os", SimpleNamespace(cpu_count=lambda: 128, environ={}))
    assert usable_cores() == 128
    monkeypatch.setattr(machine, "sys", SimpleNamespace(platform="win32"))
    assert usable_cores() == 61


def test_a_worker_killed_from_outside_costs_nothing(toys):
    toys.make(4, n01="hold")
    job = toys.start("in", "-j1", "-o", "out.csv")
    toys.until(lambda: "01" in toys.readers())
    os.kill(toys.readers()["01"], 9)
    open("go", "w").close()
    assert job.wait() == 0
    assert read_table("out.csv")["midi_0"].to_pylist() == [0, 1, 2, 3]


def test_a_file_that_vanishes_gets_its_row(toys):
    toys.make(3, n00="remove=in/01.toy")
    assert extract("in", jobs=1)["error"].to_pylist() == [None, "No such file or directory", None]


@pytest.mark.parametrize("jobs", [1, 3])
def test_the_executor_keeps_order_and_raises_errors_in_turn(jobs):
    with executor(jobs) as run:
        assert list(run(scaled, range(50), 3)) == list(range(0, 150, 3))
        assert list(run(scaled, [], 3)) == []
        results = run(scaled, [1, "raise", 2], 5)
        assert next(results) == 5
        with pytest.raises(MuemoError, match="told to fail"):
            next(results)


@pytest.mark.parametrize("jobs", [1, 2])
def test_every_call_has_one_blas_thread(jobs, monkeypatch):
    from threadpoolctl import threadpool_limits

    monkeypatch.setenv(THREAD_VARIABLES[0], "2")
    with threadpool_limits(2), executor(jobs) as run:
        assert all(found <= {1} for found in run(threads, range(2)))


def test_work_may_start_workers_of_its_own():
    def inner(item):
        with executor(2) as run:
            return sum(run(scaled, range(4), item))

    assert dict(pooled(inner, [1, 2], 2)) == {0: 6, 1: 12}


def test_slurm_limits_the_cores_but_never_raises_them(monkeypatch):
    monkeypatch.delenv("SLURM_CPUS_PER_TASK", raising=False)
    free = usable_cores()
    for value, expected in (("1", 1), ("9999", free), ("", free)):
        monkeypatch.setenv("SLURM_CPUS_PER_TASK", value)
        assert usable_cores() == expected


def test_cgroup_quotas_of_both_versions(tmp_path):
    files = {
        "member": "4:memory:/m\n2:cpu,cpuacct:/old\n0::/job/step\n",
        "job/step/cpu.max": "max 100000\n",
        "job/cpu.max": "250000 100000\n",
        "cpu,cpuacct/old/cpu.cfs_quota_us": "400000\n",
        "cpu,cpuacct/old/cpu.cfs_period_us": "100000\n",
        "cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
        "cpu,cpuacct/cpu.cfs_period_us": "100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_quotas(tmp_path / "member", tmp_path)) == [4, 3]


LOOK_AROUND = """
import os, signal, sys, numpy, pyarrow
def state():
    finders = [one for one in sys.meta_path if one.__module__.startswith("muemo")]
    return finders, sys.modules["__main__"], dict(os.environ), signal.getsignal(signal.SIGTERM)
before = state()
import muemo_cli
noise = numpy.random.default_rng(0).uniform(-0.3, 0.3, (2, 44100))
assert muemo_cli.predict([(samples, 22050) for samples in noise], jobs=2)["error"].null_count == 2
assert state() == before
import pandas
print("as it was")
"""


def test_the_callers_process_is_left_as_it_was(shell):
    assert shell(f"{sys.executable} -", stdin=LOOK_AROUND.encode()).stdout == "as it was\n"
