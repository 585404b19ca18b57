"""Means by condition."""

import numpy as np
from matplotlib.figure import Figure

from muemo_cli.report.figures import canvas
from muemo_cli.report.figures.canvas import BLUE, GREY
from muemo_cli.report.figures.excerpts import first_of
from muemo_cli.report.figures.request import Request

_USUAL_PANELS = 12


def means_figure(request: Request) -> Figure:
    """A panel for each measure, with each condition's mean and its interval."""
    by = request.table.column_names[request.table.column_names.index("target") - 1]
    measures = np.array(request.texts("target"))
    drawable = dict.fromkeys(measures[np.isfinite(request.numbers("mean"))].tolist())
    names = first_of(request, list(drawable), _USUAL_PANELS)
    conditions = list(dict.fromkeys(request.texts(by)))
    figure, panels = canvas.panels(names, canvas.list_size(conditions, 1.5 * len(conditions) + 1, 3.0))
    for axes, name in zip(panels, names, strict=True):
        part = request.take(np.flatnonzero(measures == name))
        places = [conditions.index(one) for one in part.texts(by)]
        means, low, high = (part.numbers(column) for column in ("mean", "mean_low", "mean_high"))
        axes.hlines(places, low, high, BLUE, linewidth=1.4)
        axes.scatter(means, places, 26, BLUE, zorder=3)
        if np.nanmin([*low, *means]) < 0 < np.nanmax([*high, *means]):
            axes.axvline(0, color=GREY, linewidth=0.7, zorder=1)
        canvas.name_rows(axes, conditions)
        axes.ticklabel_format(axis="x", scilimits=(-3, 5), useOffset=False)
        sizes = " to ".join(dict.fromkeys(f"{size:g}" for size in (part.numbers("n").min(), part.numbers("n").max())))
        kind = "within-subject" if part.texts("interval")[0] == "within" else "between-subject"
        axes.set_xlabel(f"mean\n95% {kind} interval, n = {sizes}" if np.isfinite(low).any() else f"mean, n = {sizes}")
    return figure
