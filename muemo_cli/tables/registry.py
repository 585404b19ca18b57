"""How a feature is described. Each extractor lists its features this way; the list drives columns and docs."""

from typing import NamedTuple


class Feature(NamedTuple):
    """One feature column."""

    name: str
    """The full column name, prefix included."""
    unit: str
    meaning: str
    element: str
    """The musical element: loudness, timbre, rhythm, pitch, harmony or structure (or body, or words)."""
    family: str
    """Features measured the same way, such as `mfcc` or `chroma`."""
