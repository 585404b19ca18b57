"""Timed Text Markup Language, and Apple Music's dialect of it.

pysubs2 is not used here: it refuses Apple's times and untimed lines, and takes translations for sung words.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from muemo_cli.errors import MuemoError
from muemo_cli.features.lyrics.lrc import stamped

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_ROOT = re.compile(r"<(?:\w+:)?tt[\s>]")
_TIME = re.compile(r"(\d{1,12}(?:\.\d+)?)(h|ms|m|s|f|t)|((?:\d{1,4}:){0,2}\d{1,6}(?:\.\d+)?)(?::(\d{1,3})[.\d]*)?")
_UNSUNG_ROLES = ("x-translation", "x-roman")
_APPLE = re.compile(r"xmlns:\w+=.http://(?:\w+\.apple\.com/lyric-ttml|www\.example\.com/ns/amll)")


def is_ttml(text: str) -> bool:
    """True of XML with a `tt` element."""
    return text.lstrip().startswith("<") and _ROOT.search(text) is not None


def as_lrc(text: str) -> str:
    """Each line of each paragraph, at the paragraph's start."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(text.lstrip())
        units = _units(root)
        lines = list(_lines(root, None, units, nested_times=not _APPLE.search(text)))
    except (ElementTree.ParseError, ValueError, ZeroDivisionError, RecursionError) as error:
        raise MuemoError(f"this TTML file is damaged ({error}); export it again") from error
    return "\n".join(lines)


def _lines(element: "Element", start: float | None, units: dict[str, float], *, nested_times: bool) -> Iterator[str]:
    """In the standard, a time counts from the start of the element around it. Apple's count from the song's start."""
    paragraph = _name(element.tag) == "p"
    begin = element.get("begin")
    if begin is None and paragraph:
        begin = next((span.get("begin") for span in element.iter() if span.get("begin")), None)
    if begin is not None:
        start = _seconds(begin, units) + (start if start and nested_times else 0.0)
    if paragraph:
        for line in _sung_text(element).split("\n"):
            line = " ".join(line.split())
            yield line if start is None else stamped(start, line)
    elif _name(element.tag) in ("tt", "body", "div"):
        for child in element:
            yield from _lines(child, start, units, nested_times=nested_times)


def _sung_text(element: "Element") -> str:
    name, attributes = _name(element.tag), _attributes(element)
    if name == "br":
        return "\n"
    if name not in ("p", "span") or attributes.get("role") in _UNSUNG_ROLES or attributes.get("ruby") == "text":
        return ""
    text = (element.text or "").replace("\n", " ")
    text += "".join(_sung_text(child) + (child.tail or "").replace("\n", " ") for child in element)
    return f" {text} " if attributes.get("role") == "x-bg" else text  # backing vocals follow with no space


def _units(root: "Element") -> dict[str, float]:
    """The seconds in each unit of time, with the standard's defaults for frames and ticks."""
    given = _attributes(root)
    numerator, denominator = map(float, given.get("frameRateMultiplier", "1 1").split())
    frame = denominator / numerator / float(given.get("frameRate", 30))
    tick = 1 / float(given["tickRate"]) if "tickRate" in given else frame if "frameRate" in given else 1.0
    return {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "f": frame, "t": tick}


def _seconds(time: str, units: dict[str, float]) -> float:
    if not (found := _TIME.fullmatch(time.strip())):
        raise ValueError(f"'{time[:30]}' is not a time")
    count, unit, clock, frames = found.groups()
    if unit:
        return float(count) * units[unit]
    seconds = sum(float(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
    return seconds + int(frames or 0) * units["f"]


def _attributes(element: "Element") -> dict[str, str]:
    return {_name(name): value for name, value in element.items()}


def _name(qualified: str) -> str:
    """Without the namespace, which differs between TTML's versions."""
    return qualified.rpartition("}")[2]
