"""The `.muemo` file: safetensors arrays, with a JSON description in the header. Opening one runs no code from it."""

import json
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from muemo_cli import __version__
from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.learn.model import Model
from muemo_cli.tables.files import PathLike, replacing

MODEL_FORMAT = 1

PARTS = {
    "Model": "model",
    "Head": "model",
    "Target": "model",
    "Familiarity": "familiarity",
    "MusicGuard": "music_guard",
    "NormalScores": "normal_scores",
    "KernelRidge": "kernel",
    "Ridge": "kernel",
}
"""The only classes that a file can name, and their modules in this package. Their names and fields are the format."""


def save_model(model: Model, path: PathLike) -> None:
    """Write a model, whole or not at all."""
    arrays: dict[str, Array] = {}
    header = {"format": MODEL_FORMAT, "version": __version__, "model": _encode(model, arrays)}
    with replacing(path) as temporary:
        temporary.write_bytes(save(arrays, metadata={"muemo": json.dumps(header)}))


def load_model(path: PathLike) -> Model:
    """Read a model."""
    if not Path(path).is_file():
        raise MuemoError(f"{path}: there is no such model file")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["muemo"])
            if header["format"] > MODEL_FORMAT:
                raise MuemoError(f"{path} was written by muemo {header['version']}, in a newer format; upgrade muemo")
            model = _decode(header["model"], file)
        if not isinstance(model, Model):
            raise TypeError(model)
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise MuemoError(f"{path} is damaged, or is not a muemo model; copy or train it again") from error
    return model


def _encode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if is_dataclass(value):
        assert type(value).__name__ in PARTS, type(value)
        parts = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value)}
        return {"part": type(value).__name__, "fields": parts}
    if isinstance(value, dict):
        return {"fields": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, file: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return file.get_tensor(value["array"])
    parts = {key: _decode(item, file) for key, item in value["fields"].items()}
    if "part" not in value:
        return parts
    return getattr(import_module(f"muemo_cli.learn.{PARTS[value['part']]}"), value["part"])(**parts)
