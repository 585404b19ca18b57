"""Working out, from its first lines, how a text file of samples is laid out."""

import csv
import re
from collections import Counter
from dataclasses import dataclass, field

from muemo_cli.errors import MuemoError
from muemo_cli.features.physio.recording import check_size
from muemo_cli.features.physio.roles import role_of
from muemo_cli.tables.delimited import MISSING

NO_VALUE = (*MISSING, "-", ".", "none")
_NUMBER = re.compile(r"[-+−]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|inf)", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[]?([mµμunk]?(v|volts?|s|sec|siemens|mho|ohms?)|micro\w+|min|bpm|%|-|a\.?u\.?|)[)\]]?", re.IGNORECASE
)
_UNIT_IN_NAME = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]")
_EXPORT_STEP = re.compile(r"([\d.,]+) (msec|sec)/sample")
_SAMPLE_LINES = 80


@dataclass
class Layout:
    """Where the samples start, and what their columns are."""

    delimiter: str
    """A space stands for any run of spaces."""
    decimal: str
    skip: int
    """Lines before the first sample."""
    names: list[str]
    """Empty for a column with no name."""
    units: list[str]
    textual: list[bool]
    """True of a column of words, such as event names."""
    rate: float | None = None
    counts: list[int] = field(default_factory=list)
    """The number of samples in each column, which AcqKnowledge states."""


def find_layout(lines: list[str], *, one_column: bool = False) -> Layout:
    """The layout of a file that starts with `lines`. With `one_column`, `1,5` is a number rather than two."""
    filled = [line for line in lines if line.strip(" \t;,|")]
    if not filled:
        raise MuemoError("it is empty")
    sample = filled[min(len(filled) // 2, 100) :][:_SAMPLE_LINES]
    delimiter = _delimiter(sample, filled[0], one_column)
    body = [_cells(line, delimiter) for line in sample]
    width = Counter(map(len, body)).most_common(1)[0][0]
    check_size(0, channels=width)
    columns = list(zip(*(row for row in body if len(row) == width), strict=True))
    textual = [2 * sum(map(_is_word, cells)) > sum(map(bool, cells)) for cells in columns]
    numeric = [
        index for index, cells in enumerate(columns) if not textual[index] and any(map(_NUMBER.fullmatch, cells))
    ]
    numeric = numeric or [index for index in range(width) if not textual[index] and any(columns[index])]
    if not numeric:
        raise MuemoError("it holds no columns of numbers")
    decimal = "," if any("," in cell for index in numeric for cell in columns[index]) else "."

    def is_samples(line: str) -> bool:
        row = _cells(line, delimiter)
        if len(row) != width:
            return False
        cells = [row[at] for at in numeric]
        if any(map(_is_word, cells)):  # a header, unless it is a row of measurements with a mistake in it
            return 2 * sum(bool(re.fullmatch(r"-?\d+[.,]\d+", cell)) for cell in cells) > len(cells)
        return any(cell not in ("", "-") for cell in cells)

    skip = next((number for number, line in enumerate(lines) if is_samples(line)), None)
    if skip is None:
        raise MuemoError("it holds no rows of numbers")
    layout = Layout(delimiter, decimal, skip, [""] * width, [""] * width, textual)
    if not (_read_export_header(layout, lines) or _read_empatica_header(layout, lines)):
        _read_header(layout, [row for line in lines[:skip] if any(row := _cells(line, delimiter))])
    # A signal's column must hold numbers: if it does not, reading it will say so.
    layout.textual = [words and not role_of(name) for words, name in zip(textual, layout.names, strict=True)]
    return layout


def _cells(line: str, delimiter: str) -> list[str]:
    cells = line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter), [])
    return [cell.strip() for cell in cells]


def _is_word(cell: str) -> bool:
    return not _NUMBER.fullmatch(cell) and cell.lower() not in NO_VALUE


def _delimiter(sample: list[str], first: str, one_column: bool) -> str:
    """Whichever separator most lines have. A file of one column gets one that it lacks."""
    for delimiter in "\t;|, ":
        if 2 * sum(delimiter in line and len(_cells(line, delimiter)) > 1 for line in sample) <= len(sample):
            continue
        if delimiter == ",":
            if all(re.fullmatch(r"\s*(\S+,\d\S*\s+)+\S+\s*", line) for line in sample):
                return " "
            if all(not _is_word(line.strip()) for line in sample):
                fractions = any(re.search(r",0\d|-0,", line) for line in sample)
                if fractions or one_column or (_is_word(first.strip()) and "," not in first):
                    break
        return delimiter
    return "\t"


def _read_header(layout: Layout, rows: list[list[str]]) -> None:
    """Names from the last row above the samples, or from the one before if that is a row of units."""
    width = len(layout.names)
    rows = [row for row in rows if not row[0].startswith("sep=")]
    if layout.delimiter == " " and rows and rows[-1][0] == "#":
        rows[-1] = rows[-1][1:]
    if len(rows) > 1 and all(map(_UNIT.fullmatch, rows[-1])):
        layout.units = [*(unit.strip("()[]") for unit in rows.pop()), *[""] * width][:width]
    if not rows or any(rows[-1][width:]) or 2 * sum(map(bool, rows[-1])) < width - 1 or len(rows[-1]) < width - 1:
        return
    for index, name in enumerate(rows[-1][:width]):
        layout.names[index] = name = name.lstrip("#% ")
        if (parts := _UNIT_IN_NAME.fullmatch(name)) and _UNIT.fullmatch(parts[2]):
            layout.units[index] = parts[2]


def _read_export_header(layout: Layout, lines: list[str]) -> bool:
    """AcqKnowledge's: the time step, the number of channels, each one's name and unit, `CH1...`, and sample counts."""
    above = [line.strip(" \t;,") for line in lines[: layout.skip]]
    for number, line in enumerate(above[:-1]):
        step, channels = _EXPORT_STEP.fullmatch(line), re.fullmatch(r"(\d+) channels?", above[number + 1])
        if step and channels:
            break
    else:
        return False
    seconds = float(step[1].replace(",", ".")) / (1000 if step[2] == "msec" else 1)
    described = above[number + 2 : number + 2 + 2 * int(channels[1])]
    heading = next((at for at in range(number + 2 + len(described), len(above)) if "CH" in above[at]), None)
    timed = heading is not None and not above[heading].startswith("CH")
    if not seconds or len(described) < 2 * int(channels[1]) or timed + int(channels[1]) > len(layout.names):
        raise MuemoError("its AcqKnowledge header does not match its columns; export it again")
    layout.rate = 1 / seconds
    layout.names[: timed + int(channels[1])] = ["time"] * timed + described[::2]
    layout.units[timed : timed + int(channels[1])] = described[1::2]
    if heading is not None:
        counts = [cell for cell in _cells(lines[heading + 1], layout.delimiter) if cell]
        if len(counts) == int(channels[1]) and all(cell.isdigit() and int(cell) > 5 for cell in counts):
            layout.counts, layout.skip = [0] * timed + [int(cell) for cell in counts], heading + 2
    return True


def _read_empatica_header(layout: Layout, lines: list[str]) -> bool:
    """An Empatica wristband's: a line with the Unix time, and a line with the rate."""
    head = [line.strip() for line in lines[:2]]
    if (
        len(head) < 2
        or not re.fullmatch(r"[12]\d{9}(\.\d*)?", head[0])
        or not re.fullmatch(r"[1-9]\d{0,2}(\.0*)?", head[1])
    ):
        return False
    layout.rate, layout.skip = float(head[1]), 2
    return True
