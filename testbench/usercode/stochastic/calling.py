"""Calls a user's stochastic solver, with every array in the shape that it expects.

Here arrays have their paths last. A `Layout` turns them into what the solver sees, and back.
"""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sde.paths import Paths
from testbench.solvers.sde.solver import Solved

Noise = Literal["general", "diagonal", "one", "one-in-array", "scalar"]
"""The noise that a solver is written for. With "scalar" the state is a plain number too."""
Batching = Literal["single", "last", "first", "columns", "stacked"]
"""Where the paths are: one in each call, on the last or first axis, on the first axis of column
vectors, or side by side as one large system."""
Entries = Callable[[Any, Sequence[Any]], Sequence[Any]]
"""Given t and a row for each state, this returns the entries of an array in C order."""
OnePath = Callable[[float, Any], Floats]
"""This returns the same entries for one state."""


@dataclass(frozen=True)
class Equation:
    """A stochastic equation, in the shapes of one kind of noise."""

    functions: Mapping[str, Entries]
    """The drift "f", the diffusion "g" and its derivative "dg"."""
    start: float
    initial: Floats
    noise_of_state: Sequence[int] = ()
    """For a solver of diagonal noise, the noise that each state is given."""
    one_path: Mapping[str, OnePath] = field(default_factory=dict)
    """Faster forms of the functions, if there are any."""
    uneven_times: Floats | None = None
    """If given, the times since the start, in place of the paths' equal steps."""


def namespace_of(array: Any) -> Any:
    """Return NumPy, or the library of an array that can't be converted, as JAX's are not."""
    is_other = not isinstance(array, np.ndarray | np.generic | float)
    return array.__array_namespace__() if is_other and hasattr(array, "__array_namespace__") else np


@dataclass(frozen=True)
class Layout:
    """How the arrays of `count` paths are shown to a solver."""

    noise: Noise
    batching: Batching
    states: int
    count: int

    def vector(self, array: Any) -> Any:
        """Return an array whose last two axes are rows and paths, as the solver sees it."""
        if self.noise == "scalar":
            return array[..., 0, 0] if self.batching == "single" else array[..., 0, :]
        if self.batching == "single":
            return array[..., 0]
        if self.batching == "stacked":
            return array.reshape(*array.shape[:-2], -1)
        if self.batching == "last":
            return array
        turned = array.swapaxes(-1, -2)
        return turned[..., None] if self.batching == "columns" else turned

    def tensor(self, array: Any, rank: int) -> Any:
        """Return an array that ends in `rank` axes and the paths, as the solver sees it."""
        xp = namespace_of(array)
        if self.batching == "single":
            return array[..., 0]
        if self.batching == "last":
            return array
        if self.batching != "stacked":
            return xp.moveaxis(array, -1, -1 - rank)
        if array.ndim != 3:
            raise ValueError("only one matrix for each path can be stacked")
        blocks = array[:, None] * xp.eye(self.count)[:, None]
        return blocks.reshape(self.states * self.count, -1)

    def rows(self, y: Any) -> Any:
        """Return a state of the solver's with a row for each state."""
        if self.batching in ("first", "columns") and self.noise != "scalar":
            return y.reshape(self.count, self.states).T
        return y.reshape(self.states, self.count)


@dataclass(frozen=True, eq=False)
class Caller:
    """A user's function, and what is known of how to call it."""

    function: Callable[..., Any]
    roles: Mapping[str, Parameter]
    noise: Noise
    is_loop: bool
    state_at: dict[str, int] = field(default_factory=dict)
    """Where the state is among the arguments of each of f, g and dg. The time is the other."""
    without_time: set[str] = field(default_factory=set)
    """Those of f, g and dg that the solver has called with the state alone."""

    def call(
        self, equation: Equation, paths: Paths, batching: Batching, generator: np.random.Generator
    ) -> Solved:
        """Solve on all of the paths at once, of which there is one if `batching` is "single"."""
        layout = Layout(self.noise, batching, len(equation.initial), paths.count)
        start = equation.start if self.roles.keys() & {"t0", "times", "span"} else 0.0
        times = start + paths.h * np.arange(paths.steps + 1)
        if equation.uneven_times is not None:
            times = start + equation.uneven_times
        calls = dict.fromkeys(equation.functions, 0)
        fixed: dict[str, Any] = {
            role: self._wrap(role, equation, layout, equation.start - start, calls)
            for role in equation.functions
        }
        fixed |= {"h": paths.h, "n": paths.steps, "times": times, "t0": start, "t1": times[-1]}
        fixed |= {"span": (start, times[-1])}
        noises = self._noises(equation, paths, layout)
        y = layout.vector(np.repeat(equation.initial[:, None], paths.count, axis=1)).copy()
        shape = y.shape
        fixed["rng"] = generator
        first = layout.rows(np.arange(y.size))[:, 0]
        if self.is_loop:
            rows = _rows_of(self._call(fixed | noises | {"y": y[()]}), shape, times)
            y, first_path = rows[-1], rows.reshape(len(rows), -1)[:, first]
        else:
            first_path = np.empty((len(times), layout.states))
            for n in range(paths.steps):
                fixed.update({role: values[n] for role, values in noises.items()})
                fixed["t0"], fixed["y"] = times[n], y[()]
                y = _state_of(self._call(fixed), shape, times[n + 1])
                first_path[n + 1] = y.take(first)
        first_path = np.column_stack([equation.initial, first_path[1:].T])
        ends, is_single = layout.rows(y).astype(float), y.dtype == np.float32
        return Solved(ends, first_path, calls["f"], is_single, sum(calls.values()))

    def _call(self, values: dict[str, Any]) -> Any:
        if "seed" in self.roles:
            values["seed"] = int(values["rng"].integers(2**31))
        by_position, by_name = [], {}
        for role, parameter in self.roles.items():
            if parameter.kind is parameter.POSITIONAL_ONLY:
                by_position.append(values[role])
            else:
                by_name[parameter.name] = values[role]
        return self.function(*by_position, **by_name)

    def _wrap(
        self, role: str, equation: Equation, layout: Layout, delay: float, calls: dict[str, int]
    ) -> Callable[..., Any]:
        """Return f, g or dg as the solver calls it."""
        rank = {"f": 1, "g": 2, "dg": 3}[role] if self.noise == "general" else 1
        shapes = {
            1: (layout.states,),
            2: (layout.states, -1),
            3: (layout.states, -1, layout.states),
        }
        entries = equation.functions[role]
        one_path = equation.one_path.get(role) if layout.batching == "single" else None

        def function(*arguments: Any) -> Any:
            calls[role] += 1
            if role not in self.state_at:
                self.state_at[role] = _place_of_state(arguments)
            if len(arguments) == 1:
                self.without_time.add(role)
                t, y = 0.0, arguments[0]
            else:
                t, y = arguments[1 - self.state_at[role]], arguments[self.state_at[role]]
            xp = namespace_of(y)
            if one_path and xp is np:
                array = one_path(float(t) + delay, y)
                return array.reshape(shapes[rank] if rank > 1 else np.shape(y))[()]
            y = xp.asarray(y)
            rows = layout.rows(y)
            values = entries(t + delay, rows)
            if xp is np:
                array = np.empty((len(values), layout.count))
                for i, value in enumerate(values):
                    array[i] = value
            else:
                array = xp.stack([xp.broadcast_to(value, (layout.count,)) for value in values])
            if rank > 1:
                return layout.tensor(array.reshape(*shapes[rank], layout.count), rank)
            return layout.vector(array).reshape(y.shape)[()]

        return function

    def _noises(self, equation: Equation, paths: Paths, layout: Layout) -> dict[str, Any]:
        """Return the solver's random inputs by role, each with the steps on its first axis."""
        dw = paths.increments

        def shown(array: Floats) -> Floats:
            if self.noise == "diagonal":
                array = array[:, equation.noise_of_state]
            if self.noise == "one" and layout.batching in ("single", "last"):
                return Layout("scalar", layout.batching, 1, layout.count).vector(array).copy()
            return layout.vector(array).copy()

        def iterated(role: str) -> Floats:
            assert paths.areas is not None
            integrals = paths.areas.copy()
            if role != "area":
                integrals += dw[:, :, None] * dw[:, None] / 2
            if role == "I":
                h = paths.h if equation.uneven_times is None else np.diff(equation.uneven_times)
                integrals -= np.multiply.outer(h / 2, np.eye(dw.shape[1])[:, :, None])
            if self.noise == "general":
                return layout.tensor(integrals, 2)
            return shown(np.einsum("niip->nip", integrals))

        makers: dict[str, Callable[[], Floats]] = {
            "dW": lambda: shown(dw),
            "normal": lambda: shown(dw / paths.h**0.5),
            "W": lambda: shown(np.vstack([0 * dw[:1], dw.cumsum(axis=0)]) if self.is_loop else dw),
            "dZ": lambda: shown(np.asarray(paths.integrals)),
            "I": lambda: iterated("I"),
            "J": lambda: iterated("J"),
            "area": lambda: iterated("area"),
        }
        return {role: make() for role, make in makers.items() if role in self.roles}


def _place_of_state(arguments: Sequence[Any]) -> int:
    """Return which argument is the state: the array, or else the first probe's large number."""
    arrays = [i for i, argument in enumerate(arguments) if np.ndim(argument)]
    return arrays[0] if arrays else int(np.argmax(arguments))


@contextmanager
def seeded(paths: Paths) -> Iterator[np.random.Generator]:
    """Yield a generator that these paths seed. The global ones are seeded too, for a while."""
    seed = int(paths.increments[0, 0, :1].copy().view(np.uint64)[0])
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(seed % 2**32)  # noqa: NPY002
    random.seed(seed)
    try:
        yield np.random.default_rng(seed)
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


def _parts(returned: Any, times: Floats | float) -> list[Floats]:
    """Return the arrays in what a solver returned, without any that is only the time."""
    returned = getattr(returned, "ys", getattr(returned, "y", returned))
    if returned is None:
        raise ValueError("it returned None")
    if not isinstance(returned, tuple):
        return [np.asarray(returned)]
    parts = [np.asarray(part) for part in returned]
    return [x for x in parts if x.shape != np.shape(times) or not np.allclose(x, times)]


def _state_of(returned: Any, shape: tuple[int, ...], t: float) -> Floats:
    """Return the new state in what a step returned."""
    if isinstance(returned, np.ndarray) and returned.shape == shape:
        return returned
    for part in _parts(returned, t):
        if part.shape == shape or part.size == np.prod(shape) == 1:
            return part.reshape(shape)
    raise ValueError(f"it returned no state of shape {shape}")


def _rows_of(returned: Any, shape: tuple[int, ...], times: Floats) -> Floats:
    """Return the states in what a loop returned, with the time on the first axis.

    A loop may leave out the start, or return only the end.
    """
    for part in _parts(returned, times):
        if part.shape == shape:
            return np.stack([np.full(shape, np.nan, part.dtype), part])
        for rows in (part, np.moveaxis(part, -1, 0)) if part.ndim else ():
            fits = rows.shape[1:] == shape or rows[0].size == np.prod(shape) == 1
            if fits and len(rows) in (1, len(times) - 1, len(times)):
                start = np.full((int(len(rows) < len(times)), *shape), np.nan, rows.dtype)
                return np.concatenate([start, rows.reshape(len(rows), *shape)])
    raise ValueError(f"it returned no states of shape {shape} at the {len(times)} times")
