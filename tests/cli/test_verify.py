import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from testbench.cli.main import main

EXAMPLES = Path(__file__).parents[2] / "examples/solvers"


def verify(*arguments):
    return CliRunner().invoke(main, ["verify", *map(str, arguments)])


@pytest.mark.slow
def test_json_stays_strict_when_the_stepper_prints(tmp_path):
    source = "print('hi')\ndef step(f, t, y, h):\n  print(t)\n  return y + h * f(t, y)"
    (tmp_path / "loud.py").write_text(source)
    result = verify("--stepper", f"{tmp_path}/loud.py:step", "--order", 1, "--json")
    findings = json.loads(result.stdout)
    assert result.exit_code == 0
    assert {finding["verdict"] for finding in findings} == {"confirmed"}
    assert {"case", "method", "order", "expected_order", "message", "levels"} < findings[0].keys()


def test_a_wrong_stepper_fails_and_its_report_has_the_diagnosis(tmp_path):
    result = verify("--stepper", f"{EXAMPLES}/steppers.py:frozen_time", "--out", tmp_path)
    assert result.exit_code == 1
    page = (tmp_path / "report.html").read_text()
    assert "stage times" in " ".join(result.stdout.split())
    assert "stage times" in page and "Butcher tableau" in page
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")


def test_a_program_that_fails_exits_with_1_and_still_has_a_report(tmp_path):
    command = shlex.join([sys.executable, "-Sc", "raise SystemExit('no licence')", "{dt}"])
    result = verify("pendulum", "--command", command, "--out", tmp_path, "--json")
    (finding,) = json.loads(result.stdout)
    assert (result.exit_code, finding["reason"]) == (1, "crashed")
    assert "status 1" in finding["message"] and "\n  no licence" in finding["message"]
    assert "no licence" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "culprit"),
    [
        ([], "stepper"),
        (["pendulum"], "stepper"),
        (["pendulum", "--stepper", "a.py:b"], "case"),
        (["--command", "a {dt}"], "case"),
        (["dam-break", "a.csv"], "SPH"),
        (["pendulum", "no-such.csv"], "no-such.csv"),
        (["pendulum", "--command", "./no-such {dt}"], "no-such"),
        (["--stepper", "rk4"], "FILE.py:FUNCTION"),
        (["--stepper", "a.py:b", "--order", "0"], "order is 0"),
    ],
)
def test_bad_input(arguments, culprit):
    result = verify(*arguments)
    assert result.exit_code == 2 and culprit in result.stderr
