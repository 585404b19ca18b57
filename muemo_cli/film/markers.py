"""Passages as files for editing programs: WebVTT, Audacity labels and CMX 3600 EDL markers.

Times in WebVTT and Audacity's labels count from the start of the file, since they are played against it.
Passages without an emotion get no marker.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import PurePath

from muemo_cli.film.timecode import Clock, parse_fps
from muemo_cli.film.words import Row, describe, top_emotions
from muemo_cli.messages import printable

# Each program has its own few marker colours: the nearest in Avid's `LOC` comments, and in DaVinci Resolve's.
_EDL_COLOURS = {
    "aggressive": ("RED", "Red"),
    "calm": ("BLUE", "Blue"),
    "depressive": ("MAGENTA", "Purple"),
    "energetic": ("YELLOW", "Sand"),
    "exciting": ("YELLOW", "Yellow"),
    "joyful": ("GREEN", "Mint"),
    "relaxing": ("GREEN", "Green"),
    "sad": ("WHITE", "Cream"),
    "scary": ("BLACK", "Cocoa"),
}


def webvtt(rows: Sequence[Row]) -> str:
    """Subtitles. A cue's identifier is its timecode, if it has one."""
    blocks = [f"WEBVTT - {html.escape(_title(rows).replace(chr(10), ' '), quote=False)}"]
    for number, row in enumerate(_marked(rows), 1):
        times = f"{_vtt_time(row['start'])} --> {_vtt_time(row['end'])}"
        blocks.append(f"{_timecode(row) or number}\n{times}\n{describe(row)}")
    return "\n\n".join(blocks) + "\n"


def audacity(rows: Sequence[Row]) -> str:
    """A label track: start, end and text, between tabs."""
    texts = ((row, f"{_timecode(row)} {describe(row)}".strip()) for row in _marked(rows))
    return "".join(f"{row['start']:.6f}\t{row['end']:.6f}\t{text}\n" for row, text in texts)


def edl(rows: Sequence[Row]) -> str:
    """An event for each passage, with its marker as Avid and as DaVinci Resolve read one. The rows need timecodes."""
    rate, drop = parse_fps(rows[0]["fps"])
    clock = Clock(rate, bool(drop))
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", _title(rows)))
    title = re.sub(r"[^ -~]|[|*]", "_", plain)[:70]
    lines = [f"TITLE: {title}", f"FCM: {'DROP' if drop else 'NON-DROP'} FRAME", ""]
    for number, row in enumerate(_marked(rows), 1):
        first, last = clock.frame(row["timecode_in"]), clock.frame(row["timecode_out"])
        length = (last - first) % (clock.frame("23:59:59:00") + round(rate))
        begin, end = clock.label(first), clock.label(last)
        avid, resolve = _EDL_COLOURS[top_emotions(row)[0][0]]
        lines += [
            f"{number:03}  AX       V     C        {begin} {end} {begin} {end}",
            f" |C:ResolveColor{resolve} |M:{describe(row)} |D:{length}",
            f"* FROM CLIP NAME: {title}",
            f"* LOC: {begin} {avid:<7} {describe(row)}",
            "",
        ]
    return "\r\n".join(lines) + "\r\n"


WRITERS: dict[str, Callable[[Sequence[Row]], str]] = {".vtt": webvtt, ".txt": audacity, ".edl": edl}
"""By extension."""


def _marked(rows: Sequence[Row]) -> list[Row]:
    return sorted((row for row in rows if top_emotions(row)), key=lambda row: row["start"])


def _title(rows: Sequence[Row]) -> str:
    return printable(PurePath(rows[0].get("path") or rows[0].get("id") or "reel").name)


def _timecode(row: Row) -> str:
    return re.sub(r"[^\d:;]", "", str(row.get("timecode_in") or ""))


def _vtt_time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
