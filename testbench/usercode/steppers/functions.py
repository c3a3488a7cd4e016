"""The f and the derivatives that a solver is given, which take their arguments in its own order."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.ode.user_code import Rhs
from testbench.usercode.steppers.derivatives import jacobian_of, parts_of, time_derivative_of
from testbench.usercode.steppers.form import Container, Form, RhsArgument
from testbench.usercode.steppers.roles import PART_JACOBIAN_ROLES, RHS_ROLES

PLAIN_RHS_ARGUMENTS: list[RhsArgument] = [(0, "t"), (1, "y")]
"""These are the arguments of `f(t, y)`."""


def to_container(values: Floats, container: Container | None) -> Any:
    """Return a copy of the values as the type that a solver takes."""
    if container == "float":
        return values[0].item()
    return values.tolist() if container == "list" else values.copy()


def right_hand_sides(f: Rhs, form: Form, y: Floats, size: float = 1) -> dict[str, Rhs]:
    """Return f, or its two parts, by role. `size` is that of a usual state."""
    if form.parts:
        return dict(zip(("f", "f2"), parts_of(f, len(y), size), strict=True))
    return {role: f for role in RHS_ROLES if form.has(role)}


def adapt_rhs(
    f: Rhs, form: Form, t: float, y: Floats, offset: float, role: str = "f"
) -> Callable[..., Any]:
    """Return f as a solver of this form calls it, for a call of the solver that starts at t and y.

    The solver's own clock is behind by `offset`. If it passes no time or no velocity, those of the
    start are used.
    """
    arguments = form.arguments_of(role) or form.rhs_arguments or ()
    key_of = {meaning: key for key, meaning in arguments}
    container = form.container
    half = len(y) // 2
    sign = -1 if form.has("gradient") else 1

    def general_rhs(*positional: Any, **keywords: Any) -> Any:
        passed = {
            meaning: keywords[key] if isinstance(key, str) else positional[key]
            for meaning, key in key_of.items()
        }
        time = passed["t"] + offset if "t" in passed else t
        state = passed["y"] if "y" in passed else passed["x"]
        if form.mechanical:
            slope = sign * f(time, np.append(state, passed.get("v", y[half:])))[half:]
        else:
            slope = f(time, np.ravel(state))
        if "out" in passed:
            passed["out"][:] = slope
        if container != "array":
            return to_container(slope, container)
        # A solver may keep its state as a column.
        return slope.reshape(state.shape) if getattr(state, "ndim", 1) > 1 else slope

    def plain_rhs(time: float, state: Any, *_: Any, **__: Any) -> Any:
        """Skip the lookups of the general form, since most solvers call f(t, y) on a vector."""
        return f(time, state) if np.ndim(state) == 1 else general_rhs(time, state)

    if arguments == PLAIN_RHS_ARGUMENTS and container == "array" and not offset:
        return plain_rhs
    return general_rhs


def adapt_derivatives(
    f: Rhs, form: Form, t: float, y: Floats, h: float, offset: float, size: float = 1
) -> dict[str, Callable[..., Any]]:
    """Return the derivatives of f that a solver of this form takes, by role."""
    differentiated = {"jac": f}
    if form.parts:
        differentiated |= zip(PART_JACOBIAN_ROLES, parts_of(f, len(y), size), strict=True)
    plain = {role: jacobian_of(of, size) for role, of in differentiated.items() if form.has(role)}
    if form.has("dfdt"):
        plain["dfdt"] = time_derivative_of(f, h)
    return {role: _adapt_derivative(each, form, t, offset) for role, each in plain.items()}


def _adapt_derivative(derivative: Rhs, form: Form, t: float, offset: float) -> Callable[..., Any]:
    """Return a function that takes the state, and perhaps the time before or after that."""

    def function(*passed: Any) -> Any:
        numbers = [value for value in passed[:2] if np.ndim(value) == 0] if len(passed) > 1 else []
        if numbers:
            own_time = numbers[0]
            # If both are plain numbers, they come in the order in which f takes them.
            if len(numbers) == 2 and (1, "t") in (form.rhs_arguments or ()):
                own_time = numbers[1]
            time = own_time + offset
            state = next((value for value in passed if value is not own_time), passed[0])
        else:
            time, state = t, passed[0]
        values = derivative(time, np.ravel(state).astype(float))
        if form.container == "float":
            return values.item(0)
        is_column = values.ndim == 1 and getattr(state, "ndim", 1) > 1
        return values.reshape(state.shape) if is_column else values

    return function


def classify_rhs_arguments(
    passed: Mapping[int | str, Any], form: Form, t: float, y: Floats, constants: Sequence[Any]
) -> list[RhsArgument]:
    """Return the meaning of each argument in a solver's first call of f.

    Each is known by what it is nearest to, since the probe's time and states lie far apart.
    """
    numeric = {}
    for key, value in passed.items():
        with suppress(TypeError, ValueError):
            if value is not None and not any(value is constant for constant in constants):
                numeric[key] = np.array(value, float)
    half = len(y) // 2
    parts = {"x": y[:half], "v": y[half:]} if form.mechanical else {"y": y}
    meanings: dict[int | str, str] = {}
    for meaning, part in parts.items():
        distances = {
            key: np.abs(value.ravel() - part).max()
            for key, value in numeric.items()
            if key not in meanings and value.size == part.size
        }
        nearest = min(distances, key=distances.__getitem__, default=None)
        if meaning != "v":
            if nearest is None:
                raise TypeError("f was not given the state")
            meanings[nearest] = meaning
        elif nearest is not None and distances[nearest] < abs(part[0] - t) / 2:
            meanings[nearest] = meaning  # a force need not be given the velocity
    others = {key: value for key, value in numeric.items() if key not in meanings}
    if scalars := [key for key, value in others.items() if value.ndim == 0]:
        meanings[min(scalars, key=lambda key: abs(others[key] - t))] = "t"
    slope_size = len(y) // len(parts)
    if arrays := [key for key, value in others.items() if value.ndim and value.size == slope_size]:
        meanings[arrays[0]] = "out"
    return [(key, meanings[key]) for key in passed if key in meanings]
