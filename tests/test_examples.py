"""The manual's examples are run as they stand, each page in a folder of its own.

- A block whose first line is a comment with a file's name, as in `# ball.toml`, is saved there.
- Any other `python` block is run, and so is each `testbench` line of an `sh` block.
- In a `console` block each command after `$ ` must print what follows it; `...` is any text.

The gallery's scripts are run by `test_gallery.py`.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from testbench.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
PAGES = [page for page in PAGES if page.parent.name != "gallery"]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
FILE_NAME = re.compile(r"(?:#|//) (\S+\.\w+)\n")
# These take minutes, or need a cluster or a git history, and have tests of their own.
ONLY_PARSED = re.compile(r"^gate|--full|--scheduler|^report$")


def run_lines(text, command):
    for line in re.findall(r"^testbench (.*)", text, re.M):
        words = shlex.split(line, comments=True)
        if ONLY_PARSED.search(shlex.join(words)):
            main.commands[words[0]].make_context(words[0], words[1:])
        else:
            result = command(*words)
            assert result.exit_code == 0, f"{line}\n{result.output}"


def shows(shown, printed):
    """Say whether a page's output is what was printed, wherever the lines are broken."""
    parts = " ".join(shown.split()).split("...")
    pattern = ".*".join(re.escape(part.strip()) for part in parts)
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


def run_session(text):
    for line, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        done = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8")
        assert shows(shown, done.stdout), f"{line}\n{done.stdout}\n{done.stderr}"
        assert shown or done.returncode == 0, f"{line}\n{done.stderr}"


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples(page, tmp_path, monkeypatch, command):
    for folder in ("cases", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # A page may save a file again, mended.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if file := FILE_NAME.match(text):
            Path(file[1]).write_text(text, "utf-8")
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            run_lines(text, command)
        elif language == "console":
            run_session(text)


def test_shown_output_must_match_but_for_its_gaps():
    assert shows("...\nOrder 4.01\n  from ...\n", "table\nOrder 4.01 from 7 runs\n")
    assert not shows("...\nOrder 4.01 ...\n", "table\nOrder 1.02 from 7 runs\n")
    assert not shows("", "a warning\n")
