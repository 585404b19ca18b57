"""The bundled model's test of what a sound is: music, music under other sounds, speech, or something else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.scaler import AsinhScaler

NOT_MUSIC, SPEECH, MIXED = range(3)
"""The network's outputs. Music that is buried in speech counts as not music. Mixed music has any sound over it."""

OVER_MUSIC = "speech was heard over the music"
SPEECH_ALONE = "speech, with no music clear enough to judge"
_SURE_ODDS = 3.0


@dataclass(frozen=True)
class MusicGuard:
    """A network with one hidden layer."""

    scaler: AsinhScaler
    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: Array | float

    @cached_property
    def _hidden(self) -> Array:
        return self.hidden.astype(float)

    def log_odds(self, x: Array) -> Array:
        """Rows by outputs."""
        units = np.maximum(self.scaler.transform(x) @ self._hidden + self.hidden_bias, 0)
        return units @ self.output.reshape(units.shape[1], -1) + self.output_bias

    def unfamiliar(self, x: Array) -> Array:
        """Which rows are not music."""
        return self.log_odds(x)[:, NOT_MUSIC] > 0

    def hears_speech(self, x: Array) -> Array:
        """Which rows have speech, alone or over music. A guard in format 1 has no such output, and hears none."""
        return self.log_odds(x)[:, SPEECH : SPEECH + 1].sum(axis=1) > 0

    def surely_music(self, x: Array) -> Array:
        """Which rows are music beyond doubt, with no speech."""
        return (self.log_odds(x)[:, NOT_MUSIC] < -_SURE_ODDS) & ~self.hears_speech(x)

    def remarks(self, x: Array) -> list[str | None]:
        """For each row, what there is to say of speech in it."""
        rows = zip(self.unfamiliar(x).tolist(), self.hears_speech(x).tolist(), strict=True)
        return [(SPEECH_ALONE if no_music else OVER_MUSIC) if spoken else None for no_music, spoken in rows]
