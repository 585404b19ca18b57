"""Arrays that are too long for memory, and so are only ever read in slices of rows."""

import math
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError

_MOST_BYTES = 2**25
"""What one spool holds in memory: three minutes of samples. An analysis has several at once."""
BLOCK = 2**17
"""The number of values that are worked on together, so that temporaries stay in the processor's cache."""


class Lazy:
    """An array whose rows are read, or worked out, when a slice of them is asked for."""

    def __init__(self, shape: tuple[int, ...], read: Callable[[int, int], Array]) -> None:
        self.shape, self._read = shape, read

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(len(self))
        return self._read(start, max(start, stop))


Long = Array | Lazy


class Spool:
    """Gathers blocks of rows: in memory while they are few, and then in a temporary file that has no name."""

    def __init__(self) -> None:
        self._held: list[Array] = []
        self._file: IO[bytes] | None = None
        self._rows = 0

    def append(self, block: Array) -> None:
        """Add rows like those before. The caller must not change them afterwards."""
        self._held.append(block)
        self._rows += len(block)
        self._row_shape, self._type = block.shape[1:], block.dtype
        self._row_bytes = block.itemsize * math.prod(self._row_shape)
        if self._file or self._rows * self._row_bytes > _MOST_BYTES:
            self._write()

    def rows(self) -> Long:
        """All that was appended."""
        if self._file:
            return Lazy((self._rows, *self._row_shape), self._read)
        if len(self._held) > 1:
            self._held = [np.concatenate(self._held)]
        return self._held[0]

    def _write(self) -> None:
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            while self._held:
                self._file.write(np.ascontiguousarray(self._held.pop(0)).data)
            self._file.flush()
        except OSError as error:
            raise MuemoError(
                f"so long an excerpt needs temporary files, which cannot be written ({error.strerror}); "
                "set TMPDIR to a folder with room, or use --window"
            ) from error

    def _read(self, start: int, stop: int) -> Array:
        # A memory map would not do: every page that was touched counts as the process's memory.
        assert self._file
        self._file.seek(start * self._row_bytes)
        rows = np.empty((stop - start, *self._row_shape), self._type)
        self._file.readinto(rows.data)  # type: ignore[attr-defined]
        return rows


def spooled(parts: Iterable[Array]) -> Long:
    """One or more blocks of rows, end to end."""
    spool = Spool()
    for part in parts:
        spool.append(part)
    return spool.rows()


def blocks(rows: Long, step: int | None = None) -> Iterator[Array]:
    """`step` rows at a time; by default about `BLOCK` values, in a multiple of the four rows that FFTs take at once."""
    step = step or _usual_step(rows)
    return (rows[at : at + step] for at in range(0, len(rows), step))


def in_blocks(describe: Callable[..., Array], rows: Long, *alongside: Long) -> Array:
    """`describe(rows, *alongside)`, worked out a block of rows at a time."""
    parts = (blocks(one, _usual_step(rows)) for one in (rows, *alongside))
    return np.concatenate(list(map(describe, *parts)))


def _usual_step(rows: Long) -> int:
    return max(4, BLOCK // (math.prod(rows.shape[1:]) or 1) // 4 * 4)


def padded(rows: Long, before: int, after: int) -> Lazy:
    """The rows between rows of zeros. A negative `after` cuts rows off the end."""

    def read(start: int, stop: int) -> Array:
        inner = rows[max(start - before, 0) : max(stop - before, 0)]
        if len(inner) == stop - start:
            return inner
        result = np.zeros((stop - start, *inner.shape[1:]), inner.dtype)
        result[max(before - start, 0) :][: len(inner)] = inner
        return result

    return Lazy((before + len(rows) + after, *rows.shape[1:]), read)


def extremes(rows: Long) -> tuple[float, float]:
    """The least and the greatest value."""
    lows, highs = zip(*((block.min(), block.max()) for block in blocks(rows)), strict=True)
    return float(np.min(lows)), float(np.max(highs))


def framed(signal: Long, size: int, hop: float) -> Lazy:
    """Every whole frame, the first starting at sample 0. Where a hop ends between samples, starts are rounded down."""

    def read(first: int, stop: int) -> Array:
        starts = (np.arange(first, stop) * hop).astype(int)
        if not len(starts):
            return signal[:0].reshape(0, size)
        stretch = np.ascontiguousarray(signal[starts[0] : starts[-1] + size])
        # A view of every frame. `sliding_window_view` takes as long to make one as the frames take to be windowed.
        every: Array = np.ndarray((len(stretch) - size + 1, size), stretch.dtype, stretch, strides=stretch.strides * 2)
        return every[starts - starts[0]] if hop % 1 else every[:: int(hop)]

    return Lazy((max(0, math.ceil((len(signal) - size + 1) / hop)), size), read)
