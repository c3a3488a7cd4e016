"""An ODE case that is written in Python. What formulas would show is found by calling it."""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.tracebacks import quietly
from testbench.problems.ode import probing
from testbench.problems.ode.case import Dependence, Equations, Event, Fault, OdeCase
from testbench.problems.ode.schema import MANY, MAX_DENSE
from testbench.problems.ode.user_function import UserFunction

SLOW = 5
"""A function's own time counts only if it is this many times the usual, so that on an ordinary
function a verdict is the same on every machine."""
MOST_NOISE_POINTS = 64
_visits = itertools.count(1)


def _unlearnt(record: Any, **changes: Any) -> Any:
    """A copy without its cached properties. `replace` takes as long as a short run."""
    copy, known = object.__new__(type(record)), vars(record)
    vars(copy).update(
        {key: known[key] for key in record.__dataclass_fields__ if key in known}, **changes
    )
    return copy


@dataclass(frozen=True)
class FunctionEvent(Event):
    function: UserFunction
    spared: int = 0
    """How often it happens before it stops the run."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Functions(Equations):
    states: tuple[str, ...]
    fun: UserFunction
    args: tuple[Any, ...]
    span: tuple[float, float]
    initial: Floats
    events: tuple[FunctionEvent, ...] = ()
    jac: Callable[..., Any] | None = None
    sparsity: Any = None
    """The Jacobian's pattern, as a sparse matrix; None if it is not known to be sparse."""

    @property
    def derivatives(self) -> list[UserFunction]:
        return [self.fun]

    def at(self, t: float, y: Floats) -> Floats:
        with nullcontext() if self.fun.compiled else quietly():
            return self.fun.value(t, y, self.args)

    @cached_property
    def operations(self) -> float:
        n, least = len(self.states), math.inf
        # In Python each of a few states takes a microsecond, and many take a dozen calls of numpy.
        usual = 50 + 3 * n if self.fun.compiled else min(1000 * (n + 3), 20_000) + 6 * n
        with quietly():
            for _ in range(3):
                started = time.thread_time_ns()
                self.fun.value(self.span[0], self.initial, self.args)
                least = min(least, time.thread_time_ns() - started)
        return 2.0 ** round(math.log2(least)) if least > SLOW * (usual + 3000) else usual

    @property
    def bandwidth(self) -> int:
        if self.sparsity is None:
            return len(self.states)
        return int(np.abs(np.subtract(*self.sparsity.nonzero())).max(initial=0))

    @cached_property
    def _probe(self) -> probing.Probe:
        return probing.Probe(self.at, self.span, self.initial)

    @cached_property
    def velocity_of(self) -> dict[int, int]:
        return self._probe.velocities()

    @cached_property
    def velocities_in_forces(self) -> list[str]:
        found = self._probe.velocity_in_forces(self.velocity_of)
        return [] if found is None else [self.states[found]]

    @cached_property
    def dependence(self) -> Dependence:
        return self._probe.dependence()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FunctionCase(OdeCase):
    equations: Functions
    origin: str
    """Tells it from other models. Nothing can tell whether its code or its data have changed."""
    places: Mapping[str, int] = field(default_factory=dict)
    """For each parameter, its place in `args`."""
    named: bool = False
    exact: UserFunction | None = None
    invariants: Mapping[str, UserFunction] = field(default_factory=dict)
    breaks: Floats
    largest_step: float | None = None

    portable: ClassVar[bool] = False

    def afresh(self) -> Self:
        return _unlearnt(self, equations=_unlearnt(self.equations), visit=next(_visits))

    @cached_property
    def fingerprint(self) -> str:
        return digest(
            self.name, self.origin, sorted(self.changes.items()), self.until, self.suspect_times
        )

    @property
    def span(self) -> tuple[float, float]:
        start, end = self.equations.span
        return start, end if self.until is None else self.until

    @property
    def initial(self) -> Floats:
        return self.equations.initial

    @property
    def break_points(self) -> Floats:
        return self.breaks

    @property
    def dt(self) -> None:
        return None

    @property
    def max_step(self) -> float | None:
        return self.largest_step

    @property
    def dependence(self) -> Dependence:
        return self.equations.dependence

    @property
    def on_grid(self) -> bool:
        return len(self.states) > MANY and not self.named

    @property
    def sparse(self) -> bool:
        return self.equations.sparsity is not None

    @property
    def too_dense(self) -> bool:
        return len(self.states) > MAX_DENSE and not self.sparse

    def values(self, quantities: Sequence[UserFunction], t: Floats | float, y: Floats) -> Floats:
        shape = np.broadcast_shapes(np.shape(t), np.shape(y)[1:])
        times = np.broadcast_to(t, shape).ravel().tolist()
        states = np.broadcast_to(np.asarray(y, float).reshape(len(y), -1).T, (len(times), len(y)))
        result, args = np.empty((len(times), sum(x.size for x in quantities))), self.equations.args
        edges = np.cumsum([0, *(x.size for x in quantities)])
        with quietly():
            for quantity, first, last in zip(quantities, edges, edges[1:], strict=False):
                for row, now, state in zip(result[:, first:last], times, states, strict=True):
                    row[:] = quantity.value(now, state, args)
        return result.T.reshape(result.shape[1], *shape)

    def rhs(self, t: Floats | float, y: Floats) -> Floats:
        one = isinstance(t, float) and np.ndim(y) == 1
        return self.equations.at(float(t), np.asarray(y, float)) if one else super().rhs(t, y)

    def noise(self, quantities: Sequence[UserFunction], t: Floats, y: Floats) -> Floats:
        """Their round-off in machine epsilons, from how they answer a small shake of the states."""
        stride = len(t) // MOST_NOISE_POINTS + 1
        few, states = t[::stride], y[:, ::stride]
        values, shakes = self.values(quantities, few, states), np.random.default_rng(0)

        def change(shake: Floats) -> Floats:
            """The lesser of two opposite shakes, since one may cross a jump."""
            both = [self.values(quantities, few, states * (1 + x)) for x in (shake, -shake)]
            return np.abs(both - values).min(axis=0)

        with np.errstate(all="ignore"):
            changes = [change(1e-7 * shakes.normal(size=states.shape)) for _ in range(3)]
            noise = np.abs(values) + np.max(changes, axis=0) / 1e-7
        return np.repeat(noise, stride, axis=1)[:, : len(t)]

    def rounding(self, t: Floats, y: Floats) -> Floats:
        return self.noise(self.equations.derivatives, t, y)

    def jacobians(self, t: Floats, y: Floats) -> Floats:
        """By central differences. A user's `jac` may be rough, which only a solver forgives."""
        sizes = np.abs(y).max(axis=1)
        sizes = np.maximum(sizes, sizes.max()) if self.on_grid else sizes
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1)
        steps = sizes * (probing.CENTRAL if self.dependence.nonlinear else 1)
        shifts = np.diag(2.0 ** np.round(np.log2(steps)))
        with np.errstate(all="ignore"):
            return np.array(
                [
                    (self.rhs(now, x[:, None] + shifts) - self.rhs(now, x[:, None] - shifts))
                    / (2 * shifts.diagonal())
                    for now, x in zip(t, y.T, strict=True)
                ]
            )

    def fault_at(self, t: float, y: Floats) -> Fault | None:
        equations = self.equations
        functions = [equations.fun, *(event.function for event in equations.events)]
        return next(filter(None, (each.fault(t, y, equations.args) for each in functions)), None)

    def starting_from(self, initial: Floats) -> Self:
        return replace(self, equations=replace(self.equations, initial=initial))

    def on_surfaces(self) -> set[str]:
        start, y = self.span[0], self.initial
        functions = [event.function for event in self.equations.events]
        on = [g for g in functions if abs(self.values([g], start, y)[0]) < 1e-12]
        if not on or self.large:
            return set(self.states if on else ())
        moved = self.values(on, start, y[:, None] + np.diag(1e-6 * (np.abs(y) + 1)))
        felt = (moved != self.values(on, start, y)[:, None]).any(axis=0)
        return set(itertools.compress(self.states, felt))

    def _changed(self, given: Mapping[str, float]) -> Self:
        args, initial = list(self.equations.args), self.initial.copy()
        for name in given.keys() & self.places.keys():
            was_whole = isinstance(args[self.places[name]], int | np.integer)
            whole = was_whole and given[name].is_integer()  # it may be a count or an index
            args[self.places[name]] = int(given[name]) if whole else given[name]
        for i, name in enumerate(self.states):
            initial[i] = given.get(name, initial[i])
        return replace(self, equations=replace(self.equations, args=tuple(args), initial=initial))
