"""What the solvers and the studies ask of an ODE case, however it is written."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, require_number, require_positive, suggest
from testbench.problems.ode.schema import MAX_STATES, OdeFile


@dataclass(frozen=True)
class Event:
    name: str
    direction: Literal["rising", "falling", "either"]
    stop: bool

    @property
    def resets(self) -> bool:
        """Whether it changes the state."""
        return False


class Dependence(NamedTuple):
    forced: bool
    """The derivatives depend on t."""
    nonlinear: bool
    """Their Jacobian depends on the states."""
    unsteady: bool
    """Their Jacobian depends on t."""


class Fault(NamedTuple):
    """Why the equations have no value at some point."""

    words: str
    refuses: bool
    """It is an error in the case, and not just a value that is not finite."""


class Kinks(NamedTuple):
    """One use of a table in the derivatives."""

    table: str
    between: str
    times: Floats
    """At which it passes a sample, inside the span."""
    of_state: bool
    """Its argument depends on the states, so that no such times are known."""


class Equations(ABC):
    states: tuple[str, ...]
    events: Sequence[Event]
    derivatives: Any
    """For `OdeCase.values`."""

    @property
    def switches(self) -> Sequence[Any]:
        """Quantities that are known to change sign where the derivatives are not smooth."""
        return ()

    @property
    @abstractmethod
    def operations(self) -> float:
        """In one evaluation, roughly, of about a nanosecond each."""

    @property
    @abstractmethod
    def bandwidth(self) -> int:
        """The furthest that the Jacobian reaches from its diagonal."""

    @property
    @abstractmethod
    def velocity_of(self) -> dict[int, int]:
        """For each position, the index of its velocity: the state that is its derivative."""

    @property
    @abstractmethod
    def velocities_in_forces(self) -> list[str]:
        """Changing states, other than positions, on which the forces depend."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OdeCase(ABC):
    name: str
    file: OdeFile
    equations: Equations
    parameters: Mapping[str, float]
    invariants: Mapping[str, Any] = field(default_factory=dict)
    method: str | None = None
    changes: Mapping[str, float] = field(default_factory=dict)
    """Parameters and initial values that differ from those it was written with."""
    until: float | None = None
    first_step: float | None = None
    atol_weights: Floats | None = None
    """Each state's absolute tolerance, in units of the file's."""
    t_eval: Floats | None = None
    dense_output: bool = False
    """Like `t_eval`, for what a single solve returns."""
    complex_states: bool = False
    """Its states are the real and imaginary parts, in turn, of those that the user has."""
    suspect_times: tuple[float, ...] = ()
    """Where its equations are known to do something that a close solve may step over."""
    visit: int = 0
    """What is remembered of a case holds for one visit; see `afresh`."""

    portable: ClassVar[bool] = True
    """Whether it is all data, so that it can travel, and what is found on it can be kept."""

    def __repr__(self) -> str:
        names = self.states if len(self.states) <= 30 else [f"{len(self.states):,} states"]
        return f"<ODE case {self.name!r}: {', '.join(names)}>"

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return " ".join(self.file.description.split())

    @property
    def states(self) -> tuple[str, ...]:
        return self.equations.states

    @property
    def duration(self) -> float:
        return abs(self.span[1] - self.span[0])

    @property
    def large(self) -> bool:
        """Too large for dense matrices, and for keeping every step's interpolant."""
        return len(self.states) > MAX_STATES

    @property
    def on_grid(self) -> bool:
        """Whether the states are values of a field, so that one near zero matters no more."""
        return False

    @property
    def sparse(self) -> bool:
        """Whether the Jacobian's pattern is given."""
        return False

    @property
    def too_dense(self) -> bool:
        """Whether its Jacobian is out of reach."""
        return False

    @property
    def kinks(self) -> Sequence[Kinks]:
        return ()

    def afresh(self) -> Self:
        """Without anything that was learnt of it, if it may have changed since."""
        return self

    def fault_at(self, t: float, y: Floats) -> Fault | None:
        """If it can tell more than that some derivative is not finite there."""
        return None

    @property
    @abstractmethod
    def fingerprint(self) -> str: ...

    @property
    @abstractmethod
    def span(self) -> tuple[float, float]: ...

    @property
    @abstractmethod
    def initial(self) -> Floats: ...

    @property
    @abstractmethod
    def break_points(self) -> Floats: ...

    @property
    @abstractmethod
    def dt(self) -> float | None: ...

    @property
    @abstractmethod
    def max_step(self) -> float | None: ...

    @property
    @abstractmethod
    def dependence(self) -> Dependence: ...

    @abstractmethod
    def values(self, quantities: Any, t: Floats | float, y: Floats) -> Floats:
        """A row for each of its `quantities`, at times `t` and states `y` (a row a state)."""

    def rhs(self, t: Floats | float, y: Floats) -> Floats:
        return self.values(self.equations.derivatives, t, y)

    @abstractmethod
    def rounding(self, t: Floats, y: Floats) -> Floats:
        """The round-off of `rhs`, in units of the machine epsilon."""

    @abstractmethod
    def jacobians(self, t: Floats, y: Floats) -> Floats:
        """The Jacobian at each of the times, stacked."""

    @abstractmethod
    def starting_from(self, initial: Floats) -> Self: ...

    @abstractmethod
    def on_surfaces(self) -> set[str]:
        """The states that put the start on an event's surface."""

    @abstractmethod
    def _changed(self, given: Mapping[str, float]) -> Self:
        """With these parameters and initial values."""

    def with_parameters(self, values: Mapping[str, float]) -> Self:
        """The same case with other parameters or, for the name of a state, initial values."""
        if not values:
            return self
        known = {*self.parameters, *self.states}
        given = {name: self._setting(name, value, known) for name, value in values.items()}
        return replace(
            self._changed(given),
            parameters={name: given.get(name, old) for name, old in self.parameters.items()},
            changes={**self.changes, **given},
        ).checked()

    def _setting(self, name: str, value: Any, known: set[str]) -> float:
        if name not in known:
            derived = name in self.file.parameters or name in self.file.definitions
            cause = "is worked out from other values" if derived else "is not a parameter"
            names = [*self.parameters, *self.states[:300]]
            raise InputError(f"{self.name}: '{name}' {cause}. {suggest(name, names)}")
        try:
            if np.isfinite(float(value)):
                return float(value)
        except (TypeError, ValueError):
            pass
        raise InputError(f"{self.name}: {name} is set to {value!r}; give one finite number.")

    def nudged(self, ulps: int) -> Self:
        moved = self.initial * (1 + ulps * math.ulp(1) * np.arange(1, len(self.states) + 1) ** 0.5)
        return self.with_parameters(dict(zip(self.states, moved.tolist(), strict=True)))

    def ending_at(self, until: float | None) -> Self:
        if until is None or until == self.span[1]:
            return self
        require_number("until", until)
        return replace(self, until=float(until)).checked()

    def checked(self) -> Self:
        """Refuse numbers that can't be run with."""
        start, end = self.span
        if not np.isfinite(end - start) or start == end:
            key = "span" if self.until is None else "until"
            raise InputError(
                f"{key}: runs from {start:g} to {end:g}; give two different, finite times."
            )
        for i in np.flatnonzero(~np.isfinite(self.initial)):
            name, value = self.states[i], self.initial[i]
            raise InputError(f"initial.{name}: is {value}; check the parameters that it uses.")
        if not np.isfinite(self.break_points).all():
            raise InputError("break_points: one is not finite; check the parameters that it uses.")
        require_positive("dt", self.dt)
        require_positive("max_step", self.max_step)
        return self
