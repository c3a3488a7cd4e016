"""This module defines what the solvers and the studies ask of any ODE case."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, require_number, require_positive, suggest
from testbench.problems.description import qualified
from testbench.problems.ode.dae import Dae, Matrix
from testbench.problems.ode.pencil import Pencil
from testbench.problems.ode.schema import MAX_STATES, OdeFile

MAX_STATES_IN_REPR = 30
"""The `repr` of a case with more states than this gives only their number."""
ON_SURFACE_TOLERANCE = 1e-12
"""A case starts on an event's surface if the event's function is smaller than this there."""
Direction = Literal["rising", "falling", "either"]


@dataclass(frozen=True)
class Event:
    """An event is a zero crossing in some `direction`, at which the run may `stop`."""

    name: str
    direction: Direction
    stop: bool

    @property
    def resets(self) -> bool:
        """Return whether the event changes the state."""
        return False


class Dependence(NamedTuple):
    """This says how the right-hand side f(t, y) depends on its arguments."""

    forced: bool
    """The derivatives depend on t."""
    nonlinear: bool
    """The Jacobian depends on the states."""
    time_varying_jacobian: bool
    """The Jacobian depends on t."""


class Fault(NamedTuple):
    """A fault says why the equations have no value at some point."""

    message: str
    is_input_error: bool
    """This is true for an error in the case, and false for a value that is merely not finite."""


class Kinks(NamedTuple):
    """These are the kinks that one use of a table puts in the derivatives."""

    table: str
    between: str
    """This is how the table is interpolated between its samples."""
    times: Floats
    """The table's argument passes a sample at these times inside the span."""
    depends_on_state: bool
    """The table's argument depends on the states, so that no such times are known."""


class Equations(ABC):
    """These are a case's states, right-hand side and events, and what is known of them."""

    states: tuple[str, ...]
    events: Sequence[Event]
    derivatives: Any
    """This is the right-hand side, in whatever form the case's `values` takes."""

    @property
    def switches(self) -> Sequence[Any]:
        """Return quantities that are known to change sign where the derivatives are not smooth."""
        return ()

    @property
    def coarse_rounding(self) -> float:
        """Return the relative rounding of the derivatives if it is more than a double's, or 0."""
        return 0

    @property
    @abstractmethod
    def operations(self) -> float:
        """Return the rough cost of one evaluation, in operations of about a nanosecond."""

    @property
    @abstractmethod
    def bandwidth(self) -> int:
        """Return how far the Jacobian reaches from its diagonal."""

    @property
    @abstractmethod
    def velocity_of(self) -> dict[int, int]:
        """Return, for each position's index, that of the state which is its derivative."""

    @property
    @abstractmethod
    def velocities_in_forces(self) -> list[str]:
        """Return the changing states, other than positions, on which the forces depend."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OdeCase(ABC):
    """An ODE case is the initial value problem y′ = f(t, y), with its events and defaults.

    If it has a `dae`, the problem is M·y′ = f(t, y), and f is no longer the solution's slope.
    """

    name: str
    file: OdeFile
    equations: Equations
    parameters: Mapping[str, float]
    invariants: Mapping[str, Any] = field(default_factory=dict)
    dae: Dae | None = None
    constraints: tuple[str, ...] = ()
    """These of the `invariants` are a DAE's constraints."""
    method: str | None = None
    changes: Mapping[str, float] = field(default_factory=dict)
    """These parameters and initial values differ from those that the case was written with."""
    until: float | None = None
    """The case ends here, if not at the end of the span that it was written with."""
    first_step: float | None = None
    atol_weights: Floats | None = None
    """These are the states' absolute tolerances, as multiples of the file's `atol`, or infinite."""
    t_eval: Floats | None = None
    dense_output: bool = False
    """Like `t_eval`, this affects only what a single solve returns."""
    complex_states: bool = False
    """The states are the real and imaginary parts, in turn, of the user's complex ones."""
    suspect_times: tuple[float, ...] = ()
    """At these times the equations do something that even an accurate solve may step over."""
    cache_epoch: int = 0
    """Whatever is cached about a case holds only while this is unchanged. See `without_cache`."""

    portable: ClassVar[bool] = True
    """A portable case is all data, so it can go to other processes and its results be stored."""

    def __repr__(self) -> str:
        kind = "DAE" if self.index else "ODE"
        if len(self.states) > MAX_STATES_IN_REPR:
            return f"<{kind} case {self.name!r}: {len(self.states):,} states>"
        return f"<{kind} case {self.name!r}: {', '.join(self.states)}>"

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return qualified(" ".join(self.file.description.split()), self.changes)

    @property
    def states(self) -> tuple[str, ...]:
        return self.equations.states

    @property
    def index(self) -> int:
        """Return the differentiation index, which is 0 for an ODE."""
        return self.dae.index if self.dae else 0

    @property
    def duration(self) -> float:
        return abs(self.span[1] - self.span[0])

    @property
    def large(self) -> bool:
        """Return whether the case is too large for dense matrices and for keeping interpolants."""
        return len(self.states) > MAX_STATES

    @property
    def on_grid(self) -> bool:
        """Return whether the states are values of one field, and so share one scale."""
        return False

    @property
    def sparse(self) -> bool:
        """Return whether the Jacobian's sparsity pattern is given."""
        return False

    @property
    def too_dense(self) -> bool:
        """Return whether the Jacobian is too large to be dense, and has no sparsity pattern."""
        return False

    @property
    def kinks(self) -> Sequence[Kinks]:
        """Return the kinks of each use of a table in the derivatives."""
        return ()

    def without_cache(self) -> Self:
        """Return the case without anything cached about it, if its code may have changed."""
        return self

    def fault_at(self, t: float, y: Floats) -> Fault | None:
        """Return why the equations fail at (t, y), if more is known than that they do."""
        return None

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Return a key that tells this case from any other."""

    @property
    @abstractmethod
    def span(self) -> tuple[float, float]:
        """Return the start and the end, which may come before the start."""

    @property
    @abstractmethod
    def initial(self) -> Floats:
        """Return the states at the start."""

    @property
    @abstractmethod
    def break_points(self) -> Floats:
        """Return the times on which steps must end, because the equations are not smooth there."""

    @property
    @abstractmethod
    def dt(self) -> float | None:
        """Return the case's own fixed step, if it has one."""

    @property
    @abstractmethod
    def max_step(self) -> float | None:
        """Return the case's own limit on an adaptive step, if it has one."""

    @property
    @abstractmethod
    def dependence(self) -> Dependence:
        """Return how the right-hand side depends on t and on the states."""

    @abstractmethod
    def values(self, quantities: Any, t: Floats | float, y: Floats) -> Floats:
        """Return a row for each of `quantities`, at times `t` and states `y` (a row a state)."""

    def rhs(self, t: Floats | float, y: Floats) -> Floats:
        """Return f(t, y), with a row for each state."""
        return self.values(self.equations.derivatives, t, y)

    @abstractmethod
    def rounding(self, t: Floats, y: Floats) -> Floats:
        """Return the round-off of `rhs`, in units of the machine epsilon."""

    @abstractmethod
    def jacobians(self, t: Floats, y: Floats) -> Floats:
        """Return the Jacobian at each of the times, stacked along the first axis."""

    @abstractmethod
    def pencil(self, mass: Floats, t: Floats, y: Floats) -> Pencil:
        """Return M·y′ = f, linearised at each of the times. Here `y` has a row for each time."""

    @abstractmethod
    def rates_along(
        self, t: Floats, path: Floats, windows: Floats, terms: Floats
    ) -> tuple[Floats, Floats]:
        """Return f and its time derivatives along a path, as `differences.rates_along` does."""

    @abstractmethod
    def with_mass(self, mass: Matrix) -> Self:
        """Return the case as M·y′ = f, after refusing a start that is not consistent."""

    @abstractmethod
    def starting_from(self, initial: Floats) -> Self:
        """Return the same case with other initial values."""

    @abstractmethod
    def states_on_event_surfaces(self) -> set[str]:
        """Return the states on which any event function that is zero at the start depends."""

    @abstractmethod
    def _changed(self, given: Mapping[str, float]) -> Self:
        """Return a copy whose equations and initial values take the `given` numbers."""

    def with_parameters(self, values: Mapping[str, float]) -> Self:
        """Return the case with other parameters or, for names of states, initial values."""
        if not values:
            return self
        known = {*self.parameters, *self.states}
        given = {name: self._checked_value(name, value, known) for name, value in values.items()}
        changed = replace(
            self._changed(given),
            parameters={name: given.get(name, old) for name, old in self.parameters.items()},
            changes={**self.changes, **given},
        ).checked()
        return changed.with_mass(self.dae.mass) if self.dae else changed

    def _checked_value(self, name: str, value: Any, known: set[str]) -> float:
        """Return the value as a float, or refuse an unknown name or a value that is not finite."""
        if name not in known:
            derived = name in self.file.parameters or name in self.file.definitions
            cause = "is worked out from other values" if derived else "is not a parameter"
            names = [*self.parameters, *self.states[:MAX_STATES]]
            raise InputError(f"{self.name}: '{name}' {cause}. {suggest(name, names)}")
        try:
            if np.isfinite(float(value)):
                return float(value)
        except (TypeError, ValueError):
            pass
        raise InputError(f"{self.name}: {name} is set to {value!r}; give one finite number.")

    def nudged(self, ulps: int) -> Self:
        """Return the case with each initial value moved by about `ulps` ulps, each differently."""
        perturbed = self.initial * (
            1 + ulps * math.ulp(1) * np.arange(1, len(self.states) + 1) ** 0.5
        )
        return self.with_parameters(dict(zip(self.states, perturbed.tolist(), strict=True)))

    def ending_at(self, until: float | None) -> Self:
        """Return the case with its span ending at `until`, or unchanged for None."""
        if until is None or until == self.span[1]:
            return self
        require_number("until", until)
        return replace(self, until=float(until)).checked()

    def checked(self) -> Self:
        """Return the case, after refusing any number that it can't be run with."""
        start, end = self.span
        if not np.isfinite(end - start) or start == end:
            key = "span" if self.until is None else "until"
            raise InputError(
                f"{key}: runs from {start:g} to {end:g}; give two different, finite times."
            )
        not_finite = np.flatnonzero(~np.isfinite(self.initial))
        if len(not_finite):
            name, value = self.states[not_finite[0]], self.initial[not_finite[0]]
            raise InputError(f"initial.{name}: is {value}; check the parameters that it uses.")
        if not np.isfinite(self.break_points).all():
            raise InputError("break_points: has a time that is not finite; check its parameters.")
        require_positive("dt", self.dt)
        require_positive("max_step", self.max_step)
        return self
