"""The `librosa` set."""

from muemo_cli.audio.sets import FeatureSet

SET = FeatureSet("librosa", 1, [], lambda clip: clip.samples[:0])
