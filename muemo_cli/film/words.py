"""A row of film emotions in words."""

from collections.abc import Mapping
from typing import Any

from muemo_cli.film.emotions import EMOTIONS

Row = Mapping[str, Any]


def top_emotions(row: Row, most: int = 3) -> list[tuple[str, float]]:
    """A row's strongest emotions with their shares; none if it is blank."""
    shares = [(name, row[f"share_{name}"]) for name in EMOTIONS]
    return [] if any(share is None for _, share in shares) else sorted(shares, key=lambda pair: -pair[1])[:most]


def describe(row: Row) -> str:
    """`scary (black) 52%, exciting (yellow) 21%, sad (grey) 9%`."""
    return ", ".join(f"{name} ({EMOTIONS[name].name}) {share:.0%}" for name, share in top_emotions(row))


def why_blank(row: Row) -> str:
    """The reason that a row has no emotion."""
    return str(row.get("error") or row.get("notes") or "unfamiliar: this does not sound like music")


def clock_time(seconds: float) -> str:
    """`1:05.3`, or `1:02:05.3`."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    front = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{front}:{tenths / 10:04.1f}"
