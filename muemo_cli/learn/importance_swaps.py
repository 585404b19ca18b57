"""What a predictor says when some of each row's features are swapped for another row's.

The answers are those of predicting afresh, but only the part of the work that the swapped features touch is done again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.committee import Committee
from muemo_cli.learn.kernel import KernelBlend, KernelRidge, Ridge
from muemo_cli.learn.linear import Linear
from muemo_cli.learn.neighbours import Neighbours, SupportVectors
from muemo_cli.learn.pipeline import Pipeline, SideBySide, softmax
from muemo_cli.learn.training import Predictor
from muemo_cli.learn.transforms import Branches, Components, Filled, Pick, Quantiles, Rescale, Transform
from muemo_cli.learn.trees import Trees

Swap = Callable[[Array], Array]
"""From the positions of the features to swap, to rows by outputs."""

_NOTHING = np.empty(0, dtype=int)


@dataclass(frozen=True)
class _Said:
    """Stands in for a part of a predictor whose outputs are known."""

    outputs: Array

    def predict(self, x: Array) -> Array:
        return self.outputs


def swapper(predictor: Predictor, x: Array, donor: Array) -> Swap:
    """The predictor's outputs for `x`, with any chosen columns taken from `donor`."""
    match predictor:
        case Pipeline():
            return _pipeline(predictor, x, donor)
        case SideBySide():
            parts = [swapper(one, x, donor) for one in predictor.predictors]
            return lambda columns: np.hstack([part(columns) for part in parts])
        case Committee():
            return _committee(predictor, x, donor)
        case Ridge():
            z, other = (predictor.scaler.transform(rows).astype(float) for rows in (x, donor))
            return swapper(Linear(predictor.weights, predictor.offset), z, other)
        case Linear():
            sums, change = x @ predictor.weights + predictor.offset, donor - x
            return lambda columns: replace(predictor, weights=predictor.weights[columns], offset=sums).predict(
                change[:, columns]
            )
        case KernelBlend():
            return _blended(swapper(predictor.kernel, x, donor))
        case KernelRidge():
            return _kernel(predictor, x, donor)
        case SupportVectors():
            return _support_vectors(predictor, x, donor)
        case Neighbours():
            return _neighbours(predictor, x, donor)
        case Trees():
            return _trees(predictor, x, donor)
    return afresh(predictor.predict, x, donor)


def afresh(function: Callable[[Array], Array], x: Array, donor: Array) -> Swap:
    """The way that suits any function of rows: put the donor's columns in, and call it."""
    mixed = x.copy()

    def swap(columns: Array) -> Array:
        mixed[:, columns] = donor[:, columns]
        outputs = function(mixed)
        mixed[:, columns] = x[:, columns]
        return outputs

    return swap


def walker(predictor: Predictor, start: Array, end: Array) -> Swap:
    """The outputs at `start`, and after each feature in a given order has taken its value in `end`."""
    if isinstance(predictor, Pipeline) and not predictor.transforms:
        return _finished(predictor, walker(predictor.predictor, start, end))
    if isinstance(predictor, KernelBlend):
        return _blended(walker(predictor.kernel, start, end))
    if isinstance(predictor, KernelRidge):
        return _kernel(predictor, start[None], end[None], _closeness_along)
    blocks = np.array_split(np.arange(len(start) + 1), len(start) // 400 + 1)

    def walk(order: Array) -> Array:
        turn = np.argsort(order)
        return np.concatenate([predictor.predict(np.where(turn < block[:, None], end, start)) for block in blocks])

    return walk


def _finished(pipeline: Pipeline, inner: Swap) -> Swap:
    return lambda columns: replace(pipeline, transforms=[], predictor=_Said(inner(columns))).predict(_NOTHING)


def _blended(inner: Swap) -> Swap:
    return lambda columns: KernelBlend(_Said(inner(columns))).predict(_NOTHING)  # type: ignore[arg-type]


def _within(swap: Swap, origins: Array, features: int) -> Swap:
    """For a part that reads only the features at `origins`, and so is unmoved by the rest."""
    position, unmoved = np.full(features, -1), swap(_NOTHING)
    position[origins] = np.arange(len(origins))
    return lambda columns: swap(own) if len(own := position[columns][position[columns] >= 0]) else unmoved


def _origins(step: Transform, features: int) -> Array | None:
    """The one input that each of a step's outputs is made from; None if the step mixes them."""
    if isinstance(step, Rescale | Filled | Quantiles):
        return np.arange(features)
    if isinstance(step, Pick):
        return step.columns
    if isinstance(step, Branches) and all(isinstance(one, Rescale | Quantiles) for one in step.transforms):
        return np.concatenate([step.untouched, *step.columns])
    return None


def _pipeline(pipeline: Pipeline, x: Array, donor: Array) -> Swap:
    features, steps = x.shape[1], list(pipeline.transforms)
    origins = np.arange(features)
    while steps and (own := _origins(steps[0], len(origins))) is not None:
        step = steps.pop(0)
        x, donor, origins = step.transform(x), step.transform(donor), origins[own]
    if steps:
        first, rest = _transformed(steps[0], x, donor), replace(pipeline, transforms=steps[1:])
        return _within(lambda columns: rest.predict(first(columns)), origins, features)
    return _within(_finished(pipeline, swapper(pipeline.predictor, x, donor)), origins, features)


def _parts(
    make: Callable[..., Swap], parts: Sequence[object], columns: list[Array], x: Array, donor: Array
) -> list[Swap]:
    pairs = zip(parts, columns, strict=True)
    return [_within(make(part, x[:, own], donor[:, own]), own, x.shape[1]) for part, own in pairs]


def _transformed(step: Transform, x: Array, donor: Array) -> Swap:
    if isinstance(step, Branches):
        untouched = Pick(np.arange(len(step.untouched)))
        parts = _parts(_transformed, [untouched, *step.transforms], [step.untouched, *step.columns], x, donor)
        return lambda columns: np.hstack([part(columns) for part in parts])
    if not isinstance(step, Components):
        return afresh(step.transform, x, donor)
    scores, change = np.nan_to_num(step.transform(x)), step.filler.transform(donor) - step.filler.transform(x)
    known, gained = np.isfinite(x).sum(axis=1), np.isfinite(donor).astype(int) - np.isfinite(x)

    def swap(columns: Array) -> Array:
        moved = scores + change[:, columns] @ step.weights[columns]
        moved[known + gained[:, columns].sum(axis=1) == 0] = np.nan
        return moved

    return swap


def _committee(committee: Committee, x: Array, donor: Array) -> Swap:
    members = _parts(swapper, committee.members, committee.columns, x, donor)
    owned = np.array([np.isin(np.arange(x.shape[1]), own) for own in committee.columns], dtype=float).T
    known, gained = np.isfinite(x) @ owned, np.isfinite(donor).astype(float) - np.isfinite(x)
    # The members' outputs are given, so one column for each, missing or not, is all that the committee need see.
    seats = list(np.arange(len(members))[:, None])

    def swap(columns: Array) -> Array:
        present = np.where(known + gained[:, columns] @ owned[columns] > 0, 0, np.nan)
        return replace(committee, columns=seats, members=[_Said(one(columns)) for one in members]).predict(present)

    return swap


def _closeness(x: Array, donor: Array, stored: Array, relevance: Array) -> Swap:
    """Minus each row's weighted squared distance to each stored row."""
    whole = 2 * (x * relevance) @ stored.T - (x**2 @ relevance)[:, None] - stored**2 @ relevance
    slopes, shifts = 2 * (donor - x) * relevance, (x**2 - donor**2) * relevance
    across = np.vstack([stored.T, np.ones(len(stored), stored.dtype)])

    def swap(columns: Array) -> Array:
        moved = np.column_stack([slopes[:, columns], shifts[:, columns].sum(axis=1)]) @ across[np.append(columns, -1)]
        moved += whole
        return moved

    return swap


def _closeness_along(start: Array, end: Array, stored: Array, relevance: Array) -> Swap:
    """The same for one row on its way from `start` to `end`, at each step of an order."""
    before, after = (np.ascontiguousarray((-relevance * (row - stored) ** 2).T) for row in (start, end))
    steps = np.vstack([before.sum(axis=0), after - before])

    def walk(order: Array) -> Array:
        moved = steps[np.append(0, order + 1)]
        for earlier, row in pairwise(moved):  # several times quicker than cumsum down the columns
            row += earlier
        return moved

    return walk


def _kernel(kernel: KernelRidge, x: Array, donor: Array, measure: Callable[..., Swap] = _closeness) -> Swap:
    z, other, stored = kernel.scaler.transform(x), kernel.scaler.transform(donor), kernel.rows.astype(np.float32)
    near = [measure(z, other, stored, part.relevance.astype(np.float32)) for part in kernel.expansions]
    weights = [
        part.weights.astype(np.float32 if np.abs(part.weights).max() < 100 else float) for part in kernel.expansions
    ]

    def swap(columns: Array) -> Array:
        outputs = []
        for part, closeness, own in zip(kernel.expansions, near, weights, strict=True):
            likeness = closeness(columns)
            raw = np.exp(likeness, out=likeness) @ own
            outputs.append(part.offset + raw + (np.interp(raw, *part.bend) if part.bend.size else 0))
        return np.hstack(outputs)

    return swap


def _support_vectors(machine: SupportVectors, x: Array, donor: Array) -> Swap:
    closeness = _closeness(x, donor, machine.vectors, np.full(x.shape[1], machine.gamma))
    # With no vectors left, all that remains of the machine is its offset and its voting.
    empty = replace(machine, vectors=machine.vectors[:0, :0], weights=machine.weights[:0])
    return lambda columns: replace(empty, offset=np.exp(closeness(columns)) @ machine.weights + machine.offset).predict(
        x[:, :0]
    )


def _neighbours(knn: Neighbours, x: Array, donor: Array) -> Swap:
    closeness = _closeness(x, donor, knn.x, np.ones(x.shape[1]))

    def swap(columns: Array) -> Array:
        squares = -closeness(columns)
        nearest = np.argpartition(squares, knn.k - 1, axis=1)[:, : knn.k]
        say = np.take_along_axis(squares, nearest, axis=1).clip(1e-30) ** (-0.5 * knn.by_distance)
        return np.einsum("ik,iko->io", say / say.sum(axis=1, keepdims=True), knn.y[nearest])

    return swap


def _trees(trees: Trees, x: Array, donor: Array) -> Swap:
    """A walk of one row down one tree is done again only if the donor would turn another way somewhere on it."""
    both, count = np.clip([x, donor], -1e30, 1e30).astype(np.float32), len(trees.roots)

    def leaves(walks: Array, side: Array, forks: list[Array] | None = None) -> Array:
        nodes, rows, going = trees.roots[walks % count], walks // count, np.arange(len(walks))
        while len(going := going[trees.feature[nodes[going]] >= 0]):
            at = nodes[going]
            tested = trees.feature[at]
            turns = both[side[tested], rows[going], tested] > trees.threshold[at]
            if forks is not None:
                differs = turns != (both[1, rows[going], tested] > trees.threshold[at])
                forks.append(np.stack([tested[differs], going[differs]]))
            nodes[going] = trees.children[at, turns.view(np.int8)]
        return nodes

    found = [np.empty((2, 0), dtype=int)]
    usual = leaves(np.arange(len(x) * count), np.zeros(x.shape[1], dtype=int), found)
    sums = sum(trees.values[own] for own in usual.reshape(len(x), count).T) + trees.offset
    tested, walks = np.hstack(found)
    by_feature = np.split(walks[np.argsort(tested)], np.cumsum(np.bincount(tested, minlength=x.shape[1])))

    def swap(columns: Array) -> Array:
        again = np.unique(np.concatenate([_NOTHING, *(by_feature[column] for column in columns)]))
        moved, side = sums.copy(), np.bincount(columns, minlength=x.shape[1])
        np.add.at(moved, again // count, trees.values[leaves(again, side)] - trees.values[usual[again]])
        return softmax(moved) if trees.logistic else moved

    return swap
