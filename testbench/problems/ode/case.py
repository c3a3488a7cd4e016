"""An ODE case, checked and with its formulas resolved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError, require_number, require_positive, suggest
from testbench.expressions.calculus import differentiate
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, ZERO, Expr, dependents, number, symbol, symbols
from testbench.expressions.operations import SWITCHES
from testbench.expressions.parser import fill
from testbench.problems.ode.schema import OdeFile


@dataclass(frozen=True)
class Event:
    name: str
    when: Expr
    direction: Literal["rising", "falling", "either"]
    stop: bool
    set: Mapping[str, Expr]
    rest: Mapping[str, Expr]


@dataclass(frozen=True, eq=False)
class Equations:
    """All that needs compiling or differentiating. Cases that differ only in numbers share it."""

    states: tuple[str, ...]
    parameters: tuple[str, ...]
    derivatives: tuple[Expr, ...]
    events: tuple[Event, ...] = ()

    def rates(self, quantities: Sequence[Expr]) -> list[Expr]:
        """d/dt of each quantity along the solution."""
        flow = dict(zip(self.states, self.derivatives, strict=True))
        return differentiate(quantities, {"t": ONE, **flow})

    @cached_property
    def tangents(self) -> dict[str, Expr]:
        """For each state, a symbol for a small change in it. No user's name can be the same."""
        return {state: symbol(f"#d {state}") for state in self.states}

    @cached_property
    def linearised(self) -> list[Expr]:
        """The Jacobian times `tangents`."""
        return differentiate(self.derivatives, self.tangents)

    @cached_property
    def switches(self) -> list[Expr]:
        """Quantities that change sign wherever the derivatives are not smooth."""
        varying = dependents(self.derivatives, ["t", *self.states])
        return [fill(SWITCHES[node.op], *node.args) for node in varying if node.op in SWITCHES]

    @cached_property
    def bandwidth(self) -> int:
        """The furthest that the Jacobian reaches from its diagonal."""
        index = {name: i for i, name in enumerate(self.states)}
        used = enumerate(symbols([derivative]) for derivative in self.derivatives)
        return max((abs(i - index.get(name, i)) for i, names in used for name in names), default=0)

    @cached_property
    def velocity_of(self) -> dict[int, int]:
        """For each position, the index of its velocity: the state that is its derivative."""
        index = {name: i for i, name in enumerate(self.states)}
        pairs: dict[int, int] = {}
        for i, derivative in enumerate(self.derivatives):
            j = index.get(derivative.name, i)
            if j != i and j not in pairs and i not in pairs.values():
                pairs[i] = j
        return pairs

    @cached_property
    def velocities_in_forces(self) -> list[str]:
        """The changing states, other than positions, on which the forces depend."""
        others = [i for i in range(len(self.states)) if i not in self.velocity_of]
        used = symbols(self.derivatives[i] for i in others)
        changing = [self.states[i] for i in others if self.derivatives[i] is not ZERO]
        return [name for name in changing if name in used]


@dataclass(frozen=True, eq=False, repr=False)
class OdeCase:
    name: str
    file: OdeFile
    equations: Equations
    parameters: Mapping[str, float]
    starts: tuple[Expr, ...]
    ends: tuple[Expr, Expr]
    """The span, which like the initial values may depend on parameters."""
    exact: tuple[Expr, ...] = ()
    invariants: Mapping[str, Expr] = field(default_factory=dict)
    breaks: tuple[Expr, ...] = ()
    steps: Mapping[str, Expr] = field(default_factory=dict)
    """`dt` and `max_step`, where given."""
    method: str | None = None
    changes: Mapping[str, float] = field(default_factory=dict)
    """Parameters and initial values that differ from the file's."""
    until: float | None = None

    def __repr__(self) -> str:
        return f"<ODE case {self.name!r}: {', '.join(self.states)}>"

    @property
    def title(self) -> str:
        return self.file.title or self.name

    @property
    def description(self) -> str:
        return " ".join(self.file.description.split())

    @property
    def states(self) -> tuple[str, ...]:
        return self.equations.states

    @cached_property
    def fingerprint(self) -> str:
        changes = sorted(self.changes.items())
        return digest(self.name, self.file.model_dump_json(), self.method, changes, self.until)

    @cached_property
    def span(self) -> tuple[float, float]:
        start, end = evaluate(self.ends, self.parameters).tolist()
        return start, end if self.until is None else self.until

    @property
    def duration(self) -> float:
        return abs(self.span[1] - self.span[0])

    @cached_property
    def initial(self) -> Floats:
        start = self.span[0]
        return evaluate(self.starts, {**self.parameters, "t": start, "t0": start})

    @cached_property
    def break_points(self) -> Floats:
        """With the ends of the span, if the equations might switch just there, as `t > 0` does."""
        ends = self.span if "t" in symbols(self.equations.switches) else ()
        return np.append(evaluate(self.breaks, self.parameters), ends)

    @cached_property
    def dt(self) -> float | None:
        return self._step("dt")

    @cached_property
    def max_step(self) -> float | None:
        return self._step("max_step")

    def _step(self, key: str) -> float | None:
        return float(evaluate([self.steps[key]], self.parameters)[0]) if key in self.steps else None

    def values(self, quantities: Sequence[Expr], t: Floats | float, y: Floats) -> Floats:
        """A row for each quantity, at times `t` and states `y` (a row a state)."""
        return evaluate(quantities, self.variables(t, y))

    def jacobians(self, t: Floats, y: Floats) -> Floats:
        """The Jacobian at each of the times, stacked."""
        names = [tangent.name for tangent in self.equations.tangents.values()]
        directions = dict(zip(names, np.eye(len(y))[:, :, None], strict=True))
        return evaluate(self.equations.linearised, self.variables(t, y) | directions).transpose(
            2, 0, 1
        )

    def variables(self, t: Floats | float, y: Floats) -> dict[str, Any]:
        states = dict(zip(self.states, y, strict=True))
        return {**self.parameters, **states, "t": t, "t0": self.span[0]}

    def with_parameters(self, values: Mapping[str, float]) -> "OdeCase":
        """The same case with other parameters or, for the name of a state, initial values."""
        if not values:
            return self
        given = {name: self._setting(name, value) for name, value in values.items()}
        starts = zip(self.states, self.starts, strict=True)
        return replace(
            self,
            parameters={name: given.get(name, old) for name, old in self.parameters.items()},
            starts=tuple(number(given[name]) if name in given else old for name, old in starts),
            changes={**self.changes, **given},
        ).checked()

    def _setting(self, name: str, value: Any) -> float:
        if name not in self.parameters and name not in self.states:
            derived = name in self.file.parameters or name in self.file.definitions
            cause = "is worked out from other values" if derived else "is not a parameter"
            known = [*self.parameters, *self.states]
            raise InputError(f"{self.name}: '{name}' {cause}. {suggest(name, known)}")
        try:
            if np.isfinite(float(value)):
                return float(value)
        except (TypeError, ValueError):
            pass
        raise InputError(f"{self.name}: {name} is set to {value!r}; give one finite number.")

    def nudged(self, ulps: int) -> "OdeCase":
        moved = self.initial * (1 + ulps * math.ulp(1) * np.arange(1, len(self.states) + 1) ** 0.5)
        return self.with_parameters(dict(zip(self.states, moved.tolist(), strict=True)))

    def ending_at(self, until: float | None) -> "OdeCase":
        if until is None or until == self.span[1]:
            return self
        require_number("until", until)
        return replace(self, until=float(until)).checked()

    def checked(self) -> "OdeCase":
        """Refuse numbers that can't be run with."""
        start, end = self.span
        if not np.isfinite(end - start) or start == end:
            key = "span" if self.until is None else "until"
            raise InputError(
                f"{key}: runs from {start:g} to {end:g}; give two different, finite times."
            )
        for name, value in zip(self.states, self.initial, strict=True):
            if not np.isfinite(value):
                raise InputError(f"initial.{name}: is {value}; check the parameters that it uses.")
        if not np.isfinite(self.break_points).all():
            raise InputError("break_points: one is not finite; check the parameters that it uses.")
        require_positive("dt", self.dt)
        require_positive("max_step", self.max_step)
        return self
