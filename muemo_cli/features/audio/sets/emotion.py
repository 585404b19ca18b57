"""The `emotion` set: muemo's own features, made to predict emotion."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.emotion import dynamics, harmony, pitch, rhythm, timbre
from muemo_cli.features.audio.emotion.analysis import PIECE_SECONDS, analyse
from muemo_cli.features.audio.sets import FeatureSet

_DESCRIPTORS = [one for element in (dynamics, timbre, rhythm, pitch, harmony) for one in element.DESCRIPTORS]


def measure(clip: Clip) -> Array:
    """The set's values for one clip."""
    sound = clip.shared(analyse)
    with np.errstate(all="ignore"):
        values = np.concatenate([descriptor.values(sound) for descriptor in _DESCRIPTORS])
    return np.where(np.isfinite(values), values, np.nan)


SET = FeatureSet("emotion", 1, [f for one in _DESCRIPTORS for f in one.features], measure, piece_seconds=PIECE_SECONDS)
