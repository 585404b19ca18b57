"""`show`."""

import os
from pathlib import Path

import pyarrow as pa

from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.report.contents import contents, registry, targets
from muemo_cli.tables.columns import Names, split_names
from muemo_cli.tables.read import TableLike, read_table


def show(source: TableLike | Model) -> pa.Table:
    """Whatever muemo reads, as a table.

    That is a table as it is, a model's targets, a recording's streams or channels, a score's instruments, a song's
    lines, a dictionary's categories, an editor's markers, or the inputs in a folder.
    """
    if isinstance(source, Model):
        return targets(source)
    if not isinstance(source, str | os.PathLike):
        return read_table(source)
    return targets(load_model(source)) if str(source).lower().endswith(".muemo") else contents(Path(source))


def list_features(features: Names | None = None) -> pa.Table:
    """The registry: each feature's name, unit, meaning, musical element and family, or those matching some globs."""
    return registry(split_names(features) or ["*"])
