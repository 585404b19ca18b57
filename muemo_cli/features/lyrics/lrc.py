"""The LRC format: tags, timestamps and per-word timing. Plain text is LRC without any of them."""

import html
import re
from dataclasses import dataclass
from itertools import pairwise

from muemo_cli.errors import MuemoError

MAX_CHARACTERS = 1_000_000
"""The most text in one song, before and after its repeated lines are written out."""

_TIME = r"\d{1,4}[:：]\d{1,3}(?:[.:,]\d{1,6}){0,2}"
# [mm:ss.xx] in its many spellings, and the [start,length] in milliseconds of karaoke files.
_STAMP = rf"\[ ?(?:-?{_TIME}|\d{{1,3}}\.\d\d\.\d{{1,3}}|\d{{1,8}},\d{{1,8}}) ?\]"
_STAMPS = re.compile(_STAMP)
_LINE = re.compile(rf"^[ \t]*+((?:{_STAMP}[ \t]*+)*+)(.*)", re.MULTILINE)
_RUN = re.compile(rf"((?:{_STAMP})++)")
_WORD_TIME = re.compile(rf"<{_TIME}>|<\d{{1,8}}(?:,\d{{1,8}}){{1,2}}>|\(\d{{1,8}},\d{{2,8}}(?:,\d)?\)")
# Karaoke files also have word times of one digit, such as (0,0), which elsewhere could be a count-in.
_KARAOKE_LINE = re.compile(r"^[ \t]*\[\d{1,8},\d{1,8}\].*", re.MULTILINE)
_KARAOKE_WORD_TIME = re.compile(r"\(-?\d{1,8},-?\d{1,8}(?:,\d{1,8})?\)")
_TAG = re.compile(
    r"\[ ?(ti|ar|al|au|by|re|ve|id|la|lr|offset|length|total|hash|sign|qq|language|lang|kana|tool|encoding|ver|kuwo|ml"
    r"|title|artist|album|author|#) ?[:：]((?:[^\[\]\n]|\[[^\[\]\n]*+\])*+)\]",
    re.IGNORECASE,
)
_TAG_NAMES = {"title": "ti", "artist": "ar"}
_JSON_LINE = re.compile(r'^\{"t":.*', re.MULTILINE)
_WRITTEN_BREAK = re.compile(r"<br ?/?>|(?:\\r)?\\n", re.IGNORECASE)
_INVISIBLE = re.compile("[\ufeff\u200b-\u200f\u2060\xad\x1a]")
_ENTITY = re.compile(r"&#?\w{1,8};")
_SHORT_PIECE = 12


@dataclass
class Sheet:
    """A file's lines that hold text, in the order written."""

    lines: list[str]
    stamps: list[str]
    """The timestamps before each line, as written; empty where it has none."""
    tags: dict[str, str]


def parse(text: str) -> Sheet:
    """Separate the tags, the timestamps and the text."""
    if len(text) > MAX_CHARACTERS:
        raise MuemoError(f"it has over {MAX_CHARACTERS:,} characters, too many for one song; split it")
    text = _unescaped(text)
    if "[" not in text:
        lines = list(filter(None, map(str.strip, text.split("\n"))))
        return Sheet(lines, [""] * len(lines), {})
    tags = {_TAG_NAMES.get(name.lower(), name.lower()): value.strip() for name, value in _TAG.findall(text)}
    if tags:
        text = _TAG.sub("", text)
    if "<" in text or "(" in text:
        text = _KARAOKE_LINE.sub(lambda line: _KARAOKE_WORD_TIME.sub("", line[0]), _WORD_TIME.sub("", text))
    rows = _LINE.findall(text)
    if "[" in "".join([line for _, line in rows]):
        rows = [piece for stamps, line in rows for piece in _pieces(stamps, line)]
    rows = [row for row in rows if row[1] and not row[1].isspace()]
    return Sheet([line.strip() for _, line in rows], [stamps for stamps, _ in rows], tags)


def stamped(start: float, line: str) -> str:
    """A line of LRC that starts at `start` seconds."""
    minutes, milliseconds = divmod(round(start * 1000), 60_000)
    return f"[{minutes:02}:{milliseconds / 1000:06.3f}]{line}"


def seconds(stamps: str) -> list[float]:
    """The time of each timestamp in `stamps`."""
    return [_seconds(stamp.strip("[] ")) for stamp in _STAMPS.findall(stamps)]


def offset(sheet: Sheet) -> float:
    """The seconds that an `[offset:]` tag adds to every time. A positive tag, in milliseconds, makes lines earlier."""
    tag = sheet.tags.get("offset", "")
    return -int(tag) / 1000 if re.fullmatch(r"[-+]?\d{1,9}", tag) else 0.0


def length(sheet: Sheet) -> float | None:
    """The recording's seconds, from a `[length:]` tag."""
    tag = sheet.tags.get("length", "")
    return _seconds(tag) if re.fullmatch(_TIME, tag) else None


def _seconds(stamp: str) -> float:
    if stamp.startswith("-"):
        return 0.0
    parts = re.split("[:：.,]", stamp)
    if len(parts) == 2 and "," in stamp:
        return int(parts[0]) / 1000
    hours = int(parts.pop(0)) if len(parts) == 4 else 0
    return hours * 3600 + int(parts[0]) * 60 + float(".".join(parts[1:]))


def _unescaped(text: str) -> str:
    """Without what web pages and databases leave in downloaded text."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if "\\" in text:
        text = text.replace("\\'", "'").replace('\\"', '"')
    if not text.isascii():
        text = _INVISIBLE.sub("", text)
    if "<" in text or "\\" in text:
        text = _WRITTEN_BREAK.sub("\n", text)
    text = "\n".join(text.splitlines())
    return _JSON_LINE.sub("", text) if "{" in text else text


def _pieces(stamps: str, line: str) -> list[tuple[str, str]]:
    """A line with timestamps inside it: either each word is timed, or a file has lost its line breaks."""
    first, *rest = _RUN.split(line)
    if not rest:
        return [(stamps, line)]
    pieces = [(stamps, first), *zip(rest[::2], rest[1::2], strict=True)]
    texts = [text.strip() for _, text in pieces if text.strip()]
    starts = [times[0] for marks, _ in pieces if (times := seconds(marks))]
    quick = sum(0 <= later - earlier < 1.5 for earlier, later in pairwise(starts))
    short = sum(len(text) <= (_SHORT_PIECE if text.isascii() else 3) and " " not in text for text in texts)
    if short >= 0.7 * len(texts) or (len(starts) > 2 and quick >= 0.8 * (len(starts) - 1)):
        return [(stamps or rest[0], "".join(text for _, text in pieces))]
    return pieces
