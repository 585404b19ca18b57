"""Fine-tuning a backbone on log-mel images, with early stopping."""

import hashlib
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from muemo_cli.arrays import Array
from muemo_cli.errors import MuemoError
from muemo_cli.learn.cnn.checkpoint import Run
from muemo_cli.learn.cnn.examples import Examples
from muemo_cli.learn.cnn.network import Network, check_backbone, first_line, training_device
from muemo_cli.learn.cnn.predictor import CnnPredictor
from muemo_cli.learn.cnn.recipe import Recipe
from muemo_cli.messages import count, log, progress

_HEAD_SPEED = 10
"""The head starts from nothing, so it learns this many times faster than the backbone."""


def train_network(examples: Examples, recipe: Recipe, seed: int) -> CnnPredictor:
    """Train until the held-back excerpts have not improved for `recipe.patience` epochs."""
    held_back = examples.held_back(seed)
    learning, checking = examples.take(~held_back), examples.take(held_back)
    centre, spread = _standards(learning)
    run = start_run(recipe, learning, seed)
    windows, y = _flat(learning, centre, spread)
    normalisation = run.network.normalisation
    path = _checkpoint_path(recipe, examples.fingerprint(held_back.tolist(), seed, normalisation, *_identity(recipe)))
    if path and path.exists():
        run.resume(path)
        log.info("carrying on after epoch %d, from %s", len(run.losses), path)
    while len(run.losses) < min(recipe.epochs, run.best_epoch + recipe.patience):
        began = time.perf_counter()
        try:
            trained = train_epoch(run, windows, y, recipe, softmax=examples.softmax, seed=seed)
        except RuntimeError as error:  # torch has no class for images too small for a backbone, or for lack of memory
            raise MuemoError(
                f"{recipe.backbone} cannot train on {recipe.batch_size} images of {recipe.image_size} pixels "
                f"({first_line(error)}); change --image-size or --batch-size"
            ) from error
        speed = len(windows) / (time.perf_counter() - began)
        run.losses.append(_held_back_loss(run.network, *_flat(checking, centre, spread), recipe, examples.softmax))
        if not np.isfinite(run.losses[-1]):
            raise MuemoError("training diverged; use a lower --learning-rate")
        if run.best_epoch == len(run.losses):
            run.best = run.network.arrays()
        if path:
            run.save(path)
        log.info(
            "epoch %d: loss %.3f, held back %.3f (%.1f images a second)",
            len(run.losses),
            trained,
            run.losses[-1],
            speed,
        )
    log.info("keeping epoch %d of %s", run.best_epoch, count(len(run.losses), "epoch"))
    imaging = (recipe.image_size, recipe.window, recipe.hop)
    return CnnPredictor(
        check_backbone(recipe.backbone), *imaging, run.best, examples.softmax, centre, spread, run.losses, normalisation
    )


def start_run(recipe: Recipe, examples: Examples, seed: int) -> Run:
    """A network that guesses the mean, and its optimiser."""
    torch.manual_seed(seed)
    network = Network(recipe.backbone, recipe.image_size, examples.y.shape[1], recipe.weights, training_device())
    with torch.no_grad():
        network.head.weight.zero_()
        network.head.bias.copy_(torch.tensor(np.log(examples.y.mean(axis=0) + 1e-3) if examples.softmax else 0.0))
    groups = [
        {"params": network.body.parameters(), "lr": recipe.learning_rate},
        {"params": network.head.parameters(), "lr": recipe.learning_rate * _HEAD_SPEED},
    ]
    return Run(network, torch.optim.Adam(groups, fused=True))


def train_epoch(run: Run, windows: Sequence[Array], y: Array, recipe: Recipe, *, softmax: bool, seed: int) -> float:
    """Learn from every window once, each from a random starting point, and return the mean loss.

    Its random choices depend only on the seed and the epoch's number, so a resumed run equals an unbroken one.
    """
    epoch, imaging = len(run.losses) + 1, recipe.imaging
    random = np.random.default_rng([seed, epoch])
    torch.manual_seed(int(random.integers(2**31)))
    run.network.train()
    total = 0.0
    # Batches of nearly equal size: a last one of two or three images would upset batch normalisation.
    batches = np.array_split(random.permutation(len(windows)), max(1, round(len(windows) / recipe.batch_size - 0.25)))
    # With few batches, the usual running means of batch normalisation would lag epochs behind the weights.
    for layer in run.network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = max(layer.momentum or 0, 1 / (len(batches) + 1))
    with progress(f"Epoch {epoch}", len(windows)) as advance:
        for rows in batches:
            outputs = run.network([imaging.image(windows[row], int(random.integers(imaging.size))) for row in rows])
            loss = _loss(outputs, y[rows], softmax)
            run.optimiser.zero_grad()
            loss.backward()
            run.optimiser.step()
            total += loss.item() * len(rows)
            advance(len(rows))
    return total / len(windows)


def _loss(outputs: torch.Tensor, y: Array, softmax: bool) -> torch.Tensor:
    """Cross-entropy against soft labels, or the mean squared error."""
    truth = torch.tensor(y, dtype=torch.float32, device=outputs.device)
    return (torch.nn.functional.cross_entropy if softmax else torch.nn.functional.mse_loss)(outputs, truth)


def _held_back_loss(network: Network, windows: Sequence[Array], y: Array, recipe: Recipe, softmax: bool) -> float:
    outputs = network.read(windows, recipe.imaging)
    return _loss(torch.tensor(outputs), y, softmax).item()


def _standards(examples: Examples) -> tuple[Array, Array]:
    """The mean and SD of each rating, which put all on one footing. Shares are left as they are."""
    if examples.softmax:
        return np.zeros(examples.y.shape[1]), np.ones(examples.y.shape[1])
    return examples.y.mean(axis=0), np.where(np.ptp(examples.y, axis=0) > 0, examples.y.std(axis=0), 1)


def _flat(examples: Examples, centre: Array, spread: Array) -> tuple[list[Array], Array]:
    """Every window, and its excerpt's standardised labels."""
    y = np.repeat((examples.y - centre) / spread, [len(own) for own in examples.windows], axis=0)
    return [window for own in examples.windows for window in own], y


def _identity(recipe: Recipe) -> tuple[object, ...]:
    """What a checkpoint depends on. `epochs` and `patience` are left out, so that a run can be made longer."""
    weights = str(recipe.weights)
    if weights not in ("imagenet", "random"):
        with open(weights, "rb") as file:
            weights = hashlib.file_digest(file, "sha256").hexdigest()
    return check_backbone(recipe.backbone), weights, recipe.image_size, recipe.batch_size, recipe.learning_rate


def _checkpoint_path(recipe: Recipe, fingerprint: str) -> Path | None:
    return None if recipe.checkpoints is None else Path(recipe.checkpoints) / f"{fingerprint}.safetensors"
