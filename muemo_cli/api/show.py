"""`show`."""

from fnmatch import fnmatchcase
from pathlib import Path

import pyarrow as pa

from muemo_cli.kinds import KINDS, SUFFIXES
from muemo_cli.learn.model import Model
from muemo_cli.learn.model_file import load_model
from muemo_cli.tables.columns import Names, split_names
from muemo_cli.tables.metadata import with_metadata
from muemo_cli.tables.read import TableLike, is_table, read_table


def show(source: TableLike | Model) -> pa.Table:
    """A table as it is; a model as a table of its targets; a physiological recording as a table of its channels."""
    if isinstance(source, Model):
        return _targets(source)
    if not is_table(source):
        name = Path(source).name.lower()
        if name.endswith(".muemo"):
            return _targets(load_model(source))
        if name.endswith(SUFFIXES["physio"]):
            from muemo_cli.features.physio.job import describe

            return describe(Path(source))
    return read_table(source)


def list_features(features: Names | None = None) -> pa.Table:
    """The registry: each feature's name, unit, meaning, musical element and family, or those matching some globs."""
    globs = split_names(features) or ["*"]
    every = (feature for kind in KINDS.values() for feature in kind.features())
    rows = [feature._asdict() for feature in every if any(fnmatchcase(feature.name, glob) for glob in globs)]
    return with_metadata(pa.Table.from_pylist(rows), content="registry")


def _targets(model: Model) -> pa.Table:
    rows = [
        {
            "target": target.name,
            "scale": ", ".join(target.classes) or f"{target.low:g} to {target.high:g}",
            "interval": None if target.classes else f"{target.below:+.2f} to {target.above:+.2f}",
            "features": len(model.features),
        }
        | {name: value for name, value in model.about.items() if isinstance(value, str | int | float)}
        for target in model.targets
    ]
    return with_metadata(pa.Table.from_pylist(rows), content="model")
