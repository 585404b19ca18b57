"""Tables as people save them: finding the separator and the header, and typing the cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from muemo_cli.errors import MuemoError, listing
from muemo_cli.tables.columns import plain
from muemo_cli.tables.ids import ID_HEADERS

Cells = Sequence[str]

MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "#div/0!", "#value!", "#num!", "<na>")
_MISSING_AMONG_NUMBERS = (*MISSING, "-", "–", "—", ".", "?", "none", "n.a.")
_ALWAYS_TEXT = frozenset((*ID_HEADERS, "participant", "trial", "error", "notes"))
_SAMPLE_ROWS = 60
_SAMPLE_CELLS = 5000
_LARGE_TEXT = 200_000
_CELLS_PER_CHUNK = 1_000_000


def table_from_text(text: str) -> pa.Table:
    """A typed table from delimited text. Semicolons are the mark of a spreadsheet that writes decimal commas."""
    body, delimiter = _separated(text)
    line, header, rows = _header(_rows(body, delimiter))
    columns = _regular_columns(body, delimiter, line, len(header)) or _columns(rows, len(header))
    return _table(header, columns, decimal_comma=delimiter == ";")


def split_rows(text: str) -> Iterator[Cells]:
    """The rows of delimited text."""
    return _rows(*_separated(text))


def _rows(text: str, delimiter: str) -> Iterator[Cells]:
    lines = (line[0].rstrip("\r\n") + "\n" for line in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    widest = width = 0
    for row in reader:
        widest, width = max(widest, width), len(row)
        yield row
    if 0 < width < widest and not text.endswith(("\n", "\r")):
        raise MuemoError(f"it is cut off in line {reader.line_num}; write it again")


def _separated(text: str) -> tuple[str, str]:
    """The text without any `sep=` line, and whichever of tab, semicolon, comma and bar its lines agree on."""
    csv.field_size_limit(2**27)
    if declared := re.match(r"sep=(.)\r?\n", text):
        return text[declared.end() :], declared[1]
    return text, max("\t;,|", key=lambda candidate: _agreement(text[:200_000], candidate))


def _agreement(sample: str, delimiter: str) -> float:
    """The share of the first lines that `delimiter` splits into the same number of cells, two or more."""
    rows = csv.reader(io.StringIO(sample, newline=None), delimiter=delimiter)
    widths = [len(row) for row in islice(rows, _SAMPLE_ROWS) if any(cell.strip() for cell in row)]
    split = Counter(width for width in widths if width > 1)
    return max(split.values()) / len(widths) if split else 0.0


def table_from_rows(rows: Iterable[Cells]) -> pa.Table:
    """A typed table from rows of text, skipping blank rows and any title above the header."""
    _, header, body = _header(rows)
    return _table(header, _columns(body, len(header)), decimal_comma=False)


def _header(rows: Iterable[Cells]) -> tuple[int, list[str], Iterator[tuple[int, Cells]]]:
    """The header's row number and cells, and the numbered rows below it that are not blank."""
    filled = ((number, row) for number, row in enumerate(rows, 1) if any(cell.strip() for cell in row))
    head = list(islice(filled, _SAMPLE_ROWS))
    if not head:
        raise MuemoError("it is empty")
    at = _header_position([row for _, row in head])
    return head[at][0], [cell.strip() for cell in head[at][1]], chain(head[at + 1 :], filled)


def _columns(rows: Iterator[tuple[int, Cells]], width: int) -> list[pa.ChunkedArray]:
    body = (_fitted(row, width, number) for number, row in rows)
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while block := list(islice(body, max(1, _CELLS_PER_CHUNK // width))):
        for pieces, cells in zip(chunks, zip(*block, strict=True), strict=True):
            pieces.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(pieces, pa.string()) for pieces in chunks]


def _regular_columns(text: str, delimiter: str, header_line: int, width: int) -> list[pa.ChunkedArray] | None:
    """The columns of a large table, split by Arrow for speed; None if it is small, ragged or oddly quoted."""
    if len(text) < _LARGE_TEXT or ' "' in text:
        return None
    from pyarrow import csv as arrow

    text = text.replace("\r\n", "\n").replace("\r", "\n")
    *above, body = text.split("\n", header_line)
    if any(line.count('"') % 2 for line in above):
        return None
    names = [str(index) for index in range(width)]
    try:
        table = arrow.read_csv(
            pa.BufferReader(body.encode()),
            arrow.ReadOptions(column_names=names, block_size=2**24, use_threads=False),
            arrow.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    blank = pa.scalar(True)
    for column in table.columns:
        blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
        if not pc.any(blank).as_py():
            return list(table.columns)
    return list(table.filter(pc.invert(blank)).columns)


def _table(header: list[str], columns: list[pa.ChunkedArray], *, decimal_comma: bool) -> pa.Table:
    names = _unescaped(pa.array(header)).to_pylist()
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise MuemoError(f"the header has {listing(repeated)} more than once; give each column its own name")
    typed = {}
    for index, (name, cells) in enumerate(zip(names, columns, strict=True), 1):
        # Where values repeat, as ratings do, each is looked at once.
        repeats = len(cells) > _SAMPLE_CELLS and len(cells[:_SAMPLE_CELLS].unique()) < _SAMPLE_CELLS / 2
        distinct = pa.chunked_array([cells.unique()]) if repeats else cells
        column = _typed(distinct, plain(name) in _ALWAYS_TEXT, decimal_comma)
        if name or column.null_count < len(column):
            typed[name or f"column_{index}"] = column.take(pc.index_in(cells, distinct)) if repeats else column
    return pa.table(typed)


def _header_position(rows: Sequence[Cells]) -> int:
    """The first row that is over half as full as the usual row: titles and remarks above it are shorter.

    Some are not, so a row soon after it that names an id column, and is all words, is preferred.
    """
    fullness = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = max(Counter(fullness).items(), key=lambda item: (item[1], item[0]))[0]
    full = [index for index, filled in enumerate(fullness) if filled > usual / 2]
    for index in full[:4]:
        names = [plain(cell) for cell in rows[index] if cell.strip()]
        wordy = index == full[0] or (len(names) >= usual and not any(name[0].isdigit() for name in names))
        if wordy and len(names) >= min(usual, 3) and _ALWAYS_TEXT.intersection(names):
            return index
    return full[0]


def _fitted(row: Cells, width: int, line: int) -> Cells:
    if len(row) == width:
        return row
    if any(cell.strip() for cell in row[width:]):
        raise MuemoError(
            f"row {line} has {len(row)} cells, but the header has {width}; "
            "put quotes around any text or decimal comma that holds the separator"
        )
    return [*row[:width], *[""] * (width - len(row))]


def _typed(cells: pa.ChunkedArray, always_text: bool, decimal_comma: bool) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    if always_text:
        return _unescaped(_nulled(cells, ("",)))
    as_numbers = _numbers(_nulled(cells, _MISSING_AMONG_NUMBERS), decimal_comma)
    if as_numbers is not None:
        return as_numbers
    cells = _nulled(cells, MISSING)
    if _all_match(cells, "(?i)^(true|false)$"):
        return pc.equal(pc.utf8_lower(cells), "true")
    return _unescaped(cells)


def _numbers(cells: pa.ChunkedArray, decimal_comma: bool) -> pa.ChunkedArray | None:
    """The cells as numbers, unless some are text, are codes such as 007, or could be either 1,234 or 1.234."""
    if cells.null_count == len(cells):
        return cells.cast(pa.float64())
    if _all_match(cells, r"^-?(0|[1-9]\d{0,17})$"):
        return cells.cast(pa.int64())
    if _all_match(cells, r"^\d+$"):
        return None
    with_comma = cells.filter(pc.match_substring(cells, ","))
    if len(with_comma):
        if not decimal_comma and _all_match(with_comma, r"^[-+]?[1-9]\d{0,2},\d{3}$"):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return pc.replace_substring(cells, "−", "-").cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _all_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    parts = [cells[:100], cells] if len(cells) > _SAMPLE_CELLS else [cells]
    return all(pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts)


def _nulled(cells: pa.ChunkedArray, spellings: Sequence[str]) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(spellings)), None, cells)


def _unescaped(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without the apostrophe that `write` puts before text that a spreadsheet would run as a formula."""
    return pc.replace_substring_regex(cells, r"^'('*[=+@\t\r-])", r"\1")
