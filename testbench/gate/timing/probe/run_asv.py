"""Runs the `time_*` and `peakmem_*` benchmarks of a suite for airspeed velocity (asv).

asv itself is not needed. The rules of its runner, asv_runner 0.3, are followed: an attribute is
looked for on the function, its class and its module in turn, and the `setup` of each is called
before every timed call, the module's first.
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

from . import peaks
from .session import Fault, Session, make_fault

FIXED_NUMBER_ROUNDS = 10
"""A benchmark that has no set-up and fixes its `number` of calls gets this many rounds."""

_MEMORY_NAME = re.compile(r"peakmem_.|PeakMem[A-Z_].")
_BENCHMARK_NAME = re.compile(rf"time_.|Time[A-Z_].|{_MEMORY_NAME.pattern}")
_MAY_DEFINE_BENCHMARKS = re.compile(r"^\s*(def (time_|Time|peakmem_|PeakMem)|class )", re.M)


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
    memory_only = [name for name, found in benchmarks.items() if _MEMORY_NAME.match(found.name)]
    for name in session.choose_benchmarks(places, memory_only=memory_only):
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
                if _BENCHMARK_NAME.match(method) and callable(getattr(value, method)):
                    definitions.append(([name, method], _Benchmark(module, value, method)))
        elif inspect.isfunction(value) and _BENCHMARK_NAME.match(name):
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
    params = _attribute(benchmark.scopes(), "params")
    axes = [] if params is None else list(params)  # An array has no truth value.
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
    values = (getattr(scope, name, None) for scope in scopes)
    return next((value for value in values if value is not None), None)


def _hooks(scopes: list[Any], name: str) -> list[Any]:
    """Return each scope's hook of this name in any case, since asv also takes `setUp`."""
    hooks = [getattr(scope, key) for scope in scopes for key in dir(scope) if key.lower() == name]
    return list(filter(callable, hooks))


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
        cached = _cached_arguments(session, scopes, caches)
        arguments = (*cached, *benchmark.parameters)
        is_peak = _MEMORY_NAME.match(benchmark.name)
        if is_peak and _attribute(scopes, "setup_cache"):
            peaks.restart_peak()  # asv runs that in another process.
        try:
            _call_all(_hooks(scopes[::-1], "setup"), arguments)
        except NotImplementedError:
            return skipped
        if is_peak:
            scopes[0](*arguments)
            session.peak_bytes = peaks.own_peak()
        else:
            _time_benchmark(session, scopes, arguments)
        _call_all(_hooks(scopes, "teardown"), arguments)
    except (Exception, SystemExit) as error:
        if type(error).__name__ == "SkipNotImplemented":
            return skipped
        return session.fault_from(error)
    return None


def _cached_arguments(session: Session, scopes: list[Any], caches: dict[Any, Any]) -> list[Any]:
    """Return the first argument if `setup_cache` gives one, and move to the folder of its files."""
    setup_cache = _attribute(scopes, "setup_cache")
    key = getattr(setup_cache, "__func__", setup_cache)
    folder = session.tree.with_name("tmp") / f"{os.getpid()}-{id(key)}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if key not in caches:
        if setup_cache:
            _call_all(list(filter(_needs_no_arguments, _hooks(scopes[::-1], "setup"))), ())
        caches[key] = setup_cache and setup_cache()
    return [] if caches[key] is None else [copy.deepcopy(caches[key])]


def _needs_no_arguments(setup: Any) -> bool:
    """Return whether a set-up is a plain function that asv would call before `setup_cache`."""
    try:
        inspect.signature(setup).bind()
    except TypeError:
        return False
    return not inspect.ismethod(setup)


def _time_benchmark(session: Session, scopes: list[Any], arguments: tuple[Any, ...]) -> None:
    """Time a benchmark that has been set up once."""
    function = partial(scopes[0], *arguments)
    session.keep_gc = False  # asv times with timeit, which turns the collector off.
    if setups := _hooks(scopes[::-1], "setup"):
        hooks = [*_hooks(scopes, "teardown"), *setups]
        session.time_prepared_calls(function, partial(_call_all, hooks, arguments))
    elif number := _attribute(scopes, "number"):
        function()  # This call is not timed, since it may compile.
        session.time_rounds([], function, rounds=FIXED_NUMBER_ROUNDS, iterations=int(number))
    else:
        session.time_calls([], function)


def _call_all(functions: list[Any], arguments: tuple[Any, ...]) -> None:
    for function in functions:
        function(*arguments)
