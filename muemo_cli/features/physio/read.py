"""Opening a session: its channels by role, each with a known rate and in muemo's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.physio.features import MUSCLES
from muemo_cli.features.physio.recording import Channel, Recording, check_size
from muemo_cli.features.physio.roles import assign_roles, find_channel, role_of
from muemo_cli.features.physio.sessions import Session
from muemo_cli.features.physio.settings import ANY, Settings
from muemo_cli.tables.columns import plain

_MICROSIEMENS = {"s": 1e6, "siemens": 1e6, "ms": 1e3, "millisiemens": 1e3, "ns": 1e-3, "nanosiemens": 1e-3}
_KILOHMS = {"kohm": 1.0, "kohms": 1.0, "kω": 1.0, "ohm": 1e-3, "ohms": 1e-3}
_MILLIVOLTS = {"v": 1e3, "volt": 1e3, "volts": 1e3, "uv": 1e-3, "μv": 1e-3, "microvolt": 1e-3, "microvolts": 1e-3}


@dataclass
class Opened:
    """A session's recording, and the channels that are wanted from it."""

    recording: Recording
    roles: dict[str, Channel]
    triggers: list[list[Channel]]
    """For each --trigger, its line, or the lines that spell its code."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why a role's own file could not be read."""

    @property
    def seconds(self) -> float:
        """The length of the longest signal."""
        return max(channel.size / hertz(channel) for channel in self.roles.values())


def hertz(channel: Channel) -> float:
    """A channel's rate, which is never guessed."""
    if channel.rate is None:
        raise MuemoError(
            f"nothing gives the sampling rate of channel {channel.label}; add --rate HZ, "
            "or name a time column with --channel time=NUMBER"
        )
    return channel.rate


def read_recording(path: Path, *, time: str | None = None, one_column: bool = False) -> Recording:
    """The recording in one file, whose extension gives its format."""
    name = path.name.lower()
    if not path.stat().st_size:
        raise MuemoError("it is empty")
    if name.endswith(".acq"):
        from muemo_cli.features.physio.acq import read_acq

        return read_acq(path)
    if name.removesuffix(".gz").endswith((".edf", ".bdf")):
        from muemo_cli.features.physio.edf import read_edf

        return read_edf(path)
    from muemo_cli.features.physio.text import read_text

    return read_text(path, time=time, one_column=one_column)


def open_session(session: Session, settings: Settings) -> Opened:
    """Read what `settings` need of a session."""
    if session.signals:
        names = enumerate(session.signals, 1)
        recording = Recording([Channel(name, "", None, 0, lambda: np.empty(0), at) for at, (name, _, _) in names])
    else:
        recording = read_recording(session.path, time=settings.channels.get("time"))
    triggers = [_lines(recording.channels, option) for option in settings.trigger]
    lines = [line for trigger in triggers for line in trigger]
    opened = Opened(recording, assign_roles(recording.channels, settings.channels, taken=lines), triggers)
    origins = _fill_from_files(opened, session, settings, lines) if session.signals else {}
    wanted = [*opened.roles.items(), *((ANY, line) for line in lines)]
    for role, channel in wanted:
        _settle_rate(channel, role, settings)
    _align(recording, [channel for _, channel in wanted], origins)
    if recording.rows:
        row_rate = hertz(wanted[0][1]) * wanted[0][1].divider
        recording.markers = [marker._replace(time=marker.time / row_rate) for marker in recording.markers]
    recording.fetch([channel for _, channel in wanted])
    return opened


def in_our_units(role: str, channel: Channel) -> Array:
    """A channel's samples: skin conductance in µS and EMG in mV, if the file says what they are in."""
    samples, unit = channel.samples(), channel.unit.casefold()
    if role == "eda" and unit in _KILOHMS:
        return 1000 / np.where(samples > 0, samples * _KILOHMS[unit], np.nan)
    scales = _MICROSIEMENS if role == "eda" else _MILLIVOLTS if role in MUSCLES else {}
    return samples * scales[unit] if unit in scales else samples


def _lines(channels: Sequence[Channel], option: str) -> list[Channel]:
    wanted = option.rpartition("=")[2].strip()
    parts = [wanted] if any(channel.name == wanted for channel in channels) else wanted.split("+")
    return [find_channel(channels, part.strip()) for part in parts]


def _fill_from_files(opened: Opened, session: Session, settings: Settings, lines: list[Channel]) -> dict[int, float]:
    """Put each wanted signal's file in its channel. Returns the channels' clock times at their first samples."""
    origins = {}
    for role, channel in [*opened.roles.items(), *((ANY, line) for line in lines)]:
        path = session.signals[channel.number - 1][1]
        try:
            own = read_recording(path, time=settings.channels.get("time"), one_column=True)
            fitting = [one for one in own.channels if role_of(one.name) == role] or own.channels
            if len(fitting) != 1:
                options = listing(one.label for one in fitting)
                raise MuemoError(f"it has the columns {options}, not one; name any time column with --channel time=")
        except MuemoError as error:
            if role == ANY or len(opened.roles) == 1:
                raise MuemoError(f"{path}: {error}") from error
            opened.unreadable[role] = f"{path.name}: {error}"
            del opened.roles[role]
            continue
        vars(channel).update(vars(replace(fitting[0], name=channel.name, number=channel.number)))
        if channel.rate is not None:
            origins[channel.number] = own.origin
    return origins


def _align(recording: Recording, channels: list[Channel], origins: dict[int, float]) -> None:
    """Start files with clocks of their own together, with missing samples before those that began later."""
    recording.origin = min(origins.values(), default=recording.origin)
    for channel in channels:
        late = origins.pop(channel.number, recording.origin) - recording.origin
        check_size(late * hertz(channel), seconds=late)
        if padding := round(late * hertz(channel)):
            channel.samples = np.pad(channel.samples(), (padding, 0), constant_values=np.nan).view
            channel.size += padding


def _settle_rate(channel: Channel, role: str, settings: Settings) -> None:
    """Take the rate from --rate if the file has none. Where both give one, they must agree."""
    given = {plain(name): rate for name, rate in settings.rate.items()}
    own = given.get(role if role != ANY else "") or given.get(plain(channel.name))
    if channel.rate is None and (own or ANY in given):
        channel.rate = own or given[ANY] / channel.divider
    rate = hertz(channel)
    check_size(channel.size, seconds=channel.size / rate)
    if channel.clocked and (said := own or given.get(ANY, 0) / channel.divider) and abs(said / rate - 1) > 0.01:
        raise MuemoError(
            f"its time column gives {rate:g} Hz, but --rate says {said:g}; drop --rate, or add --channel time=none"
        )
