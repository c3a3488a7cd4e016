"""The pytest plugin, in a project of a user's. It is named, so it need not be installed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import testbench as tb
from testbench.api.pytest_report import case_of_test
from testbench.results import store

TESTS = """
import pytest
import testbench as tb

ON_IMPORT = tb.observed_order(lambda h: h, 1)

@pytest.mark.parametrize("order", [2, 10])
def test_order(order):
    assert tb.observed_order(lambda h: {name: h**2 for name in "abcdef"}, order)

def test_grids():
    result = tb.gci({"h": [0.4, 0.2, 0.1], "drag": [1.16, 1.04, 1.01]})
    assert result

def test_other_assertion():
    unrelated = tb.observed_order(lambda h: h, 7, name="unrelated")
    assert 1 + 1 == 3

def test_nothing():
    pass
"""


def run_pytest(folder, tests, *options):
    (folder / "test_mine.py").write_text(tests)
    environment = {key: value for key, value in os.environ.items() if "PYTEST" not in key}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    environment["PYTHONPATH"] = str(Path(tb.__file__).parents[1])
    command = [sys.executable, "-m", "pytest", "-q", "-p", "pytest_testbench", *options]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_failed_assertion_shows_every_finding_that_it_is_about(tmp_path):
    output = run_pytest(tmp_path, TESTS).stdout
    for name in "abcdef":
        assert f"error, {name}: lower" in output
    assert "Nothing was checked" in output and "unrelated: lower" not in output


def test_an_unused_plugin_imports_nothing(tmp_path):
    tests = "import sys\ndef test_a(): assert 0\ndef test_b():\n"
    tests += "    assert not {'testbench', 'numpy'} & {*sys.modules}\n"
    assert "1 failed, 1 passed" in run_pytest(tmp_path, tests).stdout


@pytest.mark.slow
@pytest.mark.parametrize("workers", [[], ["-p", "xdist", "-n", "2"]], ids=["alone", "xdist"])
def test_one_report_has_the_findings_of_every_test(tmp_path, workers):
    result = run_pytest(tmp_path, TESTS, "--testbench-report", "out", *workers)
    assert result.returncode == 1 and "3 failed, 2 passed" in result.stdout
    cases = store.load(tmp_path / "out").cases
    names = ["", "test_order[2]", "test_order[10]", "test_grids", "test_other_assertion"]
    assert [case.name.partition("::")[2] for case in cases] == names
    assert [len(case.convergence) for case in cases] == [1, 6, 6, 0, 1]
    assert [case.convergence[0].outcome for case in cases[1:3]] == ["pass", "fail"]
    assert "test_mine.py::test_grids" in (tmp_path / "out/report.html").read_text("utf-8")
    assert (tmp_path / "out/report.pdf").read_bytes().startswith(b"%PDF")


def test_a_users_file_is_not_replaced(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    result = run_pytest(tmp_path, TESTS, "--testbench-report=.")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR and "report.html" in result.stderr
    assert (tmp_path / "report.html").read_text() == "mine"


def test_findings_of_one_test_are_told_apart_and_not_repeated():
    first, second = (tb.observed_order(lambda h: h, order) for order in (1, 2))
    case = case_of_test("test", "", [first, first, second])
    assert [finding.expected_order for finding in case.convergence] == [1, 2]
    assert len({finding.id for finding in case.convergence}) == 2
