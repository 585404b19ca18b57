"""One clip's analyses, each made on first use and shared by the sets that need it."""

from functools import cached_property

import numpy as np
import soxr

from muemo_cli.arrays import Array, ratio
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.mir import dynamics, filters, repetition, rhythm, timbre, tonality
from muemo_cli.features.audio.mir.framing import half_overlapping, spectra
from muemo_cli.features.audio.mir.pitch import pitch
from muemo_cli.features.audio.sets import Track
from muemo_cli.features.tonal import keys
from muemo_cli.features.tonal.chords import harmonic_change

RATE = 44100
MIN_SECONDS = 0.25
ENVELOPE_RATE = RATE / filters.ENVELOPE_STEP


class Signal:
    """The curves that do not depend on a choice of frames."""

    def __init__(self, clip: Clip) -> None:
        clip.require_sound(MIN_SECONDS)
        self.samples = np.ascontiguousarray(clip.at(RATE), np.float32)

    @cached_property
    def halved(self) -> Array:
        """The samples at half the rate, for descriptors that ignore the top octave."""
        return np.asarray(soxr.resample(self.samples, RATE, RATE // 2))

    @cached_property
    def onsets(self) -> tuple[Array, Array]:
        """The onset curves: power, and compressed power."""
        return rhythm.onset_curves(self.samples, RATE)

    @cached_property
    def envelope_changes(self) -> Array:
        """The first difference of the amplitude envelope, at `ENVELOPE_RATE`."""
        return np.diff(filters.envelope(self.samples, RATE))

    @cached_property
    def pitch_channels(self) -> Array:
        """The two channels in which pitch is sought."""
        return filters.pitch_channels(self.samples, RATE)


class Framed:
    """The descriptors of half-overlapping frames of `seconds`, or of the whole clip as one frame.

    MIRtoolbox changed its framing and its chromagram between 1.3, which is `early` here, and 1.6.
    """

    def __init__(self, signal: Signal, seconds: float | None = None, *, early: bool = False) -> None:
        self.signal, self.seconds, self.early = signal, seconds, early
        self.frames = self._cut(signal.samples, RATE)

    def _cut(self, curve: Array, rate: float) -> Array:
        return (
            curve[None] if self.seconds is None else half_overlapping(curve, rate, self.seconds, exact=not self.early)
        )

    def _cut_curve(self, curve: Array, rate: float) -> Array:
        """Curves are slightly shorter than the samples, but a clip of exactly one frame still gets that frame."""
        framed = self._cut(curve, rate)
        return framed if len(framed) else curve[None]

    @cached_property
    def _spectra(self) -> tuple[Array, Array]:
        return spectra(self.frames, RATE)

    @cached_property
    def _partials(self) -> timbre.Partials:
        return timbre.partials(self._spectra[0])

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return timbre.centroid_and_spread(*self._spectra)

    @cached_property
    def _semitones(self) -> tuple[Array, Array]:
        if self.early:
            return tonality.chromagram(self._cut(self.signal.halved, RATE / 2), RATE / 2, decibels=40)
        return tonality.chromagram(self.frames, RATE, decibels=20, lowest=max(100, 19.78 * RATE / self.frames.shape[1]))

    @cached_property
    def _chroma(self) -> Array:
        return tonality.pitch_classes(*self._semitones)

    @cached_property
    def rms(self) -> Array:
        return dynamics.rms(self.frames)

    @property
    def centroid(self) -> Array:
        return self._moments[0]

    @property
    def spread(self) -> Array:
        """Undefined for a frame 40 dB below the loudest, where it would measure the noise."""
        level = dynamics.rms(self._spectra[0])
        return np.where(level >= 0.01 * level.max(), self._moments[1], np.nan)

    @property
    def rolloff(self) -> Array:
        return timbre.rolloff(*self._spectra)

    @property
    def brightness(self) -> Array:
        return timbre.brightness(*self._spectra)

    @property
    def flux(self) -> Array:
        return timbre.flux(self._spectra[0])

    @property
    def roughness(self) -> Array:
        return timbre.roughness(*self._spectra, self._partials)

    @property
    def irregularity(self) -> Array:
        return timbre.irregularity(self._spectra[0], self._partials)

    @property
    def inharmonicity(self) -> Array:
        return timbre.inharmonicity(*self._spectra, self.pitch)

    @cached_property
    def pitch(self) -> Array:
        low, high = (self._cut(channel, RATE) for channel in self.signal.pitch_channels)
        return pitch(low, high, RATE)

    @property
    def tempo(self) -> Array:
        return rhythm.tempo(self._cut_curve(self.signal.envelope_changes, ENVELOPE_RATE), ENVELOPE_RATE)

    @property
    def pulse_clarity(self) -> Array:
        return rhythm.pulse_clarity(
            self._cut_curve(np.diff(self.signal.onsets[1]), rhythm.ONSET_RATE), rhythm.ONSET_RATE
        )

    @property
    def chroma_centroid(self) -> Array:
        levels, notes = self._semitones
        weights = levels + levels.min(axis=1, keepdims=True)
        return ratio(weights @ notes, weights.sum(axis=1))

    @property
    def key_clarity(self) -> Array:
        return keys.key_clarity(tonality.key_fits(self._chroma))

    @property
    def mode(self) -> Array:
        return keys.mode(tonality.key_fits(self._chroma))

    @property
    def hcdf(self) -> Array:
        return np.append(np.nan, harmonic_change(self._chroma))

    @property
    def spectral_entropy(self) -> Array:
        return tonality.collapsed_entropy(self.frames, RATE)

    @cached_property
    def _novelties(self) -> Array:
        curves = repetition.novelties(self._cut(self.signal.halved, RATE / 2), RATE / 2)
        return np.array([repetition.trimmed(curve) for curve in curves])

    @property
    def repetition_spectrum(self) -> Array:
        return np.asarray(self._novelties[0])

    @property
    def repetition_rhythm(self) -> Array:
        return np.asarray(self._novelties[1])

    @property
    def repetition_tonal(self) -> Array:
        return np.asarray(self._novelties[2])

    @property
    def repetition_register(self) -> Array:
        return np.asarray(self._novelties[3])

    def series(self, name: str) -> Array:
        """The descriptor called `name`, frame by frame; empty if the clip is shorter than a frame."""
        return getattr(self, name) if len(self.frames) else np.empty(0)

    def track(self, name: str) -> Track:
        """`series`, with the times of its frames."""
        size = self.frames.shape[1]
        hop = (size + 1) // 2 if self.early else size / 2
        return Track(self.series(name)[:, None], size / 2 / RATE, hop / RATE, size / RATE)


class Excerpt:
    """Descriptors on frames of several lengths, and those that have no frames."""

    def __init__(self, clip: Clip) -> None:
        self.signal = clip.shared(Signal)
        self._framings: dict[float | None, Framed] = {}

    def framed(self, seconds: float | None) -> Framed:
        """The descriptors of frames of `seconds`."""
        if seconds not in self._framings:
            self._framings[seconds] = Framed(self.signal, seconds, early=True)
        return self._framings[seconds]

    def series(self, name: str, seconds: float | None) -> Array:
        """A descriptor's values: for each frame of `seconds`, or else for each attack or for the excerpt."""
        return self.framed(seconds).series(name) if seconds else np.atleast_1d(getattr(self, name))

    @cached_property
    def _fluctuation(self) -> tuple[float, float, float]:
        return rhythm.fluctuation_summary(*rhythm.fluctuation(self.signal.samples, RATE))

    low_energy = property(lambda self: dynamics.low_energy(self.framed(0.042).rms))
    attack_time = property(lambda self: rhythm.attacks(self.signal.onsets[0])[0])
    attack_slope = property(lambda self: rhythm.attacks(self.signal.onsets[0])[1])
    event_density = property(lambda self: rhythm.event_density(self.signal.onsets[0]))
    fluctuation_peak = property(lambda self: self._fluctuation[0])
    fluctuation_magnitude = property(lambda self: self._fluctuation[1])
    fluctuation_centroid = property(lambda self: self._fluctuation[2])
