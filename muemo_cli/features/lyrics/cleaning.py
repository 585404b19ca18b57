"""From a downloaded file to the lines that are sung. Where a line could be either, it stays."""

import re
import string
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import compress

from muemo_cli.errors import MuemoError
from muemo_cli.features.lyrics import clutter, lrc
from muemo_cli.features.lyrics.layouts import as_lrc
from muemo_cli.features.lyrics.spelling import has_han

_COLON = re.compile("[:：﹕︰∶]")
_BRACKETED = re.compile(r"[(\[{<（【［〔]([^()\[\]{}<>（）【】［］〔〕]{1,80})[)\]}>）】］〕][:：]?")
_TIMES = re.compile(r" [x×] ?\d{1,2}$", re.IGNORECASE)
_TITLE_DASH = re.compile(r" [-–—]+ |(?<=[^\x00-\x7f]) ?[-–—]+ ?")
_WORD = re.compile(r"[^\W_]")
# In the body of a song, only a line with one of these openings or characters needs a closer look.
_OPENINGS = (
    r"pre\W?[ch]|post|chorus|verse|bridge|intro|outro|hook|refrain|inter|instr|coda|solo|repeat|spoken|rap\b|ad\W?lib"
    r"|guitar|piano|sax|drum|bass|end(?:ing)?\W*$|you might also|embed|see .{1,40} live|get tickets|lyrics|no lyrics"
    r"|written|produced|composed|copyright|all rights|(?:first|second|third|last|final) [vc]|this song is|x ?\d"
)
_ODD = (
    re.compile(rf"\n(?:[^a-z'\"(‘“]|['\"(‘“]\W*$|{_OPENINGS})", re.MULTILINE),
    re.compile(rf"\( ?(?:[^a-z' ]|music|words|break|drop|the end|fade|skit|end\b|{_OPENINGS})", re.MULTILINE),
    re.compile(r"\.(?:com|net|org|cn)"),
    re.compile(r"x ?\d"),
)
_PLAIN = string.ascii_lowercase + string.digits + " \n'`,.?!\";()-"
_PLAIN_BYTES = _PLAIN.encode()
_ODD_CHARACTER = re.compile(f"[^‘’“”…＇{_PLAIN}].*")
_QUICK_SECONDS = 1.0
_LONGEST_CLUTTER = 300
_MOST_TITLE_LINES = 3
_MOST_EDGE_LINES = 200


@dataclass
class Song:
    """The sung lines of a file."""

    sheet: lrc.Sheet
    reason: str | None = None
    """Why there are none."""

    def lines(self) -> list[str]:
        """The lines, each as often as it has timestamps."""
        stamps = self.sheet.stamps
        if not any(stamps) or "".join(stamps).count("[") == len(stamps) - stamps.count(""):
            return self.sheet.lines
        return [line for _, line in self.timed()]

    def timed(self) -> list[tuple[float, str]]:
        """Each line with its start, in order; empty without timestamps. An untimed line follows the one above."""
        if not any(self.sheet.stamps):
            return []
        timed: list[tuple[float, str]] = []
        times, shift, size = [0.0], lrc.offset(self.sheet), 0
        for stamps, line in zip(self.sheet.stamps, self.sheet.lines, strict=True):
            times = lrc.seconds(stamps) or times[:1]
            size += len(line) * len(times)
            if size > lrc.MAX_CHARACTERS:
                raise MuemoError(f"its repeated lines come to over {lrc.MAX_CHARACTERS:,} characters; split it")
            timed += [(max(0.0, round(time + shift, 6)), line) for time in times]
        return sorted(timed, key=lambda one: one[0])


def clean(text: str) -> Song:
    """Remove the tags, credits, title, headings, singers' markers, translations and advertisements."""
    sheet = lrc.parse(as_lrc(text))
    if not sheet.lines:
        return Song(sheet, "there is no text")
    if len(sheet.lines) == 1 and sheet.lines[0].count(",") > 3 and has_han(text) and not sheet.stamps[0]:
        # Data sets keep a song in one cell, with plain commas for its line breaks.
        lines = [line.strip() for line in sheet.lines[0].split(",") if line.strip()]
        sheet = lrc.Sheet(lines, [""] * len(lines), sheet.tags)
    cleaner = _Cleaner(sheet)
    kept = cleaner.kept()
    if "" in kept:
        sheet = lrc.Sheet(list(filter(None, kept)), list(compress(sheet.stamps, kept)), sheet.tags)
    else:
        sheet = lrc.Sheet(kept, sheet.stamps, sheet.tags)
    if cleaner.reason and len(sheet.lines) <= cleaner.spare_lines:
        return Song(lrc.Sheet([], [], sheet.tags), cleaner.reason)
    return Song(sheet, None if sheet.lines else "there are only credits and headings")


class _Cleaner:
    """One file's cleaning. `lines` keeps its length, and a line that goes becomes empty."""

    def __init__(self, sheet: lrc.Sheet) -> None:
        self.sheet, self.lines = sheet, list(sheet.lines)
        whole = "\n".join(self.lines)
        self.chinese = has_han(whole)
        self.plain = self.lines.copy() if whole.isascii() else clutter.comparable(whole).split("\n")
        self.tags = {name: clutter.comparable(value).lower() for name, value in sheet.tags.items()}
        self.singers = set(clutter.names_in(self.tags["ar"])) if "ar" in self.tags else set()
        self.reason: str | None = None
        self.spare_lines = 0
        self.unusual = list(range(len(self.lines))) if self.chinese else _unusual_lines(whole)

    def kept(self) -> list[str]:
        self.unusual = [at for at in self.unusual if len(self.plain[at]) <= _LONGEST_CLUTTER]
        for at in self.unusual:
            if self._is_clutter(self.plain[at]):
                self.lines[at] = ""
        if self.unusual:
            self._learn_singers()
        self._trim_tail()
        self._trim_head()
        if self.chinese and any(self.sheet.stamps):
            self._drop_translations()
            self._learn_timed_singers()
        if self.singers and not self.chinese:
            self.unusual = sorted({*self.unusual, *(at for at, line in enumerate(self.lines) if line[:1] == "(")})
        for at in self.unusual:
            if self.lines[at]:
                credit = clutter.is_credit(self.plain[at], at_edge=False)
                self.lines[at] = "" if credit else self._unmarked(self.lines[at], self.plain[at])
        return self.lines

    def _is_clutter(self, line: str) -> bool:
        if reason := clutter.missing_words(line):
            # A bare "Instrumental" may head a solo. A whole sentence outweighs a title that was left over.
            self.reason, self.spare_lines = reason, 2 if len(line) > 16 or "欣赏" in line else 0
            return True
        if line[0] == "《" and line[1:].lower() == f"{self.tags.get('ti')}》":
            return True
        return not _WORD.search(line) or clutter.is_advertisement(line)

    def _time(self, at: int) -> float:
        times = lrc.seconds(self.sheet.stamps[at]) if at < len(self.lines) else []
        return times[0] if times else float("nan")

    def _trim_head(self) -> None:
        """Drop the credits at the top, with the title above them."""
        waiting: list[int] = []
        credited = False
        for at in compress(range(_MOST_EDGE_LINES), self.lines):
            line = self.plain[at]
            if len(line) > _LONGEST_CLUTTER:
                break
            if self._is_edge_credit(at) or (credited and not waiting and self._is_other_credit(line)):
                label, names = clutter.labelled(line) or ("", "")
                if re.search("唱|歌手|artist|singer|vocal", label, re.IGNORECASE):
                    self.singers.update(clutter.names_in(names.lower()))
                for index in [*waiting, at]:
                    self._drop_title(index)
                waiting, credited = [], True
            elif not waiting and self._is_title(at):
                self._drop_title(at)
            elif len(waiting) == _MOST_TITLE_LINES or credited or not self._could_be_title(line):
                break
            else:
                waiting.append(at)

    def _trim_tail(self) -> None:
        """Drop the credits at the end. If one short line is all that stands above them, it is the title."""
        credited = False
        for at in reversed(range(max(0, len(self.lines) - _MOST_EDGE_LINES), len(self.lines))):
            if self.lines[at] and not self._is_edge_credit(at):
                self.lines[at] = (
                    re.sub(r"(?<=\S)\d*Embed$", "", self.lines[at]) if "Embed" in self.lines[at] else self.lines[at]
                )
                if credited and not any(self.lines[:at]) and not clutter.is_sentence(self.plain[at]):
                    self.lines[at] = ""
                break
            credited, self.lines[at] = credited or bool(self.lines[at]), ""

    def _is_edge_credit(self, at: int) -> bool:
        line = self.plain[at]
        possible = ":" in line or not line.isascii() or " by" in line or " By" in line or " BY" in line
        return possible and len(line) <= _LONGEST_CLUTTER and clutter.is_credit(line, at_edge=True)

    def _is_other_credit(self, line: str) -> bool:
        """True of `role: name`, for a role that has no place in our lists, and of a minor role with no colon."""
        role, _, name = line.partition(" ")
        if has_han(role) and 0 < len(name) <= 12 and clutter.is_credit(f"{role}:{name}", at_edge=False):
            return True
        label, rest = clutter.labelled(line) or ("", "")
        if not rest or self._is_marker(label) or clutter.is_sentence(label):
            return False
        return not clutter.is_sentence(rest) and all(
            len(name) <= 4 or not has_han(name) or not name.isalpha() for name in clutter.names_in(rest)
        )

    @staticmethod
    def _could_be_title(line: str) -> bool:
        return len(line) <= 60 and (has_han(line) or line.istitle() or " - " in line or line.count(" ") < 4)

    def _is_title(self, at: int) -> bool:
        """True of a line at the top that names the song or the singer, though no credits follow it."""
        line, title = self.plain[at], self.tags.get("ti")
        lower = line.lower()
        if lower == self.tags.get("ar") or (line[0] == "《" and "》" in line):
            return True
        if line.endswith(" Lyrics") and clutter.is_title_case(line):
            return True
        if ("-" in line or not line.isascii()) and len(sides := _TITLE_DASH.split(line)) in (2, 3):
            if {side.strip().lower() for side in sides} & {title, self.tags.get("ar")}:
                return True
            named = any(all(map(clutter.is_name, clutter.names_in(side))) for side in sides if side)
            return all(sides) and clutter.is_title_case(line) and (named or not has_han(line)) and not line.isupper()
        if lower != title and not self.chinese:
            return False
        # Songs often open with their title, so only its timing can show that this one is not sung.
        start, lasts = self._time(at), self._time(at + 1) - self._time(at)
        if lower == title:
            return start < 2 * _QUICK_SECONDS or lasts > 10 or lasts < _QUICK_SECONDS
        return start < _QUICK_SECONDS and 0 < lasts < _QUICK_SECONDS and len(line) > 2

    def _drop_title(self, at: int) -> None:
        self.lines[at] = ""
        sides = _TITLE_DASH.split(re.sub(r"\(.*?\)", "", self.plain[at]))
        if len(sides) > 1:
            for names in map(clutter.names_in, sides):
                if len(names) > 1:
                    self.singers.update(name.lower() for name in names)

    def _learn_singers(self) -> None:
        """A name is a singer's if it stands alone before a colon, or comes before several different lines."""
        sung: dict[str, set[str]] = defaultdict(set)
        for at in self.unusual:
            if self.lines[at] and (parts := clutter.labelled(self.plain[at])):
                sung[parts[0]].add(parts[1])
        named = {
            label: lines
            for label, lines in sung.items()
            if all(map(clutter.is_name, clutter.names_in(label))) and not clutter.is_credit(f"{label}:", at_edge=True)
        }
        if not named:
            return
        sure = [label for label, lines in named.items() if "" in lines or len(lines) > 1]
        duet = sure or any(map(clutter.is_voice, sung))
        for label, lines in named.items():
            if label in sure or ((duet or len(named) > 1) and any(map(clutter.is_sentence, lines))):
                self.singers.update(clutter.names_in(label.lower()))

    def _learn_timed_singers(self) -> None:
        """A name on a line of its own is a singer's if, each time, the next line comes too soon for it to be sung."""
        short = [at for at in self.unusual if self.lines[at] and len(self.plain[at]) <= 4]
        lines = Counter(self.plain[at] for at in short)
        quick = Counter(
            self.plain[at] for at in short if 0 <= round(self._time(at + 1) - self._time(at), 2) <= _QUICK_SECONDS
        )
        self.singers.update(
            name.lower()
            for name, times in quick.items()
            if times >= max(2, 0.75 * lines[name]) and clutter.is_name(name)
        )

    def _drop_translations(self) -> None:
        """Drop the Chinese lines that share a timestamp with a line in another language."""
        together = defaultdict(list)
        for at, stamps in enumerate(self.sheet.stamps):
            if stamps and self.lines[at]:
                together[stamps].append(at)
        pairs = [pair for pair in together.values() if len(pair) == 2]
        translated = [two for one, two in pairs if _is_chinese(self.plain[two]) and not _is_chinese(self.plain[one])]
        if len(translated) >= max(2, len(together) / 3):
            for at in translated:
                self.lines[at] = ""

    def _is_marker(self, text: str) -> bool:
        names = clutter.names_in(text.lower())
        return bool(names) and all(clutter.is_voice(name) or self._is_singer(name) for name in names)

    def _is_singer(self, name: str) -> bool:
        """True of a singer's name, or of the part of it that a duet's markers use."""
        if name in self.singers:
            return True
        if name.isascii():
            return any(
                name in singer.split()[:: max(1, len(singer.split()) - 1)] for singer in self.singers if len(name) > 3
            )
        return any(name in singer for singer in self.singers) and clutter.is_name(name)

    def _unmarked(self, line: str, plain: str) -> str:
        """A line without its headings and markers; empty if that is all of it."""
        if ("," not in plain and clutter.is_heading(plain)) or self._is_bare_marker(plain):
            return ""
        line = _BRACKETED.sub(lambda found: "" if self._is_aside(found, line) else found[0], line).strip()
        if (colon := _COLON.search(line)) and colon.start():
            label = clutter.comparable(line[: colon.start()]).strip()
            if clutter.is_heading(label) or self._is_marker(label):
                line = line[colon.end() :].strip()
                if clutter.is_heading(label) and self._is_marker(clutter.comparable(line)):
                    return ""
        if self.chinese:
            line = re.sub(r"(?:^|(?<=\s))[男女合](?:[:：]\s*|\s+(?=\S{4}))", "", line)
        line = _TIMES.sub("", line)
        return line if _WORD.search(line) else ""

    def _is_bare_marker(self, plain: str) -> bool:
        if plain.isascii() or len(plain) > 20:
            return False
        names = clutter.names_in(plain.lower())
        return bool(names) and all(name in self.singers or name in ("男", "女", "合", "合唱") for name in names)

    def _is_aside(self, found: re.Match[str], line: str) -> bool:
        """True if what stands in brackets is not sung."""
        text = clutter.comparable(found[1]).strip()
        label, colon, _ = text.partition(":")
        whole, square = found[0] == line, found[0][0] in "[【［"
        if clutter.is_heading(text, bracketed=whole or square) or (colon and clutter.is_heading(label)):
            return True
        if whole and (clutter.is_credit(text, at_edge=square) or (square and clutter.is_heading(text.split(" - ")[0]))):
            return True
        if not self.chinese and (found.start() or not (square or self.singers or found[0].endswith(":"))):
            return False
        names = clutter.names_in(text)
        if text.isascii() and not square and not found[0].endswith(":"):
            return any(self._is_singer(name.lower()) for name in names) and self._is_marker(text)
        marked = any(clutter.is_voice(name) or self._is_singer(name.lower()) for name in names)
        return (marked or (whole and square)) and all(self._is_marker(one) or clutter.is_name(one) for one in names)


def _is_chinese(line: str) -> bool:
    return has_han(line) and not re.search("[\u3041-\u30ff\uac00-\ud7af]", line)


def _unusual_lines(text: str) -> list[int]:
    """The numbers of the lines that might not be sung as they stand."""
    text = "\n" + text.lower()
    found = [one for pattern in _ODD for one in pattern.finditer(text)]
    if not text.isascii() or text.encode().translate(None, _PLAIN_BYTES):
        found += _ODD_CHARACTER.finditer(text)
    numbers, line, last = set(), -1, 0
    for place in sorted(one.start() + 1 for one in found):
        line, last = line + text.count("\n", last, place), place
        numbers.add(line)
    return sorted(numbers)
