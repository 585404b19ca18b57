"""From any number of channels to one, without cancelling out-of-phase stereo.

The channels are folded to left and right as in ITU-R BS.775 (centre and surrounds at -3 dB, no LFE), and the two
are averaged. While their running correlation is strongly negative, the right is inverted first.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.channels import DOWNMIX, UNCERTAIN, UNUSED

INVERT_BELOW, RESTORE_ABOVE = -0.6, -0.2
_MEMORY = 0.7  # how much of the running correlation is left after a block
_CANCELLING = -0.9
_SILENT_PEAK = 1e-4  # above the dither of a 16-bit file
_FADE_SAMPLES = 1024


def downmix(blocks: Iterable[Array], channels: Sequence[str], *, centre: bool = True) -> Iterator[Array]:
    """Mono blocks from channels-by-time blocks, whose channels have FFmpeg's names.

    Without `centre`, the front centre of a surround mix is left out, and so is any channel that may repeat it.
    """
    if len(channels) == 1:
        yield from (block[0] for block in blocks)
        return
    products = np.zeros(3)
    polarity = 0.0
    for left, right in _folded(blocks, channels, centre):
        own = np.array([left @ right, left @ left, right @ right], dtype=np.float64)
        # A block that would all but vanish is not outvoted by those before it.
        products = own if polarity * _correlation(own) < _CANCELLING else _MEMORY * products + own
        correlation = _correlation(products)
        before, polarity = polarity, -1.0 if correlation < (RESTORE_ABOVE if polarity < 0 else INVERT_BELOW) else 1.0
        mono = left + right if polarity > 0 else left - right
        if before and before != polarity:
            fade = np.linspace(before, polarity, min(_FADE_SAMPLES, len(mono)), dtype=np.float32)
            mono[: len(fade)] = left[: len(fade)] + fade * right[: len(fade)]
        mono *= 0.5
        yield mono


def _folded(blocks: Iterable[Array], channels: Sequence[str], centre: bool) -> Iterator[Array]:
    """Blocks of left and right. Spare channels are heard only where the mix itself is silent."""
    if list(channels) == ["FL", "FR"]:
        yield from map(np.ascontiguousarray, blocks)
        return
    spare = np.isin(channels, DOWNMIX + UNUSED if centre else DOWNMIX + UNUSED + UNCERTAIN)
    gains = np.array([_sides(name) if centre or name != "FC" else (0, 0) for name in channels], dtype=np.float32).T
    for block in blocks:
        mix_is_silent = spare.any() and np.abs(block[~spare]).max() < _SILENT_PEAK
        yield (gains if mix_is_silent else gains * ~spare) @ block


def _correlation(products: Array) -> float:
    return float(products[0] / (np.sqrt(products[1] * products[2]) or 1.0))


def _sides(name: str) -> tuple[float, float]:
    """A channel's gains into left and right."""
    if name.startswith("LFE"):
        return 0.0, 0.0
    gain = 1.0 if name in ("FL", "FR", *DOWNMIX) else 0.5**0.5
    side = name.removesuffix("C")[-1:]
    return gain * (side != "R"), gain * (side != "L")
