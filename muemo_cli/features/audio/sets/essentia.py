"""The `essentia` set: Table 1 of Wang et al. (2022), under Essentia's names. Three rows come from MIRtoolbox."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.sets import FeatureSet, PerFrame, Track
from muemo_cli.tables.registry import Feature

MIR_FRAME_SECONDS = 0.05


class Descriptor(NamedTuple):
    """One descriptor of the table."""

    name: str
    taken: str
    """On short, tonal or mir frames, for each beat, or once."""
    unit: str
    meaning: str
    element: str
    family: str
    size: int = 1


def _group(element: str, family: str, taken: str, *rows: tuple[str, str, str], size: int = 1) -> list[Descriptor]:
    return [Descriptor(name, taken, unit, meaning, element, family, size) for name, unit, meaning in rows]


_PEAK_PARTS = (("bpm", "BPM", "Tempo"), ("spread", "share", "Spread"), ("weight", "share", "Weight"))
# fmt: off
_DESCRIPTORS = [
    *_group(
        "timbre", "spectral", "short",
        ("spectral_centroid", "Hz", "Mean frequency of the power"),
        ("spectral_complexity", "peaks", "Number of spectral peaks"),
        ("spectral_decrease", "power/Hz", "Slope of the power spectrum"),
        ("spectral_entropy", "bits", "Entropy of the spectrum"),
        ("spectral_skewness", "ratio", "Skewness of the spectrum"),
        ("spectral_kurtosis", "ratio", "Kurtosis of the spectrum"),
        ("spectral_rms", "magnitude", "Root mean square of the spectrum"),
        ("spectral_rolloff", "Hz", "Frequency below which lies 85% of the power"),
        ("spectral_strongpeak", "ratio", "Height of the strongest peak over its width"),
        ("spectral_spread", "Hz^2", "Variance of frequency"),
        ("spectral_flux", "magnitude", "Distance between successive spectra"),
        ("hfc", "power Hz", "High-frequency content"),
    ),
    Descriptor("spectral_contrast_coeffs", "short", "ratio", "Spectral contrast in band", "timbre", "contrast", 6),
    Descriptor("irregularity", "mir", "ratio", "Unevenness of successive partials", "timbre", "partials"),
    *_group(
        "timbre", "erb_shape", "short",
        ("erbbands_crest", "ratio", "Strongest ERB band over their mean"),
        ("erbbands_flatness_db", "0 to 1", "Flatness of the ERB bands, 0 when flat"),
        ("erbbands_kurtosis", "ratio", "Kurtosis of the ERB bands"),
        ("erbbands_skewness", "ratio", "Skewness of the ERB bands"),
        ("erbbands_spread", "bands^2", "Variance of the ERB bands"),
    ),
    Descriptor("lowenergy", "once", "share", "Share of 50 ms frames quieter than the mean", "timbre", "temporal"),
    Descriptor("zerocrossingrate", "short", "1/sample", "Zero-crossing rate", "timbre", "temporal"),
    Descriptor("mfcc", "short", "dB", "Mel-frequency cepstral coefficient", "timbre", "mfcc", 13),
    Descriptor("dissonance", "short", "0 to 1", "Sensory dissonance of the spectral peaks", "timbre", "roughness"),
    Descriptor("hpcp", "tonal", "0 to 1", "Pitch class profile (36 bins from A), bin", "pitch", "hpcp", 36),
    Descriptor("hpcp_entropy", "tonal", "bits", "Entropy of the pitch class profile", "pitch", "hpcp"),
    Descriptor("hcdf", "mir", "distance", "Harmonic change between frames", "pitch", "hcdf"),
    *_group(
        "pitch", "tuning", "once",
        ("tuning_diatonic_strength", "r", "Fit to a diatonic scale"),
        ("tuning_equal_tempered_deviation", "semitones", "Distance of the pitches from equal temperament"),
        ("tuning_frequency", "Hz", "Frequency of the A that the music is tuned to"),
        ("tuning_nontempered_energy_ratio", "share", "Share of the energy between tempered pitches"),
    ),
    Descriptor("dynamic_complexity", "once", "dB", "Mean deviation from the overall loudness", "loudness", "dynamics"),
    *_group(
        "loudness", "silence", "short",
        ("silence_rate_30db", "share", "Whether a frame is below Essentia's 30 dB threshold"),
        ("silence_rate_60db", "share", "Whether a frame is below Essentia's 60 dB threshold"),
    ),
    Descriptor("erbbands", "short", "power", "Energy in ERB band", "loudness", "erb_bands", 40),
    *_group(
        "loudness", "energy_bands", "short",
        ("spectral_energyband_low", "power", "Energy from 20 to 150 Hz"),
        ("spectral_energyband_middle_low", "power", "Energy from 150 to 800 Hz"),
        ("spectral_energyband_middle_high", "power", "Energy from 800 to 4000 Hz"),
        ("spectral_energyband_high", "power", "Energy from 4 to 20 kHz"),
    ),
    Descriptor("onset_rate", "once", "1/s", "Onsets per second", "rhythm", "onsets"),
    Descriptor("bpm", "once", "BPM", "Tempo of the tracked beats", "rhythm", "tempo"),
    Descriptor("tempo", "beat", "BPM", "Tempo from each beat to the next", "rhythm", "tempo"),
    *_group(
        "rhythm", "bpm_histogram", "once",
        *(
            (f"bpm_histogram_{peak}_peak_{name}", unit, f"{words} of the {peak} peak of the tempo histogram")
            for peak in ("first", "second")
            for name, unit, words in _PEAK_PARTS
        ),
    ),
    Descriptor("beats_loudness_band_ratio", "beat", "share", "Share of a beat's energy in band", "rhythm", "beats", 6),
    Descriptor("danceability", "once", "0 to 3", "Danceability, by detrended fluctuation", "rhythm", "danceability"),
]
# fmt: on
_FOUR = (
    ("mean", "{}", "mean"),
    ("var", "({})^2", "variance"),
    ("dmean", "{}", "mean absolute step"),
    ("dvar", "({})^2", "variance of the absolute step"),
)
_SIX = (
    ("mean", "{}", "mean"),
    ("std", "{}", "standard deviation"),
    ("slope", "z", "trend"),
    ("period_freq", "Hz", "rate at which it repeats"),
    ("period_amp", "r", "strength with which it repeats"),
    ("period_entropy", "0 to 1", "entropy of its autocorrelation"),
)


def _parts(one: Descriptor) -> Iterator[Feature]:
    for index in range(one.size):
        name, meaning = (f"{one.name}_{index}", f"{one.meaning} {index}") if one.size > 1 else (one.name, one.meaning)
        yield Feature(f"audio_essentia_{name}", one.unit, meaning, one.element, one.family)


def _features(one: Descriptor) -> Iterator[Feature]:
    for part in _parts(one):
        if one.taken == "once":
            yield part
            continue
        for suffix, unit, words in _SIX if one.taken == "mir" else _FOUR:
            yield part._replace(
                name=f"{part.name}_{suffix}", unit=unit.format(part.unit), meaning=f"{part.meaning}: {words}"
            )


def measure(clip: Clip) -> Array:
    """The set's values for one clip."""
    from muemo_cli.features.audio import essentia_frames as essentia
    from muemo_cli.features.audio.mir.analysis import Framed, Signal
    from muemo_cli.features.audio.mir.dynamics import low_energy
    from muemo_cli.features.audio.mir.statistics import six_statistics

    signal = clip.shared(Signal)
    framed, samples = Framed(signal, MIR_FRAME_SECONDS), essentia.normalised(signal.samples)
    values = essentia.rhythm(samples) | essentia.tonal(samples) | essentia.low_level(samples)
    values["lowenergy"] = np.array(low_energy(framed.rms))
    for name, series in (("irregularity", framed.irregularity), ("hcdf", framed.hcdf[1:])):
        values[name] = np.array(six_statistics(series, 2 / MIR_FRAME_SECONDS))
    for one in _DESCRIPTORS:
        if one.taken not in ("once", "mir"):
            values[one.name] = np.array([_four(series) for series in values[one.name].reshape(-1, one.size).T])
    return np.concatenate([values[one.name].ravel() for one in _DESCRIPTORS])


def _four(series: Array) -> list[float]:
    """Essentia's mean, var, dmean and dvar. NaN where there are too few values."""
    series = series.astype(float)
    return [
        float(summary(values)) if len(values) >= fewest else np.nan
        for values in (series, np.abs(np.diff(series)))
        for summary, fewest in ((np.mean, 1), (np.var, 2))
    ]


_FRAMED = [one for taken in ("short", "tonal", "mir") for one in _DESCRIPTORS if one.taken == taken]


def _measure_frames(clip: Clip) -> list[Track]:
    from muemo_cli.features.audio import essentia_frames as essentia
    from muemo_cli.features.audio.mir.analysis import RATE, Framed, Signal

    signal = clip.shared(Signal)
    framed, samples = Framed(signal, MIR_FRAME_SECONDS), essentia.normalised(signal.samples)
    values = essentia.low_level(samples) | essentia.tonal(samples)
    sizes = {"short": (essentia.HOP, essentia.SIZE), "tonal": (essentia.TONAL_HOP, essentia.TONAL_SIZE)}
    return [
        framed.track(one.name)
        if one.taken == "mir"
        else Track(values[one.name].reshape(-1, one.size), 0, sizes[one.taken][0] / RATE, sizes[one.taken][1] / RATE)
        for one in _FRAMED
    ]


SET = FeatureSet(
    "essentia",
    1,
    [feature for one in _DESCRIPTORS for feature in _features(one)],
    measure,
    extra="essentia",
    per_frame=PerFrame([part for one in _FRAMED for part in _parts(one)], _measure_frames),
)
