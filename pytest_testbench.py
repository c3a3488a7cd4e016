"""The testbench's pytest plugin. It shows a failed result's diagnosis, and can write a report.

pytest loads this in every run, so it stands outside the package and imports none of it until a test
has done so, or a report is asked for.
"""

import sys

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("testbench").addoption(
        "--testbench-report",
        metavar="DIR",
        help="Write one HTML and PDF report of the testbench's findings, named by test.",
    )


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("testbench_report"):
        from testbench.api.pytest_report import Recorder

        config.pluginmanager.register(Recorder(config))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(call: "pytest.CallInfo[None]") -> None:
    """Add the whole diagnosis to a failed assertion, since pytest cuts a result's `repr` short."""
    if call.excinfo and "testbench.api.findings" in sys.modules:
        from testbench.api.assertions import explain_failure

        explain_failure(call.excinfo.value)
