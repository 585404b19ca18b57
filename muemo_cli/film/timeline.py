"""The emotions of a reel over time: each stretch is judged once, and like neighbours are merged into passages."""

import heapq
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.audio.clip import Clip, Unmeasurable
from muemo_cli.features.audio.extractor import Cutting
from muemo_cli.features.audio.tape import Tape
from muemo_cli.film.changes import stretches
from muemo_cli.film.judge import Judge, model_targets, nine_shares
from muemo_cli.film.soundtrack import Soundtrack
from muemo_cli.messages import progress
from muemo_cli.tables.rows import Rows, Source

MUSIC, SILENCE, DIALOGUE = "music", "silence", "dialogue"
NOT_MUSIC, TOO_SHORT = "unfamiliar: speech, noise or effects", "too short to judge"

MIN_SECONDS = 2.5
THOROUGH_SECONDS, EXCERPT_SECONDS = 1200.0, 8.0
"""Beyond the length of a reel, a stretch, which sounds alike throughout, is judged by an excerpt from its middle."""
MAX_PAUSE = 5.0
"""A silence up to this long is part of the dialogue or noise on both its sides."""
MIN_EVIDENCE = 4.7
"""A boundary in music needs this product of the share of emotion that changes, the edge, and its sides' seconds."""
_LONG_SECONDS = 30


@dataclass(frozen=True)
class Passage:
    """Part of a reel with one emotion, or with one reason for having none."""

    start: float
    end: float
    kind: str
    values: Array | None
    """For music, the model's predictions."""
    edge: float
    """How sharply the sound changes at its start."""

    @property
    def seconds(self) -> float:
        """Its length."""
        return self.end - self.start


@dataclass(frozen=True)
class TimelineExtractor:
    """One row for each passage of a file. Those that are not music have nulls and a note."""

    judge: Judge
    cutting: Cutting
    alone: bool = False
    """This is the only file, so progress through it is shown."""

    def __call__(self, source: Source) -> Rows:
        with self.cutting.open(source) as tape:
            minutes = int(tape.expected_seconds / 60) if self.alone and isinstance(tape, Soundtrack) else 0
            with progress("Minutes heard", minutes) as advance:
                found = passages(tape, self.judge, advance=advance)
        if not found or all(one.kind == TOO_SHORT for one in found):
            raise MuemoError(f"it is too short for a timeline; the minimum is {MIN_SECONDS:g} s")
        if all(one.kind == SILENCE for one in found):
            raise MuemoError("it is silent")
        names = model_targets(self.judge.model)
        unfamiliar = {MUSIC: 0, DIALOGUE: 1, NOT_MUSIC: 1}
        blank = np.full(len(names), np.nan)
        values = [[*(blank if one.values is None else one.values), unfamiliar.get(one.kind, np.nan)] for one in found]
        fields: dict[str, Sequence[Any]] = {
            "start": [one.start for one in found],
            "end": [one.end for one in found],
            "notes": [None if one.kind == MUSIC else one.kind for one in found],
        }
        return Rows([*names, "unfamiliar"], np.array(values), fields)


def passages(
    tape: Tape,
    judge: Judge,
    *,
    thorough: float = THOROUGH_SECONDS,
    advance: Callable[[int], None] = lambda minutes: None,
) -> list[Passage]:
    """A tape's passages, end to end."""
    return merged(_judged(tape, judge, thorough, advance), model_targets(judge.model))


def _judged(tape: Tape, judge: Judge, thorough: float, advance: Callable[[int], None]) -> list[Passage]:
    """Each stretch of a tape as a passage of its own. Those that start within `thorough` seconds are heard whole."""
    parts: list[Passage] = []
    music: dict[int, Array] = {}
    for start, end, silent, edge in stretches(tape):
        kind = SILENCE if silent else TOO_SHORT
        if not silent and end - start >= MIN_SECONDS:
            with suppress(Unmeasurable):
                margin = 0 if start < thorough else max(0, end - start - EXCERPT_SECONDS) / 2
                x = judge.features(Clip(tape.read(start + margin, end - margin), tape.rate))
                kind = NOT_MUSIC
                if x is not None:
                    kind, music[len(parts)] = MUSIC, x
        if kind in (NOT_MUSIC, TOO_SHORT) and isinstance(tape, Soundtrack) and tape.centre_share(start, end) > 0.5:
            kind = DIALOGUE
        parts.append(Passage(start, end, kind, None, edge))
        advance(int(end // 60 - start // 60))
    for index, values in zip(music, judge.values(np.array(list(music.values()))) if music else [], strict=True):
        parts[index] = replace(parts[index], values=values)
    return parts


def merged(parts: Sequence[Passage], names: Sequence[str]) -> list[Passage]:
    """Neighbours joined, the most alike first, until there is enough evidence for every boundary that is left."""

    def evidence(one: Passage, other: Passage) -> float:
        if one.values is None or other.values is None:
            return 0.0 if one.kind == other.kind else np.inf
        before, after = nine_shares(dict(zip(names, np.column_stack([one.values, other.values]), strict=True)))
        if before.argmax() == after.argmax():
            return 0.0
        seconds = min(2 / (1 / one.seconds + 1 / other.seconds), _LONG_SECONDS)
        return float(np.abs(before - after).sum()) / 2 * other.edge * seconds

    return _without_pauses(_agglomerated(parts, evidence))


def _agglomerated(parts: Sequence[Passage], evidence: Callable[[Passage, Passage], float]) -> list[Passage]:
    by_start, by_end = {part.start: part for part in parts}, {part.end: part for part in parts}
    waiting: list[tuple[float, float, float, float]] = []

    def consider(time: float) -> None:
        one, other = by_end.get(time), by_start.get(time)
        if one and other and (weight := evidence(one, other)) < MIN_EVIDENCE:
            heapq.heappush(waiting, (weight, time, one.start, other.end))

    for time in by_start:
        consider(time)
    while waiting:
        _, time, start, end = heapq.heappop(waiting)
        if time in by_start and (by_end[time].start, by_start[time].end) == (start, end):
            by_start[start] = by_end[end] = _joined(by_end.pop(time), by_start.pop(time))
            consider(start)
            consider(end)
    return [by_start[start] for start in sorted(by_start)]


def _joined(one: Passage, other: Passage) -> Passage:
    values = None
    if one.values is not None and other.values is not None:
        values = np.average([one.values, other.values], axis=0, weights=[one.seconds, other.seconds])
    return Passage(one.start, other.end, one.kind, values, one.edge)


def _without_pauses(parts: Sequence[Passage]) -> list[Passage]:
    """Each run of speech or noise, with its short sounds and pauses, as one passage of the kind that lasts longest."""
    result: list[Passage] = []
    run: list[Passage] = []
    for part in [*parts, None]:
        if part and part.kind != MUSIC and (part.kind != SILENCE or (run and part.seconds <= MAX_PAUSE)):
            run.append(part)
            continue
        last = [run.pop()] if run and run[-1].kind == SILENCE else []
        if run:
            lengths = {kind: sum(one.seconds for one in run if one.kind == kind) for kind in (DIALOGUE, NOT_MUSIC)}
            kind = max(lengths, key=lengths.__getitem__) if any(lengths.values()) else TOO_SHORT
            result.append(Passage(run[0].start, run[-1].end, kind, None, run[0].edge))
        result += [*last, part] if part else last
        run = []
    return result
