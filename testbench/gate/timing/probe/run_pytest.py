"""A pytest plugin under which the `benchmark` fixture runs only when the gate gives it a turn."""

import os
from collections.abc import Callable, Generator
from typing import Any

import pytest

from .session import Problem, Session

# What a project's own settings may ask for that would store results, or share or skew the work.
_SWITCHED_OFF: dict[str, object] = {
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
    os.environ.pop("PYTEST_XDIST_WORKER", None)  # a caller's, which would turn the benchmarks off
    flags = ["--benchmark-only", "--benchmark-enable", "--maxfail=0", "--color=no", "--tb=short"]
    flags.append(f"--basetemp={session.tree.with_name('tmp')}")
    raise SystemExit(pytest.main([suite, "-q", *flags], plugins=[Plugin(session)]))


class Plugin:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.problem: Problem | None = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        early_config.known_args_namespace.cov_source = []  # coverage starts this early
        self.session.begin()
        try:
            return (yield)
        except Exception as error:
            self.session.choose({}, self.session.problem_of(error.__cause__ or error))
            raise

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None]:
        from pytest_benchmark.fixture import BenchmarkFixture

        vars(config.option).update(_SWITCHED_OFF)
        record = BenchmarkFixture.pedantic

        def recording(measure: Callable[..., Any]) -> Callable[..., Any]:
            def method(fixture: Any, /, *args: Any, **kwargs: Any) -> Any:
                record(fixture, int)  # marks the fixture as used, and gives it `stats`
                times: list[float] = []
                result = measure(times, *args, **kwargs)
                if times:
                    fixture.stats.stats.data[:] = times
                return result

            return method

        for name, measure in [
            ("__call__", self.session.plain),
            ("pedantic", self.session.pedantic),
        ]:
            setattr(BenchmarkFixture, name, recording(measure))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        everything = self._benchmarks(items)
        yield
        # Projects often deselect all their benchmarks, to keep them out of the default run.
        found = self._benchmarks(items) or everything
        places = {
            name: self.session.place(item.path, (item.location[1] or 0) + 1)
            for name, item in found.items()
        }
        items[:] = [found[name] for name in self.session.choose(places, self.problem)]

    def _benchmarks(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        """By a name that does not depend on where pytest takes its root to be."""
        tree = self.session.tree
        return {
            f"{item.path.relative_to(tree).as_posix()}::{item.nodeid.partition('::')[2]}": item
            for item in items
            if "benchmark" in getattr(item, "fixturenames", ())
        }

    def pytest_sessionstart(self) -> None:
        self.session.trace_faults()  # pytest has just taken that over

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.when == "collect" and call.excinfo:
            error = call.excinfo.value
            wrapped = isinstance(error, pytest.Collector.CollectError) and error.__cause__
            self.problem = self.session.problem_of(wrapped or error)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        marker = item.get_closest_marker("benchmark")
        usual = item.config.getoption("benchmark_disable_gc")
        self.session.keep_gc = not (marker.kwargs if marker else {}).get("disable_gc", usual)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[Any]) -> Generator[None, Any, Any]:
        report = yield
        if report.passed or self.problem:
            return report
        if report.skipped:
            marked = isinstance(report.longrepr, tuple)
            why = report.longrepr[2].removeprefix("Skipped: ") if marked else "it is meant to fail"
            self.problem = {"kind": "skipped", "words": f"was skipped: {why}"}
        elif call.excinfo and not isinstance(call.excinfo.value, pytest.FixtureLookupError):
            self.problem = self.session.problem_of(call.excinfo.value)
        else:
            lines = report.longreprtext.splitlines() or [""]
            cause = next((line[1:].strip() for line in lines if line.startswith("E ")), lines[-1])
            self.problem = {"kind": "failed", "words": f"failed: {cause[:300]}"}
        return report

    def pytest_runtest_logfinish(self) -> None:
        self.session.finished(self.problem)
        self.problem = None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self.session.prove()
