"""Ways in which the same music reaches us: other codecs, mastering, keys and rooms."""

from io import BytesIO

import av
import numpy as np
import soxr
from scipy.signal import fftconvolve

from muemo_cli.arrays import Array
from muemo_cli.features.audio.emotion.analysis import RATE


def through_opus(samples: Array, bit_rate: int) -> Array:
    """After a trip through Opus, in mono."""
    packed = BytesIO()
    with av.open(packed, "w", format="ogg") as file:
        stream = file.add_stream("libopus", rate=48_000, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(soxr.resample(samples, RATE, 48_000)[None], format="flt", layout="mono")
        frame.sample_rate = 48_000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(BytesIO(packed.getvalue())) as file:
        decoded = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    return soxr.resample(decoded, 48_000, RATE)


def transposed(samples: Array, semitones: float) -> Array:
    """Played faster or slower, as on a tape machine."""
    return soxr.resample(samples, RATE * 2 ** (semitones / 12), RATE)


def equalised(samples: Array, rng: np.random.Generator, decibels: float = 3.0) -> Array:
    """With a random, smooth change of tone, of about `decibels` in each two octaves."""
    octaves = np.log2(np.fft.rfftfreq(1024, 1 / RATE) + 30)
    gains = np.interp(octaves, np.linspace(5.5, 13.5, 5), rng.normal(0, decibels, 5))
    response = np.roll(np.fft.irfft(10 ** (gains / 20)), 512) * np.hanning(1024)
    return fftconvolve(samples, response.astype(np.float32), mode="same")


def in_a_room(samples: Array, rng: np.random.Generator) -> Array:
    """With a little reverberation."""
    length = int(rng.uniform(0.1, 0.9) * RATE)
    tail = rng.normal(size=length) * np.geomspace(1, 1e-3, length)
    tail *= rng.uniform(0.1, 1.0) / np.linalg.norm(tail)
    tail[0] = 1
    return fftconvolve(samples, tail.astype(np.float32))[: len(samples)]


def cropped(samples: Array, seconds: float, rng: np.random.Generator) -> Array:
    """A random stretch."""
    start = rng.integers(max(1, len(samples) - int(seconds * RATE)))
    return samples[start : start + int(seconds * RATE)]


def levelled(samples: Array, decibels: float = 0.0) -> Array:
    """At an RMS level of `decibels` above a common reference."""
    return (samples * (0.03 * 10 ** (decibels / 20) / (samples.std() or 1))).astype(np.float32)


def recorded_elsewhere(samples: Array, rng: np.random.Generator) -> Array:
    """Perhaps with another tone, in a room, or in a narrow band."""
    if rng.random() < 0.6:
        samples = equalised(samples, rng, 4)
    if rng.random() < 0.35:
        samples = in_a_room(samples, rng)
    if rng.random() < 0.1:
        rate = rng.choice([8000, 11_025, 16_000])
        samples = soxr.resample(soxr.resample(samples, RATE, rate), rate, RATE)
    return samples
