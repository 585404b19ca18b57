"""What each channel of a recording is, in FFmpeg's names: FL, FR, FC, LFE and so on."""

import re
from collections.abc import Sequence
from pathlib import Path

UNLABELLED = "NONE"
DOWNMIX = ("DL", "DR")
"""A stereo version of the whole mix (Lt/Rt), carried beside it."""
UNUSED = ("XL", "XR")
"""Channels that the file gives to no loudspeaker."""
UNCERTAIN = ("UL", "UR")
"""Unlabelled channels after a 5.1 mix: more surrounds, or another version of the mix."""

# Files that give only a channel count are taken to be in SMPTE order.
_SMPTE = {
    1: "FC",
    2: "FL FR",
    3: "FL FR FC",
    4: "FL FR BL BR",
    5: "FL FR FC BL BR",
    6: "FL FR FC LFE BL BR",
    7: "FL FR FC LFE BC SL SR",
}
_MASK_BITS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR"
# The format tag of WAVE_FORMAT_EXTENSIBLE, after the chunk's header in a WAV, RF64 or Wave64 file, and then its mask.
_EXTENSIBLE = re.compile(rb"fmt (?:.{4}|.{20})\xfe\xff.{18}(.{4})", re.DOTALL)
_HEADER_BYTES = 2**16  # Broadcast WAV puts its descriptions before the format

# Pro Tools' suffixes, which other editors follow.
_WRITTEN = {
    **{"l": "FL", "r": "FR", "c": "FC", "lfe": "LFE", "lf": "LFE", "ls": "BL", "rs": "BR", "s": "BC", "cs": "BC"},
    **{"lsr": "BL", "rsr": "BR", "lrs": "BL", "rrs": "BR", "lss": "SL", "rss": "SR", "lc": "FLC", "rc": "FRC"},
    **{"lts": "TSL", "rts": "TSR", "ltf": "TFL", "rtf": "TFR", "ltr": "TBL", "rtr": "TBR", "lt": "DL", "rt": "DR"},
}


def written_channel(word: str) -> str | None:
    """The channel that a suffix or a track's title, such as `Ls`, stands for."""
    return _WRITTEN.get(word.strip().lower())


def channel_of_file(path: Path) -> tuple[str, str]:
    """`R1.Ls.wav` is the mix `R1.` and the channel BL. A name with no such suffix is `UNLABELLED`."""
    last_word = re.split(r"[._ -]", path.stem)[-1]
    return path.stem.removesuffix(last_word), written_channel(last_word) or UNLABELLED


def channel_names(labels: Sequence[str], path: Path | None = None) -> list[str]:
    """The channels that have these `labels`. Where some have none, the mask in the file at `path` may tell."""
    count = len(labels)
    if UNLABELLED not in labels:
        return list(labels) if "FL" in labels else [{"DL": "FL", "DR": "FR"}.get(label, label) for label in labels]
    known = [label for label in labels if label != UNLABELLED]
    if {"FL", "FR"} <= set(known):
        return [UNUSED[at % 2] if label == UNLABELLED else label for at, label in enumerate(labels)]
    masked = _masked_channels(path) if path and count > 2 else []
    if {"FL", "FR"} <= set(masked):
        return masked[:count] + [UNUSED[at % 2] for at in range(len(masked), count)]
    if count in _SMPTE:
        return _SMPTE[count].split()
    return _SMPTE[6].split() + [UNCERTAIN[at % 2] for at in range(6, count)]


def _masked_channels(path: Path) -> list[str]:
    """The loudspeakers in a WAV file's channel mask. FFmpeg drops a mask that does not cover every channel."""
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    found = _EXTENSIBLE.search(head) if head[:4] in (b"RIFF", b"RF64", b"BW64", b"riff") else None
    mask = int.from_bytes(found[1], "little") if found else 0
    return [name for bit, name in enumerate(_MASK_BITS.split()) if mask >> bit & 1]
