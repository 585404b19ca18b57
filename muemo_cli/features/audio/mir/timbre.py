"""The shape of magnitude spectra, and what their peaks do to one another."""

from functools import lru_cache

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.compiled import compiled
from muemo_cli.features.audio.beating import beating
from muemo_cli.features.audio.mir.framing import in_blocks
from muemo_cli.features.audio.mir.peaks import peaks

Partials = tuple[Array, Array]
"""Where each frame's peaks start in the list of bins, and that list."""


def centroid_and_spread(magnitudes: Array, hertz: Array) -> tuple[Array, Array]:
    """The mean and standard deviation of frequency, weighted by magnitude plus the frame's least magnitude."""
    total, first, second = _moments(magnitudes, magnitudes.min(axis=1), hertz)
    centroid = ratio(first, total)
    return centroid, np.sqrt(np.maximum(ratio(second, total) - centroid**2, 0))


def rolloff(magnitudes: Array, hertz: Array, *, share: float = 0.85) -> Array:
    """The first frequency at which the running sum of magnitudes reaches `share` of the whole."""

    def block(rows: Array) -> Array:
        running = rows.cumsum(axis=1, dtype=float)
        return np.where(running[:, -1] > 0, hertz[(running >= share * running[:, -1:]).argmax(axis=1)], np.nan)

    return in_blocks(block, magnitudes)


def brightness(magnitudes: Array, hertz: Array, *, cutoff: float = 1500.0) -> Array:
    """The share of magnitude above `cutoff` Hz (Juslin 2000)."""
    return ratio(magnitudes[:, np.searchsorted(hertz, cutoff, "right") :].sum(axis=1), magnitudes.sum(axis=1))


def flux(magnitudes: Array) -> Array:
    """Each spectrum's Euclidean distance from the one before."""
    return np.asarray(_flux(magnitudes))


def partials(magnitudes: Array) -> Partials:
    """The peaks that stand out by 1% of the range of all the frames."""
    return peaks(magnitudes, 0.01)


def roughness(magnitudes: Array, hertz: Array, found: Partials) -> Array:
    """`beating` summed over each frame's pairs of partials, weighted by the product of their magnitudes."""
    return np.asarray(_pair_sums(magnitudes, *found, _beating_table(len(hertz), float(hertz[1]))))


def irregularity(magnitudes: Array, found: Partials) -> Array:
    """Squared differences of successive partials over their energy (Jensen 1999); 0 for a frame without partials.

    Of two neighbours within a semitone, only the stronger counts.
    """
    return np.asarray(_irregularity(magnitudes, *found))


def inharmonicity(magnitudes: Array, hertz: Array, fundamentals: Array) -> Array:
    """The mean distance of the magnitude from a multiple of each frame's fundamental: 0 on them, 1 midway."""
    return ratio(_off_harmonic(magnitudes, hertz[1] / fundamentals), magnitudes.sum(axis=1))


@lru_cache(maxsize=2)
def _beating_table(bins: int, step: float) -> Array:
    """`beating` by the lower bin and the distance in bins, out to where it is below a millionth."""
    low = step * np.arange(bins, dtype=np.float32)[:, None]
    reach = int(4 * (0.0207 * bins * step + 18.96) / 0.24 / step)
    return beating(low, low + step * np.arange(reach, dtype=np.float32))


@compiled
def _moments(magnitudes: Array, added: Array, hertz: Array) -> Array:
    sums = np.empty((3, len(magnitudes)))
    for row in range(len(magnitudes)):
        total = first = second = 0.0
        for column in range(len(hertz)):
            weight = magnitudes[row, column] + added[row]
            total += weight
            first += weight * hertz[column]
            second += weight * hertz[column] * hertz[column]
        sums[0, row], sums[1, row], sums[2, row] = total, first, second
    return sums


@compiled
def _flux(magnitudes: Array) -> Array:
    result = np.full(len(magnitudes), np.nan)
    for row in range(1, len(magnitudes)):
        total = 0.0
        for column in range(magnitudes.shape[1]):
            total += (magnitudes[row, column] - magnitudes[row - 1, column]) ** 2
        result[row] = np.sqrt(total)
    return result


@compiled
def _pair_sums(magnitudes: Array, starts: Array, bins: Array, table: Array) -> Array:
    result = np.zeros(len(magnitudes))
    for row in range(len(magnitudes)):
        spectrum, own = magnitudes[row], bins[starts[row] : starts[row + 1]]
        for index, low in enumerate(own):
            total = 0.0
            for high in own[index + 1 :]:
                if high - low >= table.shape[1]:
                    break
                total += spectrum[high] * table[low, high - low]
            result[row] += spectrum[low] * total
    return result


@compiled
def _irregularity(magnitudes: Array, starts: Array, bins: Array) -> Array:
    result = np.zeros(len(magnitudes))
    kept = np.empty(magnitudes.shape[1], np.int32)
    for row in range(len(magnitudes)):
        spectrum, count = magnitudes[row], 0
        for place in bins[starts[row] : starts[row + 1]]:
            if count == 0 or place >= kept[count - 1] * 2 ** (1 / 12):
                kept[count] = place
                count += 1
            elif spectrum[place] > spectrum[kept[count - 1]]:
                kept[count - 1] = place
        steps = energy = 0.0
        for index in range(count):
            energy += spectrum[kept[index]] ** 2
            steps += (spectrum[kept[index]] - spectrum[kept[max(index - 1, 0)]]) ** 2
        result[row] = steps / energy if count else 0.0
    return result


@compiled
def _off_harmonic(magnitudes: Array, harmonics_per_bin: Array) -> Array:
    result = np.empty(len(magnitudes))
    for row in range(len(magnitudes)):
        total = 0.0
        for column in range(magnitudes.shape[1]):
            harmonic = column * harmonics_per_bin[row]
            total += magnitudes[row, column] * abs(harmonic - np.rint(harmonic))
        result[row] = 2 * total
    return result
