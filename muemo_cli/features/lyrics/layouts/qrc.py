"""QQ Music's QRC, in the XML that it is decrypted to."""

import re

from muemo_cli.errors import MuemoError

ENCRYPTED_HEADER = bytes.fromhex("9825b0ace3028368e8fc6c")
"""How the files in QQ Music's own cache begin."""
ENCRYPTED = "this is QRC as QQ Music encrypts it; decrypt it, or export it as LRC"

# No XML parser will do: the lines are in an attribute, with their quotes and ampersands as they are.
_CONTENT = re.compile(r'<Lyric_1\b[^<>]*?LyricContent="(.*?)"\s*/>', re.DOTALL)
_HEXADECIMAL = re.compile(r"\s*[0-9A-F]{64,}\s*")
"""The encrypted form that QQ Music's servers send."""


def is_qrc(text: str) -> bool:
    """True of the XML, or of its encrypted form."""
    return "<Lyric_1" in text or _HEXADECIMAL.fullmatch(text) is not None


def as_lrc(text: str) -> str:
    """The word-timed lines inside the XML."""
    if _HEXADECIMAL.fullmatch(text):
        raise MuemoError(ENCRYPTED)
    if content := _CONTENT.match(text, text.index("<Lyric_1")):
        return content[1]
    raise MuemoError("this QRC file has no whole LyricContent; it may be cut off, so download it again")
