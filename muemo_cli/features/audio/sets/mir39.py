"""The `mir39` set: Table 2 of Eerola (2011), on the frames of its section 4.2. Meanings end with its acronyms."""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.sets import FeatureSet, PerFrame, Track
from muemo_cli.tables.registry import Feature

PREFIX = "audio_mir39_"


class Descriptor(NamedTuple):
    """Something measured, and how the paper summarises it."""

    name: str
    acronym: str
    summaries: str
    """m for the mean, d for the standard deviation and l for the slope; empty for a single value."""
    seconds: float | None
    """The length of its frames, if it has any."""
    unit: str
    meaning: str
    element: str
    family: str


_DESCRIPTORS = [
    Descriptor(*row)
    for row in (
        ("rms", "RMS", "mdl", 0.042, "full scale", "root mean square of the samples", "loudness", "energy"),
        ("low_energy", "LE", "", None, "share", "share of frames quieter than the mean", "loudness", "energy"),
        ("attack_time", "AT", "md", None, "s", "duration of the attacks", "rhythm", "attack"),
        ("attack_slope", "AS", "m", None, "power/s", "steepness of the attacks", "rhythm", "attack"),
        ("event_density", "ED", "", None, "1/s", "clear onsets per second", "rhythm", "onsets"),
        ("fluctuation_peak", "FP", "", None, "Hz", "rate at which loudness fluctuates most", "rhythm", "fluctuation"),
        ("fluctuation_magnitude", "FM", "", None, "dB", "strength of that fluctuation", "rhythm", "fluctuation"),
        ("fluctuation_centroid", "FC", "", None, "Hz", "mean rate of fluctuation", "rhythm", "fluctuation"),
        ("tempo", "T", "md", 2, "BPM", "tempo, from 60 to 200 BPM", "rhythm", "tempo"),
        ("pulse_clarity", "PC", "md", 2, "r", "clarity of the pulse", "rhythm", "pulse"),
        ("centroid", "SC", "md", 0.042, "Hz", "spectral centroid", "timbre", "spectral"),
        ("spread", "SS", "m", 0.042, "Hz", "spectral spread", "timbre", "spectral"),
        ("roughness", "R", "md", 0.042, "power", "beating between partials", "timbre", "roughness"),
        ("flux", "SF", "md", 0.042, "magnitude", "distance between successive spectra", "timbre", "flux"),
        ("irregularity", "RE", "md", 0.042, "ratio", "unevenness of the partials, or Regularity", "timbre", "partials"),
        ("inharmonicity", "I", "md", 0.042, "0 to 1", "distance from multiples of the pitch", "timbre", "partials"),
        ("pitch", "P", "md", 0.042, "Hz", "strongest pitch of a multi-pitch model", "pitch", "pitch"),
        ("chroma_centroid", "C", "md", 2, "MIDI note", "centroid of the unwrapped chromagram", "pitch", "register"),
        ("key_clarity", "KC", "md", 2, "r", "best fit to a key", "harmony", "key"),
        ("mode", "M", "m", 2, "r", "best major fit less best minor fit", "harmony", "key"),
        ("hcdf", "H", "m", 2, "distance", "harmonic change between frames", "harmony", "hcdf"),
        ("spectral_entropy", "SE", "m", 1.5, "0 to 1", "entropy of the spectrum in one octave", "harmony", "entropy"),
        ("repetition_spectrum", "RS", "m", 0.1, "novelty", "novelty of the spectrum", "structure", "novelty"),
        ("repetition_rhythm", "RR", "m", 0.1, "novelty", "novelty of the autocorrelation", "structure", "novelty"),
        ("repetition_tonal", "RT", "m", 0.1, "novelty", "novelty of the pitch classes", "structure", "novelty"),
        ("repetition_register", "RG", "m", 0.1, "novelty", "novelty of the semitones", "structure", "novelty"),
    )
]
_SUMMARIES = {"m": ("_mean", "Mean "), "d": ("_std", "Standard deviation of the "), "l": ("_slope", "Trend of the ")}


def _feature(one: Descriptor, summary: str = "", acronym: str = "") -> Feature:
    suffix, opening = _SUMMARIES.get(summary, ("", ""))
    meaning = opening + one.meaning + (f" ({acronym})" if acronym else "")
    unit = "z" if summary == "l" else one.unit
    return Feature(PREFIX + one.name + suffix, unit, meaning[0].upper() + meaning[1:], one.element, one.family)


_COLUMNS = {one.acronym + (letter or "m"): (one, letter) for one in _DESCRIPTORS for letter in one.summaries or [""]}
FEATURES = {acronym: _feature(one, letter, acronym) for acronym, (one, letter) in _COLUMNS.items()}
"""By the paper's acronym."""


def subset(name: str, acronyms: Collection[str]) -> FeatureSet:
    """A set of some of the features, which computes no more than they need."""
    columns = [column for acronym, column in _COLUMNS.items() if acronym in acronyms]
    framed = list(dict.fromkeys(one for one, _ in columns if one.seconds))
    return FeatureSet(
        name,
        1,
        [feature for acronym, feature in FEATURES.items() if acronym in acronyms],
        partial(_measure, columns),
        per_frame=PerFrame([_feature(one) for one in framed], partial(_measure_frames, framed)),
    )


def _measure(columns: list[tuple[Descriptor, str]], clip: Clip) -> Array:
    from muemo_cli.features.audio.mir import statistics
    from muemo_cli.features.audio.mir.analysis import Excerpt

    summarise = {"d": statistics.deviation, "l": statistics.slope}
    excerpt = Excerpt(clip)
    series = {one: excerpt.series(one.name, one.seconds) for one in dict(columns)}
    return np.array([summarise.get(letter, statistics.mean)(series[one]) for one, letter in columns])


def _measure_frames(descriptors: list[Descriptor], clip: Clip) -> list[Track]:
    from muemo_cli.features.audio.mir.analysis import Excerpt

    excerpt = Excerpt(clip)
    return [excerpt.framed(one.seconds).track(one.name) for one in descriptors if one.seconds]


SET = subset("mir39", FEATURES)
