"""librosa's descriptors with their default settings, all from one spectrogram."""

import warnings
from functools import cache

import librosa
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.compiled import ensure_cache

ensure_cache()  # librosa loads its parts on first use

SIZE, HOP = 2048, 512
_FRAMES_PER_BLOCK = 256
_TUNING_SIZE = 768  # its bins reach just past 4 kHz, where librosa stops looking for pitches


def describe(samples: Array, rate: int) -> tuple[dict[str, Array], float]:
    """Each family's values (descriptors by frames), and the tempo."""
    padded = np.pad(samples, SIZE // 2)
    spectrogram = np.empty((SIZE // 2 + 1, len(samples) // HOP + 1), np.float32, order="F")
    shapes = np.empty((4, spectrogram.shape[1]))
    for at in range(0, spectrogram.shape[1], _FRAMES_PER_BLOCK):
        block = np.s_[:, at : at + _FRAMES_PER_BLOCK]
        # librosa's transform is in double precision, which the valleys of spectral contrast need.
        stretch = padded[at * HOP : (at + _FRAMES_PER_BLOCK - 1) * HOP + SIZE]
        np.abs(librosa.stft(stretch, center=False), out=spectrogram[block])
        shapes[block] = _shapes(spectrogram[block], rate)
    values = dict(zip(("centroid", "bandwidth", "rolloff", "flatness"), shapes[:, None], strict=True))
    values["contrast"] = librosa.feature.spectral_contrast(S=spectrogram, sr=rate)
    power = np.square(spectrogram, out=spectrogram)
    values["chroma"] = librosa.feature.chroma_stft(S=power, sr=rate, tuning=_tuning(power, rate))
    values["tonnetz"] = librosa.feature.tonnetz(chroma=values["chroma"])
    mel = librosa.power_to_db(_mel_filters(rate) @ power)
    values["mfcc"] = librosa.feature.mfcc(S=mel)
    onsets = librosa.onset.onset_strength(S=mel, sr=rate)
    return values, float(librosa.feature.tempo(onset_envelope=onsets, sr=rate)[0]) if onsets.any() else np.nan


def _shapes(spectrogram: Array, rate: int) -> Array:
    hertz = librosa.fft_frequencies(sr=rate, n_fft=SIZE).astype(np.float32)
    centroid = librosa.feature.spectral_centroid(S=spectrogram, freq=hertz)
    return np.vstack(
        [
            centroid,
            librosa.feature.spectral_bandwidth(S=spectrogram, freq=hertz, centroid=centroid),
            librosa.feature.spectral_rolloff(S=spectrogram, freq=hertz),
            librosa.feature.spectral_flatness(S=spectrogram),
        ]
    )


def _tuning(power: Array, rate: int) -> float:
    """The tuning that `chroma_stft` would estimate, without its work on the bins that it then ignores."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to estimate tuning")
        low = power[: _TUNING_SIZE // 2 + 1]
        return librosa.estimate_tuning(S=low, sr=rate * _TUNING_SIZE / SIZE, ref=lambda _, axis: power.max(axis=axis))


@cache
def _mel_filters(rate: int) -> Array:
    return librosa.filters.mel(sr=rate, n_fft=SIZE)
