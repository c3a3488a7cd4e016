"""The f that a solver is given, which takes its arguments in that solver's own order."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode.user_code import Rhs
from testbench.usercode.steppers.form import Argument, Form

PLAIN = [(0, "t"), (1, "y")]
DIFFERENCE = 1e-6
"""For a Jacobian by central differences."""


def packed(values: Floats, container: str) -> Any:
    if container == "float":
        return values[0].item()
    return values.tolist() if container == "list" else values.copy()


def adapted(f: Rhs, form: Form, t: float, y: Floats, offset: float) -> Callable[..., Any]:
    """For a call that starts at `t` and `y`. The solver's own clock is behind by `offset`."""
    places, container = {kind: place for place, kind in form.arguments or ()}, form.container
    half, sign = len(y) // 2, -1 if form.has("gradient") else 1

    def function(*ordered: Any, **named: Any) -> Any:
        given = {kind: named[x] if isinstance(x, str) else ordered[x] for kind, x in places.items()}
        time = given["t"] + offset if "t" in given else t
        state = given["y"] if "y" in given else given["x"]
        if form.mechanical:
            slope = sign * f(time, np.append(state, given.get("v", y[half:])))[half:]
        else:
            slope = f(time, np.ravel(state))
        if "out" in given:
            given["out"][:] = slope
        return _like(state, slope) if container == "array" else packed(slope, container)

    if form.arguments == PLAIN and container == "array" and not offset:
        return lambda time, state, *_, **__: (
            f(time, state) if np.ndim(state) == 1 else function(time, state)
        )
    return function


def _like(state: Any, slope: Floats) -> Floats:
    """A solver may keep its state as a column."""
    return slope.reshape(state.shape) if getattr(state, "ndim", 1) > 1 else slope


def jacobian(f: Rhs, form: Form, t: float, offset: float, size: float = 1) -> Callable[..., Any]:
    """It takes the state, and perhaps the time before or after that. `size` is a usual state's."""

    def columns(time: float, state: Floats) -> Floats:
        moves = np.diag(DIFFERENCE * np.maximum(size, np.abs(state)))
        return np.array(
            [(f(time, state + x) - f(time, state - x)) / (2 * x.max()) for x in moves]
        ).T

    def function(*given: Any) -> Any:
        times = [x for x in given[:2] if np.ndim(x) == 0] if given[1:] else []
        if len(times) == 2:  # plain numbers, in the order that f takes them
            times = [given[(1, "t") in (form.arguments or ())]]
        state = next((x for x in given if not times or x is not times[0]), given[0])
        matrix = columns(times[0] + offset if times else t, np.ravel(state).astype(float))
        return float(matrix[0, 0]) if form.container == "float" else matrix

    return function


def classified(
    passed: Mapping[int | str, Any], form: Form, t: float, y: Floats, constants: Sequence[Any]
) -> list[Argument]:
    """What a solver's first call of f means. The probe's time and states lie far apart."""
    numbers = {}
    for place, value in passed.items():
        with suppress(TypeError, ValueError):
            if value is not None and not any(value is x for x in constants):
                numbers[place] = np.array(value, float)
    half = len(y) // 2
    wanted = {"x": y[:half], "v": y[half:]} if form.mechanical else {"y": y}
    found: dict[int | str, str] = {}
    for kind, value in wanted.items():
        fitting = [x for x in numbers if x not in found and numbers[x].size == value.size]
        gaps = {x: np.abs(numbers[x].ravel() - value).max() for x in fitting}
        nearest = min(gaps, key=gaps.__getitem__, default=None)
        if nearest is not None and (kind != "v" or gaps[nearest] < abs(value[0] - t) / 2):
            found[nearest] = kind
        elif kind != "v":
            raise TypeError("f was not given the state")
    rest = [x for x in numbers if x not in found]
    if times := [x for x in rest if numbers[x].ndim == 0]:
        found[min(times, key=lambda x: abs(numbers[x] - t))] = "t"
    outs = [x for x in rest if numbers[x].ndim and numbers[x].size == len(y) // len(wanted)]
    found |= dict.fromkeys(outs[:1], "out")
    return [(place, found[place]) for place in passed if place in found]
