"""The `time_*` benchmarks of a suite that is written for airspeed velocity (asv).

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

from .session import Problem, Session

_TIMED = re.compile(r"time_.|Time[A-Z_].")
ROUNDS = 10
"""For a benchmark that fixes its `number` of calls after each set-up."""


@dataclass(frozen=True)
class _Benchmark:
    module: ModuleType
    owner: type | None
    name: str
    parameters: tuple[Any, ...] = ()

    def sources(self, made: bool = False) -> list[Any]:
        """The function, its class or a new instance of that, and its module."""
        holder = self.owner() if self.owner and made else self.owner
        return [
            getattr(holder or self.module, self.name),
            *[holder] * bool(self.owner),
            self.module,
        ]


def run(session: Session, suite: str) -> None:
    try:
        found = {name: each for x in _modules(Path(suite)) for name, each in _benchmarks(x)}
    except (Exception, SystemExit) as error:
        session.choose({}, session.problem_of(error))
        return
    places = {name: _place(session, each) for name, each in found.items()}
    caches: dict[Any, Any] = {}
    for name in session.choose(places):
        session.finished(_problem(session, found[name], caches))
    session.prove()


def _modules(suite: Path) -> Iterator[ModuleType]:
    """The suite is one package, so that its modules can import each other."""
    root = suite if suite.is_dir() else suite.parent
    while (root.parent / "__init__.py").exists():
        root = root.parent
    sys.path.insert(0, str(root.parent))
    for file in sorted(suite.rglob("*.py")) if suite.is_dir() else [suite]:
        # The folder may also hold scripts, and tests that are pytest's to run.
        if re.search(r"^\s*(def (time_|Time)|class )", file.read_text("utf-8", "replace"), re.M):
            parts = file.relative_to(root.parent).with_suffix("").parts
            if not any("." in part for part in parts):
                yield importlib.import_module(".".join(parts).removesuffix(".__init__"))


def _benchmarks(module: ModuleType) -> Iterator[tuple[str, _Benchmark]]:
    """Named as asv names them, without the addresses, which change from run to run."""
    found = []
    for name, value in list(vars(module).items()):
        if name.startswith("_") or getattr(value, "__module__", None) != module.__name__:
            continue
        if inspect.isclass(value) and not inspect.isabstract(value):
            methods = (x for x in dir(value) if _TIMED.match(x) and callable(getattr(value, x)))
            found += [([name, x], _Benchmark(module, value, x)) for x in methods]
        elif inspect.isfunction(value) and _TIMED.match(name):
            found.append(([name], _Benchmark(module, None, name)))
    for path, each in found:
        stem = ".".join([*module.__name__.split(".")[1:], *path])
        axes = list(_attribute(each.sources(), "params") or [])
        axes = axes if not axes or isinstance(axes[0], list | tuple) else [axes]
        labels: list[str] = []
        for values in itertools.product(*axes):
            label = " ".join(re.sub(r" at 0x\w+", "", ", ".join(map(repr, values))).split())
            labels.append(label)
            label += f" #{labels.count(label)}" * (labels.count(label) > 1)
            yield (
                stem + f"({label})" * bool(values),
                _Benchmark(module, each.owner, each.name, values),
            )


def _attribute(sources: list[Any], name: str) -> Any:
    return next((getattr(each, name) for each in sources if hasattr(each, name)), None)


def _hooks(sources: list[Any], name: str) -> list[Any]:
    """asv also takes `setUp` and `tearDown`."""
    return [getattr(each, key) for each in sources for key in dir(each) if key.lower() == name]


def _place(session: Session, benchmark: _Benchmark) -> str:
    code = getattr(inspect.unwrap(benchmark.sources()[0]), "__code__", None)
    return session.place(code.co_filename, code.co_firstlineno) if code else ""


def _problem(session: Session, benchmark: _Benchmark, caches: dict[Any, Any]) -> Problem | None:
    skipped = {"kind": "skipped", "words": "was skipped"}
    try:
        sources, values = benchmark.sources(made=True), benchmark.parameters
        unwanted = _attribute(sources, "skip_params") or []
        if _attribute(sources, "skip_benchmark") or values in unwanted:
            return skipped
        values = (*_cached(session, _attribute(sources, "setup_cache"), caches), *values)
        try:
            _call_all(_hooks(sources[::-1], "setup"), values)
        except NotImplementedError:
            return skipped
        _time(session, sources, values)
    except (Exception, SystemExit) as error:
        return (
            skipped if type(error).__name__ == "SkipNotImplemented" else session.problem_of(error)
        )
    return None


def _cached(session: Session, setup_cache: Any, caches: dict[Any, Any]) -> list[Any]:
    """The first argument, if `setup_cache` gives one. Its files are in the current folder."""
    key = getattr(setup_cache, "__func__", setup_cache)
    folder = session.tree.with_name("tmp") / f"{os.getpid()}-{id(key)}"
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    if key not in caches:
        caches[key] = setup_cache and setup_cache()
    return [] if caches[key] is None else [copy.deepcopy(caches[key])]


def _time(session: Session, sources: list[Any], values: tuple[Any, ...]) -> None:
    """It has been set up once."""
    function, number = partial(sources[0], *values), _attribute(sources, "number")
    setup = partial(_call_all, _hooks(sources[::-1], "setup"), values)
    teardown = partial(_call_all, _hooks(sources, "teardown"), values)
    session.keep_gc = False  # as in timeit, which asv times with
    if number:
        function()  # may compile
        teardown()
        session.pedantic(
            [], function, setup=setup, teardown=teardown, rounds=ROUNDS, iterations=number
        )
    else:
        session.plain([], function)
        teardown()


def _call_all(functions: list[Any], values: tuple[Any, ...]) -> None:
    for function in functions:
        function(*values)
