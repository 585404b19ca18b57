"""`classify-film --timeline`: where its boundaries fall on reels of known clips, and its cost on a 5.1 film."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
import soxr

from benchmarks.harness import MUEMO, command_cost, data_folder, print_table
from muemo_cli import read_table
from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import RATE
from muemo_cli.features.audio.tape import Tape
from muemo_cli.film.emotions import RATINGS, shares
from muemo_cli.film.judge import Judge
from muemo_cli.film.timeline import passages
from muemo_cli.tables.columns import numbers
from training.bundled import fold_models
from training.corpus import samples_of

NEAR = 4.0
CONTRAST = 0.5
"""Neighbours contrast if this much of the shares that listeners' ratings give them differs."""
FILM_RATE, LOOP_SECONDS, LOOPS = 48_000, 240, 30


def contrasting_order(rated: Array, rng: np.random.Generator) -> list[int]:
    """A random order of rows of shares in which neighbours contrast. A few rows may be left over."""
    left = rng.permutation(len(rated)).tolist()
    order = [left.pop()]
    while fitting := [row for row in left if np.abs(rated[row] - rated[order[-1]]).sum() / 2 >= CONTRAST]:
        order.append(fitting[0])
        left.remove(fitting[0])
    return order


def reel(clips: Sequence[Array], *, blended: bool) -> tuple[Array, Array]:
    """The clips end to end, and the times of the joins.

    `blended` hides the joins: each clip loses its first and last second, where it fades, gets the same level as the
    others, and is crossfaded with the next for a second.
    """
    overlap = RATE * blended
    if blended:
        rise = np.sin(np.linspace(0, np.pi / 2, RATE, dtype=np.float32))
        clips = [clip[RATE:-RATE] * (0.05 / clip.std()) for clip in clips]
        clips = [np.concatenate([clip[:RATE] * rise, clip[RATE:-RATE], clip[-RATE:] * rise[::-1]]) for clip in clips]
    starts = np.cumsum([0, *(len(clip) - overlap for clip in clips)])
    samples = np.zeros(starts[-1] + overlap, np.float32)
    for start, clip in zip(starts, clips, strict=False):
        samples[start : start + len(clip)] += clip
    return samples, (starts[1:-1] + overlap / 2) / RATE


def fold_reels(data: Path, seed: int) -> Iterator[tuple[bool, Array, Array, Judge]]:
    """Each fold's clips as a plain and a blended reel, with the joins and a model that has not heard them."""
    table = read_table(data / "soundtracks/ratings.csv")
    rated = shares({name: numbers(table, name) for name in RATINGS})
    folds, rng = numbers(table, "fold"), np.random.default_rng(seed)
    for fold, model in fold_models(data):
        rows = np.flatnonzero(folds == fold)
        names = table["id"].take(rows[contrasting_order(rated[rows], rng)]).to_pylist()
        clips = [samples_of(data / f"soundtracks/audio/{name}.mp3") for name in names]
        for blended in (False, True):
            yield blended, *reel(clips, blended=blended), Judge(model)


def boundaries(data: Path) -> None:
    """How many boundaries lie at a join, and how many joins are found."""
    misses: dict[tuple[str, str], tuple[list[float], list[float]]] = {}
    for blended, samples, joins, judge in fold_reels(data, seed=0):
        for heard, thorough in (("whole", np.inf), ("by excerpt", 0)):
            starts = [passage.start for passage in passages(Tape([samples], RATE), judge, thorough=thorough)[1:]]
            apart = np.abs(np.subtract.outer(starts, joins))
            found, joined = misses.setdefault(("levelled, crossfaded" if blended else "end to end", heard), ([], []))
            found.extend(apart.min(axis=1))
            joined.extend(apart.min(axis=0))
    rows = [
        (*case, len(joined), len(found), *(f"{np.mean(np.array(errors) <= NEAR):.1%}" for errors in (found, joined)))
        for case, (found, joined) in misses.items()
    ]
    header = ("clips", "stretches heard", "joins", "boundaries", "boundaries within 4 s of a join", "joins found")
    print_table("Passage boundaries on out-of-fold reels", header, rows)


def write_film(path: Path, music: Array, codec: str) -> None:
    """Two hours of 5.1 that is music throughout, which is the costliest case. A few minutes are encoded, and looped."""
    gains, delays = (0.6, 0.6, 0.3, 0.1, 0.3, 0.3), (0, 31, 9, 0, 700, 1100)
    mix = np.stack([gain * np.roll(music, delay) for gain, delay in zip(gains, delays, strict=True)])
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, FILM_RATE, {"aac_coder": "fast"} if codec == "aac" else {}, layout="5.1")
        stream.bit_rate = 384_000
        packets = []
        for at in range(0, len(music), 4800):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(mix[:, at : at + 4800]), "fltp", "5.1")
            frame.sample_rate, frame.pts = FILM_RATE, at
            packets += stream.encode(frame)
        at = 0
        for packet in packets * LOOPS:
            copy = av.Packet(bytes(packet))
            copy.stream, copy.time_base, copy.pts, copy.dts, copy.is_keyframe = stream, packet.time_base, at, at, True
            copy.duration = packet.duration
            container.mux(copy)
            at += packet.duration


def speed(data: Path) -> None:
    """The whole command on one core."""
    clips = [samples_of(path) for path in sorted(data.glob("soundtracks/audio/*.mp3"))[::16]]
    music = soxr.resample(np.concatenate(clips), RATE, FILM_RATE)[: LOOP_SECONDS * FILM_RATE]
    rows = []
    for name, codec in (("film.wav", "pcm_s16le"), ("film.mkv", "ac3"), ("film.mp4", "aac")):
        with tempfile.TemporaryDirectory() as folder:
            write_film(Path(folder, name), music, codec)
            cost = command_cost(f"{MUEMO} classify-film {folder}/{name} --timeline", one_core=True)
        rows.append(
            (f"{name} ({codec})", cost.wall, cost.cpu, round(LOOP_SECONDS * LOOPS / cost.cpu), round(cost.megabytes))
        )
    header = ("file", "wall, s", "CPU, s", "times real time (CPU)", "peak MB")
    print_table("Timeline of two hours of 5.1 at 48 kHz, one core", header, rows)


def main() -> None:
    """Print both tables."""
    boundaries(data_folder())
    speed(data_folder())


if __name__ == "__main__":
    main()
