"""The learners by name."""

from collections.abc import Callable

from muemo_cli.errors import UsageError, suggestion
from muemo_cli.learn.kernel import fit_kernel, fit_ridge
from muemo_cli.learn.training import Predictor

LEARNERS: dict[str, Callable[..., Predictor]] = {"kernel": fit_kernel, "ridge": fit_ridge}


def learner(name: str) -> Callable[..., Predictor]:
    """The function that fits the learner called `name`: `fit(data, seed=...)`."""
    if name not in LEARNERS:
        raise UsageError(f"there is no learner '{name}'. {suggestion(name, LEARNERS)}")
    return LEARNERS[name]
