"""librosa's descriptors with their default settings, all from one spectrogram.

It is read twice, a block at a time: the tuning and the floor of the decibels depend on the whole excerpt.
"""

import warnings
from functools import cache
from itertools import pairwise

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.compiled import importing_librosa
from muemo_cli.features.audio.spool import Long, Spool, blocks, extremes, padded, spooled

with importing_librosa():
    import librosa
    from librosa.feature import chroma_stft, mfcc, tempo, tempogram, tonnetz

SIZE, HOP = 2048, 512
_FRAMES_PER_BLOCK = 256
_FRAMES_PER_CALL = 2048  # for calls that build their filters each time
_TUNING_SIZE = 768  # its bins reach just past 4 kHz, where librosa stops looking for pitches
_RANGE_DB = 80
_ONSET_DELAY = 1 + SIZE // (2 * HOP)
_TEMPO_SECONDS = 8


def describe(samples: Long, rate: int) -> tuple[dict[str, Array], float]:
    """Each family's values (descriptors by frames), and the tempo."""
    centred, powers, mels = padded(samples, SIZE // 2, SIZE // 2), Spool(), Spool()
    shapes, contrasts, pitches = [], [], []
    for at in range(0, len(samples) + 1, _FRAMES_PER_BLOCK * HOP):
        # librosa's transform is in double precision, which the valleys of spectral contrast need.
        spectrogram = np.abs(librosa.stft(centred[at : at + (_FRAMES_PER_BLOCK - 1) * HOP + SIZE], center=False))
        shapes.append(_shapes(spectrogram, rate))
        contrasts.append(_peaks_and_valleys(spectrogram, rate))
        power = np.square(spectrogram, out=spectrogram)
        pitches.append(_pitches(power, rate))
        powers.append(power.T)
        mels.append(librosa.power_to_db(_mel_filters(rate) @ power, top_db=None).T)
    values = dict(zip(("centroid", "bandwidth", "rolloff", "flatness"), np.hstack(shapes)[:, None], strict=True))
    peaks, valleys = map(librosa.power_to_db, np.concatenate(contrasts, axis=-1))
    values["contrast"] = peaks - valleys
    tuning = _tuning(pitches)
    values["chroma"] = np.hstack(
        [chroma_stft(S=block.T, sr=rate, tuning=tuning) for block in blocks(powers.rows(), _FRAMES_PER_CALL)]
    )
    values["tonnetz"] = tonnetz(chroma=values["chroma"])
    floor = np.float32(extremes(mels.rows())[1]) - _RANGE_DB
    mel = spooled(np.maximum(block, floor) for block in blocks(mels.rows()))
    values["mfcc"] = np.hstack([mfcc(S=block.T).copy() for block in blocks(mel)])
    return values, _tempo(mel, rate)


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


def _peaks_and_valleys(spectrogram: Array, rate: int) -> Array:
    """The mean of the highest and of the lowest 2% of each octave band: (2, band, frame).

    `spectral_contrast` gives only their difference, after a floor that depends on every frame.
    """
    # A band also takes the bin below its lower edge, and so leaves its own top bin to the next.
    edges = [0, *(int(200 * 2**octave * SIZE / rate) for octave in range(6)), len(spectrogram)]
    means = []
    for low, high in pairwise(edges):
        ordered, count = np.sort(spectrogram[low:high].T), max(1, round(0.02 * (min(high, SIZE // 2) + 1 - low)))
        means.append([ordered[:, -count:].mean(axis=1), ordered[:, :count].mean(axis=1)])
    return np.stack(means, axis=1, dtype=float)


def _pitches(power: Array, rate: int) -> Array:
    """The frequencies and strengths of the peaks that `chroma_stft` tunes to, without work on bins that it ignores."""
    low = power[: _TUNING_SIZE // 2 + 1]
    hertz, strength = librosa.piptrack(S=low, sr=rate * _TUNING_SIZE / SIZE, ref=lambda _, axis: power.max(axis=axis))
    return np.array([hertz[hertz > 0], strength[hertz > 0]])


def _tuning(pitches: list[Array]) -> float:
    """As `estimate_tuning`, from the stronger half of the peaks."""
    strengths = np.concatenate([strength for _, strength in pitches])
    least = np.median(strengths, overwrite_input=True) if len(strengths) else 0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Trying to estimate tuning")
        return librosa.pitch_tuning(np.concatenate([hertz[strength >= least] for hertz, strength in pitches]))


def _tempo(mel: Long, rate: int) -> float:
    """As `tempo`, whose tempogram is here summed as it is made."""
    stretches = (mel[at : at + _FRAMES_PER_CALL + 1].T for at in range(0, len(mel) - 1, _FRAMES_PER_CALL))
    rises = [librosa.onset.onset_strength(S=stretch, center=False)[1:] for stretch in stretches]
    onsets = np.pad(np.concatenate(rises), (_ONSET_DELAY, 0))[: len(mel)]
    if not onsets.any():
        return np.nan
    width = _TEMPO_SECONDS * rate // HOP
    centred = np.pad(onsets, width // 2, mode="linear_ramp")[: len(onsets) + width - 1]
    windows = (centred[at : at + _FRAMES_PER_CALL + width - 1] for at in range(0, len(onsets), _FRAMES_PER_CALL))
    total = sum(tempogram(onset_envelope=one, win_length=width, center=False).sum(axis=1) for one in windows)
    return float(tempo(tg=np.asarray(total)[:, None] / len(onsets), sr=rate)[0])


@cache
def _mel_filters(rate: int) -> Array:
    return librosa.filters.mel(sr=rate, n_fft=SIZE)
