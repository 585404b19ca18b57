"""From the options to the work of measuring physiological recordings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from muemo_cli.errors import MuemoError, cause
from muemo_cli.features.physio.features import VERSION, physio_features
from muemo_cli.features.physio.plans import (
    Row,
    playlist_by_session,
    read_playlist,
    segments_by_session,
)
from muemo_cli.features.physio.sessions import Session, session_of
from muemo_cli.features.physio.settings import checked
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.read import TableLike
from muemo_cli.tables.registry import Feature
from muemo_cli.tables.rows import Job, Source
from muemo_cli.tables.times import Span

if TYPE_CHECKING:
    pass


def job(
    sources: Sequence[Source],
    *,
    segments: TableLike | None = None,
    playlist: TableLike | list[Row] | None = None,
    bars: Mapping[str, Sequence[Span]] | None = None,
    id_column: str | None = None,
    draw: Callable[[Sequence[Session]], Any] | None = None,
    version: int = VERSION,
    **options: Any,
) -> Job:
    """The work of measuring `sources`. `options` are those of `physio.settings.checked`; `draw` makes the plotter.

    The settings keep the stimuli's bars, and a playlist that is everybody's. They keep nothing about a participant.
    """
    from muemo_cli.features.physio.extractor import PhysioExtractor

    if version != VERSION:
        raise MuemoError("the model's physio features were defined differently in its version of muemo; train it again")
    settings, sessions = checked(**options), [session_of(source) for source in sources]
    if segments is not None:
        settings, playlist = replace(settings, trigger=[], markers=None, edge=None, delay=0.0, duration=None), None
    if isinstance(playlist, list):
        heard = pa.Table.from_pylist(playlist)
    else:
        heard = None if playlist is None else read_playlist(playlist, id_column)
    bars = None if settings.window else bars
    extractor = PhysioExtractor(
        settings,
        None if segments is None else segments_by_session(segments, sessions, id_column),
        None if heard is None else playlist_by_session(heard, sessions),
        bars,
        None if draw is None else draw(sessions),
    )
    shared = heard.to_pylist() if heard is not None and "participant" not in heard.column_names else None
    return Job(sessions, extractor, asdict(settings) | {"playlist": shared, "bars": bars, "version": VERSION})


def features() -> list[Feature]:
    """Every physiological feature."""
    return physio_features()


def describe(path: Path) -> pa.Table:
    """A recording's channels, with the role that each would be given, and then its markers."""
    from muemo_cli.features.physio.read import read_recording
    from muemo_cli.features.physio.roles import candidates

    try:
        recording = read_recording(path)
    except (MuemoError, OSError) as error:
        raise MuemoError(f"{path}: {cause(error)}") from error
    found = candidates(recording.channels).items()
    roles = {one.number: role + " (ambiguous)" * (len(same) > 1) for role, same in found for one in same}
    rows: list[dict[str, Any]] = [
        {"kind": "channel", "number": one.number, "name": one.name, "role": roles.get(one.number)}
        | {"rate": one.rate, "unit": one.unit or None, "time": None, "seconds": one.rate and one.size / one.rate}
        for one in recording.channels
    ]
    rows += [
        {"kind": "marker", "number": number, "name": marker.text, "time": marker.time, "seconds": marker.duration}
        for number, marker in enumerate(recording.markers, 1)
    ]
    types = {"kind": "string", "number": "int64", "name": "string", "role": "string", "rate": "double"}
    types |= {"unit": "string", "time": "double", "seconds": "double"}
    return with_metadata(pa.Table.from_pylist(rows, pa.schema(types)), content="channels")
