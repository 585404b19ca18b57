"""Fitting a learner on all rows or fold by fold."""

from collections.abc import Callable

import numpy as np

from muemo_cli.arrays import Array
from muemo_cli.learn.training import Predictor, Training


def out_of_fold(fit: Callable[..., Predictor], data: Training, folds: Array, seed: int) -> Array:
    """Each row's outputs from a fit that did not see its fold."""
    outputs = np.empty(data.y.shape)
    for fold in np.unique(folds):
        outputs[folds == fold] = fit(data.take(folds != fold), seed=seed).predict(data.x[folds == fold])
    return outputs
