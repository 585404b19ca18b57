"""`extract-audio`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from muemo_cli.batch.extraction import run_extraction
from muemo_cli.batch.inputs import Paths, find_sources, refuse_shared_ids
from muemo_cli.batch.options import BatchOptions
from muemo_cli.batch.run import Job
from muemo_cli.errors import MuemoError, UsageError
from muemo_cli.features.audio.extractor import AudioExtractor, Barring, Cutting
from muemo_cli.features.audio.sets import SET_NAMES, chosen_sets, feature_set
from muemo_cli.features.cuts import Summarised, check_cuts, segment_spans
from muemo_cli.tables.columns import Names, split_names
from muemo_cli.tables.files import PathLike
from muemo_cli.tables.ids import SUFFIXES
from muemo_cli.tables.labels import read_labels
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Extractor, Source

MAX_BEATS_PER_BAR = 32

_AUDIBLE = {kind: SUFFIXES[kind] for kind in ("audio", "midi")}


def extract_audio(
    paths: Paths,
    *,
    sets: Names = "emotion",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    bars: bool = False,
    beats_per_bar: int | None = None,
    summarise: bool = False,
    frames: bool = False,
    soundfont: PathLike | None = None,
    labels: TableLike | None = None,
    id_column: str | None = None,
    **batch: Unpack[BatchOptions],
) -> pa.Table:
    """`audio_*` features of audio, video and MIDI files: a row per file, window, segment, bar or analysis frame.

    `summarise` averages a file's rows. MIDI files are played with `soundfont`, unless a recording has the same id.
    """
    check_cuts(window, hop, segments, bars, summarise)
    known = read_labels(labels, id_column)
    sources = find_sources(paths, _AUDIBLE, batch)
    refuse_shared_ids(sources if bars else recordings_first(sources))
    work = job(
        sources,
        sets=sets,
        window=window,
        hop=hop,
        segments=segments,
        id_column=id_column,
        bars=bars,
        beats_per_bar=beats_per_bar,
        summarise=summarise,
        frames=frames,
        soundfont=soundfont,
    )
    return run_extraction("extract-audio", {"audio": work}, known, batch)


def audible_sources(paths: Paths, batch: BatchOptions) -> list[Source]:
    """The inputs that have a sound."""
    return recordings_first(find_sources(paths, _AUDIBLE, batch))


def recordings_first(sources: Sequence[Source]) -> list[Source]:
    """The recordings, and the MIDI files whose id no recording has."""
    recorded = {source.id for source in sources if source.kind == "audio"}
    return [source for source in sources if source.kind == "audio" or source.id not in recorded]


def cutting(
    sources: Sequence[Source],
    *,
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    bars: bool = False,
    beats_per_bar: int | None = None,
    soundfont: PathLike | None = None,
) -> Cutting:
    """How to open `sources` and cut them into rows, with the options checked and the segments read."""
    check_cuts(window, hop, segments, bars)
    if beats_per_bar is not None and not bars:
        raise UsageError("--beats-per-bar needs --bars")
    if beats_per_bar is not None and not 1 <= beats_per_bar <= MAX_BEATS_PER_BAR:
        raise UsageError(f"--beats-per-bar must be from 1 to {MAX_BEATS_PER_BAR}")
    font = None if soundfont is None else Path(soundfont).absolute()
    scores = {source.id: source.path for source in sources if source.kind == "midi"}
    barring = Barring(beats_per_bar or 4, scores) if bars else None
    return Cutting(window, hop, segment_spans(sources, segments, id_column), barring, font)


def job(
    sources: Sequence[Source],
    *,
    sets: Names = "emotion",
    window: float | None = None,
    hop: float | None = None,
    segments: TableLike | None = None,
    id_column: str | None = None,
    bars: bool = False,
    beats_per_bar: int | None = None,
    summarise: bool = False,
    frames: bool = False,
    soundfont: PathLike | None = None,
    versions: Mapping[str, int] | None = None,
) -> Job:
    """The work of measuring `sources`, in which a MIDI file that has a recording's id only lends it its bars.

    `versions` are those of the sets that a model was trained on.
    """
    current = {one.name: one.version for one in chosen_sets(split_names(sets))}
    if not current:
        raise UsageError(f"--set needs at least one of {', '.join(SET_NAMES)}")
    if versions is not None and versions != current:
        raise MuemoError("the model's audio features were defined differently in its version of muemo; train it again")
    measured = recordings_first(sources)
    # A model's SoundFont need not be there for it to score recordings.
    if soundfont is not None and (versions is None or any(source.kind == "midi" for source in measured)):
        from muemo_cli.features.midi.render import check_soundfont

        check_soundfont(Path(soundfont))
    cuts = cutting(
        sources,
        window=window,
        hop=hop,
        segments=segments,
        id_column=id_column,
        bars=bars,
        beats_per_bar=beats_per_bar,
        soundfont=soundfont,
    )
    extractor: Extractor = AudioExtractor(tuple(current), cuts)
    if frames:
        from muemo_cli.features.audio.frame_rows import FrameExtractor, check_frames

        if bars or summarise:
            raise UsageError("--frames gives a row for each frame, so it cannot go with --bars or --summarise")
        check_frames(tuple(current))
        extractor = FrameExtractor(tuple(current), cuts)
    settings: dict[str, Any] = {"sets": list(current), "window": window, "hop": hop, "versions": current}
    font = cuts.soundfont and str(cuts.soundfont)
    chosen = {"bars": bars, "beats_per_bar": beats_per_bar, "summarise": summarise, "frames": frames, "soundfont": font}
    settings |= {name: value for name, value in chosen.items() if value}
    return Job(measured, Summarised(extractor) if summarise else extractor, settings)


def features() -> list[Feature]:
    """Every audio feature."""
    sets = map(feature_set, SET_NAMES)
    groups = (group for one in sets for group in (one, one.per_frame) if group)
    return list(dict.fromkeys(feature for group in groups for feature in group.features))
