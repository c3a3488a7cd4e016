"""The manual's examples are run as they stand, each page in a folder of its own.

A TOML block whose first line is `# NAME.toml` is saved under that name.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

import testbench as tb
from testbench.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# These take minutes, or need a cluster or a git history, and have tests of their own.
ONLY_PARSED = re.compile(r"^gate|--full|--scheduler")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.mark.slow
@every_page
def test_examples(page, tmp_path, monkeypatch, command):
    for folder in ("cases", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "toml" and (file := re.match(r"# (\S+\.toml)\n", text)):
            Path(file[1]).write_text(text, "utf-8")
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for line in re.findall(r"^testbench (.*)", text, re.M):
                words = shlex.split(line, comments=True)
                if ONLY_PARSED.search(shlex.join(words)):
                    main.commands[words[0]].make_context(words[0], words[1:])
                else:
                    result = command(*words)
                    assert result.exit_code == 0, f"{line}\n{result.output}"


@every_page
def test_links(page):
    for target in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_public_api_is_the_documented_one():
    rows = re.findall(r"^\| `tb\..*", (ROOT / "docs/reference/api.md").read_text("utf-8"), re.M)
    assert {*re.findall(r"`tb\.(\w+)", "".join(rows))} == {*tb.__all__}


def test_ci_calls_the_readmes_test_command():
    (line,) = re.findall(r"^python3 .*/tox$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert line in (ROOT / ".ci" / "run").read_text("utf-8")
