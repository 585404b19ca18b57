"""Noticing cut-off WAV, AIFF and Ogg files, which FFmpeg plays to their end without complaint."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

# A program that writes to a pipe cannot go back to fill in the size, and leaves one of about 2 or 4 GiB.
_UNKNOWN_SIZES = (range(0x7E00_0000, 0x8000_0100), range(0xFFFF_0000, 0x1_0000_0000))


def is_cut_off(path: Path) -> bool:
    """True if the file's own structure says that more audio should follow."""
    with path.open("rb") as file:
        head, size = file.read(36), os.fstat(file.fileno()).st_size
        if head.startswith(b"RF64"):
            return size < int.from_bytes(head[28:36], "little")
        if head.startswith(b"RIFF") and head[8:12] == b"WAVE":
            return size < _chunk_end(file, b"data", "little")
        if head.startswith(b"FORM"):
            return size < _chunk_end(file, b"SSND", "big")
        if head.startswith(b"OggS"):
            file.seek(max(0, size - 2**16))
            return _last_page_is_partial(file.read())
    return False


def _chunk_end(file: BinaryIO, name: bytes, order: Literal["little", "big"]) -> int:
    """Where the named chunk claims to end; 0 if it is not found or makes no claim."""
    file.seek(12)
    for _ in range(1000):
        header = file.read(8)
        length = int.from_bytes(header[4:], order)
        if header[:4] == name:
            return 0 if any(length in sizes for sizes in _UNKNOWN_SIZES) else file.tell() + length - 1
        file.seek(length + length % 2, os.SEEK_CUR)
    return 0


def _last_page_is_partial(tail: bytes) -> bool:
    """An Ogg page is a 27-byte header, a table of segment lengths, and the segments (RFC 3533)."""
    page = tail[tail.rfind(b"OggS\0") :]
    return len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]])
