"""Nothing that is made to be handed on holds an absolute path or a secret."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from pypdf import PdfReader

import testbench as tb
from testbench.base.redaction import Redactor
from testbench.cli.main import main
from testbench.gate.accept import Acceptance, apply_acceptances
from testbench.gate.checks import Check, GateReport
from testbench.results import store
from testbench.results.records import CaseResult, Results

PROGRAM = """
import os, sys
assert os.environ["SITE"] + sys.argv[3] == "hush-variable" + "hush-option"
n = int(sys.argv[1])
if n > 40:
    sys.exit(f"{__file__} refuses {sys.argv[2:]} at {os.environ['SITE']}")
for i in range(n + 1):
    print(i / n, (1 - 1 / n) ** i)
"""
CASE = """
span = [0, 1]
dt = 0.1
derivatives = { y = "-y" }
initial = { y = 1 }
exact = { y = "exp(-t)" }
"""
SECRETS = "--token hush-option --password=hush-joined https://me:hush-url@host/a"


@pytest.fixture
def private(tmp_path, monkeypatch):
    """A folder with a case and a program, which is not the working folder."""
    folder = tmp_path / "hush folder"
    folder.mkdir()
    (folder / "solver.py").write_text(PROGRAM)
    (folder / "decay.toml").write_text(CASE)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return folder


def command_in(folder):
    program = shlex.join([sys.executable, str(folder / "solver.py")])
    return f"env SITE=hush-variable {program} {{steps}} {SECRETS}"


def text_of(folder):
    texts = [page.extract_text() for page in PdfReader(folder / "report.pdf").pages]
    files = [folder / "report.html", *(folder / "results").iterdir()]
    return "".join(texts + [path.read_text(encoding="utf-8") for path in files])


def test_a_report_on_a_program_that_fails(private):
    tb.verify(private / "decay.toml", command=command_in(private), order=1, out="out")
    text = text_of(Path("out"))
    assert "solver.py refuses" in text  # so the program was given the true values
    assert "hush" not in text and sys.executable not in text and "testbench-" not in text


def test_a_report_on_saved_tables(private):
    paths = [private / f"{n}.csv" for n in (10, 20, 40)]
    for path, n in zip(paths, (10, 20, 40), strict=True):
        path.write_text("t,y\n" + "".join(f"{i / n},{(1 - 1 / n) ** i}\n" for i in range(n + 1)))
    tb.verify(private / "decay.toml", *paths, order=1, out="out")
    text = text_of(Path("out"))
    assert "decay.toml 10.csv" in text and "hush" not in text


def test_results_of_an_earlier_release_are_cleaned_when_stored_again(private):
    command = command_in(private)
    failure = f"`{command}` ended with exit status 1. Its last lines:\n  bad hush-option"
    case = CaseResult("a", description=failure, units={"c": "J /tmp/K"})
    facts = {"command": shlex.join(["testbench", "verify", "--command", command])}
    store.save(Results(f"On {private}/a.csv", [case], facts), Path("results"))
    assert "hush" not in Path("results", store.RECORD).read_text()
    stored = store.load(Path())
    assert stored.title == "On a.csv" and stored.cases[0].units == case.units


def test_the_gates_output_on_a_build_that_fails(private):
    build = f"SITE=hush-variable sh -c 'echo $SITE $@; exit 3' - '{private}/x.c' {SECRETS}"
    recipe = private / "gate.toml"
    recipe.write_text(f'cases = ["decay.toml"]\nbuild = {json.dumps(build)}\n')
    for options in (["--junit", "gate.xml", "--markdown", "gate.md"], ["--json"], ["--update"]):
        done = CliRunner().invoke(main, ["gate", str(recipe), *options])
        assert "status 3" in done.output and "hush" not in done.output
    assert "hush" not in Path("gate.xml").read_text() + Path("gate.md").read_text()


def test_timed_commands_stay_apart_and_are_accepted_as_they_are_shown():
    commands = ["N=1 ./solver", "N=2 ./solver"]
    checks = [Check("time", command, "fail", "Slower.") for command in commands]
    accepted = apply_acceptances(checks, [Acceptance("N=*** ./solver", "--accept")])
    shown = GateReport(accepted).redacted(Redactor(commands)).checks
    assert [check.name for check in shown] == ["N=*** ./solver", "N=*** ./solver (2)"]
    assert {check.result for check in shown} == {"accepted"}
