"""Encoders of text, pooled as their sentence-transformers settings say."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import transformers

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.features.encoders import hub
from muemo_cli.features.encoders.devices import start_loading
from muemo_cli.features.encoders.encoder import Encoder, kind_of
from muemo_cli.features.encoders.network import POOLING, loading, model_config, single_threaded

_MOST_UNKNOWN = 0.2
"""A text with a greater share of unknown tokens is in a script that the model cannot read."""
_MOST_TOKENS = 512
"""The length of a part, for a model that sets no limit of its own."""
_BATCH_TOKENS = 2048


class _Part(NamedTuple):
    """As much of a text as the model reads at once."""

    text: int
    tokens: list[int]


class _TextModel:
    """An encoder with its tokenizer."""

    def __init__(self, encoder: Encoder) -> None:
        if kind_of(encoder) != "lyrics":
            raise MuemoError(f"{encoder.name} does not encode text; an audio encoder goes with `muemo extract-audio`")
        folder = hub.folder_of(encoder.name, encoder.revision, with_code=encoder.trusted)
        loaded = start_loading(encoder, folder)
        with loading(encoder):
            config = model_config(encoder, folder)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=encoder.trusted)
            limit = (hub.read_json(folder / "sentence_bert_config.json") or {}).get("max_seq_length", _MOST_TOKENS)
            self._limit = min(
                limit, self._tokenizer.model_max_length, getattr(config, "max_position_embeddings", limit)
            )
            self._pooling, normalises = _pooling_of(folder)
        if len(self._tokenizer) <= len(self._tokenizer.all_special_ids):
            raise MuemoError(f"{encoder.name} has no vocabulary; save its tokenizer in the same folder")
        self._normalises = normalises and not encoder.layers
        self.columns = encoder.columns("lyrics", config.hidden_size)
        self._run = loaded()

    def embed(self, texts: Sequence[str]) -> Array:
        """A row for each text: the mean of its parts, each weighing its tokens. NaN if it is empty or unreadable."""
        sums, sizes = np.zeros((len(texts), len(self.columns))), np.zeros((len(texts), 1))
        for batch in _batches([part for at, text in enumerate(texts) for part in self._parts(at, text)]):
            for part, vector in zip(batch, self._run(self._inputs(batch)), strict=True):
                sums[part.text] += vector.astype(float) * len(part.tokens)
                sizes[part.text] += len(part.tokens)
        divisors = np.linalg.norm(sums, axis=1, keepdims=True) if self._normalises else sizes
        return sums / np.where(sizes, divisors, np.nan)

    def _parts(self, at: int, text: str) -> list[_Part]:
        if not text:
            return []
        parts = self._tokenizer(text, max_length=self._limit, truncation=True, return_overflowing_tokens=True)
        unknown = sum(tokens.count(self._tokenizer.unk_token_id) for tokens in parts["input_ids"])
        if unknown > _MOST_UNKNOWN * sum(map(len, parts["input_ids"])):
            return []
        return [_Part(at, tokens) for tokens in parts["input_ids"]]

    def _inputs(self, batch: Sequence[_Part]) -> dict[str, Array]:
        lengths = np.array([len(part.tokens) for part in batch])[:, None]
        places = np.arange(lengths.max())
        mask = places < lengths
        ids = np.full(mask.shape, self._tokenizer.pad_token_id or 0)
        ids[mask] = np.concatenate([part.tokens for part in batch])
        pooled = {"mean": mask, "cls": mask & (places == 0), "lasttoken": places == lengths - 1}[self._pooling]
        return {"input_ids": ids, "attention_mask": mask.astype(np.int64), POOLING: pooled}


_model = lru_cache(maxsize=8)(_TextModel)


def columns(encoder: Encoder) -> list[str]:
    """An encoder's columns. This loads it, so that a fault is one error, and forked workers share the weights."""
    with single_threaded():
        return _model(encoder).columns


def embed(encoder: Encoder, texts: Sequence[str]) -> Array:
    """Texts by the encoder's columns, with NaN for a text that is empty or in a script that it cannot read."""
    with single_threaded():
        return _model(encoder).embed(texts)


def _batches(parts: Sequence[_Part]) -> Iterator[Sequence[_Part]]:
    """Parts of like length together, so that little is padding."""
    parts = sorted(parts, key=lambda part: -len(part.tokens))
    first = 0
    while first < len(parts):
        size = max(1, _BATCH_TOKENS // len(parts[first].tokens))
        yield parts[first : first + size]
        first += size


def _pooling_of(folder: Path) -> tuple[str, bool]:
    """Which tokens make the sentence's vector, and whether it is scaled to a length of 1."""
    modules = [module["type"].rpartition(".")[2] for module in hub.read_json(folder / "modules.json") or []]
    settings = hub.read_json(folder / "1_Pooling/config.json") or {}
    switches = (key.removeprefix("pooling_mode_") for key, value in settings.items() if value is True)
    modes = [switch.removesuffix("_tokens").removesuffix("_token") for switch in switches if switch != "include_prompt"]
    mode = settings.get("pooling_mode") or "+".join(modes) or "mean"
    if mode not in ("mean", "cls", "lasttoken"):
        raise MuemoError(f"{folder} pools its tokens by {mode}; only mean, cls and lasttoken are supported")
    return mode, "Normalize" in modules
