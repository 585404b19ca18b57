"""How closely `extract-physio` agrees with monitors, marked breaths, published means and planted values."""

import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import muemo_cli
from benchmarks.harness import data_folder, print_table
from benchmarks.physio_signals import DISTURBANCES, DRIFTS, RHYTHMS, disturbed, drift, heart
from muemo_cli.arrays import Array
from muemo_cli.features.physio.breathing import Breathing
from muemo_cli.features.physio.features import BANDS
from muemo_cli.features.physio.heart import Heart
from muemo_cli.tables.columns import numbers

RATE, WINDOW = 125, 30
COLUMNS = {"ppg": "PLETH", "ecg": "II", "respiration": "RESP"}


def windowed_rate(events: Array, windows: int) -> Array:
    """Events a minute in each window, from the first to the last in it."""
    groups = (events[(events >= start) & (events < start + WINDOW)] for start in range(0, windows * WINDOW, WINDOW))
    return np.array([60 * (len(own) - 1) / np.ptp(own) if len(own) > 1 else np.nan for own in groups])


def bidmc(data: Path) -> Iterator[tuple[Path, dict[str, Array]]]:
    """Each recording's path, and its reference rates in each window by role."""
    for path in sorted((data / "bidmc").glob("*_Signals.csv*")):
        monitor, breaths = (
            muemo_cli.read_table(str(path).replace("Signals", name)) for name in ("Numerics", "Breaths")
        )
        beats = np.nanmean(numbers(monitor, "HR")[: 16 * WINDOW].reshape(16, WINDOW), axis=1)
        marked = [windowed_rate(numbers(breaths, name) / RATE, 16) for name in breaths.column_names]
        yield path, {"ppg": beats, "ecg": beats, "respiration": np.nanmean(marked, axis=0)}


def bidmc_errors(data: Path, role: str) -> Array:
    """The command's absolute error in each window; NaN where it gave no value."""
    name, errors = "physio_respiration_rate" if role == "respiration" else "physio_heart_rate", []
    for path, reference in bidmc(data):
        table = muemo_cli.extract_physio(path, channels={role: COLUMNS[role]}, window=WINDOW)
        errors.append(np.abs(numbers(table, name) - reference[role]))
    return np.concatenate(errors)


def ours(samples: Array, role: str) -> Array:
    """Our rate in each window of a signal."""
    band, starts = BANDS[role], range(0, len(samples) // RATE - WINDOW + 1, WINDOW)
    if role == "respiration":
        signal, name = Breathing(samples, RATE, band), "respiration_rate"
    else:
        signal, name = Heart(samples, RATE, band, ecg=role == "ecg"), "heart_rate"  # type: ignore[assignment]
    return np.array([signal.read((start, start + WINDOW)).values.get(name, np.nan) for start in starts])


def neurokit(samples: Array, role: str) -> Array:
    """The same from the peaks that NeuroKit2's default cleaning and detection give."""
    import neurokit2

    kind = "rsp" if role == "respiration" else role
    clean = getattr(neurokit2, f"{kind}_clean")(samples, sampling_rate=RATE)
    found = getattr(neurokit2, f"{kind}_peaks")(
        clean, sampling_rate=RATE, **{"correct_artifacts": True} if kind == "ecg" else {}
    )
    peaks = found[1]["ECG_R_Peaks" if kind == "ecg" else f"{kind.upper()}_Peaks"]
    return windowed_rate(np.asarray(peaks) / RATE, len(samples) // RATE // WINDOW)


def facial_emg(data: Path, columns: tuple[int, int]) -> dict[str, float]:
    """Agreement with the authors' log ratios of the EMG from 2 to 4 s after each event to that of the 2 s before it.

    For each muscle: r over the events, and the largest difference between the conditions' event-locked averages.
    """
    folder = data / "facial-emg"
    measure = partial(
        muemo_cli.extract_physio,
        sorted(folder.glob("*.txt.gz")),
        rate=100,
        channels={"zygomaticus": columns[0], "corrugator": columns[1]},
        trigger="Angry=6,Happy=7,Neutral=8",
        edge="falling",
        duration=4,
        window=2,
        baseline=2,
        jobs=1,
    )
    events = [row for row in measure().to_pylist() if row["start"] == 2]
    locked = {(row["target"], row["condition"], row["time"]): row for row in measure(event_locked=True).to_pylist()}
    seen: Counter[tuple[int, str]] = Counter()
    keys = []
    for row in events:
        seen[person := (int(row["participant"][:2]), row["id"])] += 1
        keys.append((person[0], seen[person], person[1]))
    results = {"events": float(len(events))}
    for muscle, name in (("zygomaticus", "Zygomatic"), ("corrugator", "Corrugator")):
        rows = (tuple(row.values()) for row in muemo_cli.read_table(folder / f"{name}EventData.csv.gz").to_pylist())
        theirs, target = {row[:3]: row[3] for row in rows}, f"physio_{muscle}_log_change"
        results[f"{muscle} r"] = np.corrcoef([row[target] for row in events], [theirs[key] for key in keys])[0, 1]
        results[f"{muscle} averages"] = max(
            abs(locked[target, face, 3.0]["mean"] - np.mean([theirs[key] for key in keys if key[2] == face]))
            for face in ("Angry", "Happy", "Neutral")
        )
    return results


def wrist(data: Path) -> list[object]:
    """Heart rate from the wrist against the device's own beat intervals, where those cover 40% of a record."""
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(data / "hku956" / "signals.zip") as packed:
        packed.extractall(folder)
        pattern = "{participant}/{signal}/{trial}_{id}.csv"
        rows = muemo_cli.extract_physio(folder, pattern=pattern, rate="ppg=64,eda=4", jobs=1).to_pylist()
        errors = []
        for row in rows:
            own = Path(row["path"].replace("BVP", "IBI"))
            intervals = np.array(own.read_text().split() if own.exists() else [], dtype=float)
            if intervals.sum() > 0.4 * len(Path(row["path"]).read_text().split()) / 64:
                errors.append(abs((row["physio_heart_rate"] or np.nan) - 60 / intervals.mean()))
    return [len(rows), sum(row["physio_heart_rate"] is None for row in rows), len(errors), float(np.nanmean(errors))]


def dead_share(kind: str, role: str, seconds: int, rng: np.random.Generator) -> float:
    """The share of 40 windows that are null, in recordings of this length from a sensor that only drifts."""
    rates = [ours(drift(kind, role, seconds, RATE, rng), role) for _ in range(40 * WINDOW // seconds)]
    return float(np.isnan(rates).mean())


def cell(cases: list[tuple[Array, Array]], role: str) -> str:
    """Our mean absolute error, with the number of windows left null, and then NeuroKit2's."""
    texts = []
    for method in (ours, neurokit):
        errors = np.concatenate([np.abs(method(samples, role) - truth) for samples, truth in cases])
        texts.append(f"{np.nanmean(errors):.2f}" + f" ({np.isnan(errors).sum()} null)" * int(np.isnan(errors).any()))
    return " / ".join(texts)


def main() -> None:
    warnings.simplefilter("ignore")
    data, rng = data_folder(), np.random.default_rng(1)
    errors = {role: bidmc_errors(data, role) for role in COLUMNS}
    rows: list[list[object]] = [
        [role, len(own), np.isnan(own).sum(), float(np.nanmean(own))] for role, own in errors.items()
    ]
    print_table("BIDMC through the command, 30 s windows", ["signal", "windows", "null", "mean absolute error"], rows)
    recordings = [(muemo_cli.read_table(path), reference) for path, reference in bidmc(data)]
    rows = [[kind] for kind in DISTURBANCES]
    for row in rows:
        for role, name in COLUMNS.items():
            cases = [
                (disturbed(numbers(table, name), RATE, role, str(row[0]), rng), own[role]) for table, own in recordings
            ]
            row.append(cell(cases, role))
    print_table("BIDMC with disturbances: muemo / NeuroKit2", ["disturbance", *COLUMNS], rows)
    rows = []
    for rhythm in RHYTHMS:
        hearts = [heart(rhythm, 4 * WINDOW, RATE, rng) for _ in range(8)]
        pulses, ecgs = ([(one[at], windowed_rate(one[0], 4)) for one in hearts] for at in (1, 2))
        rows.append([rhythm, cell(pulses, "ppg"), cell(ecgs, "ecg")])
    print_table("Simulated rhythms: muemo / NeuroKit2", ["rhythm", "ppg", "ecg"], rows)
    cases = [(role, seconds) for role in COLUMNS for seconds in (60, 600)]
    rows = [[kind, *(dead_share(kind, *case, rng) for case in cases)] for kind in DRIFTS]
    print_table(
        "Dead sensors: windows left null", ["drift", *(f"{role}, {seconds} s" for role, seconds in cases)], rows
    )
    print_table("HKU956 wrist pulse", ["records", "null", "compared", "mean absolute error"], [wrist(data)])
    agreement = {"raw": facial_emg(data, (2, 3)), "processed": facial_emg(data, (4, 5))}
    rows = [[name, *own.values()] for name, own in agreement.items()]
    print_table("Facial EMG: agreement with the authors' means", ["columns", *agreement["raw"]], rows)


if __name__ == "__main__":
    main()
