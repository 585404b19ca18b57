"""`extract-physio`."""

from muemo_cli.physio.features import physio_features
from muemo_cli.tables.registry import Feature


def features() -> list[Feature]:
    """Every physiological feature."""
    return physio_features()
