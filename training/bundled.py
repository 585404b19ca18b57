"""The bundled model's recipe. docs/model-card.md describes the result."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.job import job
from muemo_cli.features.audio.sets.emotion import SET
from muemo_cli.film.emotions import RATINGS
from muemo_cli.learn.duplicates import Heard
from muemo_cli.learn.experts import Denoiser, Experts
from muemo_cli.learn.model import Head, Model, Target
from muemo_cli.learn.scaler import AsinhScaler
from training import corpus, kernels, labels, networks, stacking
from training.kernels import FILM, HANDOVER, MUSIFEAST, SETS, Clips

FOLDS = range(1, 6)


class Built(NamedTuple):
    """A model, and what was learnt with it."""

    model: Model
    rule: Array
    """The weights for `film.emotions.shares`."""


def clips_of(data: Path, scaler: AsinhScaler, codec: Array) -> tuple[Clips, Array]:
    """All the labelled clips, and each one's scaled features as it is."""
    sets = [corpus.corpora(data)[name] for name in SETS]
    z = np.concatenate([scaled(one.x, scaler, codec) for one in sets])
    no_words = [np.full((len(one.x), len(labels.WORDS)), np.nan) for one in sets]
    no_words[SETS.index("4q")] = labels.tagged(corpus.corpora(data)["4q"], labels.WORDS)
    clips = Clips(
        networks.typical(z),
        np.concatenate([np.full(len(one.x), number) for number, one in enumerate(sets)]),
        np.concatenate([one.folds for one in sets]),
        np.vstack([labels.ratings(one) for one in sets]),
        np.vstack([labels.shares(one) for one in sets]),
        np.vstack([labels.firsts(one) for one in sets]),
        np.vstack(no_words),
        np.vstack([labels.styles(one) for one in sets]),
    )
    return clips, z[:, 0]


def scaled(x: Array, scaler: AsinhScaler, codec: Array) -> Array:
    """Features in the last axis, scaled and without the codec's directions."""
    z = scaler.transform(x.reshape(-1, x.shape[-1])).reshape(x.shape)
    return (z - z @ codec.T @ codec).astype(np.float32)


@cache
def front_end(data: Path, without_fold: int) -> Denoiser:
    """The scaler, the guard and the denoiser."""
    sets = corpus.corpora(data).values()
    scaler = AsinhScaler.fit(np.vstack([np.vstack(one.x[one.folds != without_fold, :3]) for one in sets]).astype(float))
    codec = networks.codec_directions(scaler, corpus.through_opus(data))
    clips = clips_of(data, scaler, codec)[0]
    rated = kernels.expansions(clips.take(clips.folds != without_fold))[: 2 * len(RATINGS) + 1]
    importance = np.mean([one.relevance for one in rated], axis=0)
    guard = networks.fit_guard(data, without_fold, scaler, codec)
    return networks.fit_denoiser(data, without_fold, guard, codec, lambda x: scaled(x, scaler, codec), importance)


def build(
    data: Path, without_fold: int = 0, without_sets: Collection[str] = (), words: Collection[str] = labels.WORDS
) -> Built:
    """The bundled model or, for testing, one that has not heard a fold, or the labels of some sets."""
    denoiser = front_end(data, without_fold)
    clips, as_is = clips_of(data, denoiser.guard.scaler, denoiser.codec)
    kept = (clips.folds != without_fold) & ~np.isin(clips.sets, [SETS.index(name) for name in without_sets])
    clips, as_is = clips.take(kept), as_is[kept]

    def experts(own: Clips) -> Experts:
        rows = own.z.astype(np.float16)
        fitted = kernels.expansions(replace(own, z=rows.astype(np.float32)))
        return Experts(denoiser, rows, fitted, HANDOVER, np.ones((2, len(RATINGS))), np.empty(0))

    # What is stacked on the kernels learns from their outputs for clips that they have not heard.
    held_out = [(clips.folds == fold) for fold in np.unique(clips.folds)]
    outputs = np.vstack([np.hstack(experts(clips.take(~held)).raw(as_is[held])[1][:-1]) for held in held_out])
    outputs = outputs[np.argsort(np.concatenate([np.flatnonzero(held) for held in held_out]))]
    film, other, gate, tags = np.hsplit(outputs, np.cumsum([len(RATINGS), len(RATINGS), 1]))
    whole = experts(clips)
    whole = replace(whole, variances=stacking.variances(clips, film, other))
    ratings, spreads = whole.blended(film, other, gate)
    rated = np.isin(clips.sets, (FILM, MUSIFEAST))
    below, above = np.nanquantile(((clips.ratings - ratings) / spreads)[rated], [0.05, 0.95], axis=0)
    word_weights, shipped = stacking.word_weights(clips, ratings, tags), np.isin(labels.WORDS, list(words))
    whole = replace(whole, word_weights=word_weights[:, shipped].copy())

    targets = [Target(name, *RATINGS[name], below[index], above[index]) for index, name in enumerate(RATINGS)]
    extras = [f"{name}_spread" for name in RATINGS]
    extras += [f"mood_{word.replace('-', '_')}" for word in np.array(labels.WORDS)[shipped].tolist()]
    extras += [f"sound_{index:02}" for index in range(len(whole.expansions[-1].offset))]
    features = [feature.name for feature in SET.features]
    about = {"learner": "kernel experts", "rows": len(clips.z)}
    heard = Heard.fit(np.vstack([corpus.corpora(data)[name].x[:, 0] for name in SETS])[kept].astype(float))
    model = Model(
        features, [Head(targets, whole, extras)], denoiser.guard, {"audio": job([]).settings}, about, heard=heard
    )
    return Built(model, stacking.share_rule(clips, ratings))
