"""The manual's links, and its lists of names. `test_examples.py` runs its examples."""

import inspect
import re
from pathlib import Path

import pytest

import testbench as tb
from testbench.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    """The site's build checks the anchors too."""
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for target in re.findall(r"(?:\]\(|<img src=\")([^)#:\"]+)[#)\"]", prose):
        assert (page.parent / target).exists(), target


def test_each_public_name_and_command_links_to_the_file_that_describes_it():
    page = ROOT / "docs/reference/api.md"
    links = re.findall(r"\[`((?:tb\.|testbench )\w+)`\]\(([^)]+)\)", page.read_text("utf-8"))
    public = {f"tb.{name}": getattr(tb, name) for name in tb.__all__}
    public |= {f"testbench {name}": each.callback for name, each in main.commands.items()}
    assert {name for name, _ in links} == public.keys()
    for name, target in links:
        module = inspect.unwrap(public[name]).__module__
        assert target == f"../../{module.replace('.', '/')}.py", name


def test_every_option_has_help():
    for command in main.commands.values():
        options = [each for each in command.params if each.param_type_name == "option"]
        assert command.help and all(option.help for option in options), command.name


def test_ci_calls_the_readmes_test_command():
    (line,) = re.findall(r"^python3 .*/tox$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert line in (ROOT / ".ci" / "run").read_text("utf-8")
