"""This module defines an ODE case that is written in formulas, with its names resolved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.base.errors import InputError
from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import (
    ONE,
    ZERO,
    Expr,
    apply,
    dependents,
    nodes,
    number,
    symbol,
    symbols,
)
from testbench.expressions.operations import SWITCHES
from testbench.expressions.parser import fill
from testbench.expressions.tables import PARITY, Table, table_in
from testbench.problems.ode import differences
from testbench.problems.ode.case import (
    ON_SURFACE_TOLERANCE,
    Dependence,
    Equations,
    Event,
    Fault,
    Kinks,
    OdeCase,
)
from testbench.problems.ode.consistency import analyse
from testbench.problems.ode.dae import MAX_INDEX
from testbench.problems.ode.inputs import kink_times
from testbench.problems.ode.pencil import EXACT_PRECISION, Pencil


@dataclass(frozen=True)
class FormulaEvent(Event):
    """This event happens where `when` crosses zero.

    `set` gives the states' new values, and `rest` gives those that hold once its occurrences have
    accumulated.
    """

    when: Expr
    set: Mapping[str, Expr]
    rest: Mapping[str, Expr]

    @property
    def resets(self) -> bool:
        return bool(self.set)


@dataclass(frozen=True, eq=False)
class Formulas(Equations):
    """These are all that needs compiling or differentiating.

    Cases that differ only in their numbers share them.
    """

    states: tuple[str, ...]
    parameters: tuple[str, ...]
    derivatives: tuple[Expr, ...]
    events: tuple[FormulaEvent, ...] = ()
    tables: Mapping[str, Table] = field(default_factory=dict)
    algebraic: tuple[str, ...] = ()
    """In `derivatives`, these states have their constraints."""

    @cached_property
    def table_lookups(self) -> dict[Expr, bool]:
        """Return each use of a table in the derivatives, and whether it depends on the states."""
        state_dependent = set(dependents(self.derivatives, self.states))
        varying = dependents(self.derivatives, ["t", *self.states])
        return {node: node in state_dependent for node in varying if node.op == "table"}

    @cached_property
    def operations(self) -> float:
        return len(nodes(self.derivatives)) / 2

    def rates(self, quantities: Sequence[Expr]) -> list[Expr]:
        """Return d/dt of each quantity along the solution, with algebraic variables held still."""
        flow = dict(zip(self.states, self.derivatives, strict=True))
        return differentiate(quantities, {"t": ONE, **flow, **dict.fromkeys(self.algebraic, ZERO)})

    @cached_property
    def path_names(self) -> list[str]:
        """Return the states, and then names for their first and their second derivatives."""
        rates = (f"#{order} {state}" for order in range(1, MAX_INDEX) for state in self.states)
        return [*self.states, *rates]

    @cached_property
    def path_rates(self) -> list[Expr]:
        """Return f, and then its first and its second time derivatives along any path."""
        n, names = len(self.states), self.path_names
        rates = {"t": ONE} | dict(zip(names, map(symbol, names[n:]), strict=False))
        formulas = list(self.derivatives)
        for _ in range(1, MAX_INDEX):
            formulas += differentiate(formulas[-n:], rates)
        return formulas

    @cached_property
    def tangents(self) -> dict[str, Expr]:
        """Return a symbol for a small change in each state, which no user's name can equal."""
        return {state: symbol(f"#d {state}") for state in self.states}

    @cached_property
    def linearised(self) -> list[Expr]:
        """Return the Jacobian times `tangents`."""
        return differentiate(self.derivatives, self.tangents)

    @cached_property
    def switches(self) -> list[Expr]:
        varying = dependents(self.derivatives, ["t", *self.states])
        switches = [fill(SWITCHES[node.op], *node.args) for node in varying if node.op in SWITCHES]
        # The samples of a table in t are break points.
        state_lookups = (
            node for node, depends_on_state in self.table_lookups.items() if depends_on_state
        )
        return switches + [apply("table", *node.args[:2], number(PARITY)) for node in state_lookups]

    @cached_property
    def bandwidth(self) -> int:
        index = {name: i for i, name in enumerate(self.states)}
        distances = (
            abs(row - index[name])
            for row, derivative in enumerate(self.derivatives)
            for name in symbols([derivative])
            if name in index
        )
        return max(distances, default=0)

    @cached_property
    def velocity_of(self) -> dict[int, int]:
        """Return the pairs of states (x, v) with x′ = v, by index.

        No velocity is a position too.
        """
        index = {name: i for i, name in enumerate(self.states)}
        pairs: dict[int, int] = {}
        for i, derivative in enumerate(self.derivatives):
            j = index.get(derivative.name, i)
            if j != i and j not in pairs and i not in pairs.values():
                pairs[i] = j
        return pairs

    @cached_property
    def velocities_in_forces(self) -> list[str]:
        others = [i for i in range(len(self.states)) if i not in self.velocity_of]
        used = symbols(self.derivatives[i] for i in others)
        changing = [self.states[i] for i in others if self.derivatives[i] is not ZERO]
        return [name for name in changing if name in used]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FormulaCase(OdeCase):
    """This is an ODE case from a case file, whose structure is read from its formulas."""

    equations: Formulas
    starts: tuple[Expr, ...]
    """These are the initial values, as formulas in the parameters and the start time."""
    ends: tuple[Expr, Expr]
    """These are the ends of the span, which may also depend on the parameters."""
    exact: tuple[Expr, ...] = ()
    invariants: Mapping[str, Expr] = field(default_factory=dict)
    breaks: tuple[Expr, ...] = ()
    """These are the file's own break points."""
    steps: Mapping[str, Expr] = field(default_factory=dict)
    """These are `dt` and `max_step`, where the file gives them."""
    correction: Floats | None = None
    """This moves a DAE's start onto its constraints, from as near as its digits allow."""

    @cached_property
    def fingerprint(self) -> str:
        changes = sorted(self.changes.items())
        file = self.file.model_dump_json()
        samples = [table.key for table in self.equations.tables.values()]
        return digest(self.name, file, samples, self.method, changes, self.until)

    @cached_property
    def span(self) -> tuple[float, float]:
        start, end = evaluate(self.ends, self.parameters).tolist()
        return start, end if self.until is None else self.until

    @cached_property
    def initial(self) -> Floats:
        start = self.span[0]
        values = evaluate(self.starts, {**self.parameters, "t": start, "t0": start})
        return values if self.correction is None else values + self.correction

    @cached_property
    def break_points(self) -> Floats:
        """Return the file's break points and the times of its tables' samples.

        The ends of the span are included if the equations might switch just there, as `t > 0` does.
        """
        ends = self.span if "t" in symbols(self.equations.switches) else ()
        samples = (times for _, times in self._sample_times)
        return np.concatenate([evaluate(self.breaks, self.parameters), ends, *samples])

    @cached_property
    def _sample_times(self) -> list[tuple[Expr, Floats]]:
        """Return each use of a table, with the times at which it passes a sample if known."""
        constants = (*self.parameters.items(), ("t0", self.span[0]))
        return [
            (node, np.empty(0) if depends_on_state else kink_times(node, constants, self.span))
            for node, depends_on_state in self.equations.table_lookups.items()
        ]

    @cached_property
    def kinks(self) -> list[Kinks]:
        start, end = sorted(self.span)
        slack = 1e-12 * self.duration
        return [
            Kinks(
                table_in(node).name,
                table_in(node).between,
                times[(start + slack < times) & (times < end - slack)],
                self.equations.table_lookups[node],
            )
            for node, times in self._sample_times
        ]

    def fault_at(self, t: float, y: Floats) -> Fault | None:
        """Return a fault if a derivative or an event reads a table out of its range here."""
        formulas = [*self.equations.derivatives, *(event.when for event in self.equations.events)]
        overrun = self._table_overrun(formulas, t, y)
        if overrun is None:
            return None
        return Fault(
            f"at t = {t:.9g} {overrun}. Extend the table, or shorten the span.", is_input_error=True
        )

    def _table_overrun(self, formulas: Sequence[Expr], t: float, y: Floats) -> str | None:
        """Return a clause about the first table that `formulas` read out of its range, if any."""
        for node in nodes(formulas):
            if node.op == "table":
                argument = float(self.values(node.args[:1], t, y)[0])
                low, high = table_in(node).domain
                if argument < low or argument > high:
                    return table_in(node).describe_out_of_range(argument)
        return None

    def checked(self) -> Self:
        """Return the case, after also refusing initial values from outside a table's range."""
        if self.equations.tables and not np.isfinite(self.initial).all():
            overrun = self._table_overrun(self.starts, self.span[0], self.initial)
            if overrun is not None:
                raise InputError(f"initial: at t = {self.span[0]:.12g} {overrun}.")
        return super().checked()

    @cached_property
    def dt(self) -> float | None:
        return self._step_value("dt")

    @cached_property
    def max_step(self) -> float | None:
        return self._step_value("max_step")

    def _step_value(self, key: str) -> float | None:
        return float(evaluate([self.steps[key]], self.parameters)[0]) if key in self.steps else None

    @cached_property
    def dependence(self) -> Dependence:
        in_jacobian = symbols(self.equations.linearised)
        forced = "t" in symbols(self.equations.derivatives)
        return Dependence(forced, bool(in_jacobian & {*self.states}), "t" in in_jacobian)

    def values(self, quantities: Sequence[Expr], t: Floats | float, y: Floats) -> Floats:
        return evaluate(quantities, self.variables(t, y))

    def rounding(self, t: Floats, y: Floats) -> Floats:
        return self.values(
            [round_off(derivative) for derivative in self.equations.derivatives], t, y
        )

    def jacobians(self, t: Floats, y: Floats) -> Floats:
        names = [tangent.name for tangent in self.equations.tangents.values()]
        directions = dict(zip(names, np.eye(len(y))[:, :, None], strict=True))
        entries = evaluate(self.equations.linearised, self.variables(t, y) | directions)
        return entries.transpose(2, 0, 1)

    def pencil(self, mass: Floats, t: Floats, y: Floats) -> Pencil:
        jacobians = self.jacobians(t, y.T)
        if not np.isfinite(jacobians).all():  # at a corner, such as a speed of zero
            return Pencil(
                mass, differences.jacobians(self.rhs, t, y), differences.JACOBIAN_PRECISION
            )
        return Pencil(mass, jacobians, EXACT_PRECISION)

    def rates_along(
        self, t: Floats, path: Floats, windows: Floats, terms: Floats
    ) -> tuple[Floats, Floats]:
        columns = path.reshape(len(t), -1).T
        known = dict(zip(self.equations.path_names, columns, strict=False))
        is_first_order = len(columns) == len(self.states)
        formulas = self.equations.derivatives if is_first_order else self.equations.path_rates
        rates = evaluate(formulas[: len(columns)], self.variables(t, path[:, 0].T) | known)
        if not np.isfinite(rates).all():
            return differences.rates_along(self.rhs, t, path, windows, terms)
        return rates.T.reshape(path.shape), np.zeros(path.shape)

    def with_mass(self, mass: Floats) -> Self:
        def label(row: int) -> str:
            return f"{'derivatives' if mass[row, row] else 'constraints'}.{self.states[row]}"

        given = replace(self, correction=None)
        dae, start = analyse(given, mass, "initial", label)
        return replace(self, dae=dae, correction=start - given.initial)

    def variables(self, t: Floats | float, y: Floats) -> dict[str, Floats | float]:
        """Return the value of every name that a formula may use at (t, y)."""
        states = dict(zip(self.states, y, strict=True))
        return {**self.parameters, **states, "t": t, "t0": self.span[0]}

    def starting_from(self, initial: Floats) -> Self:
        return replace(self, starts=tuple(map(number, initial)), correction=None)

    def _changed(self, given: Mapping[str, float]) -> Self:
        starts = tuple(
            number(given[state]) if state in given else start
            for state, start in zip(self.states, self.starts, strict=True)
        )
        return replace(self, starts=starts)

    def states_on_event_surfaces(self) -> set[str]:
        functions = [event.when for event in self.equations.events]
        values = self.values(functions, self.span[0], self.initial)
        return symbols(
            g
            for g, value in zip(functions, values, strict=True)
            if abs(value) < ON_SURFACE_TOLERANCE
        )
