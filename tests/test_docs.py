"""The manual's examples are run as they stand, each page in a folder of its own.

- A block whose first line is a comment with only a file's name, such as `# case.toml`, is saved
  under that name. Any other Python block is run.
- In an `sh` block, each line that starts with `testbench` or `pytest` is run. It must exit with 0,
  or with N if it ends in the comment `# exits with N`.

The gallery's scripts are run by `test_gallery.py`.
"""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import testbench as tb
from testbench.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
# These take minutes, or need a cluster or a git history, and have tests of their own.
ONLY_PARSED = re.compile(r"^gate|--full|--scheduler")
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
FILE_NAME = re.compile(r"(?:#|//|!|%) ([\w-]+\.\w+)\n")


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def run_line(line, command):
    program, *words = shlex.split(line, comments=True)
    stated = re.search(r"# exits with (\d+)", line)
    expected = int(stated[1]) if stated else 0
    if program == "pytest":
        done = subprocess.run([sys.executable, "-m", "pytest", *words], capture_output=True)
        assert done.returncode == expected, f"{line}\n{done.stdout.decode()}"
    elif ONLY_PARSED.search(shlex.join(words)):
        main.commands[words[0]].make_context(words[0], words[1:])
    else:
        result = command(*words)
        assert result.exit_code == expected, f"{line}\n{result.output}"


@pytest.mark.slow
@each_of([page for page in PAGES if page.parent.name != "gallery"])
def test_examples(page, tmp_path, monkeypatch, command):
    for folder in ("cases", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # A page may save a file again, mended.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if file := FILE_NAME.match(text):
            Path(file[1]).write_text(text, "utf-8")
            if language == "python":
                monkeypatch.delitem(sys.modules, Path(file[1]).stem, raising=False)
        elif language == "python":
            exec(text, names)
        elif language == "sh":
            for line in re.findall(r"^(?:testbench|pytest)\b.*", text, re.M):
                run_line(line, command)


@each_of(PAGES)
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
