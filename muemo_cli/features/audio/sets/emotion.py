"""The `emotion` set: muemo's own features, made to predict emotion."""

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.emotion import dynamics, harmony, pitch, rhythm, timbre
from muemo_cli.features.audio.emotion.analysis import PIECE_SECONDS, analyse
from muemo_cli.features.audio.emotion.describe import Values
from muemo_cli.features.audio.sets import FeatureSet

DESCRIPTORS = [one for element in (dynamics, timbre, rhythm, pitch, harmony) for one in element.DESCRIPTORS]
_FEATURES = [feature for descriptor in DESCRIPTORS for feature in descriptor.features]
_NAMES = [feature.name.removeprefix("audio_") for feature in _FEATURES]


def measure(clip: Clip) -> Array:
    """The set's values for one clip."""
    sound = clip.shared(analyse)
    found: Values = {}
    with np.errstate(all="ignore"):
        for descriptor in DESCRIPTORS:
            found |= descriptor.measure(sound)
    values = np.array([found[name] for name in _NAMES], float)
    return np.where(np.isfinite(values), values, np.nan)


SET = FeatureSet("emotion", 1, _FEATURES, measure, piece_seconds=PIECE_SECONDS)
