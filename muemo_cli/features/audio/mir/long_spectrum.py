"""One spectrum of a whole excerpt, however long: that of half an hour has 67 million bins."""

from collections.abc import Callable, Iterator

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.mir.framing import power_of_two
from muemo_cli.features.audio.spool import Lazy, Long, blocks, padded, spooled

_BLOCK = 2**19
_LARGEST_UNPOOLED = 2**21


def spectrum(signal: Long, window: Long, size: int, *, offset: float = 0.0) -> Long:
    """The unscaled magnitudes of `(signal - offset) * window`, padded to `size`.

    This is Bailey's (1990) four-step FFT: the samples are laid out as a table, which is transformed down its columns
    and then along its rows, a few at a time. `size` is a power of two, or a `quick_size` of over 100,000.
    """
    windowed = Lazy(signal.shape, lambda start, stop: (signal[start:stop] - offset) * window[start:stop])
    height = 1 << max(size.bit_length() // 2 - 5, 2)
    table, width = padded(windowed, 0, size - len(signal)), size // height
    step, kept = min(width, _BLOCK // height), height // 2 + 1  # a real signal's other rows mirror these
    by_column = spooled(_column_transforms(table, width, step))
    by_row = spooled(_row_magnitudes(by_column, kept, step, width))

    def in_order() -> Iterator[Array]:
        for start in range(0, width // 2, step):
            stop = min(start + step, width // 2)
            mirrored = _columns(by_row, width, width - stop, width - start)[-2:0:-1, ::-1]
            yield np.vstack([_columns(by_row, width, start, stop), mirrored]).T.ravel() * np.float32(size)
        yield by_row[width // 2 : width // 2 + 1] * np.float32(size)

    return spooled(in_order())


def pooled(bins: Long, size: int, transform: Callable[[Array], Array] = np.asarray) -> tuple[Array, int]:
    """The `transform` of a spectrum, averaged into bins that fit in memory, and the transform size that they have.

    The pooled bins are at most 0.04 Hz wide. The spectrum of under 47 s is not pooled.
    """
    group = power_of_two(size / _LARGEST_UNPOOLED)
    values = Lazy(bins.shape, lambda start, stop: transform(bins[start:stop]))
    if group == 1:
        return values[:], size
    about_centres = blocks(padded(values, group // 2, -(len(bins) + group // 2) % group), _BLOCK)
    return np.concatenate([block.reshape(-1, group).mean(axis=1) for block in about_centres]), size // group


def _column_transforms(table: Long, width: int, step: int) -> Iterator[Array]:
    """Each group of `step` columns, transformed and turned by the twiddle factors; the last is padded with zeros."""
    turns = -2 * np.pi * np.arange(len(table) // width // 2 + 1)[:, None] / len(table)
    angles = turns.astype(np.float32) * np.arange(step, dtype=np.float32)
    within = np.empty(angles.shape, np.complex64)
    within.real, within.imag = np.cos(angles), np.sin(angles)
    for start in range(0, width, step):
        columns = _columns(table, width, start, min(start + step, width))
        if start + step > width:
            columns = np.pad(columns, ((0, 0), (0, start + step - width)))
        transformed = np.fft.rfft(columns, axis=0, norm="forward")
        transformed *= within
        transformed *= np.exp(1j * turns * start).astype(np.complex64)
        yield transformed.ravel()


def _row_magnitudes(by_column: Long, count: int, step: int, width: int) -> Iterator[Array]:
    for first in range(0, count, 4):
        parts = _columns(by_column, count * step, first * step, min(first + 4, count) * step)
        rows = np.hstack(list(parts.reshape(len(parts), -1, step)))[:, :width]
        yield np.abs(np.fft.fft(rows, norm="forward")).ravel()


def _columns(table: Long, width: int, start: int, stop: int) -> Array:
    """Some columns of a table that is stored row after row."""
    return np.stack([table[at + start : at + stop] for at in range(0, len(table), width)])
