"""Essentia's algorithms, set up as its MusicExtractor sets them, for only the descriptors that the set names.

Every algorithm is made anew for each clip, since several of them remember what they have seen. Those that
want a whole signal in memory are run from their parts, a block at a time.
"""

import ctypes
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import require
from muemo_cli.features.audio.spool import Long, blocks, extremes, framed, in_blocks, padded, spooled

essentia = require("essentia", extra="essentia")
essentia.log.infoActive = essentia.log.warningActive = False
standard = require("essentia.standard", extra="essentia")

RATE = 44100
SIZE, HOP, PADDED = 1102, 441, 2048
TONAL_SIZE, TONAL_HOP = 4096, 2048
_FRAMES_PER_BLOCK = 256
_ENERGY_BANDS = {"low": (20, 150), "middle_low": (150, 800), "middle_high": (800, 4000), "high": (4000, 20000)}
_BEAT_BANDS = [0, 200, 400, 800, 1600, 3200, 22000]
_REFERENCE_DB = np.float32(-31.462667)
_MOST_GAIN_DB = 40
_SILENT_POWER = 1e-10

Values = dict[str, Array]


def normalised(samples: Long) -> Long:
    """The samples at their ReplayGain level, which is where MusicExtractor measures them.

    Essentia's stand-alone ReplayGain has another reference level and drops the last frame, so this follows the
    extractor's, in single precision: the filters that come later amplify a difference in the last bit.
    """
    size = RATE // 20
    weighted = framed(padded(_through("EqualLoudness", samples), 0, -len(samples) % size), size, size)
    powers = in_blocks(partial(_each, _step("InstantPower")), weighted).astype(np.float32)
    gain = _REFERENCE_DB - np.sort(standard.UnaryOperator(type="lin2db")(powers))[int(0.95 * len(powers))]
    # MusicExtractor refuses a clip that is nearly all silence. Its few sounds are raised to full scale instead.
    factor = 10 ** float((gain + 6) / 20) if gain <= _MOST_GAIN_DB else 1 / max(map(abs, extremes(samples)))
    return _through("Scale", samples, factor=factor)


def low_level(samples: Long) -> Values:
    """Descriptors of 25 ms frames, by Essentia's names."""
    return _joined(_plain(samples)) | _joined(_weighted(_through("EqualLoudness", samples)))


def tonal(samples: Long) -> Values:
    """The pitch class profile and its entropy for each 93 ms frame, and the clip's tuning."""
    spectrum, tuner = _spectrum(0), _step("TuningFrequency")
    all_peaks = _step(
        "SpectralPeaks",
        maxPeaks=10000,
        magnitudeThreshold=1e-5,
        minFrequency=40,
        maxFrequency=5000,
        orderBy="frequency",
    )
    main_peaks = _step(
        "SpectralPeaks", maxPeaks=60, magnitudeThreshold=1e-5, minFrequency=20, maxFrequency=3500, orderBy="magnitude"
    )
    peaks = []
    for block in _blocks(samples, TONAL_SIZE, TONAL_HOP):
        for one in spectrum(block):
            tuning, _ = tuner(*all_peaks(one))
            peaks.append(main_peaks(one))

    def profiles(**options: Any) -> Array:
        step = _step(
            "HPCP", referenceFrequency=tuning, minFrequency=20, maxFrequency=3500, weightType="cosine", **options
        )
        return np.array([step(*one) for one in peaks])

    sharp = {"harmonics": 8, "bandPreset": True, "bandSplitFrequency": 500, "nonLinear": True, "windowSize": 0.5}
    fine = profiles(size=120, **sharp).mean(axis=0)
    fine /= fine.max() or 1
    deviation, energy, _ = standard.HighResolutionFeatures()(fine)
    key = standard.Key(
        numHarmonics=4, pcpSize=36, profileType="diatonic", slope=0.6, usePolyphony=True, useThreeChords=True
    )
    tunings = {
        "tuning_diatonic_strength": key(fine)[2] if fine.any() else np.nan,
        "tuning_equal_tempered_deviation": deviation,
        "tuning_frequency": tuning,
        "tuning_nontempered_energy_ratio": energy,
    }
    return {
        "hpcp": profiles(size=36, bandPreset=False, nonLinear=False, windowSize=1),
        "hpcp_entropy": _each(_step("Entropy"), profiles(size=36, **sharp)),
    } | {name: np.array(value if fine.any() else np.nan) for name, value in tunings.items()}


def rhythm(samples: Long) -> Values:
    """Descriptors of the beats, one value for each, and of the whole clip."""
    beats = _beats(samples)
    intervals = np.diff(beats)
    histogram = np.full((2, 3), np.nan)
    bands = np.empty((0, 6))
    if len(intervals):
        histogram = np.reshape(standard.BpmHistogramDescriptors()(intervals)[:6], (2, 3))
        bands = _beat_bands(samples, beats)
    values = {
        "bpm": _usual_tempo(60 / intervals),
        "tempo": 60 / intervals,
        "onset_rate": _onset_rate(samples),
        "danceability": _danceability(samples),
        "dynamic_complexity": _dynamic_complexity(samples),
        "beats_loudness_band_ratio": bands,
    }
    for peak, row in zip(("first", "second"), histogram, strict=True):
        values |= {f"bpm_histogram_{peak}_peak_{n}": v for n, v in zip(("bpm", "weight", "spread"), row, strict=True)}
    return {name: np.asarray(value) for name, value in values.items()}


def _beats(samples: Long) -> Array:
    """BeatTrackerDegara's beats, in seconds, without the random noise that it adds to silent frames."""
    size, hop = 2048, 1024
    frames = framed(padded(samples, 0, -len(samples) % hop), size, hop)
    onsets = _onset_functions(blocks(frames), size)[1]
    ctypes.CDLL(None).srand(1)  # the tracker breaks ties with C's rand(), which earlier clips have moved on
    return np.asarray(standard.TempoTapDegara(sampleRateODF=RATE / hop, resample="x2")(onsets))


def _onset_rate(samples: Long) -> float:
    """OnsetRate's. As in MusicExtractor, the frames are centred, and their number gives the clip's length."""
    size, hop = 1024, 512
    functions = _onset_functions(_blocks(samples, size, hop), size)
    return len(standard.Onsets(frameRate=RATE / hop)(functions, [1, 1])) * RATE / (functions.shape[1] * hop)


def _onset_functions(by_block: Iterable[Array], size: int) -> Array:
    """OnsetDetection's "hfc" and "complex" functions of blocks of frames: (2, frame).

    The second is how far each bin lies from where the two frames before would put it (Bello et al. 2004). Essentia's
    own trigonometry, bin by bin, would take a fifth of the set's time.
    """
    window, fft, hfc = _step("Windowing", type="hann"), _step("FFT", size=size), _step("HFC", type="Brossier")
    spectra, parts = np.zeros((2, size // 2 + 1), np.complex64), []
    for block in by_block:
        spectra = np.concatenate([spectra[-2:], _each(fft, map(window, block))])
        magnitudes, phases = np.abs(spectra), np.angle(spectra)
        now, before, deviation = magnitudes[2:], magnitudes[1:-1], np.diff(phases, 2, axis=0)
        distances = np.sqrt(np.square(now - before) + 4 * now * before * np.square(np.sin(deviation / 2)))
        parts.append([_each(hfc, now), distances.sum(axis=1)])
    return np.hstack(parts, dtype=np.float32)


def _beat_bands(samples: Long, beats: Array) -> Array:
    """BeatsLoudness's share of each beat's energy in each band, for a few minutes of beats at a time."""
    parts = [np.empty((0, len(_BEAT_BANDS) - 1))]
    for some in blocks(beats, 256):
        first, stop = max(int(some[0]) - 1, 0), int(some[-1]) + 2
        loudness = standard.BeatsLoudness(beats=some - first, frequencyBands=_BEAT_BANDS)
        parts.append(loudness(samples[first * RATE : stop * RATE])[1].reshape(-1, parts[0].shape[1]))
    return np.vstack(parts)


def _danceability(samples: Long) -> float:
    """Danceability uses only the deviation of each 10 ms, so it is given two samples with that deviation for each."""
    levels = in_blocks(lambda frames: frames.std(axis=1), framed(samples, RATE // 100, RATE // 100))
    return float(standard.Danceability(sampleRate=200)(np.column_stack([levels, -levels]).ravel())[0])


def _dynamic_complexity(samples: Long) -> float:
    """The mean distance in dB of the level every 0.2 s from the overall loudness (Streich 2007).

    The level is the power above 200 Hz, smoothed over 35 ms. Silence at both ends is left out.
    """
    size, decay = RATE // 5, np.exp(-1 / (0.035 * RATE))
    treble = _through("IIR", samples, numerator=[0.98595, -0.98595], denominator=[1, -0.9719])
    weights = ((1 - decay) * decay ** np.arange(size)[::-1]).astype(np.float32)
    powers = in_blocks(lambda frames: np.square(frames) @ weights, framed(treble, size, size))
    powers = _step("IIR", denominator=[1, -(decay**size)])(powers)
    heard = np.flatnonzero(powers >= _SILENT_POWER)
    if not len(heard):
        return 0.0
    levels = 10 * np.log10(np.maximum(powers[heard[0] : heard[-1] + 1], _SILENT_POWER), dtype=float)
    return float(np.abs(levels - np.average(levels, weights=0.9**-levels)).mean())


def _usual_tempo(tempi: Array) -> float:
    """The mean of the tempi within 5 BPM of the commonest. RhythmExtractor2013 gives this, but is slow to build."""
    if not len(tempi):
        return np.nan
    commonest = 2 * np.bincount((tempi / 2 + 0.5).astype(int)).argmax()
    return float(tempi[np.abs(tempi - commonest) < 5].mean())


def _plain(samples: Long) -> Iterator[Values]:
    spectrum, cosine = _spectrum(PADDED - SIZE), _step("DCT", inputSize=40, outputSize=13)
    of_spectrum = {
        "spectral_rolloff": _step("RollOff"),
        "spectral_rms": _step("RMS"),
        "spectral_flux": _step("Flux"),
        "spectral_strongpeak": _step("StrongPeak"),
        "spectral_complexity": _step("SpectralComplexity", magnitudeThreshold=0.005),
    }
    of_bands = {"erbbands_crest": _step("Crest"), "erbbands_flatness_db": _step("FlatnessDB")}
    power, crossings, shape = _step("InstantPower"), _step("ZeroCrossingRate"), _shape("erbbands", 39)
    for block in _blocks(samples, SIZE, HOP):
        spectra = spectrum(block)
        squared, powers = np.square(spectra), _each(power, block)
        values = {name: squared @ response for name, response in _responses().items()}
        values["mfcc"] = _each(cosine, 20 * np.log10(np.maximum(values.pop("melbands"), 1e-10)))
        values["zerocrossingrate"] = _each(crossings, block)
        values |= {name: _each(step, spectra) for name, step in of_spectrum.items()}
        values |= {name: _each(step, values["erbbands"]) for name, step in of_bands.items()}
        # MusicExtractor halves the decibels before it compares them with a frame's power.
        values |= {f"silence_rate_{level}db": powers < 10 ** (-level / 20) for level in (30, 60)}
        yield values | shape(values["erbbands"])


def _weighted(samples: Long) -> Iterator[Values]:
    """The descriptors that MusicExtractor takes after an equal-loudness filter."""
    spectrum, shape = _spectrum(PADDED - SIZE), _shape("spectral", RATE / 2)
    centroid, entropy = _step("Centroid", range=RATE / 2), _step("Entropy")
    peaks, dissonance = _step("SpectralPeaks", orderBy="frequency"), _step("Dissonance")
    contrast = _step("SpectralContrast", frameSize=PADDED, sampleRate=RATE, highFrequencyBound=11000)
    for block in _blocks(samples, SIZE, HOP):
        spectra = spectrum(block)
        yield shape(spectra) | {
            "spectral_centroid": _each(centroid, np.square(spectra)),
            "spectral_entropy": _each(entropy, spectra),
            "dissonance": np.array([dissonance(*peaks(one)) for one in spectra]),
            "spectral_contrast_coeffs": np.array([contrast(one)[0] for one in spectra]),
        }


def _step(name: str, **options: Any) -> Callable[..., Any]:
    """An algorithm without the checks on its arguments, which cost more than most do. It takes only float32 rows."""
    step: Callable[..., Any] = getattr(standard, name)(**options).__compute__
    return step


def _through(name: str, samples: Long, **options: Any) -> Long:
    """The samples after a filter, which carries its state from block to block."""
    return spooled(map(_step(name, **options), blocks(samples)))


def _each(step: Callable[..., Any], rows: Iterable[Array]) -> Array:
    return np.array(list(map(step, rows)))


def _spectrum(padding: int) -> Callable[[Array], list[Array]]:
    window, spectrum = _step("Windowing", type="blackmanharris62", zeroPadding=padding), _step("Spectrum")
    return lambda block: list(map(spectrum, map(window, block)))


def _shape(prefix: str, extent: float) -> Callable[[Iterable[Array]], Values]:
    moments, shape = _step("CentralMoments", range=extent), _step("DistributionShape")
    names = [f"{prefix}_{name}" for name in ("spread", "skewness", "kurtosis")]
    return lambda rows: dict(zip(names, _each(shape, map(moments, rows)).T, strict=True))


def _blocks(samples: Long, size: int, hop: int) -> Iterator[Array]:
    """Frames centred on every multiple of `hop`, up to the first that reaches the end of the samples."""
    return blocks(framed(padded(samples, size // 2, size // 2 + -len(samples) % hop), size, hop), _FRAMES_PER_BLOCK)


def _joined(by_block: Iterable[Values]) -> Values:
    parts = defaultdict(list)
    for block in by_block:
        for name, values in block.items():
            parts[name].append(values)
    return {name: np.concatenate(parts.pop(name)) for name in list(parts)}


@cache
def _responses() -> Values:
    """Each bin's share in the algorithms that are linear in power, read off them, so that they take whole blocks."""
    bins = PADDED // 2 + 1
    steps = {
        "erbbands": _step("ERBBands", inputSize=bins, numberBands=40, lowFrequencyBound=40),
        "melbands": _step("MelBands", inputSize=bins, numberBands=40, highFrequencyBound=11000),
        "hfc": _step("HFC"),
        "spectral_decrease": _step("Decrease", range=RATE / 2),
    }
    for name, (low, high) in _ENERGY_BANDS.items():
        steps[f"spectral_energyband_{name}"] = _step("EnergyBand", startCutoffFrequency=low, stopCutoffFrequency=high)
    return {name: _each(step, np.eye(bins, dtype=np.float32)).astype(np.float32) for name, step in steps.items()}
