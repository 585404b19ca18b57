"""Event-locked averages."""

import numpy as np
from matplotlib.figure import Figure

from muemo_cli.errors import MuemoError
from muemo_cli.features.physio.features import physio_features
from muemo_cli.report.figures import canvas
from muemo_cli.report.figures.canvas import COLOURS, GREY
from muemo_cli.report.figures.request import Request


def event_locked_figure(request: Request) -> Figure:
    """A panel for each feature, with each condition's mean course and the band of its interval."""
    conditions = list(dict.fromkeys(request.texts("condition")))
    if len(conditions) > len(COLOURS):
        raise MuemoError(
            f"{len(conditions)} conditions are too many to tell apart, and the limit is {len(COLOURS)}; group them "
            "with `extract-physio --by COLUMN` or `--by none`, or choose some with `muemo select`"
        )
    units = {feature.name: feature.unit for feature in physio_features()}
    features = request.split("target")
    figure, panels = canvas.panels(list(features), (4.2, 3.0))
    for axes, (name, feature) in zip(panels, features.items(), strict=True):
        for condition, course in feature.split("condition").items():
            time, colour = course.numbers("time"), canvas.colour(conditions.index(condition))
            low, high = course.numbers("mean_low"), course.numbers("mean_high")
            axes.fill_between(time, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.plot(time, course.numbers("mean"), color=colour, linewidth=1.5)
        axes.axvline(0, color=GREY, linewidth=0.7, zorder=1)
        axes.ticklabel_format(axis="y", scilimits=(-3, 5), useOffset=False)
        axes.set(xlabel=f"seconds from the event\n{_about_bands(feature)}", ylabel=units.get(name, ""))
    looks = {name: {"color": canvas.colour(at), "linestyle": "-", "marker": ""} for at, name in enumerate(conditions)}
    canvas.add_key(figure, looks)
    return figure


def _about_bands(feature: Request) -> str:
    n = feature.numbers("n")
    sizes = " to ".join(dict.fromkeys(f"{size:g}" for size in (n.min(), n.max())))
    if np.isnan(feature.numbers("mean_low")).all():
        return f"n = {sizes}"
    kinds = " or ".join(dict.fromkeys(feature.texts("interval")))
    return f"95% {kinds}-subject intervals, n = {sizes}"
