"""A file's features for `classify-film`: the model's own, and the tempo, key, tags and remarks that go with them."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.extractor import AudioExtractor
from muemo_cli.features.audio.sets.emotion import SET as EMOTION
from muemo_cli.features.audio.sets.tempo_key import SET as TEMPO_KEY
from muemo_cli.features.audio.tags import read_tags
from muemo_cli.film.bundled import bundled_experts, bundled_model
from muemo_cli.film.soundtrack import FilmCutting
from muemo_cli.film.targets import predicted_shares, share_distance
from muemo_cli.learn.music_guard import OVER_MUSIC
from muemo_cli.tables.rows import Extractor, Rows, Source

PARTS_DIFFER = "its parts differ sharply: see --timeline"
FROM_SIDE = f"{OVER_MUSIC}, which was judged by left minus right"

SHARP_DISTANCE, LEAST_PART = 0.45, 0.2
"""Parts differ sharply if this much of their emotion does, or only one is music, and each is that much of the whole."""


@dataclass(frozen=True)
class Tagged:
    """Gives each row its file's title, artist, album and duration."""

    extractor: Extractor

    def __call__(self, source: Source) -> Rows:
        rows = self.extractor(source)
        rows.fields |= {name: [tag] * len(rows.values) for name, tag in read_tags(source)._asdict().items()}
        return rows


@dataclass(frozen=True)
class FilmExtractor:
    """Measures some sets, then `emotion` and `tempo-key`. Music that stereo dialogue buries is heard from the side."""

    extractor: AudioExtractor

    def __call__(self, source: Source) -> Rows:
        guard, cutting = bundled_experts().scaler.guard, self.extractor.cutting
        assert isinstance(cutting, FilmCutting)
        rows, x = self._rows(source, cutting)
        buried = guard.unfamiliar(x) & guard.hears_speech(x) & np.isfinite(x).any(axis=1)
        if buried.any():
            with suppress(MuemoError):
                side, x = self._rows(source, replace(cutting, side=True))
                notes = list(rows.fields["notes"])
                for row in np.flatnonzero(buried & guard.surely_music(x) & np.isfinite(x).any(axis=1)).tolist():
                    rows.values[row] = side.values[row]
                    notes[row] = "; ".join(filter(None, [side.fields["notes"][row], FROM_SIDE]))
                rows.fields["notes"] = notes
        return rows

    def _rows(self, source: Source, cutting: FilmCutting) -> tuple[Rows, Array]:
        """The rows, and their values of the `emotion` set."""
        whole = not (cutting.window or cutting.segments or cutting.bars)
        pieces: list[Array] = []

        def noting(clip: Clip) -> Array:
            values = EMOTION.measure(clip)
            if whole:
                pieces.append(values)
            return values

        others = tuple(name for name in self.extractor.sets if name not in (EMOTION.name, TEMPO_KEY.name))
        more = (*self.extractor.more, TEMPO_KEY, replace(EMOTION, measure=noting))
        rows = replace(self.extractor, sets=others, more=more, cutting=cutting)(source)
        if len(pieces) > 1 and parts_differ(np.array(pieces)):
            rows.fields["notes"] = [PARTS_DIFFER]
        return rows, rows.values[:, -len(EMOTION.features) :]


def parts_differ(pieces: Array) -> bool:
    """Whether one answer would misdescribe a recording, from the features of its pieces."""
    music = ~bundled_model().guard.unfamiliar(pieces)
    if music.mean() <= 1 - LEAST_PART:
        return bool(music.mean() >= LEAST_PART)
    nine = predicted_shares(bundled_model(), pieces[music])
    # The pieces are ordered along the line on which they differ most, and its two ends are compared.
    along = np.argsort(nine @ np.linalg.svd(nine - nine.mean(axis=0), full_matrices=False)[2][0])
    count = math.ceil(LEAST_PART * len(nine))
    return bool(share_distance(nine[along[:count]].mean(axis=0), nine[along[-count:]].mean(axis=0)) > SHARP_DISTANCE)
