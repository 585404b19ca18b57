"""Generated sounds, and speech, that teach the bundled model what is not music, and how plain music can be."""

import subprocess
import tempfile
from pathlib import Path

import av
import numpy as np
import soxr
from scipy import signal

from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import RATE
from training import alter
from training.corpus import samples_of

PROMPTS = Path("/usr/share/asterisk/sounds")
"""Recorded speech in five languages, from Debian's asterisk-core-sounds-*-g722 (CC BY-SA 3.0)."""

_NOT_SPEECH = ("beep", "tone", "silence", "monkeys", "confbridge-join.", "confbridge-leave.")
_SENTENCES = (
    "We should have left before the storm reached the valley.",
    "Nobody told me that the train was late again!",
    "Could you put the boxes by the window, please?",
    "The committee met on Tuesday, and agreed on nothing at all.",
    "One, two, three, four, five, six, seven.",
    "I have walked this road every morning for twenty years.",
    "Why would she say a thing like that?",
    "The results of the second experiment are shown in the table below.",
)
_VOICES = ("en", "en-us", "en-gb-scotland", "de", "fr", "es", "it", "pl", "nl", "pt")
_VARIANTS = ("m1", "m2", "m3", "m4", "m7", "f1", "f2", "f3", "f4", "f5", "klatt", "whisper", "croak")


def recorded_speech(rng: np.random.Generator, seconds: float) -> Array:
    """Prompts by one or two speakers, one after another."""
    voices = rng.choice(sorted(PROMPTS.iterdir()), rng.integers(1, 3))
    files = [path for voice in voices for path in sorted(voice.glob("*.g722"))]
    files = [path for path in files if not any(word in path.name for word in _NOT_SPEECH)]
    parts: list[Array] = []
    while sum(map(len, parts)) < seconds * 16_000:
        with av.open(str(rng.choice(files)), format="g722") as file:
            parts += [frame.to_ndarray()[0] / np.float32(2**15) for frame in file.decode(audio=0)]
        parts.append(np.zeros(int(rng.exponential(3000)), np.float32))
    speech = soxr.resample(np.concatenate(parts), 16_000, RATE)
    return alter.transposed(speech, rng.uniform(-5, 3))


def synthetic_speech(rng: np.random.Generator, seconds: float) -> Array:
    """Sentences read by eSpeak NG."""
    voice = rng.choice(_VOICES) + (f"+{rng.choice(_VARIANTS)}" if rng.random() < 0.7 else "")
    text = " ".join(rng.choice(_SENTENCES, int(seconds / 2.5) + 1))
    with tempfile.NamedTemporaryFile(suffix=".wav") as file:
        pace, pitch = str(rng.integers(110, 210)), str(rng.integers(25, 75))
        subprocess.run(["espeak-ng", "-v", voice, "-s", pace, "-p", pitch, "-w", file.name, text], check=True)
        return samples_of(Path(file.name))


def noise(rng: np.random.Generator, seconds: float) -> Array:
    """Noise of any colour: steady, band-limited, gusting like wind, or pattering like rain and applause."""
    size = int(seconds * 10) * RATE // 10
    white = rng.normal(size=size) if rng.random() < 0.8 else rng.normal(size=size) * (rng.random(size) < 0.01)
    hertz = np.fft.rfftfreq(size, 1 / RATE)
    shape = (hertz + rng.choice([1, 20, 60])) ** -rng.choice([-0.5, 0, 0, 0.5, 0.5, 1, 1])
    if rng.random() < 0.3:
        shape /= 1 + (np.log2((hertz + 1) / rng.uniform(100, 4000)) / rng.uniform(0.3, 2)) ** 6
    samples = np.fft.irfft(np.fft.rfft(white) * shape, size)
    if rng.random() < 0.3:
        gusts = rng.normal(0, 0.4, int(seconds * rng.uniform(0.3, 3)) + 2)
        samples *= np.exp(np.interp(np.linspace(0, len(gusts) - 1, size), np.arange(len(gusts)), gusts))
    return samples


def tone(rng: np.random.Generator, seconds: float) -> Array:
    """A test signal: a steady or swept tone, a pair of tones, mains hum, or one repeated beep."""
    time = np.arange(int(seconds * RATE)) / RATE
    hertz = np.full(len(time), np.exp(rng.uniform(np.log(30), np.log(10_000 if rng.random() < 0.5 else 1500))))
    kind = rng.choice(["steady", "steady", "steady", "sweep", "sweep", "pair", "beep"])
    if kind == "sweep":
        ends = rng.permutation([rng.uniform(20, 300), rng.uniform(1000, 10_000)])
        hertz = (np.geomspace if rng.random() < 0.6 else np.linspace)(*ends, len(time))
    samples = _wave(2 * np.pi * np.cumsum(hertz) / RATE, rng if hertz.max() < 2000 else None)
    if kind == "pair":
        samples += np.sin(2 * np.pi * rng.uniform(300, 3000) * time)
    if kind == "beep":
        samples *= time / rng.uniform(0.3, 2) % 1 < rng.uniform(0.05, 0.7)
    return samples


def plain_tune(rng: np.random.Generator, seconds: float) -> Array:
    """Music from bare oscillators, as in a chiptune or a ringtone: a melody, chords, or both."""
    scale = rng.integers(48, 68) + np.array([[0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 10]][rng.integers(2)])
    scale = np.concatenate([scale, scale + 12])
    beat, samples = int(rng.uniform(0.12, 0.7) * RATE), np.zeros(int(seconds * RATE))
    decay, timbre = rng.choice([0, 1, 3, 8]), rng.integers(1000)
    for length, offsets in [[(beat, [0])], [(2 * beat, [0, 2, 4])], [(beat, [0]), (4 * beat, [0, 2, 4])]][
        rng.integers(3)
    ]:
        for start in range(0, len(samples), length):
            time = np.arange(min(length, len(samples) - start)) / RATE
            envelope = np.exp(-decay * time) * np.minimum(1, np.minimum(time, time[::-1]) * 100)
            for note in scale[rng.integers(9) + np.array(offsets)] - 12 * (len(offsets) > 1):
                phase = 2 * np.pi * 440 * 2 ** ((note - 69) / 12) * time
                samples[start : start + len(time)] += envelope * _wave(phase, np.random.default_rng(timbre))
    return samples


def _wave(phase: Array, rng: np.random.Generator | None) -> Array:
    """A sine or, given `rng`, perhaps a richer wave."""
    kind = rng.integers(6) if rng else 0
    if kind < 3:
        return np.sin(phase)
    return [signal.square, signal.sawtooth, lambda p: np.sin(p) + np.sin(2 * p) / 2 + np.sin(3 * p) / 3][kind - 3](
        phase
    )
