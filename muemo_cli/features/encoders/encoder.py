"""Which encoder is meant, exactly, and the record of it that tables and models keep."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from muemo_cli.errors import MuemoError, UsageError, require
from muemo_cli.features.encoders import hub
from muemo_cli.features.encoders.options import EncoderOptions

LIBRARIES = ("torch", "transformers", "tokenizers")
"""What an encoder's values depend on."""


@dataclass(frozen=True)
class Encoder:
    """One revision of a pretrained model."""

    name: str
    """Its name on the hub, or its folder's absolute path."""
    revision: str
    """The hub's commit, or a digest of the folder's files."""
    layers: tuple[int, ...] = ()
    """None at all means the model's own output."""
    trusted: bool = False
    """It may run its own code."""

    @property
    def record(self) -> dict[str, Any]:
        """What a table keeps. Trust is no part of it."""
        return {"name": self.name, "revision": self.revision, "layers": list(self.layers)}

    @property
    def stem(self) -> str:
        """Its part of a column's name: `whisper_tiny` for openai/whisper-tiny."""
        return re.sub(r"[\W_]+", "_", re.split(r"[/\\]", self.name)[-1]).strip("_").lower()

    def columns(self, kind: str, width: int) -> list[str]:
        """The names of its columns, layer by layer."""
        blocks = [f"layer{layer}" for layer in self.layers] or ["emb"]
        digits = max(3, len(str(width - 1)))
        return [f"{kind}_{self.stem}_{block}_{at:0{digits}}" for block in blocks for at in range(width)]


Encoders = Sequence[Encoder | Mapping[str, Any]]
"""Encoders, or their records from an earlier job's settings."""


def chosen_encoders(options: EncoderOptions) -> list[Encoder]:
    """The encoders that the options name, downloaded if need be."""
    encoders = []
    for given in options.names:
        _require_extra()
        name, revision = hub.pinned(given, with_code=options.trust_remote_code)
        config = hub.read_config(hub.folder_of(name, revision, with_code=options.trust_remote_code))
        encoders.append(Encoder(name, revision, _layers(options.layers, config, given), options.trust_remote_code))
    if len({encoder.stem for encoder in encoders}) < len(encoders):
        raise UsageError("two encoders would give their columns the same names; put one in a folder of another name")
    return encoders


def kind_of(encoder: Encoder) -> str:
    """The kind of input that an encoder takes."""
    folder = hub.folder_of(encoder.name, encoder.revision, with_code=encoder.trusted)
    return "audio" if any((folder / name).exists() for name in hub.PROCESSOR_FILES) else "lyrics"


def as_encoders(given: Encoders) -> list[Encoder]:
    """Encoders from their records. A record may be a stranger's, so nothing in it can make an encoder trusted."""
    if given:
        _require_extra()
    return [one if isinstance(one, Encoder) else _recorded(one, trusted=False) for one in given]


def for_replay(settings: Mapping[str, Any], features: Sequence[str], *, trusted: bool = False) -> dict[str, Any]:
    """A model's extraction settings with only the encoders that its `features` need, trusted as the user says."""
    if "encoders" not in settings:
        return dict(settings)
    recorded = [_recorded(record, trusted) for record in settings["encoders"]]
    return {**settings, "encoders": [one for one in recorded if any(f"_{one.stem}_" in name for name in features)]}


def recorded_in_settings(encoders: Iterable[Encoder]) -> dict[str, Any]:
    """The encoders' part of a job's settings; nothing if there are none."""
    records = [encoder.record for encoder in encoders]
    return {"encoders": records} if records else {}


def _recorded(record: Mapping[str, Any], trusted: bool) -> Encoder:
    try:
        return Encoder(str(record["name"]), str(record["revision"]), tuple(map(int, record["layers"])), trusted)
    except (KeyError, TypeError, ValueError) as error:
        raise MuemoError("the model's record of its encoder is damaged; train it again") from error


def _require_extra() -> None:
    for module in ("torch", "transformers"):
        if find_spec(module) is None:
            require(module, extra="pretrained")


def _layers(given: Sequence[str], config: Mapping[str, Any], name: str) -> tuple[int, ...]:
    """Layer 0 is the input to the first transformer layer, as in `hidden_states`. Negative ones count from the end."""
    if not given:
        return ()
    keys = ("encoder_layers", "num_hidden_layers", "num_layers", "n_layers", "n_layer")
    depth = next((config[key] for key in keys if key in config), None)
    if depth is None or config["model_type"] == "clap":
        raise UsageError(f"{name} has one embedding, and no layers to choose from; leave out --layer")
    layers = range(depth + 1)
    try:
        return tuple(layers if given == ["all"] else sorted({layers[int(layer)] for layer in given}))
    except IndexError:
        raise UsageError(f"--layer must be from 0 to {depth} for {name}") from None
