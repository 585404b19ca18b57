"""The bundled model's test of whether a sound is music at all."""

from dataclasses import dataclass

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.scaler import AsinhScaler


@dataclass(frozen=True)
class MusicGuard:
    """A network with one hidden layer, taught to tell music from speech, noise and test tones."""

    scaler: AsinhScaler
    hidden: Array
    hidden_bias: Array
    output: Array
    output_bias: float

    def strangeness(self, x: Array) -> Array:
        """The log-odds that each row is not music."""
        return np.maximum(self.scaler.transform(x) @ self.hidden + self.hidden_bias, 0) @ self.output + self.output_bias

    def unfamiliar(self, x: Array) -> Array:
        """Which rows are not music."""
        return self.strangeness(x) > 0
