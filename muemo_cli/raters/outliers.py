"""Finding the raters who disagree with the rest."""

from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array, ratio
from muemo_cli.raters.panel import Panel, centred_by, means_by

MIN_ITEMS = 5
MIN_RATERS = 3
_MARGIN = 0.2
_DEVIATIONS = 3
_MAD_TO_SD = 1.4826
"""For normal data, the SD is this many median absolute deviations."""
_CLEAR_AGREEMENT = 0.3


class RaterAgreement(NamedTuple):
    """For each rater, how their ratings compare with the mean of the others' on the same items."""

    n: Array
    """Items that someone else rated too."""
    r: Array
    bias: Array
    disagrees: Array
    """1 or 0, and NaN where there is too little to judge by."""


def rater_agreement(panel: Panel, size: int) -> RaterAgreement:
    """How well each of `size` raters agrees with the others.

    One disagrees whose r is below the panel's median by 0.2, and by three deviations on Fisher's z scale. A deviation
    is the panel's own robust SD, or the sampling error of that rater's r if that is more. One who gives every item
    the same rating, where the others' typical r is 0.3 or more, disagrees too.
    """
    shared = panel.shared()
    items, raters, own = shared.items, shared.raters, shared.values
    assert raters is not None
    others = (np.bincount(items, own)[items] - own) / (shared.counts - 1)[items]
    a, b = centred_by(raters, own), centred_by(raters, others)
    n, own_squares = np.bincount(raters, minlength=size), np.bincount(raters, a * a, size)
    r = ratio(np.bincount(raters, a * b, size), np.sqrt(own_squares * np.bincount(raters, b * b, size)))
    r = np.where(n >= 3, np.clip(r, -1, 1), np.nan)
    judged = (n >= MIN_ITEMS) & np.isfinite(r)
    disagrees = np.full(size, np.nan)
    if judged.sum() >= MIN_RATERS:
        z, typical = np.arctanh(np.clip(r[judged], -0.999, 0.999)), np.median(r[judged])
        deviation = np.maximum(_MAD_TO_SD * np.median(np.abs(z - np.median(z))), (n[judged] - 3) ** -0.5)
        disagrees[judged] = (r[judged] < typical - _MARGIN) & (np.median(z) - z > _DEVIATIONS * deviation)
        disagrees[(n >= MIN_ITEMS) & (own_squares == 0)] = typical >= _CLEAR_AGREEMENT
    return RaterAgreement(n, r, means_by(raters, own - others, size), disagrees)
