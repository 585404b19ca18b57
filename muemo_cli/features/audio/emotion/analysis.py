"""The spectra and pitch tracks that the descriptors share. Each is worked out once, when first asked for."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array, moving_mean
from muemo_cli.features.audio.clip import Clip, Unmeasurable
from muemo_cli.features.audio.spectra import FilterBank, frames, hann, magnitudes

PIECE_SECONDS = 20.0
MIN_SECONDS = 1.0
SILENT_RMS = 1e-4
"""-80 dB of full scale: a little above the dither of a 16-bit file."""
_QUIET_POWER = 1e-4
_ABSURD_POWER = 1e24

RATE = 22_050
SHORT, SHORT_HOP = 1024, 256
LONG, LONG_HOP = 4096, 1024
FRAME_RATE = RATE / SHORT_HOP
NOTE_RATE = RATE / LONG_HOP

TOP_HZ = 9000
"""Nothing above this is measured: codecs and old recordings differ there for no musical reason."""
MELS, BANDS = 40, 8
LOWEST_NOTE, NOTES = 28, 84
IN_CLASSES = np.eye(12, dtype=np.float32)[(LOWEST_NOTE + np.arange(NOTES)) % 12]
"""Folds `NOTES` into chroma: the twelve pitch classes from C."""
BASS = np.interp(np.arange(NOTES), [0, 6, 20, 30], [0.3, 1, 1, 0]).astype(np.float32)
"""How much each note belongs to the bass line."""
BODY = np.interp(np.arange(NOTES), [4, 22, 56, 80], [0, 1, 1, 0]).astype(np.float32)
"""How much each note belongs to the harmony: the lowest are hard to tell apart, and the highest are overtones."""
FLOOR = 1e-6
"""Band power this far below the clip's mean power counts as nothing, so hiss and dither are not measured."""

_mel_edges = 700 * (np.geomspace(1 + 30 / 700, 1 + TOP_HZ / 700, MELS + 2) - 1)
BAND_HZ = [(round(_mel_edges[at], -1), round(_mel_edges[at + 5], -1)) for at in range(0, MELS, MELS // BANDS)]
IN_BANDS = np.repeat(np.eye(BANDS, dtype=np.float32) * BANDS / MELS, MELS // BANDS, axis=0)
"""Averages the mel bands over each of `BANDS`."""
REGISTERS = ("bass", "low_middle", "high_middle", "treble")
IN_REGISTERS = np.eye(4, dtype=np.float32)[np.searchsorted([4, 13, 26], np.arange(MELS), side="right")]
IN_REGISTERS /= IN_REGISTERS.sum(axis=0)
"""Averages the mel bands over each of `REGISTERS`."""
SHORT_HZ = np.arange(TOP_HZ * SHORT // RATE, dtype=np.float32) * (RATE / SHORT)


class Peaks(NamedTuple):
    """The partials of all frames, in order of frame and then of frequency."""

    frame: Array
    hertz: Array
    amplitude: Array
    prominence: Array
    """Amplitude above the spectrum around it."""
    bounds: Array
    """Where each frame's partials start, and then where the last frame's end."""

    def by_frame(self, values: Array) -> Array:
        """The sum in each frame of a value for each partial."""
        sums = np.add.reduceat(np.append(values, values.dtype.type(0)), self.bounds[:-1])
        return np.where(self.bounds[1:] > self.bounds[:-1], sums, 0)


class Analysis:
    """A clip at `RATE`, scaled to an RMS of 1. Time runs down the rows of every array."""

    def __init__(self, samples: Array) -> None:
        self.samples = samples
        self.seconds = len(samples) / RATE

    @cached_property
    def short(self) -> Array:
        """Magnitudes of 46 ms frames, at `SHORT_HZ`. Their squares sum to about the frame's mean power."""
        return magnitudes(frames(self.samples, SHORT, SHORT_HOP), _window(SHORT), bins=len(SHORT_HZ))

    @cached_property
    def mel(self) -> Array:
        """Power in `MELS` bands."""
        return _mel_filters().apply(np.square(self.short)) + np.float32(FLOOR)

    @cached_property
    def mel_db(self) -> Array:
        """Level in `MELS` bands."""
        return 10 * np.log10(self.mel)

    @cached_property
    def sones(self) -> Array:
        """Loudness in `MELS` bands: power to the 0.3."""
        return np.exp(self.mel_db * np.float32(0.03 * np.log(10)))

    @cached_property
    def loudness(self) -> Array:
        """Each short frame's loudness, summed over the bands."""
        return self.sones @ np.ones(MELS, np.float32)

    @cached_property
    def power(self) -> Array:
        """Each short frame's power."""
        return self.mel @ np.ones(MELS, np.float32)

    @cached_property
    def weights(self) -> Array:
        """How much each short frame counts in a mean: rests and tails count less than what is played."""
        return self.power**0.3

    @cached_property
    def onset_strength(self) -> Array:
        """Rise in dB over two short frames, in each of `REGISTERS` and then overall.

        As in SuperFlux (Böck & Widmer 2013), a band must outdo its neighbours too, so that vibrato is no onset.
        """
        levels = np.maximum(self.mel_db, -45)
        before = levels[:-2].copy()
        np.maximum(before[:, 1:], levels[:-2, :-1] - 3, out=before[:, 1:])
        np.maximum(before[:, :-1], levels[:-2, 1:] - 3, out=before[:, :-1])
        return np.maximum(levels[2:] - before, 0) @ np.column_stack([IN_REGISTERS, np.full(MELS, 1 / MELS, np.float32)])

    @cached_property
    def onset_novelty(self) -> Array:
        """`onset_strength` as a `novelty` curve."""
        return novelty(self.onset_strength)

    @cached_property
    def long(self) -> Array:
        """Magnitudes of 186 ms frames, up to 5 kHz."""
        spectrum = magnitudes(frames(self.samples, LONG, LONG_HOP), _window(LONG), bins=960)
        spectrum += 1e-4
        return spectrum

    @cached_property
    def long_weights(self) -> Array:
        """How much each long frame counts in a mean."""
        return np.einsum("ij,ij->i", self.long, self.long) ** 0.3

    @cached_property
    def log_long(self) -> Array:
        """The natural logarithm of `long`."""
        return np.log(self.long)

    @cached_property
    def peaks(self) -> Peaks:
        """Spectral peaks that stand above their surroundings and within 50 dB of the frame's strongest."""
        spectrum, logs = self.long, self.log_long
        bins = spectrum.shape[1]
        around = np.exp(_surroundings().apply(logs))
        floor = np.maximum(1.5 * around, 0.003 * spectrum.max(axis=1, keepdims=True))
        found = spectrum > np.repeat(floor, 8, axis=1)
        found[:, :7] = found[:, -1] = False
        flat, rising = logs.ravel(), logs.ravel()[1:] > logs.ravel()[:-1]
        cell = 1 + np.flatnonzero(found.ravel()[1:-1] & rising[:-1] & ~rising[1:])
        left, top, right = flat[cell - 1], flat[cell], flat[cell + 1]
        shift = 0.5 * (left - right) / np.minimum(left - 2 * top + right, -1e-6)
        amplitude = np.exp(top - 0.25 * (left - right) * shift)
        frame = cell // bins
        hertz = ((cell - frame * bins).astype(np.float32) + shift) * np.float32(RATE / LONG)
        bounds = frame.searchsorted(np.arange(len(spectrum) + 1))
        return Peaks(frame, hertz, amplitude, amplitude - around.ravel()[cell >> 3], bounds)

    @cached_property
    def pitches(self) -> Array:
        """Each peak's pitch as a MIDI number, on the clip's own tuning."""
        pitch = 69 + 12 * np.log2(self.peaks.hertz / 440)
        weight, turn = self.peaks.prominence * (pitch > 50), np.float32(2 * np.pi) * pitch
        return pitch - np.arctan2(weight @ np.sin(turn), weight @ np.cos(turn)) / np.float32(2 * np.pi)

    @cached_property
    def partials(self) -> Array:
        """Strength of the peaks at each of `NOTES` semitones, compressed as the ear does."""
        note = np.round(self.pitches).astype(int) - LOWEST_NOTE
        inside = (note >= 0) & (note < NOTES)
        cells = self.peaks.frame[inside] * NOTES + note[inside]
        total = np.bincount(cells, self.peaks.prominence[inside], len(self.long) * NOTES)
        # Powers of zero are many times slower than others.
        return np.maximum(total, 1e-30).astype(np.float32).reshape(-1, NOTES) ** 0.7 * (total > 0).reshape(-1, NOTES)

    @cached_property
    def notes(self) -> Array:
        """Strength of the notes being played: `partials` explained as harmonic series, by non-negative fitting."""
        series = _harmonic_series()
        heard, overlap = self.partials @ series.T, series @ series.T
        notes = heard.copy()
        for _ in range(12):
            notes *= heard / (notes @ overlap + np.float32(1e-6))
            notes += np.float32(1e-9)
        return notes

    @cached_property
    def new_notes(self) -> Array:
        """How much each of `notes` has grown over two long frames."""
        return np.maximum(self.notes[2:] - self.notes[:-2], 0)


def novelty(rises: Array) -> Array:
    """Columns of rises, smoothed over 35 ms, less their mean over 400 ms."""
    return (moving_mean(rises, 3) - moving_mean(rises, 35)).astype(np.float32)


def analyse(clip: Clip) -> Analysis:
    """The analysis of a clip's sounding part. Sets ask for it through `Clip.shared`."""
    if clip.seconds < MIN_SECONDS:
        raise Unmeasurable(f"it is too short to judge ({clip.seconds:.2f} s); the minimum is {MIN_SECONDS:g} s")
    samples = _sounding_part(clip.at(RATE))
    if len(samples) < 0.75 * MIN_SECONDS * RATE:
        raise Unmeasurable(f"it is silent but for {len(samples) / RATE:.1f} s; the minimum is {MIN_SECONDS:g} s")
    samples = samples - samples.mean()
    samples /= np.sqrt(samples @ samples / len(samples))
    return Analysis(samples)


def _sounding_part(samples: Array) -> Array:
    """Samples at `RATE` without the ends that lie 40 dB or more under the rest."""
    blocks = samples[: len(samples) // SHORT_HOP * SHORT_HOP].reshape(-1, SHORT_HOP)
    blocks = blocks - blocks.mean(axis=1, keepdims=True)
    power = np.einsum("ij,ij->i", blocks, blocks) / SHORT_HOP
    if not power.max() < _ABSURD_POWER:
        raise Unmeasurable("its samples are far beyond full scale, so the file is probably damaged")
    if np.sort(power)[round(0.995 * (len(power) - 1))] < SILENT_RMS**2:
        raise Unmeasurable("it is silent")
    usual = power[power > _QUIET_POWER * power.mean()].mean()
    heard = np.flatnonzero(power > _QUIET_POWER * usual)
    return samples[heard[0] * SHORT_HOP : (heard[-1] + 1) * SHORT_HOP]


@cache
def _window(size: int) -> Array:
    return hann(size) * np.float32((16 / 3) ** 0.5 / size)


@cache
def _mel_filters() -> FilterBank:
    triangles = [np.interp(SHORT_HZ, _mel_edges[at : at + 3], [0, 1, 0]) for at in range(MELS)]
    return FilterBank(np.array(triangles).T)


@cache
def _surroundings() -> FilterBank:
    """Averages the long spectrum over about 200 Hz, once for every eight bins."""
    near = np.maximum(0, 1 - np.abs(np.arange(960)[:, None] - np.arange(3.5, 960, 8)) / 28)
    return FilterBank(near / near.sum(axis=0))


@cache
def _harmonic_series() -> Array:
    """Notes by semitones: where each note's overtones fall, each weaker than the last."""
    series = np.zeros((NOTES, NOTES), np.float32)
    for number in range(1, 11):
        series += np.eye(NOTES, k=round(12 * np.log2(number)), dtype=np.float32) * 0.7 ** (number - 1)
    return series / np.linalg.norm(series, axis=1, keepdims=True)
