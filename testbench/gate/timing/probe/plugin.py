"""A pytest plugin under which the `benchmark` fixture runs only when the gate gives it a turn."""

import gc
from collections.abc import Callable, Generator
from typing import Any

import pytest

from .channel import Channel
from .clock import timed
from .origins import Origins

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


class Plugin:
    def __init__(self, channel: Channel, origins: Origins) -> None:
        self.channel, self.origins = channel, origins
        self.problem = ""
        self.keep_gc = True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Generator[None]:
        early_config.known_args_namespace.cov_source = []  # coverage starts this early
        return (yield)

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

        for name, measure in [("__call__", self._plain), ("pedantic", self._pedantic)]:
            setattr(BenchmarkFixture, name, recording(measure))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        everything = self._benchmarks(items)
        yield
        # Projects often deselect all their benchmarks, to keep them out of the default run.
        found = self._benchmarks(items) or everything
        wanted = self.channel.ask(event="collected", names=list(found), problem=self.problem)
        items[:] = [found[name] for name in wanted]

    def _benchmarks(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        """By a name that does not depend on where pytest takes its root to be."""
        tree = self.origins.tree
        return {
            f"{item.path.relative_to(tree).as_posix()}::{item.nodeid.partition('::')[2]}": item
            for item in items
            if "benchmark" in getattr(item, "fixturenames", ())
        }

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problem = f"{report.nodeid}: {_cause(report)}"

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        marker = item.get_closest_marker("benchmark")
        usual = item.config.getoption("benchmark_disable_gc")
        self.keep_gc = not (marker.kwargs if marker else {}).get("disable_gc", usual)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed and not self.problem:
            self.problem = f"{report.outcome}: {_cause(report)}"

    def pytest_runtest_logfinish(self) -> None:
        self.channel.ask(event="finished", problem=self.problem)
        self.problem = ""

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self.channel.send(event="proof", **self.origins.proof())

    def _plain(self, times: list[float], function: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = function(*args, **kwargs)  # may compile
        calls = self.channel.ask(event="ready", rounds=None)
        while calls:
            result, seconds = self._timed(function, args, kwargs, calls)
            times.append(sum(seconds))
            calls = self.channel.ask(event="time", seconds=seconds)
        return result

    def _pedantic(
        self,
        times: list[float],
        target: Any,
        args: Any = (),
        kwargs: Any = None,
        setup: Any = None,
        teardown: Any = None,
        rounds: int = 1,
        warmup_rounds: int = 0,
        iterations: int = 1,
    ) -> Any:
        """The suite has said how often to call the target, and may depend on that."""

        def one_round() -> tuple[Any, list[float]]:
            positional, named = (setup and setup()) or (args, kwargs or {})
            measured = self._timed(target, positional, named, iterations)
            if teardown:
                teardown(*positional, **named)
            return measured

        for _ in range(warmup_rounds):
            one_round()
        result, count = None, self.channel.ask(event="ready", rounds=rounds)
        while count:
            turn = []
            for _ in range(count):
                result, seconds = one_round()
                turn.append(seconds)
            times += map(sum, turn)
            means = [sum(column) / count for column in zip(*turn, strict=True)]
            count = self.channel.ask(event="time", seconds=means)
        for _ in range(rounds - len(times)):
            result = one_round()[0]
        return result

    def _timed(self, function: Any, args: Any, kwargs: Any, calls: int) -> tuple[Any, list[float]]:
        paused = gc.isenabled() and not self.keep_gc
        if paused:
            gc.disable()
        try:
            return timed(function, args, kwargs, calls)
        finally:
            if paused:
                gc.enable()


def _cause(report: pytest.CollectReport | pytest.TestReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    lines = report.longreprtext.splitlines() or [""]
    return next((line[1:].strip() for line in lines if line.startswith("E ")), lines[-1])[:300]
