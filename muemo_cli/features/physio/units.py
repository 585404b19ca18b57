"""Skin conductance in µS and EMG in mV, from whatever a file holds."""

import re

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.physio.features import MUSCLES
from muemo_cli.features.physio.recording import Channel

_PREFIXES = {"": 1.0, "k": 1e3, "kilo": 1e3, "mega": 1e6, "m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9}
_PREFIXES |= dict.fromkeys(("u", "μ", "micro"), 1e-6)
_SIEMENS, _VOLTS, _OHMS = "s|siemens?|mhos?", "v|volts?", "ω|ohms?"


class Uncalibrated(Exception):
    """A signal's numbers cannot be turned into its features' unit."""


def in_our_units(role: str, channel: Channel, factor: float | None) -> tuple[Array, bool]:
    """A channel's samples, and whether their unit is known. `factor` is the user's own conversion."""
    samples, unit = channel.samples(), channel.unit
    if factor is not None:
        return samples * factor, True
    if role in MUSCLES and (volts := _size(unit, _VOLTS)):
        return _scaled(samples, volts * 1e3), True
    if role != "eda":
        return samples, False
    if siemens := _size(unit, _SIEMENS):
        return _scaled(samples, siemens * 1e6), True
    if ohms := _size(re.sub(r"(?i)^m(?=ohm|ω)", "mega", unit), _OHMS):  # no skin has milliohms
        return 1e6 / ohms / np.where(samples > 0, samples, np.nan), True
    remedy = "give the µS in one of its units with --calibrate eda=FACTOR"
    if _size(unit, _VOLTS):
        raise Uncalibrated(f"it is in {unit}, not µS; {remedy}")
    if _are_counts(samples):
        raise Uncalibrated(f"it holds only whole numbers, so a converter's counts, not µS; {remedy}")
    return samples, False


def _size(unit: str, base: str) -> float | None:
    """How many of the base unit there are in `unit`; None if it measures something else."""
    parts = re.fullmatch(rf"(\w*?)[ -]?({base})", unit.casefold())
    return _PREFIXES.get(parts[1]) if parts else None


def _scaled(samples: Array, factor: float) -> Array:
    return samples if np.isclose(factor, 1) else samples * factor


def _are_counts(samples: Array) -> bool:
    some = samples[:: 1 + len(samples) // 10_000]
    some = some[np.isfinite(some)]
    return bool(len(some) and np.ptp(some) > 0 and (some == np.rint(some)).all())
