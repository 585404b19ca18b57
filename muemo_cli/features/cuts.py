"""Cutting inputs into rows and averaging the rows again, as audio and MIDI both do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import ratio
from muemo_cli.errors import UsageError
from muemo_cli.tables.labels import read_segments, spans_by_id
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.rows import Extractor, Rows, Source
from muemo_cli.tables.times import Span, check_window


def check_cuts(
    window: float | None, hop: float | None, segments: TableLike | None, bars: bool, summarise: bool = False
) -> None:
    """Stop unless the options that cut an excerpt make sense together."""
    check_window(window, hop)
    by_time = window is not None or segments is not None
    if bars and by_time:
        raise UsageError("--bars cannot be combined with --window or --segments; choose one way to cut")
    if summarise and not (bars or by_time):
        raise UsageError("--summarise averages the rows of --bars, --window or --segments; give one of those too")


def segment_spans(
    sources: Sequence[Source], segments: TableLike | None, id_column: str | None
) -> dict[str, list[Span]] | None:
    """Each source's spans in a table of segments; None if there is no table."""
    if segments is None:
        return None
    return spans_by_id(read_segments(segments, id_column), (source.id for source in sources))


@dataclass(frozen=True)
class Summarised:
    """One row per file: the mean of each feature over the rows that define it, every row counting the same."""

    extractor: Extractor
    categories: tuple[str, ...] = ()
    """Features whose numbers are only names. These take their commonest value."""

    def __call__(self, source: Source) -> Rows:
        rows = self.extractor(source)
        if not len(rows.values):
            return rows
        known = np.isfinite(rows.values)
        means = ratio(rows.values.sum(axis=0, where=known), known.sum(axis=0))
        for column in map(rows.names.index, self.categories):
            kinds, counts = np.unique(rows.values[known[:, column], column], return_counts=True)
            means[column] = kinds[counts.argmax()] if len(kinds) else np.nan
        used, notes = np.asarray(known.any(axis=1)), rows.fields["notes"]
        remarks = [note for note, kept in zip(notes, used, strict=True) if kept and note][:1]
        if not used.all():
            remarks.append(f"{(~used).sum()} of {len(used)} parts were left out: {notes[int(used.argmin())]}")
        return Rows(rows.names, means[None], {"notes": ["; ".join(remarks) or None]})
