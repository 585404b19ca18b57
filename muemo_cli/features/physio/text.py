"""Samples in delimited text, gzipped or not, or in a spreadsheet or Parquet file. Text is read in blocks."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.physio.clock import Clock, is_time_name, stated_unit
from muemo_cli.features.physio.recording import Channel, Marker, Recording, check_size
from muemo_cli.features.physio.roles import match_columns
from muemo_cli.features.physio.text_layout import NO_VALUE, Layout, find_layout
from muemo_cli.tables.files import decode_text, unpack
from muemo_cli.tables.read import read_table, sheet_rows

MAX_CELLS = 2**30
_BLOCK_BYTES = 2**23
_HEAD_BYTES = 2**16
_NULLS = sorted({spelling for word in NO_VALUE for spelling in (word, word.upper(), word.title())} | {"NaN"})
_EVENT_NAME = re.compile(r"(event|marker|comment|annotation|label|note)s?", re.IGNORECASE)


def read_text(path: Path, *, time: str | None = None, one_column: bool = False) -> Recording:
    """The columns of a file as channels. `time` names the time column, if its header does not, or is `none`."""
    with _opened(path) as stream:
        blocks = _blocks(stream)
        first = next(blocks, b"")
        head = first[: first.find(b"\n", _HEAD_BYTES) + 1 or None]
        lines = decode_text(head).split("\n")
        if b"\0" in head:
            raise MuemoError("this is not a recording (.acq, EDF, BDF or delimited text)")
        layout = find_layout(lines, one_column=one_column)
        clock_at = _time_column(layout, time)
        body = chain([first.split(b"\n", layout.skip)[-1]], blocks)
        columns, words = _columns(body, layout, clock_at)
    return _recording(layout, columns, words, clock_at)


@contextmanager
def _opened(path: Path) -> Iterator[pa.NativeFile | io.BytesIO]:
    """The file as text in which digits, separators and line ends are ASCII."""
    with path.open("rb") as file:
        packed = file.read(2) == b"\x1f\x8b"
    try:
        opened = partial(pa.input_stream, path, compression="gzip" if packed else None)
        with opened() as stream:
            start = stream.read(4096)
        if start.startswith(b"PAR1"):
            text = io.BytesIO()
            csv.write_csv(read_table(path), text)
            yield io.BytesIO(text.getvalue())
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield io.BytesIO("".join("\t".join(row) + "\n" for row in sheet_rows(unpack(path.read_bytes()))).encode())
        elif b"\0" in start:
            yield io.BytesIO(decode_text(unpack(path.read_bytes())).encode())
        else:
            with opened() as stream:
                yield stream
    except OSError as error:
        raise MuemoError("the gzip data is damaged or cut off" if packed else str(error)) from error


def _blocks(stream: pa.NativeFile | io.BytesIO) -> Iterator[bytes]:
    """Blocks of whole lines, with Unix line ends."""
    rest = b""
    while block := stream.read(_BLOCK_BYTES):
        block = (rest + block).removeprefix(b"\xef\xbb\xbf")
        if b"\r" in block:
            block = block.replace(b"\r", b"" if b"\n" in block else b"\n")
        cut = block.rfind(b"\n") + 1
        if len(rest := block[cut:]) > _BLOCK_BYTES // 8:
            raise MuemoError("it has a line of over 1 MB; put each sample on its own line, with a column per channel")
        yield block[:cut]
    yield rest


def _time_column(layout: Layout, named: str | None) -> int | None:
    if named is not None:
        return None if named.lower() == "none" else match_columns(named, layout.names)
    return next((at for at, name in enumerate(layout.names) if is_time_name(name) and not layout.textual[at]), None)


def _columns(
    blocks: Iterator[bytes], layout: Layout, clock_at: int | None
) -> tuple[dict[int, Array], list[tuple[int, str]]]:
    """The columns of numbers by position, and the row and text of each change in a column of event names."""
    width = len(layout.names)
    events = [at for at, name in enumerate(layout.names) if _EVENT_NAME.fullmatch(name)]
    numeric = [at for at in range(width) if not layout.textual[at] and at not in events]
    types = {str(at): pa.float64() if at == clock_at else pa.float32() for at in numeric}
    types |= {str(at): pa.binary() for at in events}
    pieces: dict[int, list[Array]] = {at: [] for at in numeric}
    words: list[tuple[int, str]] = []
    latest, rows = dict.fromkeys(events, b""), 0
    for block in blocks:
        if (table := _parsed(block, layout, types)) is None:
            continue
        for at in numeric:
            pieces[at].append(table[str(at)].to_numpy())
        for at in events:
            for row, cell in enumerate(table[str(at)].to_pylist(), rows):
                if cell != latest[at] and (text := decode_text(cell).strip()).lower() not in (*NO_VALUE, "0"):
                    words.append((row, text))
                latest[at] = cell
        rows += table.num_rows
        check_size(rows)
        if rows * width > MAX_CELLS:
            raise MuemoError(f"it has over {MAX_CELLS:,} cells; export fewer channels, or split it")
    if not rows:
        raise MuemoError("it holds no rows of numbers")
    columns = {at: np.concatenate(pieces.pop(at)) for at in numeric}
    if all(np.isnan(column[-1]) for column in columns.values()):
        rows -= min(int(np.isnan(column[::-1]).argmin()) or rows for column in columns.values())
        columns = {at: column[: rows or None] for at, column in columns.items()}
    return columns, words


def _parsed(block: bytes, layout: Layout, types: dict[str, pa.DataType]) -> pa.Table | None:
    """One block as a table. It is tidied only if it does not parse as it is, or has rows with nothing in them."""
    delimiter = layout.delimiter

    def parse(data: bytes) -> pa.Table | None:
        if not data or data.isspace():
            return None
        return csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, column_names=[str(at) for at in range(len(layout.names))]),
            csv.ParseOptions(delimiter=delimiter),
            csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=_NULLS, decimal_point=layout.decimal
            ),
        )

    try:
        table = parse(block)
        if table is None or not all(column.null_count for column in table.columns if pa.types.is_floating(column.type)):
            return table
    except pa.ArrowInvalid:
        pass
    try:
        return parse(_tidied(block, layout, timed=pa.float64() in types.values()))
    except pa.ArrowInvalid as error:
        raise MuemoError(_complaint(str(error), layout)) from error


def _tidied(block: bytes, layout: Layout, *, timed: bool) -> bytes:
    """Without padding, typographic minus signs and blank rows.

    With no time column to tell, over three empty rows together are taken for missing samples.
    """
    mark = re.escape(layout.delimiter.encode())
    block = block.replace("−".encode(), b"-")
    if layout.delimiter == " ":
        return re.sub(rb"(?m)^ | $", b"", re.sub(rb"[ \t]{2,}|\t", b" ", block))
    block = re.sub(rb"(?m)^ +| +$| *(%s) *" % mark, rb"\1", block) if b" " in block else block
    longest = np.inf if timed else 3
    return re.sub(rb"(?m)(^%s+\n)+" % mark, lambda rows: rows[0] if rows[0].count(b"\n") > longest else b"", block)


def _complaint(error: str, layout: Layout) -> str:
    if value := re.search(r"column #(\d+).*invalid value '(.{0,40})", error):
        return f"column {int(value[1]) + 1} should hold numbers, but has '{value[2]}; correct it or leave it empty"
    if row := re.search(r"got (\d+): (.{0,60})", error):
        return f"the row '{row[2]}' has {row[1]} of {len(layout.names)} cells; the file may be cut off"
    return f"it cannot be read as columns of numbers ({error[:100]})"


def _recording(
    layout: Layout, columns: dict[int, Array], words: list[tuple[int, str]], clock_at: int | None
) -> Recording:
    times = columns.pop(clock_at, None) if clock_at is not None else None
    clock = None
    if times is not None and clock_at is not None and layout.rate is None:
        unit = stated_unit(f"{layout.names[clock_at]} {layout.units[clock_at]}")
        # With no unit, steps of 1 or more could as well be milliseconds or sample numbers, so they give no rate.
        if unit or np.nanmedian(np.diff(times[:1000], append=times[0])) < 1:
            times *= unit or 1.0
            clock = Clock(times)
    rate = clock.rate if clock else layout.rate
    channels = []
    for at, column in columns.items():
        if not layout.names[at] and np.isnan(column).all():
            continue
        samples, divider = (
            _thinned(column, layout, at) if clock is None or clock.times is None else (clock.evened(column), 1)
        )
        own_rate = rate and rate / divider
        channels.append(
            Channel(
                layout.names[at],
                layout.units[at],
                own_rate,
                len(samples),
                samples.view,
                at + 1,
                divider,
                clock is not None,
            )
        )
    if not channels:
        raise MuemoError("it has no column of samples besides the time")
    markers = [Marker(clock.seconds(row) if clock else row / (rate or 1), text) for row, text in words]
    return Recording(channels, markers, origin=clock.origin if clock else 0.0, rows=rate is None)


def _thinned(column: Array, layout: Layout, at: int) -> tuple[Array, int]:
    """A slower channel, written on every nth row or only on the first rows, without the empty cells; and that n."""
    if at < len(layout.counts) and len(column) < max(layout.counts) - 1:
        raise MuemoError(f"it is cut off: it has {len(column):,} of the {max(layout.counts):,} rows in its header")
    if not np.isnan(column[:2]).any() and not np.isnan(column[-1]):
        return column, 1
    filled = np.flatnonzero(~np.isnan(column))
    if len(filled) > 2:
        if at < len(layout.counts) and filled[-1] + 1 == layout.counts[at]:
            return column[: layout.counts[at]], round(max(layout.counts) / layout.counts[at])
        step = int(np.gcd.reduce(np.diff(filled)))
        return column[filled[0] % step :: step], step
    return column, 1
