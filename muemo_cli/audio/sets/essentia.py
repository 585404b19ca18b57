"""The `essentia` set."""

from muemo_cli.audio.sets import FeatureSet

SET = FeatureSet("essentia", 1, [], lambda clip: clip.samples[:0])
