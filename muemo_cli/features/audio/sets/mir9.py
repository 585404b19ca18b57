"""The `mir9` set: the nine features of `mir39` that Eerola (2011) kept, one for each principal component."""

from muemo_cli.features.audio.sets.mir39 import subset

SET = subset("mir9", ("RMSd", "RMSl", "FMm", "Tm", "Td", "PCd", "SFm", "Pm", "Mm"))
