"""From any number of channels to one, without cancelling out-of-phase stereo.

The channels are folded to left and right as in ITU-R BS.775 (centre and surrounds at -3 dB, no LFE), and the two
are averaged. While their running correlation is strongly negative, the right is inverted first.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from muemo_cli.arrays import Array

INVERT_BELOW, RESTORE_ABOVE = -0.6, -0.2
_MEMORY = 0.7
_CANCELLING = -0.9
_FADE_SAMPLES = 1024


def downmix(blocks: Iterable[Array], channels: Sequence[str], *, centre: bool = True) -> Iterator[Array]:
    """Mono blocks from channels-by-time blocks, whose channels have FFmpeg's names.

    Without `centre`, the front centre of a surround mix is left out.
    """
    if len(channels) == 1:
        yield from (block[0] for block in blocks)
        return
    fold = np.array([_sides(name) if centre or name != "FC" else (0, 0) for name in channels], dtype=np.float32).T
    products = np.zeros(3)
    polarity = 0.0
    for block in blocks:
        left, right = np.ascontiguousarray(block) if len(channels) == 2 else fold @ block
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


def _correlation(products: Array) -> float:
    return float(products[0] / (np.sqrt(products[1] * products[2]) or 1.0))


def _sides(name: str) -> tuple[float, float]:
    """A channel's gains into left and right."""
    if name.startswith("LFE"):
        return 0.0, 0.0
    gain = 1.0 if name in ("FL", "FR") else 0.5**0.5
    side = name.removesuffix("C")[-1:]
    return gain * (side != "R"), gain * (side != "L")
