"""Groups of options, each declared once for the shell and for Python.

A group is a dataclass whose fields are made by `option`. It checks itself when it is made, and is passed on whole. The
command line shows its fields as options, and `keywords` shows them to Python as keyword arguments. A module that
declares a group must import nothing heavy, since `muemo --help` loads it.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass, replace
from functools import wraps
from types import GeneratorType
from typing import Any, NamedTuple, TypeVar

from muemo_cli.errors import UsageError

Result = TypeVar("Result")


class Spec(NamedTuple):
    """How an option is shown and limited."""

    metavar: str | None
    help: str
    flags: tuple[str, ...] = ()
    """Its names in the shell, if not the field's own."""
    kind: Any = None
    """Its type in the shell, if not the field's own. A field whose type is in quotes needs one."""
    least: float | None = None
    most: float | None = None


def option(default: Any, metavar: str | None, help: str, **more: Any) -> Any:
    """A field of a group. A switch has no `metavar`; `more` are the other fields of `Spec`."""
    return field(default=default, metadata={"spec": Spec(metavar, help, **more)})


def spec_of(member: "Field[Any]") -> Spec:
    """A field's `Spec`, with its flags filled in."""
    spec: Spec = member.metadata["spec"]
    return spec._replace(flags=spec.flags or ("--" + member.name.replace("_", "-"),))


@dataclass(kw_only=True)
class Options:
    """The base of every group. A subclass that has checks of its own adds them in `__post_init__`."""

    def __post_init__(self) -> None:
        for member in fields(self):
            spec, value = spec_of(member), getattr(self, member.name)
            if value is not None and spec.least is not None and not value >= spec.least:
                raise UsageError(f"{spec.flags[0]} must be at least {spec.least:g}, not {value}")
            if value is not None and spec.most is not None and not value <= spec.most:
                raise UsageError(f"{spec.flags[0]} must be at most {spec.most:,}, not {value}")

    def given(self) -> dict[str, Any]:
        """The options that are not at their defaults."""
        values = ((member, getattr(self, member.name)) for member in fields(self))
        plain = str | int | float | tuple
        return {m.name: v for m, v in values if not (v is m.default or (isinstance(v, plain) and v == m.default))}


def groups_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The parameters of a function that are groups, with their classes."""
    parameters = inspect.signature(function).parameters.items()
    return {name: p.annotation for name, p in parameters if is_dataclass(p.annotation) and p.default is p.empty}


def flat_signature(
    function: Callable[..., Any], shown: Callable[["Field[Any]"], Any] = lambda member: member.type
) -> inspect.Signature:
    """A function's signature with each group's fields in its place, annotated by `shown`."""
    signature, groups = inspect.signature(function), groups_of(function)
    flat = {}
    for name, own in signature.parameters.items():
        if name not in groups:
            flat[name] = own
            continue
        for member in fields(groups[name]):
            flat[member.name] = own.replace(name=member.name, default=member.default, annotation=shown(member))
    return signature.replace(parameters=list(flat.values()))


def gathered(groups: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments with the fields among them put into their groups. A field may belong to several."""
    arguments, taken = dict(given), set[str]()
    for name, group in groups.items():
        own = {member.name: given[member.name] for member in fields(group) if member.name in given}
        whole = given.get(name)
        arguments[name] = group(**own) if whole is None else replace(whole, **own) if own else whole
        taken |= own.keys()
    return {name: value for name, value in arguments.items() if name not in taken}


def in_python(help: str) -> str:
    """An option's help, with the other options that it names spelt as keywords."""
    return re.sub(r"--([a-z][a-z-]*)", lambda flag: f"`{flag[1].replace('-', '_')}`", help).replace("`set`", "`sets`")


def keywords(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let a function whose keyword parameters are groups be called with their fields, or with whole groups."""
    groups = groups_of(function)

    @wraps(function)
    def flat(*arguments: Any, **given: Any) -> Result:
        # Inputs are looked at more than once, and `Path.glob` can be gone through only once.
        listed = (list(one) if isinstance(one, GeneratorType | map | filter) else one for one in arguments)
        return function(*listed, **gathered(groups, given))

    flat.__signature__ = flat_signature(function)  # type: ignore[attr-defined]
    members = {member.name: member for group in groups.values() for member in fields(group)}
    helps = (f"{name}: {in_python(spec_of(member).help)}" for name, member in members.items())
    flat.__doc__ = "\n".join([inspect.getdoc(function) or "", "", *helps])
    return flat
