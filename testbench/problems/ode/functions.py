"""This module defines an ODE case that is written in Python.

What formulas would show of its structure is found by calling its function.
"""

import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError
from testbench.base.tracebacks import silencing_user_code
from testbench.problems.ode import differences, precision, probing
from testbench.problems.ode.case import (
    ON_SURFACE_TOLERANCE,
    Dependence,
    Equations,
    Event,
    Fault,
    OdeCase,
)
from testbench.problems.ode.consistency import analyse
from testbench.problems.ode.dae import MAX_INDEX, Matrix
from testbench.problems.ode.pencil import Pencil
from testbench.problems.ode.schema import MAX_DENSE_STATES, MAX_LISTED_STATES
from testbench.problems.ode.sparsity import Band
from testbench.problems.ode.user_function import UserFunction

MIN_SLOWDOWN = 5
"""A function's measured time counts only if it is this many times the typical one.

So on an ordinary function a verdict is the same on every machine.
"""
MAX_NOISE_POINTS = 64
"""Round-off is measured at no more times than this, since each takes seven calls."""
NOISE_PERTURBATION = 1e-7
"""The states are perturbed by about this fraction to measure a function's sensitivity."""
_cache_epochs = itertools.count(1)

Record = TypeVar("Record", bound="Functions | FunctionCase")


def _copy_fields(record: Record, **changes: object) -> Record:
    """Return a copy without cached properties. `replace` would take as long as a short run."""
    copy = object.__new__(type(record))
    stored = vars(record)
    fields = {name: stored[name] for name in record.__dataclass_fields__ if name in stored}
    vars(copy).update(fields, **changes)
    return copy


@dataclass(frozen=True)
class FunctionEvent(Event):
    """This event happens where a user's `function` crosses zero."""

    function: UserFunction
    occurrences_before_stop: int = 0
    """The event happens this many times before the one that stops the run."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Functions(Equations):
    """These are a user's right-hand side, events and Jacobian, with the `args` that they take."""

    states: tuple[str, ...]
    fun: UserFunction
    args: tuple[Any, ...]
    span: tuple[float, float]
    initial: Floats
    events: tuple[FunctionEvent, ...] = ()
    jac: Callable[..., Any] | None = None
    sparsity: Any = None
    """This is the Jacobian's pattern as a sparse matrix, or None if it is not known."""
    band: Band | None = None
    """This is the band from which the pattern was made, if the user gave one."""
    fun_name: str | None = None
    """The user's code knows the right-hand side by this name, if it is a plain function."""
    vectorized: bool = False
    """The user's right-hand side takes states as columns, though `fun` takes a flat state."""

    @property
    def derivatives(self) -> list[UserFunction]:
        return [self.fun]

    def at(self, t: float, y: Floats) -> Floats:
        """Return f(t, y) at one point, or NaN if the function fails there."""
        with nullcontext() if self.fun.compiled else silencing_user_code():
            return self.fun.value(t, y, self.args)

    @cached_property
    def operations(self) -> float:
        """Return a typical cost for this many states, or the measured one if that is far more."""
        n = len(self.states)
        # In Python each of a few states takes a microsecond, and many take a dozen calls of numpy.
        typical_ns = 50 + 3 * n if self.fun.compiled else min(1000 * (n + 3), 20_000) + 6 * n
        fastest_ns = math.inf
        with silencing_user_code():
            for _ in range(3):
                started = time.thread_time_ns()
                self.fun.value(self.span[0], self.initial, self.args)
                fastest_ns = min(fastest_ns, time.thread_time_ns() - started)
        if fastest_ns > MIN_SLOWDOWN * (typical_ns + 3000):
            return 2.0 ** round(math.log2(fastest_ns))
        return typical_ns

    @property
    def bandwidth(self) -> int:
        if self.sparsity is None:
            return len(self.states)
        return int(np.abs(np.subtract(*self.sparsity.nonzero())).max(initial=0))

    @cached_property
    def coarse_rounding(self) -> float:
        by_type = self.fun.result_epsilon(self.span[0], self.initial, self.args)
        sizes = probing.typical_sizes(self.initial)
        return by_type or precision.measure_rounding(self.at, self.span, self.initial, sizes)

    @cached_property
    def _probe(self) -> probing.Probe:
        return probing.Probe(self.at, self.span, self.initial, self.coarse_rounding)

    @cached_property
    def velocity_of(self) -> dict[int, int]:
        return self._probe.velocities()

    @cached_property
    def velocities_in_forces(self) -> list[str]:
        index = self._probe.velocity_in_forces(self.velocity_of)
        return [] if index is None else [self.states[index]]

    @cached_property
    def dependence(self) -> Dependence:
        return self._probe.dependence()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FunctionCase(OdeCase):
    """This is an ODE case from `tb.Case`."""

    equations: Functions
    origin: str
    """This tells the model from others. Nothing can tell whether its code or data has changed."""
    arg_indices: Mapping[str, int] = field(default_factory=dict)
    """This gives each parameter's index in `args`."""
    has_state_names: bool = False
    exact: UserFunction | None = None
    invariants: Mapping[str, UserFunction] = field(default_factory=dict)
    breaks: Floats
    largest_step: float | None = None
    min_step: float | None = None
    """As in `solve_ivp`, only LSODA has a use for this."""

    portable: ClassVar[bool] = False

    def without_cache(self) -> Self:
        return _copy_fields(
            self, equations=_copy_fields(self.equations), cache_epoch=next(_cache_epochs)
        )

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
    def jac(self) -> Callable[..., Any] | None:
        """Return the user's Jacobian as Radau and BDF take it, which is as a square matrix."""
        return self.equations.jac

    @property
    def jac_sparsity(self) -> Any:
        """Return the Jacobian's pattern as Radau and BDF take it, even if a band was given."""
        return self.equations.sparsity

    @property
    def dependence(self) -> Dependence:
        return self.equations.dependence

    @property
    def on_grid(self) -> bool:
        return len(self.states) > MAX_LISTED_STATES and not self.has_state_names

    @property
    def sparse(self) -> bool:
        return self.equations.sparsity is not None

    @property
    def too_dense(self) -> bool:
        return len(self.states) > MAX_DENSE_STATES and not self.sparse

    def values(self, quantities: Sequence[UserFunction], t: Floats | float, y: Floats) -> Floats:
        """Return a row for each number that `quantities` give, by calling them point by point."""
        shape = np.broadcast_shapes(np.shape(t), np.shape(y)[1:])
        times = np.broadcast_to(t, shape).ravel().tolist()
        states = np.broadcast_to(np.asarray(y, float).reshape(len(y), -1).T, (len(times), len(y)))
        sizes = [quantity.size for quantity in quantities]
        result = np.empty((len(times), sum(sizes)))
        edges = np.cumsum([0, *sizes])
        args = self.equations.args
        with silencing_user_code():
            for quantity, first, last in zip(quantities, edges, edges[1:], strict=False):
                for row, now, state in zip(result[:, first:last], times, states, strict=True):
                    row[:] = quantity.value(now, state, args)
        return result.T.reshape(result.shape[1], *shape)

    def rhs(self, t: Floats | float, y: Floats) -> Floats:
        if isinstance(t, float) and np.ndim(y) == 1:
            return self.equations.at(float(t), np.asarray(y, float))
        return super().rhs(t, y)

    def noise(self, quantities: Sequence[UserFunction], t: Floats, y: Floats) -> Floats:
        """Return the round-off of `quantities`, in units of the machine epsilon.

        It is |f| plus the largest change in f per relative change of the states, in three random
        directions.
        """
        stride = len(t) // MAX_NOISE_POINTS + 1
        times, states = t[::stride], y[:, ::stride]
        values = self.values(quantities, times, states)
        rng = np.random.default_rng(0)

        def change(shift: Floats) -> Floats:
            """Return the lesser change from two opposite shifts, since one may cross a jump."""
            shifted = [self.values(quantities, times, states * (1 + s)) for s in (shift, -shift)]
            return np.abs(shifted - values).min(axis=0)

        with np.errstate(all="ignore"):
            changes = [change(NOISE_PERTURBATION * rng.normal(size=states.shape)) for _ in range(3)]
            noise = np.abs(values) + np.max(changes, axis=0) / NOISE_PERTURBATION
        return np.repeat(noise, stride, axis=1)[:, : len(t)]

    def rounding(self, t: Floats, y: Floats) -> Floats:
        return self.noise(self.equations.derivatives, t, y)

    def jacobians(self, t: Floats, y: Floats) -> Floats:
        """Return the Jacobians by central differences.

        A user's `jac` is not used, since it may be approximate, which only a solver forgives.
        """
        sizes = np.abs(y).max(axis=1)
        if self.on_grid:
            sizes = np.maximum(sizes, sizes.max())
        sizes = np.where(sizes > 0, sizes, sizes.max() or 1)
        relative_step = probing.central_difference_step(self.equations.coarse_rounding)
        steps = sizes * (relative_step if self.dependence.nonlinear else 1)
        shifts = np.diag(2.0 ** np.round(np.log2(steps)))
        with np.errstate(all="ignore"):
            return np.array(
                [
                    (
                        self.rhs(now, state[:, None] + shifts)
                        - self.rhs(now, state[:, None] - shifts)
                    )
                    / (2 * shifts.diagonal())
                    for now, state in zip(t, y.T, strict=True)
                ]
            )

    def pencil(self, mass: Floats, t: Floats, y: Floats) -> Pencil:
        return Pencil(mass, differences.jacobians(self.rhs, t, y), differences.JACOBIAN_PRECISION)

    def rates_along(
        self, t: Floats, path: Floats, windows: Floats, terms: Floats
    ) -> tuple[Floats, Floats]:
        return differences.rates_along(self.rhs, t, path, windows, terms)

    def with_mass(self, mass: Matrix) -> Self:
        if self.too_dense:
            raise InputError(
                f"mass: a case of over {MAX_DENSE_STATES:,} states needs its Jacobian's pattern "
                "too. Give jac_sparsity, or lband and uband."
            )
        if self.large:
            from testbench.problems.ode import large_dae  # SciPy's sparse solvers import slowly

            dae, start = large_dae.analyse(self, mass)
        else:
            dae, start = analyse(self, mass, "y0", lambda row: f"component {row} of {self.name}")
        case = replace(self.starting_from(start), dae=dae)
        if dae.index < MAX_INDEX or dae.is_semi_explicit or self.jac or self.sparse:
            return case
        # Entries must then cancel to less than h², which one-sided differences are too rough for.
        return replace(case, equations=replace(case.equations, jac=self._central_jacobian))

    def _central_jacobian(self, t: float, y: Floats, *args: Any) -> Floats:
        """Return the Jacobian by central differences, as a user's `jac` would."""
        case = _copy_fields(self, equations=_copy_fields(self.equations, args=args))
        return differences.jacobians(case.rhs, np.array([t]), y[None])[0]

    def fault_at(self, t: float, y: Floats) -> Fault | None:
        equations = self.equations
        functions = [equations.fun, *(event.function for event in equations.events)]
        return next(
            filter(None, (function.fault(t, y, equations.args) for function in functions)), None
        )

    def starting_from(self, initial: Floats) -> Self:
        return replace(self, equations=replace(self.equations, initial=initial))

    def states_on_event_surfaces(self) -> set[str]:
        """Return the states whose perturbation changes an event function that starts at zero."""
        start, y = self.span[0], self.initial
        functions = [event.function for event in self.equations.events]
        at_zero = [
            g for g in functions if abs(self.values([g], start, y)[0]) < ON_SURFACE_TOLERANCE
        ]
        if not at_zero:
            return set()
        if self.large:  # too many states to try one by one
            return set(self.states)
        perturbed = self.values(at_zero, start, y[:, None] + np.diag(1e-6 * (np.abs(y) + 1)))
        matters = (perturbed != self.values(at_zero, start, y)[:, None]).any(axis=0)
        return set(itertools.compress(self.states, matters))

    def _changed(self, given: Mapping[str, float]) -> Self:
        args = list(self.equations.args)
        for name in given.keys() & self.arg_indices.keys():
            index, value = self.arg_indices[name], given[name]
            # An integer stays one if it can, since it may be a count or an index.
            stays_integer = isinstance(args[index], int | np.integer) and value.is_integer()
            args[index] = int(value) if stays_integer else value
        initial = self.initial.copy()
        for i, name in enumerate(self.states):
            initial[i] = given.get(name, initial[i])
        return replace(self, equations=replace(self.equations, args=tuple(args), initial=initial))
