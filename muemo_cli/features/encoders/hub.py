"""A model's files, from the Hugging Face hub or a folder."""

import hashlib
import json
import os
import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from typing import Any

from muemo_cli.errors import MuemoError, cause

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")

_DATA_SUFFIXES = (".json", ".safetensors", ".txt", ".model")
"""Settings, weights and vocabularies. Pickled weights are never fetched, and code only when it is trusted."""
_UNWANTED = ["adapter_*", "onnx/*", "openvino/*"]
_CONVERTER = "SFconvertbot"
"""The hub's own account, whose pull requests add safetensors to models that have only pickles."""


def pinned(given: str, *, with_code: bool) -> tuple[str, str]:
    """The name and the exact revision of a folder, `NAME` or `NAME@REVISION`."""
    if os.path.isdir(given):
        folder = Path(os.path.abspath(given))
        return str(folder), _digest(_with_weights(folder, given))
    if given.startswith((".", "~")) or os.path.isabs(given) or os.path.exists(given):
        raise MuemoError(f"--encoder {given}: there is no such folder; name the one that holds config.json")
    name, _, revision = given.partition("@")
    folder = _download(name, revision or None, with_code)
    if not revision and not any(folder.glob("*.safetensors")) and (converted := _conversion(name)):
        folder = _download(name, converted, with_code)
    return name, _with_weights(folder, given).name


@cache
def folder_of(name: str, revision: str, *, with_code: bool) -> Path:
    """Where a pinned model's files are. A folder is looked for where it was, and then in the working folder."""
    if not os.path.isabs(name):
        return _download(name, revision, with_code)
    for folder in (Path(name), Path(Path(name).name).absolute()):
        if (folder / "config.json").is_file() and _digest(folder) == revision:
            return folder
    raise MuemoError(f"the encoder {name} is gone or changed; put the original folder in the working folder")


def read_config(folder: Path) -> dict[str, Any]:
    """A model's config.json, without the keys by which `transformers` would load other code or weights."""

    def harmless(keys: dict[str, Any]) -> dict[str, Any]:
        barred = ("_implementation", "transformers_weights")
        return {key: value for key, value in keys.items() if not key.startswith("_") and not key.endswith(barred)}

    config = read_json(folder / "config.json", object_hook=harmless)
    if not isinstance(config, dict) or "model_type" not in config:
        raise MuemoError(f"{folder} has no config.json with a model_type, so it is no `transformers` model")
    return config


def read_json(path: Path, **options: Any) -> Any:
    """What a JSON file holds; None if there is no such file."""
    try:
        return json.loads(path.read_bytes(), **options) if path.exists() else None
    except (OSError, ValueError) as error:
        raise MuemoError(f"{path}: {cause(error)}; download the model again") from error


def _download(name: str, revision: str | None, with_code: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    wanted = [f"*{suffix}" for suffix in ((*_DATA_SUFFIXES, ".py") if with_code else _DATA_SUFFIXES)]
    try:
        with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=wanted, ignore_patterns=_UNWANTED))
    except Exception as error:  # the hub's client raises its own errors, and those of its HTTP library
        reason = str(error).strip().partition("\n")[0]
        raise MuemoError(
            f"cannot get {name} from the Hugging Face hub ({reason}); check the name and the network, or give a folder"
        ) from error


def _conversion(name: str) -> str | None:
    """The revision in which the hub has converted a model's weights, if it has and can be reached."""
    from huggingface_hub import get_repo_discussions

    try:
        requests = get_repo_discussions(name, author=_CONVERTER, discussion_type="pull_request")
        return max(requests, key=lambda request: request.num).git_reference
    except Exception:
        return None


def _with_weights(folder: Path, given: str) -> Path:
    if not any(folder.glob("*.safetensors")):
        raise MuemoError(
            f"{given} has no .safetensors weights, and pickled ones can run code; "
            "if you trust them, save the model again with `save_pretrained`, and give that folder"
        )
    return folder


def _digest(folder: Path) -> str:
    """SHA-256 of the files that decide a model's values, with their names."""
    whole = hashlib.sha256()
    for path in sorted([*folder.glob("*"), *folder.glob("*_Pooling/*")], key=Path.as_posix):
        if path.suffix in (*_DATA_SUFFIXES, ".py") and not path.name.startswith("."):
            with path.open("rb") as file:
                whole.update(os.fsencode(path.name) + hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
