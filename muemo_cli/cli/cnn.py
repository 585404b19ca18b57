"""The options of `--learner cnn`, and those for labels that are moods."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from muemo_cli.errors import UsageError

if TYPE_CHECKING:
    from muemo_cli.learn.cnn.recipe import Recipe


@dataclass
class Moods:
    """How words become shares of the nine film emotions, for any learner."""

    vocabulary: Annotated[
        str | None, Option(metavar="emotions|moods", help="What the labels' words are; by default, as they suggest.")
    ] = None
    moods: Annotated[
        Path | None, Option(metavar="FILE", help="Each mood's shares, in place of the built-in table.")
    ] = None


@dataclass
class Cnn:
    """The network and its schedule. None means the default, so that an option given to another learner is noticed."""

    backbone: Annotated[str | None, Option(metavar="NAME", help="cnn: any timm model; inception_v3 by default.")] = None
    weights: Annotated[
        str | None, Option(metavar="FILE", help="cnn: start from imagenet (the default), random, or this file.")
    ] = None
    image_size: Annotated[int | None, Option(metavar="N", help="cnn: an image's pixels a side; 299.")] = None
    window: Annotated[float | None, Option(metavar="SECONDS", help="cnn: the sound in an image; 30.")] = None
    hop: Annotated[float | None, Option(metavar="SECONDS", help="cnn: the step between images; 8.")] = None
    epochs: Annotated[int | None, Option(metavar="N", help="cnn: the most epochs; 150.")] = None
    patience: Annotated[int | None, Option(metavar="N", help="cnn: stop after so many epochs without gain; 15.")] = None
    batch_size: Annotated[int | None, Option(metavar="N", help="cnn: images in a step; 16.")] = None
    learning_rate: Annotated[float | None, Option(metavar="RATE", help="cnn: Adam's learning rate; 0.0001.")] = None
    checkpoints: Annotated[
        Path | None, Option(metavar="FOLDER", help="cnn: save each epoch here, and carry on from what is there.")
    ] = None

    def recipe(self, learner: str, **others: object) -> "Recipe | None":
        """The recipe if the learner is `cnn`, and else None. `others` are the options that a CNN has no use for."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        learners = {name.strip() for name in learner.split(",")}
        if "cnn" not in learners:
            if given:
                raise UsageError(f"{_flag(next(iter(given)))} goes only with --learner cnn")
            return None
        if len(learners) > 1:
            raise UsageError(
                "a CNN reads recordings and the other learners a table; run them apart, with one --fold-column"
            )
        if unused := [name for name, value in others.items() if value]:
            raise UsageError(f"{_flag(unused[0])} does not apply to --learner cnn")
        from muemo_cli.learn.cnn.recipe import Recipe

        return Recipe(**given)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
