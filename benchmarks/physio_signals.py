"""Physiological test material of our own making: disturbances, hearts with known rhythms, and .acq files."""

import struct
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.features import Band
from muemo_cli.features.physio.filters import band_pass

DISTURBANCES = ("none", "movement", "long movement", "dropouts", "wander", "hiss", "fading")
RHYTHMS = ("sinus", "ectopic", "bigeminy", "fibrillation", "dicrotic", "slow", "fast")
DRIFTS = ("walk", "smooth", "very smooth", "AC-coupled", "pink", "low-passed hiss")
_MOVEMENT = {"ppg": Band(0.3, 4.0), "ecg": Band(0.5, 15.0), "respiration": Band(0.1, 1.5)}


def disturbed(samples: Array, rate: float, role: str, kind: str, rng: np.random.Generator) -> Array:
    """A signal with one of `DISTURBANCES`, scaled to its own size."""
    size, count = np.subtract(*np.percentile(samples, [99, 1])) / 3, len(samples)

    def noise(band: Band) -> Array:
        wave = band_pass(rng.standard_normal(count), rate, band)
        return wave / wave.std()

    def bursts(every: float, shortest: float, longest: float) -> Array:
        mask = np.zeros(count, dtype=bool)
        for start in np.arange(0, count / rate - every, every):
            first = int((start + rng.uniform(0, every - longest)) * rate)
            mask[first : first + int(rng.uniform(shortest, longest) * rate)] = True
        return mask

    if kind in ("movement", "long movement"):
        moving = bursts(25, 2, 8) if kind == "movement" else bursts(110, 20, 50)
        return samples + 2 * size * noise(_MOVEMENT[role]) * band_pass(1.0 * moving, rate, Band(0, 1))
    if kind == "dropouts":
        return np.where(bursts(40, 1, 6), samples.min(), samples)
    if kind == "wander":
        return samples + 3 * size * noise(Band(0.01, 0.05 if role == "respiration" else 0.35))
    if kind == "hiss":
        ripple = np.sin(2 * np.pi * rng.uniform(0.9, 1.5) * np.arange(count) / rate) * (role == "respiration")
        return samples + size * (0.4 * noise(Band(0.2, 30)) + 0.8 * ripple)
    if kind == "fading":
        return (samples - np.median(samples)) * np.exp(0.6 * noise(Band(0.01, 0.15)))
    return samples


def drift(kind: str, role: str, seconds: float, rate: float, rng: np.random.Generator) -> Array:
    """What a sensor that touches nobody might give: one of `DRIFTS`, at a speed near that of the role's rhythm."""
    speed, noise = 0.3 if role == "respiration" else 1.5, rng.standard_normal(int(seconds * rate))
    if kind == "pink":
        spectrum = np.fft.rfft(noise)
        noise = np.fft.irfft(spectrum / np.sqrt(np.arange(1, len(spectrum) + 1)), len(noise))
    elif kind != "low-passed hiss":
        noise = np.cumsum(noise)
    band = Band(speed / 6 if kind == "AC-coupled" else 0, speed / 2 if kind == "very smooth" else speed)
    return noise if kind == "walk" else band_pass(noise, rate, band)


def heart(rhythm: str, seconds: float, rate: float, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """The beat times, pulse wave and ECG of a simulated heart with one of `RHYTHMS`."""
    period = 60 / rng.uniform(*{"slow": (38, 50), "fast": (130, 180), "fibrillation": (75, 120)}.get(rhythm, (55, 100)))
    count = int(1.5 * seconds / period)
    sway = 0.12 if rhythm == "sinus" else 0.02
    intervals = period * (1 + sway * np.sin(np.arange(count) * period * 1.3) + 0.01 * rng.standard_normal(count))
    if rhythm == "fibrillation":
        intervals = np.maximum(0.3, period * rng.lognormal(0, 0.22, count))
    early = (rng.random(count) < 0.2) & (rhythm == "ectopic")
    early[1:] &= ~early[:-1]
    if rhythm == "bigeminy":
        early[::2] = True
    lead, ectopic_size = rng.uniform(0.15, 0.4), rng.uniform(-2.5, 2.5)
    beats = np.cumsum(intervals) - early * period * (lead + rng.uniform(0, 0.05, count))
    filling = np.clip((np.diff(beats, prepend=beats[0] - period) / period - 0.55) / 0.45, 0, 1.2)
    time, squeeze = np.arange(int(seconds * rate)) / rate, min(1.0, period / 0.8) ** 0.7
    pulse, ecg = 0.01 * rng.standard_normal((2, len(time)))

    def bump(at: Array, centre: float, width: float) -> Array:
        return np.exp(-0.5 * ((at - centre) / width) ** 2)

    for beat, volume, ventricular in zip(beats, filling, early, strict=True):
        near = slice(max(0, int((beat - 0.3) * rate)), int((beat + 1.5) * rate))
        at = (time[near] - beat) / squeeze
        echo = 0.7 * bump(at, 0.66, 0.085) if rhythm == "dicrotic" else 0.45 * bump(at, 0.56, 0.15)
        pulse[near] += volume * (bump(at, 0.33, 0.075) + echo)
        if ventricular:
            ecg[near] += (ectopic_size + np.sign(ectopic_size)) * (bump(at, 0, 0.03) - 0.3 * bump(at, 0.25, 0.07))
        else:
            tall = 0.8 if rhythm == "dicrotic" else 0.3
            ecg[near] += bump(at, 0, 0.012) - 0.2 * bump(at, 0.03, 0.012) + tall * bump(at, 0.26, 0.045)
    return beats[beats < seconds], pulse, ecg


def write_acq(
    path: Path, channels: Mapping[str, Array], rate: float, markers: Sequence[tuple[float, str]] = (), version: int = 36
) -> None:
    """Channels of equal length as 16-bit samples, in the layout of AcqKnowledge 3.5, with no journal."""
    scales = [max(float(np.abs(samples).max()), 1e-9) / 32000 for samples in channels.values()]
    with path.open("wb") as file:
        file.write(struct.pack("<hiihhhd", 0, version, 2000, len(channels), 0, 0, 1000 / rate).ljust(2000, b"\0"))
        for number, ((name, samples), scale) in enumerate(zip(channels.items(), scales, strict=True)):
            fields = (256, number, name.encode(), 0, 0, 0, 1, b"", len(samples), scale, 0, number, 0)
            file.write(struct.pack("<ih40sihdd20siddhh", *fields).ljust(256, b"\0"))
        file.write(struct.pack("<hh", 4, 0) + struct.pack("<hh", 2, 2) * len(channels))
        pairs = zip(channels.values(), scales, strict=True)
        np.column_stack([np.rint(samples / scale).astype("<i2") for samples, scale in pairs]).tofile(file)
        items = b"".join(
            struct.pack("<ihhhh", round(time * rate), 0, 0, 0, len(text)) + text.encode() + b"\0"
            for time, text in markers
        )
        file.write(struct.pack("<ii", len(items), len(markers)) + items)
