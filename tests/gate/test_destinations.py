"""--junit and --markdown replace only what the gate wrote."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from testbench.gate import run
from testbench.gate.checks import Check, GateReport


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """The gate's runs so far, each of which passes at once."""
    made = []
    report = GateReport([Check("work", "steps", "pass", "")])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run, "check", lambda *_: made.append(report) or report)
    return made


@pytest.mark.parametrize("option", ["--junit", "--markdown"])
@pytest.mark.parametrize(
    "text", ["# Notes\n### The gate passes\n", '<?xml version="1.0"?><testsuites name="pytest"/>']
)
def test_a_users_file_is_refused_before_anything_runs(command, runs, option, text):
    Path("mine").write_text(text)
    done = command("gate", option, "mine")
    assert done.exit_code == 2 and "mine" in done.stderr
    assert not runs and Path("mine").read_text() == text


@pytest.mark.parametrize("option", ["--junit", "--markdown"])
def test_an_empty_file_and_the_gates_own_are_replaced(command, runs, option):
    Path("out").touch()
    assert command("gate", option, "out").exit_code == 0
    first = Path("out").read_text()
    assert command("gate", option, "out").exit_code == 0
    assert first and Path("out").read_text() == first


def test_a_step_summary_is_added_to(command, runs, monkeypatch):
    Path("summary").write_text("An earlier line\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path("summary").resolve()))
    assert command("gate", "--markdown", "summary").exit_code == 0
    assert Path("summary").read_text().startswith("An earlier line\n\n### The gate passes")


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
def test_a_log_that_takes_the_output_is_added_to(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    code = (
        "import pathlib, testbench.gate.destinations as d\n"
        "d.write(pathlib.Path('/dev/stdout'), 'later', d.MARKDOWN_MARK)"
    )
    with log.open("a") as stream:
        subprocess.run([sys.executable, "-c", code], stdout=stream, check=True)
    assert log.read_text().split() == ["earlier", "later"]
