"""What is learnt from the kernels' held-out outputs: the nine shares, the words' scores and the errors' sizes."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from muemo_cli.arrays import Array
from muemo_cli.film.emotions import EMOTIONS, NEUTRAL
from training.kernels import FILM, MUSIFEAST, Clips
from training.labels import rated_shares

_SHARE_WEIGHTS = np.array([1.5, 0, 1.0, 0.3, 0])
_FIRST_WEIGHTS = np.array([8.0, 0, 2.5, 1.5, 0])
"""How much a clip of each set counts for its shares, and for what comes first."""
_PROFILES, _PROFILE_SPREAD, _PROFILE_WEIGHT = 2000, 1.25, 0.1
"""The rule also serves listeners' own ratings, which go together less than predicted ones do. So it is shown the
clips' ratings with noise added, and the shares that those mean."""
_BALANCE = 0.9
"""At 1 every emotion would count the same in all, however rare it is among the labels."""
_SHARPNESS = 6.0
"""Shares raised to this power stand in for "comes first", which has no gradient."""
_KERNEL_GAIN = 4
"""A word's own kernel is penalised less than each of the ratings."""


def share_rule(clips: Clips, ratings: Array) -> Array:
    """Multinomial logistic regression from the eight ratings to the labelled shares, with a reward for a fitting first.

    Without the reward, an emotion that has its quadrant to itself beats two that split a likelier quadrant.
    """
    labelled, rng = np.isfinite(clips.shares[:, 0]), np.random.default_rng(0)
    profiles = rng.normal(rng.choice(ratings, _PROFILES), _PROFILE_SPREAD).clip(1, 7)
    x = np.vstack([ratings[labelled], profiles]) - NEUTRAL
    x = np.column_stack([np.ones(len(x)), x])
    sets = clips.sets[labelled]
    counts = np.vstack([clips.shares[labelled] * _SHARE_WEIGHTS[sets, None], rated_shares(profiles) * _PROFILE_WEIGHT])
    counts *= (counts.mean() / counts.mean(axis=0)) ** _BALANCE
    fitting, rewards = clips.firsts[labelled], _FIRST_WEIGHTS[sets, None]

    def loss(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(x.shape[1], len(EMOTIONS))
        scores = x @ weights
        shares, firsts = softmax(scores, axis=1), softmax(_SHARPNESS * scores[: len(sets)], axis=1)
        hits = (firsts * fitting).sum(axis=1, keepdims=True)
        slopes = shares * counts.sum(axis=1, keepdims=True) - counts
        slopes[: len(sets)] -= rewards * _SHARPNESS * firsts * (fitting - hits)
        penalised = np.vstack([0 * weights[0], weights[1:]])
        total = np.square(penalised).sum() - (counts * np.log(shares)).sum() - (rewards * hits).sum()
        return total, (x.T @ slopes + 2 * penalised).ravel()

    found = minimize(loss, np.zeros(x.shape[1] * len(EMOTIONS)), jac=True, method="L-BFGS-B")
    return found.x.reshape(x.shape[1], len(EMOTIONS))


def word_weights(clips: Clips, ratings: Array, words: Array) -> Array:
    """For each word, a logistic regression on the ratings and its own kernel output.

    Songs with and without the word count the same, so a score over a half means that the word fits.
    """
    tagged = np.isfinite(clips.words[:, 0])
    weights = np.zeros((1 + ratings.shape[1] + words.shape[1], words.shape[1]))
    for index, has in enumerate(clips.words[tagged].T):
        x = np.column_stack([ratings[tagged], _KERNEL_GAIN * words[tagged, index]])
        fitted = LogisticRegression(C=0.003, class_weight="balanced", solver="newton-cholesky").fit(x, has)
        weights[: x.shape[1], index] = [fitted.intercept_[0], *fitted.coef_[0, :-1]]
        weights[x.shape[1] + index, index] = _KERNEL_GAIN * fitted.coef_[0, -1]
    return weights


def variances(clips: Clips, film: Array, other: Array) -> Array:
    """Experts by ratings. Where other music has no ratings on a known scale, its expert takes the film expert's."""
    own = [np.square(said - clips.ratings)[clips.sets == number] for said, number in ((film, FILM), (other, MUSIFEAST))]
    of_film, of_other = (errors.sum(axis=0) / (len(errors) or np.nan) for errors in own)
    return np.array([of_film, np.where(np.isnan(of_other), of_film, of_other)])
