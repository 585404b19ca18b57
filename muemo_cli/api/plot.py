"""`plot`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from matplotlib.figure import Figure

from muemo_cli.api.explain import explain, is_model
from muemo_cli.api.reduce import rfe_curve
from muemo_cli.errors import MuemoError, UsageError, listing, suggestion
from muemo_cli.evaluate.targets import spellings
from muemo_cli.kinds import PREFIXES
from muemo_cli.learn.model import Model
from muemo_cli.learn.steps import matches
from muemo_cli.messages import log
from muemo_cli.report.figures.canvas import shown
from muemo_cli.report.figures.kinds import KINDS, choose
from muemo_cli.report.figures.request import Request
from muemo_cli.report.figures.saving import rendered, styled, undrawable
from muemo_cli.tables.columns import (
    BOOKKEEPING,
    KEYS,
    Names,
    feature_columns,
    find_column,
    looks_numeric,
    need_column,
    set_column,
    split_names,
    without_failures,
)
from muemo_cli.tables.files import PathLike, check_output, replacing
from muemo_cli.tables.labels import attach_labels, read_labels
from muemo_cli.tables.metadata import metadata
from muemo_cli.tables.read import TableLike, read_table

FORMATS = ("png", "svg", "pdf")
MOST_TOP = 1000
_FEW_FEATURES = 40
_SAID = "predicted:"
_FONT_REMEDY = "install a font that has them (for Chinese on Debian: apt install fonts-noto-cjk), or give --font FILE"


def plot(
    source: TableLike | Model,
    output: PathLike | BinaryIO | None = None,
    *,
    kind: str | None = None,
    target: Names | None = None,
    features: Names | None = None,
    by: str | None = None,
    top: int | None = None,
    metric: str | None = None,
    midpoint: float | Sequence[float] | str | None = None,
    title: str | None = None,
    font: str | None = None,
    format: str | None = None,
    dpi: int = 300,
    labels: TableLike | None = None,
    id_column: str | None = None,
) -> Figure:
    """The figure that suits a table or a model, or else the `kind` asked for; written to `output` if there is one.

    `output` is a path, whose extension gives the format, or a binary stream, which gets PNG. `format` overrides either.
    """
    path = Path(output) if isinstance(output, str | Path) else None
    format = _format(path, format)
    kind = kind and kind.lower().replace("colors", "colours")
    if kind is not None and kind not in KINDS:
        raise UsageError(f"there is no kind '{kind}'. {suggestion(kind, KINDS)}")
    if not 30 <= dpi <= 1200 or (top is not None and not 1 <= top <= MOST_TOP):
        raise UsageError(f"--dpi must be from 30 to 1200, and --top from 1 to {MOST_TOP:,}")
    if path is not None:
        check_output(path, [Path(one) for one in (source, labels) if isinstance(one, str | Path)])
    middle, targets = _midpoint(midpoint), split_names(target)
    table = _table(source, labels, id_column, kind, curve=not (features or by))
    request = replace(_request(table, targets, features, by), top=top, metric=metric, midpoint=middle)
    if kind is None and features is None and len(request.features) > _FEW_FEATURES and KINDS["plane"].fits(request):
        request = replace(
            request, features=[]
        )  # of so many features and their ratings, one picture can show the ratings
    chosen = choose(request, kind)
    with styled(_letters(table) | set(title or ""), font):
        figure = KINDS[chosen].draw(request)
        if title:
            figure.suptitle(shown(title, 120))
            figure.set_figheight(figure.get_figheight() + 0.3)
        if missing := undrawable(figure):
            if chosen in ("cloud", "words") and sum(map(str.isalpha, missing)) > 3:
                raise MuemoError(f"no installed font can draw these words ({missing[:6]}); {_FONT_REMEDY}")
            log.warning("no installed font has %s, so they show as boxes; %s", listing(missing, 6), _FONT_REMEDY)
        content = b"" if output is None else rendered(figure, format, dpi)
    if path is not None:
        with replacing(path) as temporary:
            temporary.write_bytes(content)
        log.info("wrote %s (--kind %s)", path, chosen)
    elif output is not None:
        output.write(content)  # type: ignore[union-attr]
    return figure


def _format(path: Path | None, asked: str | None) -> str:
    found = (asked or (path.suffix[1:] if path else "png")).lower()
    if found not in FORMATS:
        what = f"--format {asked}" if asked else path
        raise UsageError(f"{what}: a figure is {listing(FORMATS)}; use one of those as the extension or --format")
    return found


def _midpoint(given: float | Sequence[float] | str | None) -> list[float]:
    try:
        values = np.array([] if given is None else given.split(",") if isinstance(given, str) else given, float).ravel()
    except ValueError:
        values = np.array([np.nan])
    if len(values) > 2 or not np.isfinite(values).all():
        raise UsageError("--midpoint takes one number, or one for each axis, as in 5 or 4.5,3")
    return list(values)


def _table(
    source: TableLike | Model,
    labels: TableLike | None,
    id_column: str | None,
    kind: str | None,
    *,
    curve: bool,
) -> pa.Table:
    """The table to draw: a model's explanation, a reduced table's curve, predictions with their ratings, or itself."""
    if isinstance(source, Model) or is_model(source):
        return explain(source, labels=labels)
    known = read_labels(labels, id_column)
    table = without_failures(read_table(source))
    if not table.num_rows:
        raise MuemoError("the table has no rows to draw")
    if metadata(table).get("curves") and (kind == "rfe" or (kind is None and curve)):
        return rfe_curve(table)
    if known is not None and "unfamiliar" in table.column_names and kind in (None, "predicted", "confusion"):
        predicted = [name for name in table.column_names if name not in (*KEYS, *BOOKKEEPING)]
        return _paired(
            attach_labels(table.rename_columns({name: _SAID + name for name in predicted}), known), predicted
        )
    return attach_labels(table, known)


def _paired(table: pa.Table, predicted: list[str]) -> pa.Table:
    """Predictions beside the ratings of the same name, as `crossval --predictions` has them."""
    rated = {name: own for name in predicted if (own := find_column(table, name))}
    if not rated:
        raise MuemoError(f"the labels have none of {listing(predicted, 4)}; to use them for --by, add a --kind")
    rest = {name: table[name] for name in table.column_names if not name.startswith((_SAID, *PREFIXES))}
    return pa.concat_tables(
        pa.table(
            rest
            | {"target": pa.repeat(name, table.num_rows)}
            | {"observed": pa.array(spellings(table, own), pa.string())}
            | {"predicted": pa.array(spellings(table, _SAID + name), pa.string())}
        )
        for name, own in rated.items()
    )


def _request(table: pa.Table, targets: list[str], features: Names | None, by: str | None) -> Request:
    """In a table with a `target` column, --target chooses rows; in any other, columns."""
    if by := by and need_column(table, by):
        if pa.types.is_nested(table[by].type):
            raise MuemoError(f"--by {by} is not a column of plain values")
        table = set_column(table, by, pa.array(spellings(table, by), pa.string()))
    request = Request(table, by=by, scales=metadata(table).get("scales", {}))
    if request.has("target") and not request.numeric("target") and not feature_columns(table):
        cells = request.texts("target")
        for name in (
            name for name in targets if not any(name in (cell, cell.partition(": ")[0]) for cell in set(cells))
        ):
            raise MuemoError(f"the table has no target '{name}'. {suggestion(name, dict.fromkeys(cells))}")
        rows = [
            index for index, cell in enumerate(cells) if not targets or {cell, cell.partition(": ")[0]} & {*targets}
        ]
        return _with_features(request.take(rows), split_names(features))
    targets, names = [need_column(table, name) for name in targets], feature_columns(table, features)
    for name in request.among([*(targets or ["valence", "arousal", "energy"]), *names]):
        cells = [] if request.numeric(name) or name == by else list(filter(None, request.texts(name)))
        if 2 * sum(map(looks_numeric, cells)) > len(cells):
            request.numbers(name)  # names a stray word, which would otherwise make classes of the numbers
    return replace(request, targets=targets, features=request.among(list(filter(request.numeric, names))))


def _with_features(request: Request, globs: list[str]) -> Request:
    """The rows of a ranking whose features match."""
    if not globs:
        return request
    if not (rows := [index for index, name in enumerate(request.texts("feature")) if matches(name, globs)]):
        raise MuemoError(f"--features {listing(globs)} matches no feature in this table")
    return request.take(rows)


def _letters(table: pa.Table) -> set[str]:
    """The letters that may have to be drawn."""
    texts = [one for one in table.columns if pa.types.is_string(one.type) or pa.types.is_large_string(one.type)]
    cells = (cell[:100] for column in texts for cell in column.unique().drop_null()[:5000].to_pylist())
    return set("".join([*table.column_names, *cells]))
