"""Encoders of sound, as feature sets: CLAP, AST, Whisper, and wav2vec 2.0 and its kin (HuBERT, WavLM, MERT)."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import transformers

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.audio.clip import Clip
from muemo_cli.features.audio.sets import FeatureSet
from muemo_cli.features.encoders import hub
from muemo_cli.features.encoders.devices import start_loading
from muemo_cli.features.encoders.encoder import Encoder, kind_of
from muemo_cli.features.encoders.network import POOLING, loading, model_config, single_threaded
from muemo_cli.tables.registry import Feature

_WAVEFORM_SECONDS = 30.0
"""The window of models that take any length, whose memory grows with its square."""
_SHORTEST_SECONDS = 0.1
_SHORTEST_REMAINDER_SECONDS = 0.5
"""Less than this after the last whole window, such as an mp3's padding, is not worth a window of its own."""
_AST_HOP_SECONDS, _AST_FRAME_SECONDS = 0.01, 0.025


class Family(NamedTuple):
    """What differs between models' ways of hearing."""

    window: Callable[[Any], float]
    """The most seconds that the model hears at once, from its processor."""
    pooling: Callable[[Any, Any, float], Array] | None = None
    """Which frames hold sound and not padding, from the configuration, the processor and the sound's seconds."""


def _whisper_frames(config: Any, processor: Any, seconds: float) -> Array:
    frames = config.max_source_positions
    return np.arange(frames) < math.ceil(round(frames * seconds / processor.chunk_length, 6))


def _ast_patches(config: Any, processor: Any, seconds: float) -> Array:
    """Two class tokens come first, and then each band's patches in order of time."""
    frames = 1 + (seconds - _AST_FRAME_SECONDS) // _AST_HOP_SECONDS
    starts = np.arange(0, config.max_length - config.patch_size + 1, config.time_stride)
    bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
    return np.concatenate([[False, False], np.tile(starts < frames, bands)])


FAMILIES = {
    "WhisperFeatureExtractor": Family(lambda processor: processor.chunk_length, _whisper_frames),
    "ASTFeatureExtractor": Family(lambda processor: processor.max_length * _AST_HOP_SECONDS, _ast_patches),
    "ClapFeatureExtractor": Family(lambda processor: processor.max_length_s),
    "Wav2Vec2FeatureExtractor": Family(lambda processor: _WAVEFORM_SECONDS),
}
"""By the class of a model's processor."""


class _SoundModel:
    """An encoder with its processor."""

    def __init__(self, encoder: Encoder) -> None:
        if kind_of(encoder) != "audio":
            raise MuemoError(f"{encoder.name} has no audio processor; a text encoder goes with `muemo extract-lyrics`")
        folder = hub.folder_of(encoder.name, encoder.revision, with_code=encoder.trusted)
        loaded = start_loading(encoder, folder)
        with loading(encoder):
            self._config = model_config(encoder, folder)
            self._processor = transformers.AutoFeatureExtractor.from_pretrained(
                folder, trust_remote_code=encoder.trusted
            )
        known = [kind.__name__ for kind in type(self._processor).__mro__ if kind.__name__ in FAMILIES]
        if not known:
            raise MuemoError(f"{encoder.name} is not of the CLAP, AST, Whisper or wav2vec2/HuBERT families")
        self._family = FAMILIES[known[0]]
        self.window = float(self._family.window(self._processor))
        self.width = self._config.projection_dim if self._config.model_type == "clap" else self._config.hidden_size
        self._run = loaded()

    def embed(self, clip: Clip) -> Array:
        """The mean of the clip's windows, each weighing its length."""
        rate = self._processor.sampling_rate
        samples, size = clip.at(rate), round(self.window * rate)
        starts = range(0, max(1, len(samples) - round(_SHORTEST_REMAINDER_SECONDS * rate)), size)
        windows = [samples[start : start + size] for start in starts]
        vectors = [self._run(self._inputs(window, rate))[0] for window in windows]
        return np.average(vectors, axis=0, weights=[len(window) for window in windows])

    def _inputs(self, samples: Array, rate: int) -> dict[str, Array]:
        made = self._processor(samples, sampling_rate=rate, return_tensors="np")
        # One window at a time has no padding to mask. CLAP's processor gives doubles.
        inputs = {name: array for name, array in made.items() if name != "attention_mask"}
        if self._family.pooling:
            inputs[POOLING] = self._family.pooling(self._config, self._processor, len(samples) / rate)[None]
        return {name: np.ascontiguousarray(a, np.float32 if a.dtype == float else None) for name, a in inputs.items()}


_model = lru_cache(maxsize=8)(_SoundModel)


def encoder_set(encoder: Encoder) -> FeatureSet:
    """An encoder's columns. This loads it, so that a fault is one error, and forked workers share the weights."""
    with single_threaded():
        model = _model(encoder)
    meaning = f"One dimension of {encoder.name}, averaged over time"
    features = [Feature(name, "", meaning, "timbre", encoder.stem) for name in encoder.columns("audio", model.width)]
    return FeatureSet(f"encoder {encoder.stem}", 1, features, partial(_measure, encoder), piece_seconds=model.window)


def _measure(encoder: Encoder, clip: Clip) -> Array:
    clip.require_sound(_SHORTEST_SECONDS)
    with single_threaded():
        return _model(encoder).embed(clip)
