"""The manual's commands run, its links lead somewhere, and its reference is up to date."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import muemo_cli
from docs.make_reference import PAGES
from docs.python_reference import parameters
from muemo_cli.cli.main import command_function

ROOT = Path(__file__).parent.parent
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return "".join(found)


@pytest.mark.parametrize("page", ["README.md", "docs/start-film.md", "docs/start-research.md", "docs/start-cluster.md"])
def test_the_commands_of_a_guide_run(page, shell, music, tmp_path):
    shutil.copytree(music, tmp_path, dirs_exist_ok=True)
    script = blocks(page, "sh")
    assert shell("set -e\n" + script).stdout
    for name in re.findall(r"(?:-o|--report|--export|--predictions) (\S+)", script):
        assert (tmp_path / name).stat().st_size


def test_the_python_page_runs(shell, music, tmp_path):
    shutil.copytree(music, tmp_path, dirs_exist_ok=True)
    assert "'r2'" in shell(f"{sys.executable} -", stdin=blocks("docs/python.md", "python").encode()).stdout
    assert muemo_cli.read_table(tmp_path / "scores.csv")["id"].to_pylist() == ["demo"]


@pytest.mark.parametrize("page", PAGES)
def test_the_reference_is_current(page):
    assert (ROOT / "docs" / page).read_text() == PAGES[page](), "run `make docs`"


@pytest.mark.parametrize("name", muemo_cli.COMMANDS)
def test_a_command_has_an_example_and_a_function(name):
    assert f"muemo {name}" in command_function(name).__doc__
    assert getattr(muemo_cli, name.replace("-", "_")).__doc__


@pytest.mark.parametrize("name", [name for name in muemo_cli.__all__ if name.islower()])
def test_every_parameter_is_documented(name):
    said = getattr(muemo_cli, name).__doc__
    others = list(parameters(name).items())[1:]  # the first is what the docstring is about
    assert [own for own, parameter in others if not parameter.help and f"`{own}`" not in said] == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], anchor


def test_shell_completion(shell):
    line = "_MUEMO_COMPLETE=complete_bash COMP_WORDS='{}' COMP_CWORD={} muemo"
    assert shell(line.format("muemo class", 1)).stdout.split() == ["classify-film"]
    assert shell(line.format("muemo crossval --fold-c", 2)).stdout.split() == ["--fold-column"]
