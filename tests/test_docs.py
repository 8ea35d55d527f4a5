"""The docs' examples run, and their links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from hpo.cli.app import execute

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The Python examples of each release's docs. Scripts rely on them, so they are never edited.
RELEASED = sorted((ROOT / "tests" / "stored").glob("examples-*/*.md"))
# Commands that need the reader's own files, a cluster or a person. test_paper.py runs paper.md's.
NOT_HERE = re.compile(
    r"iwoa\.py|cancer\.toml|"
    r"\b(data|load|new|pixels|sales)\.(csv|xlsx)|\.npz|photos/|--scheduler|^hpo draw"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    return [line for line in lines if line.startswith("hpo ") and not NOT_HERE.search(line)]


def pages(having):
    return pytest.mark.parametrize("page", list(filter(having, PAGES)), ids=lambda page: page.name)


def examples():
    """The pages to run. A page's blocks share their names, so they run together and in order.

    A released page is left out while a page that does run begins with the very same blocks.
    """
    chosen = {page: blocks(page, "python") for page in PAGES}
    for page in RELEASED:
        code = blocks(page, "python")
        if not any(other[: len(code)] == code for other in chosen.values()):
            chosen[page] = code
    return [
        pytest.param(page, id=page.relative_to(ROOT).as_posix()) for page in chosen if chosen[page]
    ]


def test_released_examples_are_found():
    assert RELEASED
    assert all(blocks(page, "python") for page in RELEASED)


@pytest.mark.parametrize("page", examples())
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    plt.close("all")
    assert "hpo" in names


@pages(commands)
def test_commands_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "studies").mkdir()
    shutil.copy(ROOT / "studies/example.toml", tmp_path / "studies")
    for command in commands(page):
        assert execute(shlex.split(command, comments=True)[1:]) == 0, command


@pages(bool)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
