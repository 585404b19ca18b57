"""Builds the bundled model: `python -m training.bundled DATA_FOLDER`. docs/model-card.md describes the result."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.features.audio.job import job
from muemo_cli.features.audio.sets.emotion import SET
from muemo_cli.film.bundled import MODEL_PATH, bundled_model
from muemo_cli.film.emotions import RATINGS
from muemo_cli.learn.kernel import KernelBlend, fit_kernel
from muemo_cli.learn.model import Guard, Head, Model, Target
from muemo_cli.learn.model_file import save_model
from muemo_cli.learn.training import Training
from training import corpus, guard
from training.corpus import FELT, VERSIONS, Corpus

FEATURES = [feature.name for feature in SET.features]

FELT_AS = {
    "valence": {
        "joyful_activation": 1,
        "amazement": 0.5,
        "tenderness": 0.5,
        "calmness": 0.5,
        "sadness": -1,
        "tension": -1,
    },
    "energy": {"joyful_activation": 1, "power": 1, "tension": 1, "calmness": -1, "tenderness": -1, "sadness": -1},
    "tension": {"tension": 1},
    "happy": {"joyful_activation": 1},
    "sad": {"sadness": 1},
    "tender": {"tenderness": 1},
}
"""Emotify's felt emotions that stand for each rating. It has nothing for anger and fear."""

_SETTINGS = {"gamma": 0.45, "alpha": 0.4}
_OPUS_VERSION = 1


def felt_ratings(pop: Corpus) -> Array:
    """Emotify's answers, in the order of `RATINGS`, on scales of their own. NaN where it has none."""
    weights = np.array([[FELT_AS.get(name, {}).get(felt, 0) for name in RATINGS] for felt in FELT])
    return np.where(weights.any(axis=0), pop.y @ weights, np.nan)


def fit(film: Corpus, pop: Corpus, without_fold: int = -1) -> KernelBlend:
    """One model of the film clips, one of both collections, and a gate that moves to the second as music leaves film.

    Felt emotions in pop are not perceived emotions in film, and a single model of both loses 0.1 of R² on `happy`.
    """
    in_film, in_pop = film.folds != without_fold, pop.folds != without_fold
    film_x, film_y, pop_x, felt = film.x[in_film], film.y[in_film], pop.x[in_pop], felt_ratings(pop)[in_pop]
    groups = np.concatenate([film.groups[in_film], pop.groups[in_pop]])

    def training(x: Array, y: Array) -> Training:
        return Training(
            x.reshape(-1, len(FEATURES)), y.reshape(-1, y.shape[-1]), groups[: len(x)].repeat(VERSIONS), FEATURES
        )

    def each_version(y: Array) -> Array:
        return y[:, None].repeat(VERSIONS, axis=1)

    # Emotify's scales are centred where the film model puts its tracks, so no offset rewards telling the two apart.
    guessed = fit_kernel(training(film_x, each_version(film_y)), **_SETTINGS).predict(pop_x[:, 0])
    pop_y = (felt - felt.mean(axis=0)) / felt.std(axis=0) * 0.8 * film_y.std(axis=0) + guessed.mean(axis=0)
    pop_y = np.where(np.isnan(pop_y), guessed, pop_y).clip(*np.array(list(RATINGS.values())).T)
    film_only = each_version(np.vstack([film_y, np.full_like(pop_y, np.nan)]))
    both = each_version(np.vstack([film_y, pop_y]))
    # The gate sees only Opus versions, so the codec is no cue. Its ends overshoot, to leave clear cases to one model.
    gate = np.full((len(groups), VERSIONS, 1), np.nan)
    gate[: len(film_x), _OPUS_VERSION], gate[len(film_x) :, _OPUS_VERSION] = -0.2, 1.1
    y = np.concatenate([film_only, both, gate], axis=2)
    return KernelBlend(fit_kernel(training(np.concatenate([film_x, pop_x]), y), **_SETTINGS))


def as_model(predictor: KernelBlend, music_guard: Guard, about: dict[str, object]) -> Model:
    """A model with the bundled one's targets and features, and no intervals yet."""
    head = Head([Target(name, *scale) for name, scale in RATINGS.items()], predictor)
    return Model(FEATURES, [head], music_guard, {"audio": job([]).settings}, about)


def fold_models(data: Path) -> Iterator[tuple[int, Model]]:
    """For each value of Soundtracks' `fold` column, a model whose ratings were learnt without that fold."""
    film, pop = corpus.film(data), corpus.emotify(data)
    for fold in np.unique(film.folds).tolist():
        yield fold, as_model(fit(film, pop, fold), bundled_model().guard, {})


def out_of_fold(film: Corpus, pop: Corpus) -> tuple[Array, Array]:
    """Each film clip's and each Emotify track's ratings, from a model that saw neither it nor its album."""
    predictions = np.empty((len(film.x), len(RATINGS))), np.empty((len(pop.x), len(RATINGS)))
    for fold in np.unique(film.folds):
        predictor = fit(film, pop, fold)
        for clips, rows in zip((film, pop), predictions, strict=True):
            rows[clips.folds == fold] = predictor.predict(clips.x[clips.folds == fold, 0])
    low, high = np.array(list(RATINGS.values())).T
    return predictions[0].clip(low, high), predictions[1].clip(low, high)


def build(data: Path) -> Model:
    """The bundled model."""
    film, pop = corpus.film(data), corpus.emotify(data)
    x, kinds, _ = guard.examples(data, [film, pop])
    about: dict[str, object] = {"learner": "kernel", "rows": len(film.x) + len(pop.x)}
    model = as_model(fit(film, pop), guard.fit_guard(x, kinds), about)
    misses = np.quantile(film.y - out_of_fold(film, pop)[0], [0.05, 0.95], axis=0).T
    targets = [
        replace(one, below=below, above=above) for one, (below, above) in zip(model.targets, misses, strict=True)
    ]
    return replace(model, heads=[Head(targets, model.heads[0].predictor)])


if __name__ == "__main__":
    save_model(build(Path(sys.argv[1]).resolve()), MODEL_PATH)
