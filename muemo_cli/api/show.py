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
    opened = _with_model_loaded(source)
    if isinstance(opened, Model):
        return targets(opened)
    return contents(Path(opened)) if isinstance(opened, str | os.PathLike) else read_table(opened)


def methods(source: TableLike | Model) -> str:
    """A methods paragraph for a result or a model, written from its recorded steps, and then whom to cite."""
    from muemo_cli.report.methods import methods_paragraph

    opened = _with_model_loaded(source)
    return methods_paragraph(opened if isinstance(opened, Model) else read_table(opened))


def list_features(features: Names | None = None) -> pa.Table:
    """The registry: each feature's name, unit, meaning, musical element and family, or those matching some globs."""
    return registry(split_names(features) or ["*"])


def _with_model_loaded(source: TableLike | Model) -> TableLike | Model:
    named = isinstance(source, str | os.PathLike) and str(source).lower().endswith(".muemo")
    return load_model(str(source)) if named else source
