"""Writes the report of `pytest --testbench-report`, in which each test is a case.

A test's findings travel on pytest's own report of that test, so they reach the main process from
any worker of xdist.
"""

import json
import re
import shlex
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

import pytest

from testbench.analysis.gci import Extrapolation
from testbench.api.findings import listeners
from testbench.base.errors import InputError
from testbench.base.names import unique
from testbench.exhibits.grids.report import exhibits
from testbench.reporting.report import check_writable, write_report
from testbench.results import store
from testbench.results.exhibits import CASE, Statement
from testbench.results.findings import Finding
from testbench.results.records import CaseResult, Convergence, Drift, Results, Stability
from testbench.studies.provenance import provenance

TITLE = "Findings of the tests"
_ATTRIBUTE = "testbench_cases"
"""pytest's report of a test has the findings under this name, as JSON."""


class Recorder:
    """The hooks that gather the findings of each test, and write the report at the end."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.folder = (
            config.invocation_params.dir / Path(config.option.testbench_report).expanduser()
        )
        self.is_worker = hasattr(config, "workerinput")
        self.pending: list[Sequence[Finding]] = []
        """The results that have been made since the last test ended."""
        self.unsent: list[CaseResult] = []
        self.outcome = "passed"
        self.cases: dict[str, tuple[tuple[str, int], CaseResult]] = {}
        """Each test's findings by its name, after its file and line."""
        self.summary: list[str] = []
        if not self.is_worker:
            try:
                check_writable(self.folder)
            except InputError as error:
                raise pytest.UsageError(_for_pytest(error)) from None
        listeners.append(self.record)
        config.add_cleanup(lambda: listeners.remove(self.record))

    def record(self, result: Sequence[Finding]) -> None:
        self.pending.append(list(result))

    def _file_under(self, name: str, description: str) -> None:
        """Make a case of the results that are pending, if there are any."""
        if any(self.pending):
            self.unsent.append(case_of_test(name, description, self.pending))
        self.pending.clear()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        self._file_under(collector.nodeid or "conftest.py", "These were found on import.")
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if report.when == "setup":
            self.outcome = "passed"
        if not report.passed:
            self.outcome = "failed" if report.failed else "was skipped, or failed as expected"
        if report.when == "teardown":
            self._file_under(report.nodeid, f"The test {self.outcome}.")
            if self.unsent:
                setattr(report, _ATTRIBUTE, json.dumps(store.to_data(self.unsent)))
                self.unsent.clear()
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.is_worker:
            return
        for data in json.loads(getattr(report, _ATTRIBUTE, "[]")):
            case = store.from_data(CaseResult, data)
            line = report.location[1] if case.name == report.nodeid else None
            self.cases[case.name] = (case.name.partition("::")[0], line or 0), case

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.is_worker or self.config.option.collectonly:
            return
        if not self.cases:
            self.summary = [f"The tests made no findings, so nothing was written to {self.folder}."]
            return
        # Workers finish in any order, and the report must not depend on that.
        ordered = sorted(self.cases.values(), key=lambda pair: (pair[0], _natural(pair[1].name)))
        command = shlex.join(["pytest", *map(str, self.config.invocation_params.args)])
        results = Results(TITLE, [case for _, case in ordered], provenance(command))
        try:
            warnings = write_report(results, self.folder)
        except InputError as error:
            self.summary = [_for_pytest(error)]
            session.exitstatus = session.exitstatus or pytest.ExitCode.USAGE_ERROR
        else:
            self.summary = [*warnings, f"Wrote {self.folder / 'report.html'} and report.pdf."]

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        if self.summary:
            terminalreporter.section("testbench")
        for line in self.summary:
            terminalreporter.line(line)


def _for_pytest(error: InputError) -> str:
    return f"--testbench-report: {str(error).replace('--out', '--testbench-report')}"


def _natural(name: str) -> list[str]:
    """Return a key that sorts test[2] before test[10]."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def case_of_test(name: str, description: str, results: Sequence[Sequence[Finding]]) -> CaseResult:
    """Return the results that one test made as a case with its name."""
    case = CaseResult(name, name, "test", description, title_template=CASE)
    seen: list[Finding] = []
    fresh_results = []
    for result in results:
        # A call that writes a report of its own returns its findings a second time.
        messages = {getattr(finding, "message", None) for finding in seen}
        fresh = [
            finding
            for finding in result
            if finding not in seen
            and not (isinstance(finding, Statement) and finding.message in messages)
        ]
        seen += fresh
        fresh_results.append(fresh)

    problems = {getattr(finding, "case", None) for finding in seen} - {None}
    for result in fresh_results:
        earlier_methods = case.methods
        for finding in result:
            if isinstance(finding, Convergence | Stability | Drift):
                method = finding.method
                if len(problems) > 1 and finding.case != method:
                    method = f"{method} on {finding.case}"
                _add(case, replace(finding, case=name, method=unique(method, earlier_methods)))
            elif isinstance(finding, Statement):
                case.exhibits.append(finding)
        if grids := [finding for finding in result if isinstance(finding, Extrapolation)]:
            case.exhibits.extend(exhibits(grids))
    return case


def _add(case: CaseResult, finding: Convergence | Stability | Drift) -> None:
    if isinstance(finding, Stability):
        case.stability.append(finding)
    elif isinstance(finding, Drift):
        case.energy.append(finding)
    elif finding.title:
        case.checks.append(finding)
    else:
        case.convergence.append(finding)
