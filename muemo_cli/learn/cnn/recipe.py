"""The choices that go into training a CNN."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from muemo_cli.errors import UsageError, require
from muemo_cli.features.audio.options import StreamChoice
from muemo_cli.options import option

if TYPE_CHECKING:
    from muemo_cli.features.audio.mel_image import Imaging


@dataclass(kw_only=True)
class Recipe(StreamChoice):
    """A network and its schedule. The defaults are those of the paper's best model."""

    backbone: str = option("inception_v3", "NAME", "cnn: any timm model.")
    weights: str | Path = option("imagenet", "FILE", "cnn: start from imagenet, random, or this file.", kind=str)
    image_size: int = option(299, "N", "cnn: an image's pixels a side.", least=32, most=512)
    window: float = option(30.0, "SECONDS", "cnn: the sound in an image.", least=4, most=300)
    hop: float = option(8.0, "SECONDS", "cnn: the step between images.", least=0.5, most=3600)
    epochs: int = option(150, "N", "cnn: the most epochs.", least=1, most=10_000)
    patience: int = option(15, "N", "cnn: stop after so many epochs without gain.", least=1, most=10_000)
    batch_size: int = option(16, "N", "cnn: images in a step.", least=2, most=1024)
    learning_rate: float = option(1e-4, "RATE", "cnn: Adam's learning rate.", least=1e-8, most=1)
    checkpoints: str | Path | None = option(
        None, "FOLDER", "cnn: save each epoch here, and carry on from what is there.", kind=Path
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights not in ("imagenet", "random") and not Path(self.weights).is_file():
            raise UsageError(f"--weights takes imagenet, random or a file, and there is no file {self.weights}")
        if self.checkpoints is not None and Path(self.checkpoints).is_file():
            raise UsageError(f"--checkpoints takes a folder, and {self.checkpoints} is a file")

    @property
    def imaging(self) -> "Imaging":
        """How recordings become the network's images."""
        from muemo_cli.features.audio.mel_image import Imaging

        return Imaging(self.image_size, self.window, self.hop)


def require_torch() -> None:
    """Say how to install the `cnn` extra, unless it is there."""
    for module in ("torch", "timm"):
        require(module, extra="cnn")
