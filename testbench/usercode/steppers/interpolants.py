"""Finding a solver's interpolant in what it returns, and reading values from it."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.runner import Rows
from testbench.usercode.steppers.results import Returned
from testbench.usercode.steppers.roles import roles_for

_NAMED_LIKE_ONE = re.compile(r"sol(ution)?|(\w*_)?(dense|interp|spline|contin)\w*", re.IGNORECASE)
FRACTIONS = np.array([0.2, 0.45, 0.7, 1])
"""Of a step. Uneven, since an interpolant's error may vanish in the middle."""
OUTPUT_TIMES = 101
"""A prime, so that they fall at every fraction of a step."""
Readings = dict[str, Rows]
"""By what the interpolant's argument is taken to be."""


def switches_among(parameters: Iterable[str]) -> list[str]:
    """Those that ask a solver for its interpolant, as `solve_ivp`'s `dense_output` does."""
    return [name for name in parameters if re.fullmatch(r"(return_|with_)?dense(_?output)?", name)]


def output_times_among(parameters: Iterable[str]) -> str | None:
    """One that asks for the solution at given times, as `solve_ivp`'s `t_eval` does."""
    return next((name for name in sorted(parameters) if roles_for(name)[:1] == ("times",)), None)


def output_times(start: float, end: float) -> Floats:
    return np.linspace(start, end, OUTPUT_TIMES + 1)


def sampled(returned: Returned, start: float, end: float, size: int, whole_run: bool) -> Readings:
    """Values from the first interpolant in the result of a step, or of a whole run."""
    times = output_times(start, end) if whole_run else start + FRACTIONS * (end - start)
    arguments = {"time": times, "elapsed": times - start}
    if not whole_run:
        arguments["fraction"] = FRACTIONS
    for candidate in _callables(returned):
        readings = {}
        for meaning, values in arguments.items():
            with suppress(Exception):  # then it is no interpolant, or takes another argument
                rows = [np.array(candidate(x), float).reshape(size) for x in values.tolist()]
                readings[meaning] = times, np.array(rows)
        if readings:
            return readings
    return {}


def joined(steps: Iterable[Readings]) -> list[Rows]:
    """The readings that every step allows, each over the whole run."""
    found = []
    for step in steps:
        if not step:
            return []
        found.append(step)
    return [
        (np.hstack([x[meaning][0] for x in found]), np.vstack([x[meaning][1] for x in found]))
        for meaning in found[0]
        if all(meaning in step for step in found)
    ]


def _callables(returned: Returned) -> Iterator[Callable[[float], Any]]:
    value = returned.value
    candidates = [value, *returned.parts("items").values()]
    for holder in (value, returned.owner):
        is_mapping = isinstance(holder, Mapping)
        for name in holder if is_mapping else dir(holder):
            if _NAMED_LIKE_ONE.fullmatch(str(name)):
                with suppress(Exception):
                    candidates.append(holder[name] if is_mapping else getattr(holder, name))
    return map(_interpolant_from, filter(callable, candidates))


def _interpolant_from(candidate: Any) -> Any:
    """A callable that takes no argument may make the interpolant, as `dense_output()` does."""
    with suppress(Exception):
        return candidate if inspect.signature(candidate).parameters else candidate()
    return candidate
