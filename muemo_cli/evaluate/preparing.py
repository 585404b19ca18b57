"""The user's words for scaling, reducing and groups of features, as steps of a recipe."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import product
from typing import Any

from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.evaluate.feature_choice import families
from muemo_cli.kinds import PREFIXES
from muemo_cli.learn.elimination import PICKS
from muemo_cli.learn.steps import METHODS, matches
from muemo_cli.learn.transforms import SCALERS
from muemo_cli.tables.recipe import Step

PER_FAMILY = 50
MOST_PAIRED = 10_000
"""The most features for `correlation`, which holds every pair."""

_EVERYTHING = ("all", "both")
_USED_BY = {
    "threshold": ("correlation",),
    "keep": METHODS[1:],
    "variance": ("pca", "representative"),
    "per_family": ("pca",),
    "pick": ("rfe",),
}


@dataclass(frozen=True)
class Reduction:
    """The reducers' options."""

    threshold: float | None = None
    keep: int | str | None = None
    variance: float | None = None
    per_family: bool = False
    pick: str | None = None

    def check(self, methods: Sequence[str], scales: Sequence[str]) -> None:
        """Stop unless the methods and scalers exist, and each option given suits one of the methods."""
        for what, names, known in (
            ("method", methods, METHODS),
            ("scale", scales, SCALERS),
            ("pick", [self.pick], PICKS),
        ):
            for name in (name for name in names if name not in (*known, "none", None)):
                raise UsageError(f"there is no {what} '{name}'. {suggestion(str(name), known)}")
        for name in (name for name in self._given() if set(methods).isdisjoint(_USED_BY[name])):
            raise UsageError(f"--{name.replace('_', '-')} goes only with {listing(_USED_BY[name])}")
        for name, value in (("threshold", self.threshold), ("variance", self.variance)):
            if value is not None and not 0 < value <= 1:
                raise UsageError(f"--{name} must be above 0 and at most 1, as 0.8 is")
        if self.keep is not None and not re.fullmatch(r"[1-9]\d{0,8}|(100|\d\d?(\.\d+)?)%", str(self.keep)):
            raise UsageError("--keep takes a number of features, such as 20, or a share, such as 10%")
        if self.keep is not None and (self.variance is not None or self.pick is not None):
            raise UsageError("--keep fixes the number of features, so it goes with neither --variance nor --pick")

    def options(self, method: str, features: Sequence[str]) -> dict[str, Any]:
        """The options of a step of `method` on a table of these unreduced features."""
        if method == "correlation" and len(features) > MOST_PAIRED:
            raise MuemoError(
                f"correlation compares every pair, so it takes at most {MOST_PAIRED:,} features; use --features"
            )
        own = {name: value for name, value in self._given().items() if method in _USED_BY[name]}
        if str(own.get("keep")).isdigit():
            own["keep"] = int(own["keep"])
        if own.pop("per_family", False):
            own = ({} if "variance" in own else {"keep": PER_FAMILY}) | own | {"families": families(features)}
        return own

    def _given(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None and value is not False}


@dataclass(frozen=True)
class Preparation:
    """One way to get features ready for a learner."""

    labels: dict[str, str]
    """What tells it from the others, by column of the results."""
    steps: list[Step]


def group_globs(name: str) -> list[str]:
    """The patterns of a feature group: modalities or patterns joined by +, or `all` or `both`."""
    parts = [part.strip() for part in name.split("+")]
    return ["*" if part in _EVERYTHING else f"{part}_*" if f"{part}_" in PREFIXES else part for part in parts]


def preparations(
    features: Sequence[str], groups: Sequence[str], scales: Sequence[str], methods: Sequence[str], reduction: Reduction
) -> list[Preparation]:
    """Every combination of a feature group, a scaler and a reducer, in that order. `both` is all the other groups."""
    lists: dict[str, dict[str, list[Step]]] = {"features": {}, "scale": {}, "reduce": {}}
    others = [glob for name in groups if name not in _EVERYTHING for glob in group_globs(name)]
    for name in groups:
        globs = others if name == "both" and others else group_globs(name)
        for glob in (glob for glob in globs if not any(matches(feature, [glob]) for feature in features)):
            raise MuemoError(f"the feature group '{glob}' matches no feature; they are {listing(features, 3)}")
        lists["features"][name] = [Step("keep", globs=globs)]
    lists["scale"] = {name: [Step(name)] for name in scales}
    lists["reduce"] = {name: [Step(name, reduction.options(name, features))] * (name != "none") for name in methods}
    asked = {column: options for column, options in lists.items() if options}
    return [
        Preparation(
            dict(zip(asked, names, strict=True)),
            [step for options, name in zip(asked.values(), names, strict=True) for step in options[name]],
        )
        for names in product(*asked.values())
    ]
