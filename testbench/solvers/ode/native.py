"""A case's equations as the compiled functions that the steppers call."""

from functools import cached_property, lru_cache

import numpy as np

from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.graph import ONE, ZERO, Expr, apply, dependents, nodes, number, symbol
from testbench.expressions.native import native
from testbench.expressions.operations import COMPARISONS
from testbench.expressions.tables import slot
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import Formulas
from testbench.solvers.ode.binding import SIGNS, Binding
from testbench.solvers.ode.compiled.state import ASSIGNMENT, EVENT, Events, Work


class NativeEquations:
    """Each function is compiled when first asked for.

    Their vector p holds the parameters, then t0, then for each event whether its `rest` holds,
    then where each table starts, and then the tables.
    """

    def __init__(self, equations: Formulas) -> None:
        self.equations = equations
        self.flags = [f"#resting {k}" for k in range(len(equations.events))]
        self.parameters = [*equations.parameters, "t0", *self.flags]
        packed = [table.packed() for table in equations.tables.values()]
        self.parameters += [slot(table.key) for table in equations.tables.values()]
        starts = len(self.parameters) + np.cumsum([0, *map(len, packed)])[:-1]
        self.tables = np.concatenate([starts, *packed], dtype=float)
        self.events = np.zeros(len(equations.events), EVENT)
        self.values: list[Expr] = []
        lines = []
        for k, event in enumerate(equations.events):
            settings = SIGNS[event.direction], event.stop, bool(event.set), bool(event.rest)
            self.events[["direction", "stops", "sets", "rests"]][k] = settings
            for at_rest, table in enumerate([event.set, event.rest]):
                lines += [(k, equations.states.index(state), at_rest) for state in table]
                self.values += table.values()
        self.assignments = np.array(lines, ASSIGNMENT)

    @cached_property
    def flow(self) -> list[Expr]:
        """The derivatives, with those of resting states switched off."""
        derivatives = dict(zip(self.equations.states, self.equations.derivatives, strict=True))
        for flag, event in zip(self.flags, self.equations.events, strict=True):
            for state in event.rest:
                derivatives[state] = apply("where", symbol(flag), ZERO, derivatives[state])
        strict = _strict_at_tables(list(derivatives.values()))
        return _without_slow_divisions(strict, ["t", *self.equations.states])

    @cached_property
    def derivatives(self) -> list[Expr]:
        """The flow, in the form whose value comes soonest."""
        return _with_roots_last(self.flow)

    @cached_property
    def rhs(self) -> int:
        return native(self.derivatives, self.equations.states, self.parameters)

    @cached_property
    def jvp(self) -> int:
        """The Jacobian times a vector, which follows the states in y."""
        vector = self.equations.tangents
        inputs = [*vector, *(entry.name for entry in vector.values())]
        return native(differentiate(self.flow, vector), inputs, self.parameters)

    @cached_property
    def surfaces(self) -> int:
        functions = [event.when for event in self.equations.events]
        return native(functions, self.equations.states, self.parameters)

    @cached_property
    def impact(self) -> int:
        functions = [event.when for event in self.equations.events]
        flow = dict(zip(self.equations.states, self.flow, strict=True))
        rates = differentiate(functions, {"t": ONE, **flow})
        outputs = [*rates, *map(round_off, functions), *self.values]
        return native(outputs, self.equations.states, self.parameters)


def _strict_at_tables(roots: list[Expr]) -> list[Expr]:
    """Past its ends a table is NaN, which a comparison would otherwise take as false."""
    tabled: set[Expr] = set()
    new: dict[Expr, Expr] = {}
    for node in nodes(roots):
        new[node] = apply(node.op, *(new[arg] for arg in node.args)) if node.args else node
        if node.op == "table" or tabled.intersection(node.args):
            tabled.add(node)
        tests = node.args if node.op in (*COMPARISONS, "and", "or", "not") else ()
        for arg in node.args[:1] if node.op == "where" else tests:
            if arg in tabled:
                new[node] = apply("+", new[node], apply("*", ZERO, new[arg]))
    return [new[root] for root in roots]


def _without_slow_divisions(roots: list[Expr], changing: list[str]) -> list[Expr]:
    """x/m as x·(1/m) wherever m is constant, so that a step need not wait for the division."""
    varying = set(dependents(roots, changing))
    new: dict[Expr, Expr] = {}
    for node in nodes(roots):
        args = [new[arg] for arg in node.args]
        if node.op == "/" and node in varying and node.args[1] not in varying:
            new[node] = apply("*", args[0], apply("/", ONE, args[1]))
        else:
            new[node] = apply(node.op, *args) if args else node
    return [new[root] for root in roots]


def _with_roots_last(roots: list[Expr]) -> list[Expr]:
    """x/(√s)³ as (x/s²)·√s, so that the division need not wait for the root: the law of gravity."""
    new: dict[Expr, Expr] = {}
    for node in nodes(roots):
        args = [new[arg] for arg in node.args]
        new[node] = apply(node.op, *args) if args else node
        if node.op == "/" and (square := _cubed_root(args[1])):
            quotient = apply("/", args[0], apply("*", square, square))
            new[node] = apply("*", quotient, apply("sqrt", square))
    return [new[root] for root in roots]


def _cubed_root(node: Expr) -> Expr | None:
    """s, if this is (√s)³ or s^1.5."""
    if node.op != "^":
        return None
    base, exponent = node.args
    if base.op == "sqrt" and exponent is number(3):
        return base.args[0]
    return base if exponent is number(1.5) else None


native_equations = lru_cache(maxsize=64)(NativeEquations)


class FormulaBinding(Binding):
    def __init__(self, case: OdeCase) -> None:
        self.native = native = native_equations(case.equations)
        self.p = np.array([*case.parameters.values(), case.span[0], *[0.0] * len(native.events)])
        if len(native.tables):
            self.p = np.concatenate([self.p, native.tables])
        self.events, self.assignments = native.events, native.assignments
        self.resting = self.p[len(case.parameters) + 1 :][: len(self.events)]

    def connect(self, work: Work, events: Events, implicit: bool) -> None:
        functions, native = work.run["functions"], self.native
        functions["rhs"], functions["jvp"] = native.rhs, native.jvp if implicit else 0
        work.run["control"]["watched"] = len(native.tables) > 0
        if len(self.events):
            functions["surfaces"], functions["impact"] = native.surfaces, native.impact
