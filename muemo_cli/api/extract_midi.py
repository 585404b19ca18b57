"""`extract-midi`."""

from collections.abc import Sequence
from typing import Unpack

import pyarrow as pa

from muemo_cli.batch.extraction import run_extraction
from muemo_cli.batch.inputs import Paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.errors import MuemoError
from muemo_cli.features.cuts import Summarised, check_cuts, segment_spans
from muemo_cli.features.midi.extractor import MidiExtractor
from muemo_cli.features.midi.features import FEATURES, VERSION
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import read_labels
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Source


def extract_midi(
    paths: Paths,
    *,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    bars: bool = False,
    summarise: bool = False,
    labels: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """`midi_*` features of MIDI files: a row per file, window, segment or bar. `summarise` averages a file's rows."""
    check_cuts(window, hop, segments, bars, summarise)
    known = read_labels(labels, id_column)
    sources = find_sources(paths, {"midi": SUFFIXES["midi"]}, batch)
    refuse_shared_ids(sources)
    work = job(sources, window=window, hop=hop, segments=segments, id_column=id_column, bars=bars, summarise=summarise)
    return run_extraction("extract-midi", {"midi": work}, known, batch)


def job(
    sources: Sequence[Source],
    *,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    bars: bool = False,
    summarise: bool = False,
    version: int = VERSION,
) -> Job:
    """The work of measuring `sources`. `version` is that of the features that a model was trained on."""
    if version != VERSION:
        raise MuemoError("the model's MIDI features were defined differently in its version of muemo; train it again")
    check_cuts(window, hop, segments, bars)
    extractor = MidiExtractor(window, hop, segment_spans(sources, segments, id_column), bars)
    settings = {"window": window, "hop": hop, "bars": bars, "summarise": summarise, "version": VERSION}
    return Job(sources, Summarised(extractor, ("midi_key",)) if summarise else extractor, settings)


def features() -> list[Feature]:
    """Every MIDI feature."""
    return list(FEATURES)
