"""Groups of options that several commands share.

A command takes a group as one parameter, annotated with a dataclass whose fields are Typer options.
"""

import inspect
import sys
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import typer

from muemo_cli.batch.machine import keep_freed_memory


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with each group's fields as parameters of its own.

    Before the command runs, a group with a `check` method is handed every path that the user gave, by option.
    """
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {name: p.annotation for name, p in parameters.items() if is_dataclass(p.annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def run(**given: Any) -> None:
        paths = {name: found for name, value in given.items() if (found := list(_paths(value)))}
        built = {name: groups[name](**{field: given.pop(field) for field in own}) for name, own in members.items()}
        _keep_pandas_out()
        keep_freed_memory()
        for group in built.values():
            if hasattr(group, "check"):
                group.check(paths)
        try:
            command(**given, **built)
            sys.stdout.flush()
        except BrokenPipeError:
            raise typer.Exit(141) from None

    flat = [member for name, own in parameters.items() for member in members.get(name, {name: own}).values()]
    flat = [member.replace(kind=member.KEYWORD_ONLY) for member in flat]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {member.name: member.annotation for member in flat}
    return run


def _paths(value: object) -> Iterator[Path]:
    yield from (item for item in (value if isinstance(value, list) else [value]) if isinstance(item, Path))


def _keep_pandas_out() -> None:
    """Arrow imports pandas, where it is installed, on building its first array: most of a second for nothing."""
    import pyarrow as pa

    class Refusal:
        @staticmethod
        def find_spec(name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, Refusal)
    pa.array([0])  # Arrow remembers that it found none
    sys.meta_path.remove(Refusal)
