"""Runs the `time_*` benchmarks of a suite that is written for airspeed velocity (asv).

asv itself is not needed. Its rules are followed: an attribute is looked for on the function, its
class and its module in turn, and the `setup` of each is called, the module's first.
"""

import copy
import importlib
import inspect
import itertools
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from .session import Fault, Session, make_fault

FIXED_NUMBER_ROUNDS = 10
"""A benchmark that fixes its `number` of calls after each set-up gets this many rounds."""

_TIMING_NAME = re.compile(r"time_.|Time[A-Z_].")
_MAY_DEFINE_BENCHMARKS = re.compile(r"^\s*(def (time_|Time)|class )", re.M)


@dataclass(frozen=True)
class _Benchmark:
    """A function or a method, with one combination of its parameters."""

    module: ModuleType
    owner: type | None
    name: str
    parameters: tuple[Any, ...] = ()

    def scopes(self, instantiate: bool = False) -> list[Any]:
        """Return the function, then any class or a new instance of that, and then the module."""
        if self.owner is None:
            return [getattr(self.module, self.name), self.module]
        holder = self.owner() if instantiate else self.owner
        return [getattr(holder, self.name), holder, self.module]


def run(session: Session, suite: str) -> None:
    """Import the suite at this path, and run the benchmarks that the gate chooses."""
    benchmarks: dict[str, _Benchmark] = {}
    try:
        for module in _import_modules(Path(suite)):
            benchmarks.update(_find_benchmarks(module))
    except (Exception, SystemExit) as error:
        session.choose_benchmarks({}, session.fault_from(error))
        return
    places = {name: _place(session, benchmark) for name, benchmark in benchmarks.items()}
    caches: dict[Any, Any] = {}
    for name in session.choose_benchmarks(places):
        session.report_finished(_run_benchmark(session, benchmarks[name], caches))
    session.report_provenance()


def _import_modules(suite: Path) -> Iterator[ModuleType]:
    """Import the suite's modules as one package, so that they can import each other."""
    root = suite if suite.is_dir() else suite.parent
    while (root.parent / "__init__.py").exists():
        root = root.parent
    sys.path.insert(0, str(root.parent))
    files = sorted(suite.rglob("*.py")) if suite.is_dir() else [suite]
    for file in files:
        # The folder may also hold scripts, and tests that are pytest's to run.
        if _MAY_DEFINE_BENCHMARKS.search(file.read_text("utf-8", "replace")):
            parts = file.relative_to(root.parent).with_suffix("").parts
            if not any("." in part for part in parts):
                yield importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _find_benchmarks(module: ModuleType) -> Iterator[tuple[str, _Benchmark]]:
    """Yield a module's benchmarks, named as asv names them."""
    definitions = []
    for name, value in list(vars(module).items()):
        if name.startswith("_") or getattr(value, "__module__", None) != module.__name__:
            continue
        if inspect.isclass(value) and not inspect.isabstract(value):
            for method in dir(value):
                if _TIMING_NAME.match(method) and callable(getattr(value, method)):
                    definitions.append(([name, method], _Benchmark(module, value, method)))
        elif inspect.isfunction(value) and _TIMING_NAME.match(name):
            definitions.append(([name], _Benchmark(module, None, name)))
    for path, definition in definitions:
        stem = ".".join([*module.__name__.split(".")[1:], *path])
        for label, parameters in _parameter_sets(definition):
            name = f"{stem}({label})" if parameters else stem
            yield name, _Benchmark(module, definition.owner, definition.name, parameters)


def _parameter_sets(benchmark: _Benchmark) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """Yield each combination of a benchmark's `params`, after a label that is unique to it.

    A label leaves out the addresses of objects, which change from run to run.
    """
    axes = list(_attribute(benchmark.scopes(), "params") or [])
    if axes and not isinstance(axes[0], list | tuple):
        axes = [axes]
    labels: list[str] = []
    for parameters in itertools.product(*axes):
        text = re.sub(r" at 0x\w+", "", ", ".join(map(repr, parameters)))
        label = " ".join(text.split())
        labels.append(label)
        if labels.count(label) > 1:
            label += f" #{labels.count(label)}"
        yield label, parameters


def _attribute(scopes: list[Any], name: str) -> Any:
    """Return an attribute from the first scope that has it, or None."""
    return next((getattr(scope, name) for scope in scopes if hasattr(scope, name)), None)


def _hooks(scopes: list[Any], name: str) -> list[Any]:
    """Return each scope's hook of this name in any case, since asv also takes `setUp`."""
    return [getattr(scope, key) for scope in scopes for key in dir(scope) if key.lower() == name]


def _place(session: Session, benchmark: _Benchmark) -> str:
    """Return the file and line where a benchmark is written, if those are known."""
    code = getattr(inspect.unwrap(benchmark.scopes()[0]), "__code__", None)
    return session.format_place(code.co_filename, code.co_firstlineno) if code else ""


def _run_benchmark(session: Session, benchmark: _Benchmark, caches: dict[Any, Any]) -> Fault | None:
    """Set up and time one benchmark, and return its fault if it has one."""
    skipped = make_fault("skipped", "skipped")
    try:
        scopes = benchmark.scopes(instantiate=True)
        skip_params = _attribute(scopes, "skip_params") or []
        if _attribute(scopes, "skip_benchmark") or benchmark.parameters in skip_params:
            return skipped
        cached = _cached_arguments(session, _attribute(scopes, "setup_cache"), caches)
        arguments = (*cached, *benchmark.parameters)
        try:
            _call_all(_hooks(scopes[::-1], "setup"), arguments)
        except NotImplementedError:
            return skipped
        _time_benchmark(session, scopes, arguments)
    except (Exception, SystemExit) as error:
        if type(error).__name__ == "SkipNotImplemented":
            return skipped
        return session.fault_from(error)
    return None


def _cached_arguments(session: Session, setup_cache: Any, caches: dict[Any, Any]) -> list[Any]:
    """Return the first argument if `setup_cache` gives one, and move to the folder of its files."""
    key = getattr(setup_cache, "__func__", setup_cache)
    folder = session.tree.with_name("tmp") / f"{os.getpid()}-{id(key)}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if key not in caches:
        caches[key] = setup_cache and setup_cache()
    return [] if caches[key] is None else [copy.deepcopy(caches[key])]


def _time_benchmark(session: Session, scopes: list[Any], arguments: tuple[Any, ...]) -> None:
    """Time a benchmark that has been set up once, and tear it down."""
    function = partial(scopes[0], *arguments)
    number = _attribute(scopes, "number")
    setup = partial(_call_all, _hooks(scopes[::-1], "setup"), arguments)
    teardown = partial(_call_all, _hooks(scopes, "teardown"), arguments)
    session.keep_gc = False  # asv times with timeit, which turns the collector off.
    if number:
        function()  # This call is not timed, since it may compile.
        teardown()
        session.time_rounds(
            [],
            function,
            setup=setup,
            teardown=teardown,
            rounds=FIXED_NUMBER_ROUNDS,
            iterations=number,
        )
    else:
        session.time_calls([], function)
        teardown()


def _call_all(functions: list[Any], arguments: tuple[Any, ...]) -> None:
    for function in functions:
        function(*arguments)
