"""An encoder's weights on one device: from its inputs to one vector for each."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import torch
import transformers

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError, listing
from muemo_cli.features.encoders import hub, onednn
from muemo_cli.features.encoders.encoder import Encoder

POOLING = "pooling"
"""The key, among a batch's inputs, of each frame's weight in the mean. Without it, all frames count alike."""

_UNUSED_WEIGHTS = ("masked_spec_embed", "pooler.", "decoder.", "text_model.", "text_projection.")


class Network:
    """Runs a model in single precision, and averages its frames."""

    def __init__(self, encoder: Encoder, folder: Path, device: str = "cpu") -> None:
        self._layers, self._device = encoder.layers, device
        with loading(encoder):
            model, report = transformers.AutoModel.from_pretrained(
                folder,
                config=model_config(encoder, folder),
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=encoder.trusted,
                output_loading_info=True,
            )
        if missing := sorted(name for name in report["missing_keys"] if not name.startswith(_UNUSED_WEIGHTS)):
            raise MuemoError(f"{encoder.name} lacks the weights {listing(missing, 2)}; download it again")
        self._clap = model.config.model_type == "clap"
        if self._clap:
            del model.text_model
        self._model = (model.get_encoder() if model.config.is_encoder_decoder else model).to(device).eval()

    def __call__(self, inputs: Mapping[str, Array]) -> Array:
        """A row for each member of the batch, with its layers side by side."""
        tensors = {name: torch.tensor(array, device=self._device) for name, array in inputs.items()}
        weights = tensors.pop(POOLING, None)
        with torch.inference_mode(), onednn.products() if self._device == "cpu" else nullcontext():
            if self._clap:
                return self._model.get_audio_features(**tensors).pooler_output.cpu().numpy()
            output = self._model(**tensors, output_hidden_states=bool(self._layers))
            states = [output.hidden_states[layer] for layer in self._layers] or [output.last_hidden_state]
            return torch.cat([_mean(frames, weights) for frames in states], dim=1).cpu().numpy()


def _mean(frames: torch.Tensor, weights: torch.Tensor | None) -> torch.Tensor:
    if weights is None:
        return frames.mean(dim=1)
    return (frames * weights[..., None]).sum(dim=1) / weights.sum(dim=1, keepdim=True)


def model_config(encoder: Encoder, folder: Path) -> Any:
    """The model's configuration. Stops if it needs code of its own, and is not trusted."""
    config = hub.read_config(folder)
    if config["model_type"] == "mert_model" and not (config.get("feature_extractor_cqt") or config.get("deepnorm")):
        # Without those two, MERT's code builds a plain HuBERT; and that code fails from transformers 4.48 on.
        config = {key: value for key, value in config.items() if key != "auto_map"} | {"model_type": "hubert"}
    if "auto_map" not in config and "quantization_config" not in config:
        return transformers.AutoConfig.for_model(**config)
    if not encoder.trusted:
        raise MuemoError(f"{encoder.name} needs to run code of its own; if you trust it, add --trust-remote-code")
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=True)


@contextmanager
def loading(encoder: Encoder) -> Iterator[None]:
    """Keeps `transformers` quiet about heads that are not used, and turns its errors into one line."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except MuemoError:
        raise
    except Exception as error:  # a model's files, or its own code, can fail in any way
        reason = str(error).strip().partition("\n")[0][:200]
        raise MuemoError(f"transformers {transformers.__version__} cannot load {encoder.name}: {reason}") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Each worker has one core, and a forked one would hang on its parent's OpenMP threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
