"""What the page and the picture show of one recording."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

import av
import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.mel_image import RANGE_DB, Imaging, mel_bank
from muemo_cli.features.audio.mel_image import RATE as MEL_RATE
from muemo_cli.features.audio.tape import WHOLE, Tape
from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.soundtrack import blocks_of
from muemo_cli.film.words import Row, top_emotions
from muemo_cli.messages import log

MAX_PLAYER_HOURS = 4
_BANDS, _COLUMNS = 128, 2000
_HERTZ_MARKS = (250, 1000, 2000, 4000, 8000)


class Point(NamedTuple):
    """A moment's place in the valence-energy plane."""

    time: float
    valence: float
    energy: float
    emotion: str
    joined: bool
    """False where the path starts again after a passage with no music."""


@dataclass(frozen=True)
class Cue:
    """A recording's passages, in order, and whatever else is known of it."""

    passages: Sequence[Row]
    overall: Row | None = None
    windows: Sequence[Row] = ()
    """Overlapping windows, which trace a finer path than the passages do."""
    spectrogram: Array | None = None
    """Mel bands, lowest last, by time; from 0 to 1."""
    mp3: bytes | None = None

    @property
    def start(self) -> float:
        """Where it starts in the file, in seconds."""
        return float(self.passages[0]["start"])

    @property
    def end(self) -> float:
        """Where it ends."""
        return float(max(row["end"] for row in self.passages))

    def summary(self) -> Row:
        """Shares for the whole: as given, or else the mean over the music, by length."""
        music = [row for row in self.passages if top_emotions(row)]
        if self.overall or not music:
            return self.overall or self.passages[0]
        lengths, names = [row["end"] - row["start"] for row in music], [f"share_{name}" for name in EMOTIONS]
        return {name: float(np.average([row[name] for row in music], weights=lengths)) for name in names}

    def path(self) -> list[Point]:
        """The windows that lie wholly in music; a passage that holds the middle of none stands for itself."""
        blanks = [row for row in self.passages if not top_emotions(row)]

        def middle(row: Row) -> float:
            return float(row["start"] + row["end"]) / 2

        def crosses_blank(start: float, end: float) -> bool:
            return any(row["start"] < end and start < row["end"] for row in blanks)

        rows = [row for row in self.windows if top_emotions(row) and not crosses_blank(row["start"], row["end"])]
        times = [middle(row) for row in rows]
        rows += [row for row in self.passages if not any(row["start"] <= time < row["end"] for time in times)]
        points: list[Point] = []
        for row in sorted(rows, key=middle):
            if None not in (row.get("valence"), row.get("energy")) and (top := top_emotions(row)):
                joined = bool(points) and not crosses_blank(points[-1].time, middle(row))
                points.append(Point(middle(row), row["valence"], row["energy"], top[0][0], joined))
        return points


def ink_on(emotion: str) -> str:
    """Black or white, whichever reads better on an emotion's colour."""
    red, green, blue = bytes.fromhex(EMOTIONS[emotion].rgb[1:])
    return "#000000" if 0.3 * red + 0.59 * green + 0.11 * blue > 135 else "#ffffff"


def hertz_marks() -> list[tuple[str, float]]:
    """Labels for the spectrogram, each with its height from 0 to 1."""
    bank = mel_bank(_BANDS)
    bands = [bank[round(2 * hertz / MEL_RATE * (len(bank) - 1))].argmax() for hertz in _HERTZ_MARKS]
    return [(f"{hertz / 1000:g} kHz", (band + 0.5) / _BANDS) for hertz, band in zip(_HERTZ_MARKS, bands, strict=True)]


def preview(tape: Tape, seconds: float, *, playable: bool) -> tuple[Array, bytes | None]:
    """A tape's spectrogram and, if it is to be `playable`, its sound as a small mp3."""
    if playable and seconds > MAX_PLAYER_HOURS * 3600:
        log.warning("a page holds up to %d hours of sound, so this one has no player; use --duration", MAX_PLAYER_HOURS)
        playable = False
    sound = BytesIO()
    blocks = _encoding(blocks_of(tape), tape.rate, sound, short=seconds <= 900) if playable else blocks_of(tape)
    step = max(0.02, seconds / _COLUMNS)
    strip = Imaging(_BANDS, step * _BANDS).strip(Tape(blocks, tape.rate), WHOLE).T[::-1].astype(np.float32)
    return np.maximum(1 + (strip - strip.max(initial=100)) / (2 * RANGE_DB), 0), sound.getvalue() or None


def _encoding(blocks: Iterator[Array], rate: int, file: BytesIO, *, short: bool) -> Iterator[Array]:
    """The same blocks, written to `file` as they pass. A constant bit rate lets browsers seek exactly."""
    with av.open(file, "w", format="mp3") as container:
        stream = container.add_stream(
            "libmp3lame", 44100 if short else 22050, {"compression_level": "7"}, layout="mono"
        )
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = 96_000 if short else 32_000
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(np.clip(block, -1, 1)[None], "flt", "mono")
            frame.sample_rate = rate
            container.mux(stream.encode(frame))
            yield block
        container.mux(stream.encode())
