"""Reading the bytes of lyrics and dictionaries."""

from muemo_cli.errors import MuemoError
from muemo_cli.tables.files import WESTERN, PathLike, decode_text

ENCODINGS = (*WESTERN, "gb18030", "big5hkscs")
"""GB18030 takes in GBK, and Big5-HKSCS takes in Big5."""

_FIRST_READ = 2**15


def first_bytes(path: PathLike, megabytes: int) -> bytes:
    """A file's bytes, stopping just past a limit."""
    with open(path, "rb") as file:
        data = file.read(_FIRST_READ)
        return data + file.read(megabytes << 20) if len(data) == _FIRST_READ else data


def within(data: bytes, megabytes: int, what: str) -> bytes:
    """`data`, unless there is too much of it for `what`."""
    if len(data) > megabytes << 20:
        raise MuemoError(f"it is over {megabytes} MB, the limit for {what}; split it")
    return data


def decoded(data: bytes) -> str:
    """The text in `data`."""
    text = decode_text(data, encodings=ENCODINGS).rstrip("\0")
    if "\0" in text:
        raise MuemoError("this is not text; save it as UTF-8")
    return text
