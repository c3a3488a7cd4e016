"""Finding a solver's interpolant in what it returns, and reading values from it."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.runner import Rows
from testbench.usercode.steppers.results import SolverOutput
from testbench.usercode.steppers.roles import roles_for

_NAMED_LIKE_ONE = re.compile(r"sol(ution)?|(\w*_)?(dense|interp|spline|contin)\w*", re.IGNORECASE)
STEP_FRACTIONS = np.array([0.2, 0.45, 0.7, 1])
"""Where a step is sampled: unevenly, as an interpolant's error may vanish in the middle."""
OUTPUT_INTERVALS = 101
"""A prime, so that the output times fall at every fraction of a step."""
Readings = dict[str, Rows]
"""An interpolant's values, for each thing that its argument may be taken to be."""


def switches_among(parameters: Iterable[str]) -> list[str]:
    """Return the parameters that ask a solver for its interpolant, as `dense_output` does."""
    return [name for name in parameters if re.fullmatch(r"(return_|with_)?dense(_?output)?", name)]


def output_times_among(parameters: Iterable[str]) -> str | None:
    """Return a parameter that asks for the solution at given times, as `t_eval` does."""
    return next((name for name in sorted(parameters) if roles_for(name)[:1] == ("times",)), None)


def may_omit_ends(name: str) -> bool:
    """Whether a parameter's name says that its times are for output, and are not the steps."""
    return bool(re.search("eval|out|sample", name, re.IGNORECASE))


def output_times(start: float, end: float, step: float) -> Floats:
    """Return times all over the span, and two more inside even a short last step."""
    return np.union1d(
        np.linspace(start, end, OUTPUT_INTERVALS + 1), end - step * np.array([0.1, 0.2])
    )


def sampled_over_run(returned: SolverOutput, start: float, times: Floats, size: int) -> Readings:
    """Return values from the first interpolant in the result of a whole run."""
    times = np.append(times[::2], times[1::2])  # a caller need not ask in the order of time
    return _sampled(returned, times, {"time": times, "elapsed": times - start}, size)


def sampled_over_step(returned: SolverOutput, start: float, end: float, size: int) -> Readings:
    """Return values from the first interpolant in the result of one step."""
    times = start + STEP_FRACTIONS * (end - start)
    arguments = {"time": times, "elapsed": times - start, "fraction": STEP_FRACTIONS}
    return _sampled(returned, times, arguments, size)


def _sampled(
    returned: SolverOutput, times: Floats, arguments: dict[str, Floats], size: int
) -> Readings:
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
    """Return the readings that every step allows, each over the whole run."""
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


def _callables(returned: SolverOutput) -> Iterator[Callable[[float], Any]]:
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
