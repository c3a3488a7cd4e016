"""Runs the source of the compiled steppers as plain Python, for work too short to compile for.

The interpreted steppers do the same arithmetic in the same memory as the compiled ones. So both
give the same numbers, and a run can pass from one to the other at any pause.
"""

import ctypes
import math
import sys
from collections.abc import Callable
from functools import cache
from statistics import median
from time import perf_counter
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode import compiled
from testbench.solvers.ode.binding import Binding, Function
from testbench.solvers.ode.compiled.events import search_step
from testbench.solvers.ode.compiled.state import FUNCTIONS, RUN, Ending, Events, Record, Workspace

_C_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_double, *[ctypes.POINTER(ctypes.c_double)] * 3)
_first_number: Callable[[Any], ctypes.c_double] = ctypes.c_double.from_buffer
_IEEE_MATH = SimpleNamespace(**vars(math) | {"sqrt": np.sqrt})
"""Like compiled code, NumPy's numbers give an infinity or a NaN where Python's would raise."""


class Interpreter:
    """One run's workspace, in the form in which the interpreted steppers read it."""

    def __init__(self, work: Workspace, events: Events, binding: Binding) -> None:
        self._durations: list[list[float]] = []
        """For each of the case's functions, the seconds that its latest calls took."""
        self._binding = binding
        self.rhs = binding.python_rhs or self._at_address(work.run["functions"]["rhs"])
        """The case's right-hand side, without a clock round it."""
        memory = work.run.base.view(np.uint8)
        run = SimpleNamespace()
        for name, (dtype, offset, *_) in (RUN.fields or {}).items():
            setattr(run, name, _record_view(dtype, memory[offset:]))
        run.functions = SimpleNamespace()
        for name in FUNCTIONS.names or ():
            address = work.run["functions"][name]
            setattr(run.functions, name, self._timed(self._at_address(address)) if address else 0)
        run.functions.rhs = self._timed(self.rhs)
        run.functions.search = as_python(search_step)
        self.work = work._replace(run=run)
        self.events = events._replace(
            records=_record_views(events.records), assignments=_record_views(events.assignments)
        )
        for view, address in zip(self.events.records, events.records["function"], strict=True):
            view.function = self._timed(self._at_address(address))

    def _at_address(self, address: int) -> Function:
        if python_function := self._binding.python_function(int(address)):
            return python_function
        function, p = _C_FUNCTION(int(address)), _first_number(self._binding.p)
        return lambda t, y, out: function(t, _first_number(y), p, _first_number(out))

    def _timed(self, function: Function) -> Function:
        durations: list[float] = []
        self._durations.append(durations)

        def timed(t: float, y: Floats, out: Floats) -> None:
            started = perf_counter()
            function(t, y, out)
            durations.append(perf_counter() - started)

        return timed

    def call(self, function: Any, *arguments: object) -> float:
        """Interpret `function(work, *arguments)`, and return the seconds spent in the case."""
        with np.errstate(all="ignore"):
            as_python(function)(self.work, *arguments)
        return self.take_seconds()

    def take_seconds(self) -> float:
        """Return the time spent in the case's functions since this was last asked.

        Every call counts as its function's median, since a busy machine interrupts a few of them.
        """
        seconds = sum(len(each) * median(each) for each in self._durations if each)
        for each in self._durations:
            each.clear()
        return seconds


def as_python(function: Any) -> Callable[..., Any]:
    """Return a compiled function as plain Python, which calls the others as plain Python too."""
    source = function.py_func
    return getattr(_as_python_module(source.__module__), source.__name__)


@cache
def _as_python_module(name: str) -> SimpleNamespace:
    """Return a copy of a compiled module's names, with each compiled function as plain Python."""
    module = SimpleNamespace(**vars(sys.modules[name]))
    names = vars(module)
    for key, value in names.items():
        source = getattr(value, "py_func", None)
        if key in _REPLACEMENTS:
            names[key] = _REPLACEMENTS[key]
        elif source and source.__module__ == name:
            names[key] = FunctionType(source.__code__, names)
        elif source:
            names[key] = as_python(value)
        elif isinstance(value, ModuleType) and value.__package__ == compiled.__name__:
            names[key] = _as_python_module(value.__name__)
    return module


def _copy(source: Floats, target: Floats) -> None:
    target[: len(source)] = source


def _all_finite(values: Floats) -> bool:
    return all(map(math.isfinite, values.tolist()))


def _combine(
    base: Floats, h: float, weights: Floats, rows: Floats, count: int, out: Floats
) -> None:
    """Do `primitives.combine`, in the same order, on Python's numbers, which are quicker."""
    h, factors = float(h), weights.tolist()
    for i, column in enumerate(rows[:count].T.tolist()):
        total = 0.0
        for j, value in enumerate(column):
            total += h * factors[j] * value
        out[i] = base[i] + total


_REPLACEMENTS = {
    # These have no source, and the interpreter holds a function where they take its address.
    "call": lambda function, t, y, p, out: function(t, y, out),
    "call_at_address": lambda function, work, events: function(work, events),
    "math": _IEEE_MATH,
    # These only save time, about half of it.
    "Ending": SimpleNamespace(**{ending.name: ending.value for ending in Ending}),
    "copy": _copy,
    "all_finite": _all_finite,
    "combine": _combine,
}


def _record_views(records: np.ndarray) -> list[Record]:
    memory, size = records.view(np.uint8), records.itemsize
    return [_record_view(records.dtype, memory[k * size :]) for k in range(len(records))]


def _record_view(dtype: np.dtype, memory: np.ndarray) -> Record:
    """Return the record at the start of `memory`, with its fields as attributes.

    NumPy's own `record` has such attributes, but takes some twenty times as long over each.
    """
    view = _view_class(dtype).from_buffer(memory)
    view.floats = memory[: dtype.itemsize].view(float)
    return view


@cache
def _view_class(dtype: np.dtype) -> Any:
    """Return a ctypes structure whose real fields are read as NumPy's numbers."""

    def real_field(index: int) -> property:
        def store(view: Record, value: float) -> None:
            view.floats[index] = value

        return property(lambda view: view.floats[index], store)

    attributes: dict[str, object] = {"function": None}  # which holds a function, not its address
    for name, (kind, offset, *_) in (dtype.fields or {}).items():
        if kind == np.float64:
            attributes[name] = real_field(offset // kind.itemsize)
    return type("RecordView", (np.ctypeslib.as_ctypes_type(dtype),), attributes)
