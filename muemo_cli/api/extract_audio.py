"""`extract-audio`."""

from collections.abc import Mapping, Sequence
from typing import Unpack

import pyarrow as pa

from muemo_cli.api.extraction import run_extraction
from muemo_cli.audio.extractor import AudioExtractor, Cutting
from muemo_cli.audio.sets import SET_NAMES, feature_set
from muemo_cli.batch.inputs import Paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.errors import MuemoError
from muemo_cli.tables.columns import Names, split_names
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import read_labels, read_segments, spans_by_id
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Source
from muemo_cli.tables.times import check_window


def extract_audio(
    paths: Paths,
    *,
    sets: Names = "emotion",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """`audio_*` features of audio and video files: a row per file, window or segment."""
    known = read_labels(labels, id_column)
    sources = audible_sources(paths, batch)
    refuse_shared_ids(sources)
    work = job(sources, sets=sets, window=window, hop=hop, segments=segments, id_column=id_column)
    return run_extraction("extract-audio", {"audio": work}, known, batch)


def audible_sources(paths: Paths, batch: BatchOptions) -> list[Source]:
    """The inputs that have a sound."""
    return find_sources(paths, {"audio": SUFFIXES["audio"]}, batch)


def cutting(
    sources: Sequence[Source],
    *,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
) -> Cutting:
    """How to cut `sources` into rows, with the options checked and the segments read."""
    check_window(window, hop)
    if segments is None:
        return Cutting(window, hop)
    return Cutting(window, hop, spans_by_id(read_segments(segments, id_column), (source.id for source in sources)))


def job(
    sources: Sequence[Source],
    *,
    sets: Names = "emotion",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    versions: Mapping[str, int] | None = None,
) -> Job:
    """The work of measuring `sources`. `versions` are those of the sets that a model was trained on."""
    current = {name: feature_set(name).version for name in split_names(sets)}
    if versions is not None and versions != current:
        raise MuemoError("the model's audio features were defined differently in its version of muemo; train it again")
    cuts = cutting(sources, window=window, hop=hop, segments=segments, id_column=id_column)
    settings = {"sets": list(current), "window": window, "hop": hop, "versions": current}
    return Job(sources, AudioExtractor(tuple(current), cuts), settings)


def features() -> list[Feature]:
    """Every audio feature."""
    return list(dict.fromkeys(feature for name in SET_NAMES for feature in feature_set(name).features))
