"""What a recording holds, as a table for `muemo show`."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from muemo_cli.errors import MuemoError, cause
from muemo_cli.features.physio.formats import format_of
from muemo_cli.features.physio.formats.file import File
from muemo_cli.features.physio.read import read_session
from muemo_cli.features.physio.recording import Recording
from muemo_cli.features.physio.roles import candidates
from muemo_cli.features.physio.sessions import sessions_of
from muemo_cli.features.physio.settings import Settings
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.rows import Source

_TYPES = {"kind": "string", "number": "int64", "name": "string", "role": "string", "rate": "double"}
_TYPES |= {"unit": "string", "time": "double", "seconds": "double"}


def describe(path: Path) -> pa.Table | None:
    """A recording's channels, with the role that each would be given, and then its blocks and markers.

    None unless `path` is a file with a maker's signature, or a folder of one recording that its maker split up.
    """
    try:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        sessions = sessions_of([Source(file.name, file, "physio") for file in files if file.is_file()])
        split = [session for session in sessions if session.parts]
        if len(split) == 1 or (path.is_file() and format_of(File(path))):
            return _table(read_session((split or sessions)[0], Settings()))
    except (MuemoError, OSError) as error:
        raise MuemoError(f"{path}: {cause(error)}") from error
    return None


def _table(recording: Recording) -> pa.Table:
    """Times are on the recording's own clock."""
    roles: dict[int, str] = {}
    for role, same in candidates(recording.channels).items():
        roles |= {one.number: role if len(same) == 1 else f"{role} (ambiguous)" for one in same}
    origin = recording.origin
    rows: list[dict[str, Any]] = [
        {"kind": "channel", "number": one.number, "name": one.name, "role": roles.get(one.number), "rate": one.rate}
        | {"unit": one.unit or None, "time": origin + one.delay or None, "seconds": one.rate and one.size / one.rate}
        for one in recording.channels
    ]
    rows += [{"kind": "block", "number": at, "time": origin + time} for at, time in enumerate(recording.pauses, 2)]
    for number, (time, text, seconds, stimulus) in enumerate(recording.markers, 1):
        name = text if stimulus in (None, text) else f"{text} ({stimulus})"
        rows.append({"kind": "marker", "number": number, "name": name, "time": origin + time, "seconds": seconds})
    return with_metadata(pa.Table.from_pylist(rows, pa.schema(_TYPES)), content="channels")
