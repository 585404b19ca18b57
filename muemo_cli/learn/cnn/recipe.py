"""The choices that go into training a CNN."""

from dataclasses import dataclass
from pathlib import Path

from muemo_cli.errors import UsageError, require
from muemo_cli.features.audio.mel_image import MIN_SECONDS, Imaging
from muemo_cli.tables.files import PathLike

_LIMITS = {
    "image_size": (32, 512),
    "window": (2 * MIN_SECONDS, 300),
    "hop": (0.5, 3600),
    "epochs": (1, 10_000),
    "patience": (1, 10_000),
    "batch_size": (2, 1024),
    "learning_rate": (1e-8, 1),
}


@dataclass(frozen=True)
class Recipe:
    """A network and its schedule. The defaults are those of the paper's best model."""

    backbone: str = "inception_v3"
    """Any timm architecture, with or without the tag of its weights."""
    weights: PathLike = "imagenet"
    """`imagenet` (from the Hugging Face hub), `random`, or a file of the backbone's weights."""
    image_size: int = 299
    window: float = 30.0
    hop: float = 8.0
    epochs: int = 150
    patience: int = 15
    """Training stops after this many epochs that were no better on the held-back recordings."""
    batch_size: int = 16
    learning_rate: float = 1e-4
    checkpoints: PathLike | None = None
    """A folder in which each epoch is saved, and from which the same training carries on."""

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise UsageError(f"--{name.replace('_', '-')} must be from {low:g} to {high:g} for a CNN")
        if self.weights not in ("imagenet", "random") and not Path(self.weights).is_file():
            raise UsageError(f"--weights takes imagenet, random or a file, and there is no file {self.weights}")
        if self.checkpoints is not None and Path(self.checkpoints).is_file():
            raise UsageError(f"--checkpoints takes a folder, and {self.checkpoints} is a file")

    @property
    def imaging(self) -> Imaging:
        """How recordings become the network's images."""
        return Imaging(self.image_size, self.window, self.hop)


def require_torch() -> None:
    """Say how to install the `cnn` extra, unless it is there."""
    for module in ("torch", "timm"):
        require(module, extra="cnn")
