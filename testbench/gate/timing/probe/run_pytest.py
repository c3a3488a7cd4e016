"""A pytest plugin under which the `benchmark` fixture runs only when the gate gives it a turn."""

import os
from collections.abc import Callable, Generator
from typing import Any

import pytest

from .session import MAX_DETAIL_CHARACTERS, Fault, Session, make_fault

# These undo any of a project's own settings that would store results, or share or skew the work.
_OPTION_OVERRIDES: dict[str, object] = {
    "benchmark_autosave": None,
    "benchmark_save": None,
    "benchmark_json": None,
    "benchmark_compare": [],
    "benchmark_compare_fail": None,
    "benchmark_histogram": [],
    "numprocesses": 0,
    "dist": "no",
    "usepdb": False,
    "reruns": 0,
}


def run(session: Session, suite: str) -> None:
    """Run pytest on the suite at this path, and exit with its status."""
    os.environ.pop("PYTEST_XDIST_WORKER", None)  # A caller's would turn the benchmarks off.
    flags = ["--benchmark-only", "--benchmark-enable", "--maxfail=0", "--color=no", "--tb=short"]
    flags.append(f"--basetemp={session.tree.with_name('tmp')}")
    raise SystemExit(pytest.main([suite, "-q", *flags], plugins=[Plugin(session)]))


class Plugin:
    """The hooks that report pytest's progress to the session."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.fault: Fault | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        """Turn off coverage, which starts this early, and report a conftest.py that fails."""
        early_config.known_args_namespace.cov_source = []
        self.session.begin()
        try:
            return (yield)
        except Exception as error:
            self.session.choose_benchmarks({}, self.session.fault_from(error.__cause__ or error))
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        """Override the project's options, and make the fixture time through the session."""
        from pytest_benchmark.fixture import BenchmarkFixture

        vars(config.option).update(_OPTION_OVERRIDES)
        original_pedantic = BenchmarkFixture.pedantic

        def as_fixture_method(measure: Callable[..., Any]) -> Callable[..., Any]:
            def method(fixture: Any, /, *args: Any, **kwargs: Any) -> Any:
                original_pedantic(fixture, int)  # This marks it as used, and gives it `stats`.
                times: list[float] = []
                result = measure(times, *args, **kwargs)
                if times:
                    fixture.stats.stats.data[:] = times
                return result

            return method

        for name, measure in [
            ("__call__", self.session.time_calls),
            ("pedantic", self.session.time_rounds),
        ]:
            setattr(BenchmarkFixture, name, as_fixture_method(measure))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        """Keep only the benchmarks that the gate chooses, in its order."""
        collected = self._benchmarks(items)
        yield
        # Projects often deselect all their benchmarks, to keep them out of the default run.
        benchmarks = self._benchmarks(items) or collected
        places = {
            name: self.session.format_place(item.path, (item.location[1] or 0) + 1)
            for name, item in benchmarks.items()
        }
        items[:] = [benchmarks[name] for name in self.session.choose_benchmarks(places, self.fault)]

    def _benchmarks(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        """Return the items that are benchmarks, by names that don't depend on pytest's rootdir."""
        tree = self.session.tree
        return {
            f"{item.path.relative_to(tree).as_posix()}::{item.nodeid.partition('::')[2]}": item
            for item in items
            if "benchmark" in getattr(item, "fixturenames", ())
        }

    def pytest_sessionstart(self) -> None:
        self.session.enable_stack_dumps()  # pytest has just taken over the fault handler.

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
                self.fault = self.session.fault_from(error.__cause__)
            else:
                self.fault = self.session.fault_from(error)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        marker = item.get_closest_marker("benchmark")
        disable_gc = item.config.getoption("benchmark_disable_gc")
        if marker:
            disable_gc = marker.kwargs.get("disable_gc", disable_gc)
        self.session.keep_gc = not disable_gc

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> Generator[None, Any, Any]:
        """Record the first fault in a test's set-up, call or teardown."""
        report = yield
        if report.passed or self.fault:
            return report
        if report.skipped and isinstance(report.longrepr, tuple):
            detail = report.longrepr[2].removeprefix("Skipped: ")
            self.fault = make_fault("skipped", "skipped", detail=detail)
        elif report.skipped:
            self.fault = make_fault("skipped", "expected_to_fail")
        elif call.excinfo and not isinstance(call.excinfo.value, pytest.FixtureLookupError):
            self.fault = self.session.fault_from(call.excinfo.value)
        else:
            lines = report.longreprtext.splitlines() or [""]
            cause = next((line[1:].strip() for line in lines if line.startswith("E ")), lines[-1])
            self.fault = make_fault("failed", "failed", detail=cause[:MAX_DETAIL_CHARACTERS])
        return report

    def pytest_runtest_logfinish(self) -> None:
        self.session.report_finished(self.fault)
        self.fault = None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self.session.report_provenance()
