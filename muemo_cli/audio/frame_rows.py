"""From one audio file to a row per analysis frame."""

from collections.abc import Sequence
from dataclasses import dataclass

from muemo_cli.audio.extractor import Cutting
from muemo_cli.tables.rows import Rows, Source


def check_frames(sets: Sequence[str]) -> None:
    """Stop unless the sets can be given per frame."""


@dataclass(frozen=True)
class FrameExtractor:
    sets: tuple[str, ...]
    cutting: Cutting

    def __call__(self, source: Source) -> Rows:
        raise NotImplementedError
