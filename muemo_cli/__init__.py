"""muemo: measure and model emotion in music.

Every command is a function here. They load on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from muemo_cli.errors import MuemoError as MuemoError
from muemo_cli.errors import UsageError as UsageError

__version__ = "0.1.0"

if TYPE_CHECKING:
    from muemo_cli.api.classify_film import classify_film as classify_film
    from muemo_cli.api.crossval import crossval as crossval
    from muemo_cli.api.explain import explain as explain
    from muemo_cli.api.extract import extract as extract
    from muemo_cli.api.extract_audio import extract_audio as extract_audio
    from muemo_cli.api.extract_lyrics import extract_lyrics as extract_lyrics
    from muemo_cli.api.extract_midi import extract_midi as extract_midi
    from muemo_cli.api.extract_physio import extract_physio as extract_physio
    from muemo_cli.api.merge import merge as merge
    from muemo_cli.api.plot import plot as plot
    from muemo_cli.api.predict import predict as predict
    from muemo_cli.api.ratings import ratings as ratings
    from muemo_cli.api.reduce import reduce as reduce
    from muemo_cli.api.select import select as select
    from muemo_cli.api.show import list_features as list_features
    from muemo_cli.api.show import show as show
    from muemo_cli.api.train import train as train
    from muemo_cli.learn.model_file import load_model as load_model
    from muemo_cli.learn.model_file import save_model as save_model
    from muemo_cli.tables.read import read_table as read_table
    from muemo_cli.tables.write import write_table as write_table

COMMANDS = (
    "classify-film",
    "predict",
    "extract",
    "extract-audio",
    "extract-midi",
    "extract-physio",
    "extract-lyrics",
    "ratings",
    "merge",
    "select",
    "reduce",
    "train",
    "crossval",
    "explain",
    "show",
    "plot",
)
_HOMES = {name.replace("-", "_"): f"api.{name.replace('-', '_')}" for name in COMMANDS} | {
    "list_features": "api.show",
    "load_model": "learn.model_file",
    "save_model": "learn.model_file",
    "read_table": "tables.read",
    "write_table": "tables.write",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "MuemoError", "UsageError"])
