"""Writes the reference pages and the package's stub from the program itself: `make docs`."""

from itertools import groupby
from pathlib import Path

import typer

import muemo_cli
from docs.python_reference import reference, stub
from muemo_cli.cli.main import build_app
from muemo_cli.features.audio.sets import SET_NAMES, feature_set

_WRITTEN = "Written by `make docs`. Change the source, not this file."
_NOTICE = f"<!-- {_WRITTEN} -->\n"


def commands_page() -> str:
    """Every command's help."""
    group = typer.main.get_command(build_app())
    lines = [_NOTICE, "# Commands\n", " · ".join(f"[{name}](#{name})" for name in muemo_cli.COMMANDS) + "\n"]
    lines.append("Each is also a function of `muemo_cli`: see [Python](python.md).\n")
    for name, command in group.commands.items():
        context = typer.Context(command, info_name=f"muemo {name}", terminal_width=110)
        lines += [f"## {name}\n", "```text", command.get_help(context), "```\n"]
    return "\n".join(lines)


def features_page() -> str:
    """The registry, by kind and set."""
    lines = [_NOTICE, "# Features\n", "`muemo show --list-features` gives this list as a table."]
    rows, sections = muemo_cli.list_features().to_pylist(), _sections()
    for title, features in groupby(rows, key=lambda row: sections.get(row["name"]) or row["name"].partition("_")[0]):
        lines += [f"\n## {title}\n", "| name | unit | meaning | element | family |", "| --- " * 5 + "|"]
        for row in features:
            cells = [f"`{row['name']}`", *(row[key] for key in ("unit", "meaning", "element", "family"))]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _sections() -> dict[str, str]:
    """The heading of each audio feature: the first set that holds it. Any other feature goes under its kind."""
    sets = [feature_set(name) for name in reversed(SET_NAMES)]
    groups = ((one.name, group) for one in sets for group in (one, one.per_frame) if group)
    return {feature.name: f"audio: the {name} set" for name, group in groups for feature in group.features}


PAGES = {
    "commands.md": commands_page,
    "features.md": features_page,
    "python-reference.md": lambda: f"{_NOTICE}\n{reference()}",
    "../muemo_cli/__init__.pyi": lambda: f"# {_WRITTEN}\n{stub()}",
}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (Path(__file__).parent / file).write_text(page(), encoding="utf-8")
