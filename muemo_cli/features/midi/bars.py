"""Bars, from a file's time signatures and tempo changes."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from muemo_cli.errors import MuemoError
from muemo_cli.features.midi.score import Score, read_score
from muemo_cli.kinds import SUFFIXES
from muemo_cli.tables.times import Span

MAX_BARS = 50_000


def bar_spans(path: Path) -> list[Span]:
    """The start and end of each bar of a MIDI file, in seconds."""
    return bars_of(read_score(path))


def bars_of(score: Score) -> list[Span]:
    """Each bar, from the start of the file to the last in which a note begins or that a held note half fills."""
    notes, tempo_map, metres = score.notes, score.tempo_map, score.metres
    held_until = notes.offset.max()
    at = tempo_map.time.searchsorted(held_until, "right") - 1
    end = tempo_map.position[at] + (held_until - tempo_map.time[at]) / tempo_map.pace[at]
    reached = metres.position.searchsorted(end + 1e-6, "right")
    starts, lengths = metres.position[:reached], (4 * metres.numerator / metres.denominator)[:reached]
    counts = np.ceil(np.diff(starts, append=end + 2 * lengths[-1]) / lengths - 1e-9)
    if counts.sum() > MAX_BARS:
        raise MuemoError(f"it has over {MAX_BARS:,} bars; use --window")
    lines = np.concatenate([a + step * np.arange(n) for a, step, n in zip(starts, lengths, counts, strict=True)])
    if reached < len(metres.position):
        lines = np.unique(np.minimum(lines, metres.position[reached]))
    used = (lines[:-1] <= notes.position[-1] + 1e-9) | ((lines[:-1] + lines[1:]) / 2 <= end + 1e-9)
    return list(pairwise(tempo_map.seconds(lines[: used.sum() + 1]).round(6).tolist()))


def midi_beside(path: Path) -> Path | None:
    """The MIDI file with the same name in the same folder, if there is one."""
    endings = (spelling for ending in SUFFIXES["midi"] for spelling in (ending, ending.upper(), ending.title()))
    return next(filter(Path.is_file, map(path.with_suffix, endings)), None)
