"""An ODE case that is written in formulas, checked and with its names resolved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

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
from testbench.problems.ode.case import Dependence, Equations, Event, Fault, Kinks, OdeCase
from testbench.problems.ode.inputs import kink_times


@dataclass(frozen=True)
class FormulaEvent(Event):
    when: Expr
    set: Mapping[str, Expr]
    rest: Mapping[str, Expr]

    @property
    def resets(self) -> bool:
        return bool(self.set)


@dataclass(frozen=True, eq=False)
class Formulas(Equations):
    """All that needs compiling or differentiating. Cases that differ only in numbers share it."""

    states: tuple[str, ...]
    parameters: tuple[str, ...]
    derivatives: tuple[Expr, ...]
    events: tuple[FormulaEvent, ...] = ()
    tables: Mapping[str, Table] = field(default_factory=dict)

    @cached_property
    def look_ups(self) -> dict[Expr, bool]:
        """Each use of a table in the derivatives, and whether it depends on the states."""
        of_state = set(dependents(self.derivatives, self.states))
        varying = dependents(self.derivatives, ["t", *self.states])
        return {node: node in of_state for node in varying if node.op == "table"}

    @cached_property
    def operations(self) -> float:
        return len(nodes(self.derivatives)) / 2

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
        varying = dependents(self.derivatives, ["t", *self.states])
        found = [fill(SWITCHES[node.op], *node.args) for node in varying if node.op in SWITCHES]
        # The samples of a table in t are break points.
        sampled = (node for node, of_state in self.look_ups.items() if of_state)
        return found + [apply("table", *node.args[:2], number(PARITY)) for node in sampled]

    @cached_property
    def bandwidth(self) -> int:
        index = {name: i for i, name in enumerate(self.states)}
        used = enumerate(symbols([derivative]) for derivative in self.derivatives)
        return max((abs(i - index.get(name, i)) for i, names in used for name in names), default=0)

    @cached_property
    def velocity_of(self) -> dict[int, int]:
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
    equations: Formulas
    starts: tuple[Expr, ...]
    ends: tuple[Expr, Expr]
    """The span, which like the initial values may depend on parameters."""
    exact: tuple[Expr, ...] = ()
    invariants: Mapping[str, Expr] = field(default_factory=dict)
    breaks: tuple[Expr, ...] = ()
    steps: Mapping[str, Expr] = field(default_factory=dict)
    """`dt` and `max_step`, where given."""

    @cached_property
    def fingerprint(self) -> str:
        changes = sorted(self.changes.items())
        file, samples = self.file.model_dump_json(), [x.key for x in self.equations.tables.values()]
        return digest(self.name, file, samples, self.method, changes, self.until)

    @cached_property
    def span(self) -> tuple[float, float]:
        start, end = evaluate(self.ends, self.parameters).tolist()
        return start, end if self.until is None else self.until

    @cached_property
    def initial(self) -> Floats:
        start = self.span[0]
        return evaluate(self.starts, {**self.parameters, "t": start, "t0": start})

    @cached_property
    def break_points(self) -> Floats:
        """With the ends of the span, if the equations might switch just there, as `t > 0` does."""
        ends = self.span if "t" in symbols(self.equations.switches) else ()
        samples = (times for _, times in self._samples)
        return np.concatenate([evaluate(self.breaks, self.parameters), ends, *samples])

    @cached_property
    def _samples(self) -> list[tuple[Expr, Floats]]:
        constants = (*self.parameters.items(), ("t0", self.span[0]))
        return [
            (node, np.empty(0) if of_state else kink_times(node, constants, self.span))
            for node, of_state in self.equations.look_ups.items()
        ]

    @cached_property
    def kinks(self) -> list[Kinks]:
        (start, end), slack = sorted(self.span), 1e-12 * self.duration
        return [
            Kinks(
                table_in(node).name,
                table_in(node).between,
                times[(start + slack < times) & (times < end - slack)],
                self.equations.look_ups[node],
            )
            for node, times in self._samples
        ]

    def fault_at(self, t: float, y: Floats) -> Fault | None:
        formulas = [*self.equations.derivatives, *(event.when for event in self.equations.events)]
        words = self._past_a_table(formulas, t, y)
        mend = "Extend the table, or shorten the span."
        return Fault(f"at t = {t:.9g} {words}. {mend}", True) if words else None

    def _past_a_table(self, formulas: Sequence[Expr], t: float, y: Floats) -> str:
        for node in nodes(formulas):
            if node.op == "table":
                x, (low, high) = float(self.values(node.args[:1], t, y)[0]), table_in(node).reach
                if x < low or x > high:
                    return table_in(node).refusal(x)
        return ""

    def checked(self) -> Self:
        unfit = self.equations.tables and not np.isfinite(self.initial).all()
        if unfit and (words := self._past_a_table(self.starts, self.span[0], self.initial)):
            raise InputError(f"initial: at t = {self.span[0]:.12g} {words}.")
        return super().checked()

    @cached_property
    def dt(self) -> float | None:
        return self._step("dt")

    @cached_property
    def max_step(self) -> float | None:
        return self._step("max_step")

    def _step(self, key: str) -> float | None:
        return float(evaluate([self.steps[key]], self.parameters)[0]) if key in self.steps else None

    @cached_property
    def dependence(self) -> Dependence:
        varying = symbols(self.equations.linearised)
        forced = "t" in symbols(self.equations.derivatives)
        return Dependence(forced, bool(varying & {*self.states}), "t" in varying)

    def values(self, quantities: Sequence[Expr], t: Floats | float, y: Floats) -> Floats:
        return evaluate(quantities, self.variables(t, y))

    def rounding(self, t: Floats, y: Floats) -> Floats:
        return self.values([round_off(each) for each in self.equations.derivatives], t, y)

    def jacobians(self, t: Floats, y: Floats) -> Floats:
        names = [tangent.name for tangent in self.equations.tangents.values()]
        directions = dict(zip(names, np.eye(len(y))[:, :, None], strict=True))
        return evaluate(self.equations.linearised, self.variables(t, y) | directions).transpose(
            2, 0, 1
        )

    def variables(self, t: Floats | float, y: Floats) -> dict[str, Any]:
        states = dict(zip(self.states, y, strict=True))
        return {**self.parameters, **states, "t": t, "t0": self.span[0]}

    def starting_from(self, initial: Floats) -> Self:
        return replace(self, starts=tuple(map(number, initial)))

    def _changed(self, given: Mapping[str, float]) -> Self:
        starts = zip(self.states, self.starts, strict=True)
        return replace(self, starts=tuple(number(given[x]) if x in given else y for x, y in starts))

    def on_surfaces(self) -> set[str]:
        functions = [event.when for event in self.equations.events]
        values = self.values(functions, self.span[0], self.initial)
        return symbols(g for g, value in zip(functions, values, strict=True) if abs(value) < 1e-12)
