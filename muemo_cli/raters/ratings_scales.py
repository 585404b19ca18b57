"""The tables that `ratings` makes of numeric scales."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from muemo_cli.errors import MuemoError, listing
from muemo_cli.messages import count, log
from muemo_cli.raters.dissent import standing
from muemo_cli.raters.panel import Panel, summarise
from muemo_cli.raters.ratings_input import coded
from muemo_cli.raters.ratings_sheet import Sheet
from muemo_cli.raters.reliability import reliability
from muemo_cli.tables.columns import find_column, float_column

_NEED_RATERS = ("raters", "icc2", "icc2k", "icc3", "cronbach")


def item_table(sheet: Sheet) -> pa.Table:
    """Each item's mean, SD and number of ratings on each scale. The reliability goes to the log."""
    columns = dict(zip(sheet.items.column_names, sheet.items.columns, strict=True))
    for name, panel in sheet.panels.items():
        mean, sd, n = summarise(panel, sheet.items.num_rows)
        columns |= {name: float_column(mean), f"{name}_sd": float_column(sd), f"{name}_n": pa.array(n)}
        found = reliability(panel)
        figures = {
            "Cronbach's alpha": found.cronbach,
            "ICC(1)": found.icc1,
            "Krippendorff's alpha": found.krippendorff,
            "ceiling on R²": found.r2_ceiling,
        }
        if known := [f"{label} {value:.2f}" for label, value in figures.items() if np.isfinite(value)]:
            log.info("%s: %s", name, ", ".join(known))
    return pa.table(columns)


def reliability_table(sheet: Sheet, by: str | None) -> pa.Table:
    """A row for each scale, or for each scale and each value of the item column `by`."""
    if by is None:
        rows = [_reliability_row(name, panel) for name, panel in sheet.panels.items()]
    elif column := find_column(sheet.items, by):
        codes, values = coded(sheet.items[column])
        rows = [
            {column: value} | _reliability_row(name, panel.take(codes[panel.items] == code))
            for code, value in enumerate(values)
            for name, panel in sheet.panels.items()
        ]
    else:
        raise MuemoError(f"--by needs a column with one value per item: {listing(sheet.items.column_names)}")
    if sheet.raters is None:
        log.info("there are no rater ids, so %s are empty", listing(_NEED_RATERS))
    return pa.table({name: pa.array([row[name] for row in rows], from_pandas=True) for name in rows[0]})


def _reliability_row(name: str, panel: Panel) -> dict[str, object]:
    raters = None if panel.raters is None else len(np.unique(panel.raters))
    sizes = {"items": len(np.unique(panel.items)), "raters": raters, "ratings": len(panel.values)}
    return {"target": name} | sizes | reliability(panel)._asdict()


def rater_table(sheet: Sheet) -> pa.Table:
    """A row for each scale and rater, comparing them with the others."""
    if sheet.raters is None:
        raise MuemoError("no column says who gave each rating; name it with --rater-column")
    tables = []
    for name, panel in sheet.panels.items():
        found = standing(panel, len(sheet.raters))
        columns = {
            "rater": sheet.raters,
            "target": [name] * len(sheet.raters),
            "n": found.n,
            "r": float_column(found.r),
            "bias": float_column(found.bias),
            "disagrees": pa.array(found.disagrees > 0, mask=np.isnan(found.disagrees)),
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def screened(sheet: Sheet, *, drop: bool) -> Sheet:
    """Name the raters who disagree with the rest, and, with `drop`, leave them out of the scales where they do."""
    if sheet.raters is None:
        if drop:
            raise MuemoError("--drop-disagreeing needs to know the raters; name their column with --rater-column")
        return sheet
    panels = dict(sheet.panels)
    for name, panel in sheet.panels.items():
        found = standing(panel, len(sheet.raters))
        odd = np.flatnonzero(found.disagrees > 0)
        if len(odd):
            reasons = [f"r {found.r[rater]:.2f}" if np.isfinite(found.r[rater]) else "always the same" for rater in odd]
            named = listing(f"{sheet.raters[rater]} ({reason})" for rater, reason in zip(odd, reasons, strict=True))
            outcome = "left out" if drop else "kept, unless you add --drop-disagreeing"
            log.warning("%s: %s at odds with the rest: %s; %s", name, count(len(odd), "rater"), named, outcome)
        if drop and panel.raters is not None:
            panels[name] = panel.take(~np.isin(panel.raters, odd))
    return replace(sheet, panels=panels)
