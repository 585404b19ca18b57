"""`extract-physio` beside NeuroKit2, on a two-hour recording in each format, and with --event-locked."""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import edfio
import numpy as np
import pyarrow as pa
from pyarrow import csv

import muemo_cli
from benchmarks.harness import MUEMO, best_seconds, command_cost, data_folder, print_table
from benchmarks.physio_accuracy import RATE, ours
from benchmarks.physio_signals import heart, write_acq

NEUROKIT = """
import sys
import neurokit2, pandas
for path in sys.argv[1:]:
    table = pandas.read_csv(path, skipinitialspace=True)
    neurokit2.ppg_process(table["PLETH"], sampling_rate=125)
    neurokit2.rsp_process(table["RESP"], sampling_rate=125)
"""


def beside_neurokit(folder: Path) -> None:
    import neurokit2
    import pandas

    paths = sorted((data_folder() / "bidmc").glob("*_Signals.csv*"))
    (script := folder / "peer.py").write_text(NEUROKIT)

    def read() -> list:
        return [pandas.read_csv(path, skipinitialspace=True) for path in paths]

    def theirs(tables: list) -> None:
        for table in tables:
            neurokit2.ppg_process(table["PLETH"], sampling_rate=RATE)
            neurokit2.rsp_process(table["RESP"], sampling_rate=RATE)

    tables = read()
    signals = [
        (table[name].to_numpy(), role) for table in tables for name, role in (("PLETH", "ppg"), ("RESP", "respiration"))
    ]
    arrays = (
        best_seconds(lambda: [ours(*signal) for signal in signals]),
        best_seconds(lambda: theirs(tables), repeats=2),
    )
    files = best_seconds(lambda: muemo_cli.extract_physio(paths, channels="ppg=PLETH", window=30, jobs=1))
    peer = arrays[1] + best_seconds(read)
    rows = [
        [f"Python, {len(paths)} recordings in memory", *arrays, arrays[1] / arrays[0], "", ""],
        [f"Python, {len(paths)} files", files, peer, peer / files, "", ""],
    ]
    for own in (paths[:1], paths):
        names = " ".join(f"'{path}'" for path in own)
        mine = command_cost(
            f"{MUEMO} extract-physio {names} --channel ppg=PLETH --window 30 -j1", repeats=3, one_core=True
        )
        other = command_cost(f"{sys.executable} {script} {names}", one_core=True)
        rows.append(
            [
                f"shell, {len(own)} of the files",
                mine.wall,
                other.wall,
                other.wall / mine.wall,
                mine.megabytes,
                other.megabytes,
            ]
        )
    header = ["input", "muemo s", "NeuroKit2 s", "times faster", "muemo MB", "NeuroKit2 MB"]
    print_table("Pulse and respiration, 8 minutes each at 125 Hz, one core", header, rows)


def two_hours(folder: Path) -> None:
    rate, rng = 2000, np.random.default_rng(0)
    time = np.arange(600 * rate) / rate
    ten_minutes = {
        "PPG": heart("sinus", 600, rate, rng)[1],
        "RSP": np.sin(np.pi * time / 2) + 0.02 * rng.standard_normal(len(time)),
        "EDA": 5 + np.sin(np.pi * time / 30) + 0.002 * rng.standard_normal(len(time)),
        "Zygomaticus": 0.01 * rng.standard_normal(len(time)),
        "Corrugator": 0.01 * rng.standard_normal(len(time)),
    }
    channels = {name: np.tile(samples.astype(np.float32), 12) for name, samples in ten_minutes.items()}
    write_acq(folder / "long.acq", channels, rate)
    edfio.Edf([edfio.EdfSignal(samples, rate, label=name) for name, samples in channels.items()]).write(
        folder / "long.edf"
    )
    text = pa.table({name: samples.round(5) for name, samples in ten_minutes.items()})
    csv.write_csv(text, folder / "long.csv")
    body = (folder / "long.csv").read_bytes().partition(b"\n")[2]
    with (folder / "long.csv").open("ab") as file:
        file.writelines([body] * 11)
    rows = []
    for path in sorted(folder.glob("long.*")):
        cost = command_cost(f"{MUEMO} extract-physio {path} --rate {rate} --window 30", one_core=True)
        rows.append([path.suffix, round(path.stat().st_size / 2**20), cost.wall, cost.cpu, round(cost.megabytes)])
    print_table("Two hours, five channels, 2 kHz", ["format", "file MB", "seconds", "CPU seconds", "peak MB"], rows)


def event_locked(folder: Path) -> None:
    """Recordings of ten minutes at 100 Hz, with 30 events in each."""
    rng, time = np.random.default_rng(0), np.arange(60_000) / 100
    signals = {"PPG": heart("sinus", 600, 100, rng)[1], "EDA": 5 + np.sin(time / 9), "Zyg": rng.normal(0, 0.01, 60_000)}
    table = pa.table({name: samples.round(4) for name, samples in signals.items()})
    table = table.append_column("Code", pa.array((time % 20 > 10) * (1 + time // 20 % 3)))
    options = {"rate": 100, "trigger": "Code", "duration": 6, "baseline": 2, "jobs": 1}
    flags, rows = " ".join(f"--{name} {value}" for name, value in options.items()), []
    for people in (6, 60):
        (study := folder / f"study{people}").mkdir()
        for person in range(people):
            csv.write_csv(table, study / f"p{person}.csv")
        cost = command_cost(f"{MUEMO} extract-physio {study} {flags} --event-locked", one_core=True)
        inside = best_seconds(partial(muemo_cli.extract_physio, study, event_locked=True, **options), repeats=1)
        rows.append([people, cost.wall, inside, round(cost.megabytes)])
    print_table("Event-locked averages, one core", ["participants", "shell s", "Python s", "peak MB"], rows)


def main() -> None:
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        beside_neurokit(Path(folder))
        two_hours(Path(folder))
        event_locked(Path(folder))


if __name__ == "__main__":
    main()
