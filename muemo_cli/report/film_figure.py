"""Pictures of a cue or reel, and of a library: what the web pages show, standing still."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MultipleLocator, PercentFormatter

from muemo_cli.film.emotions import EMOTIONS
from muemo_cli.film.words import Row, clock_time, top_emotions, why_blank
from muemo_cli.messages import printable
from muemo_cli.report.figures.saving import save_figure
from muemo_cli.report.film_cue import Cue, hertz_marks, ink_on

MOST_BARS = 40
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 14400)
_LETTERS_ACROSS = 190


def cue_figure(cue: Cue) -> Figure:
    """The spectrogram over the band of passages, the overall top three, and the valence-energy path."""
    path, heard = cue.path(), cue.spectrogram is not None and cue.spectrogram.size > 0
    layout = [["mel", "mel"]] * heard + [["band", "band"], ["top", "plane" if path else "top"]]
    figure = Figure((12, 5.5 + 2.5 * heard), layout="constrained")
    axes = figure.subplot_mosaic(layout, height_ratios=[3] * heard + [0.6, 4], width_ratios=[3, 2])  # type: ignore[arg-type]
    figure.suptitle(_name(cue.passages[0], 100), parse_math=False, fontweight="bold")
    if cue.spectrogram is not None and heard:
        axes["mel"].imshow(cue.spectrogram, "magma", aspect="auto", extent=(cue.start, cue.end, 0, 1), vmin=0, vmax=1)
        labels, heights = zip(*hertz_marks(), strict=True)
        axes["mel"].set(xticks=[], yticks=heights, yticklabels=labels)
    _draw_band(axes["band"], cue)
    _draw_top(axes["top"], cue.summary())
    if path:
        for before, point in pairwise(path):
            if point.joined:
                axes["plane"].plot([before.valence, point.valence], [before.energy, point.energy], c="0.6", lw=1)
        # The higher end is labelled above and the lower one below, so the labels never overlap.
        for point, rise in zip(sorted({path[0], path[-1]}, key=lambda end: -end.energy), (6, -12), strict=False):
            offset = {"xytext": (6, rise), "textcoords": "offset points"}
            axes["plane"].annotate(clock_time(point.time)[:-2], (point.valence, point.energy), zorder=4, **offset)  # type: ignore[arg-type]
        _draw_plane(axes["plane"], [(point.valence, point.energy, point.emotion) for point in path])
    return _with_legend(figure)


def library_figure(rows: Sequence[Row]) -> Figure:
    """The shares of the first rows as stacked bars, and every row in the valence-energy plane."""
    shown = rows[:MOST_BARS]
    points = [
        (row["valence"], row["energy"], top[0][0])
        for row in rows
        if (top := top_emotions(row)) and None not in (row.get("valence"), row.get("energy"))
    ]
    figure = Figure((12, max(5, 1.5 + 0.22 * len(shown))), layout="constrained")
    bars = figure.add_subplot(1, 1 + bool(points), 1)
    for place, row in enumerate(shown):
        left = 0.0
        for name, share in top_emotions(row, len(EMOTIONS)):
            bars.barh(place, share, left=left, color=EMOTIONS[name].rgb)
            left += share
        if not left:
            bars.text(0.01, place, printable(why_blank(row))[:60], va="center", size=8, c="0.4", parse_math=False)
    names = [_name(row, 40) + ("" if row.get("start") is None else f" {clock_time(row['start'])}") for row in shown]
    bars.set_yticks(range(len(shown)), names, parse_math=False, fontsize=8)
    bars.set(xlim=(0, 1), ylim=(len(shown) - 0.5, -0.5))
    bars.set_title("Shares" if len(shown) == len(rows) else f"Shares of the first {len(shown)} of {len(rows):,}")
    bars.xaxis.set_major_formatter(PercentFormatter(1))
    if points:
        _draw_plane(figure.add_subplot(1, 2, 2), points)
    return _with_legend(figure)


def save_picture(rows: Sequence[Row], cue: Cue | None, path: Path) -> None:
    """Draw the cue, or else the rows, in the format that the name says."""
    letters = "".join(str(row["id"]) for row in rows[:MOST_BARS])
    save_figure(lambda: cue_figure(cue) if cue else library_figure(rows), letters, path, dpi=130)


def _draw_band(axes: Axes, cue: Cue) -> None:
    seconds = cue.end - cue.start
    for row in cue.passages:
        top, width = top_emotions(row), row["end"] - row["start"]
        name = top[0][0] if top else None
        axes.axvspan(row["start"], row["end"], fc=EMOTIONS[name].rgb if name else "white", ec="white", lw=0.5)
        text = name or printable(why_blank(row)).partition(":")[0]
        if len(text) + 1 < _LETTERS_ACROSS * width / seconds:
            ink = ink_on(name) if name else "0.4"
            axes.text(row["start"] + width / 2, 0.5, text, ha="center", va="center", size=8, c=ink, parse_math=False)
    axes.set(xlim=(cue.start, cue.end), yticks=[])
    axes.xaxis.set_major_locator(MultipleLocator(next((s for s in _TICK_SECONDS if seconds / s <= 12), seconds / 8)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda time, _: clock_time(time)[:-2]))


def _draw_top(axes: Axes, row: Row) -> None:
    top = top_emotions(row)
    names, shares = [name for name, _ in top], [share for _, share in top]
    bars = axes.barh(list(map(_label, names)), shares, 0.5, color=[EMOTIONS[name].rgb for name in names])
    axes.bar_label(bars, [f"{share:.0%}" for share in shares], padding=4)
    axes.set(xlim=(0, 1.2 * max(shares, default=1)), ylim=(2.6, -0.6), xticks=[])
    axes.set_title("Overall" if top else f"No emotion; {printable(why_blank(row))}", parse_math=False, loc="left")
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    if not top:
        axes.set_axis_off()


def _draw_plane(axes: Axes, points: Sequence[tuple[float, float, str]]) -> None:
    valence, energy, names = zip(*points, strict=True)
    axes.scatter(valence, energy, c=[EMOTIONS[name].rgb for name in names], edgecolors="white", lw=0.5, zorder=3)
    axes.set(xlim=(min(1, *valence), max(7, *valence)), ylim=(min(1, *energy), max(7, *energy)), box_aspect=1)
    axes.set(xlabel="valence: negative to positive", ylabel="energy: low to high")
    axes.grid(color="0.9")


def _with_legend(figure: Figure) -> Figure:
    patches = [Patch(color=colour.rgb, label=_label(name)) for name, colour in EMOTIONS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=5, frameon=False)
    return figure


def _label(emotion: str) -> str:
    return f"{emotion} ({EMOTIONS[emotion].name})"


def _name(row: Row, width: int) -> str:
    name = printable(str(row["id"])).replace("\n", " ")
    return name if len(name) <= width else "…" + name[1 - width :]
