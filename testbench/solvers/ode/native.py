"""A case's equations as the compiled functions that the steppers call."""

from functools import cached_property, lru_cache

import numpy as np

from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.graph import ONE, ZERO, Expr, apply, dependents, nodes, number, symbol
from testbench.expressions.native import native
from testbench.expressions.operations import COMPARISONS
from testbench.expressions.tables import table_offset_name
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import Formulas
from testbench.solvers.ode.binding import DIRECTION_SIGNS, Binding
from testbench.solvers.ode.compiled.state import ASSIGNMENT, EVENT, Events, Workspace


class NativeEquations:
    """The addresses of a case's compiled functions. Each is compiled when first asked for.

    Their vector p holds the parameters, then t0, then for each event whether its `rest` holds,
    then where each table starts, and then the tables.
    """

    def __init__(self, equations: Formulas) -> None:
        self.equations = equations
        self.flags = [f"#resting {k}" for k in range(len(equations.events))]
        self.parameters = [*equations.parameters, "t0", *self.flags]
        packed = [table.packed() for table in equations.tables.values()]
        self.parameters += [table_offset_name(table.key) for table in equations.tables.values()]
        starts = len(self.parameters) + np.cumsum([0, *map(len, packed)])[:-1]
        self.tables = np.concatenate([starts, *packed], dtype=float)
        self.events = np.zeros(len(equations.events), EVENT)
        self.values: list[Expr] = []
        """The right-hand side of each of `assignments`."""
        assignments = []
        for k, event in enumerate(equations.events):
            settings = (
                DIRECTION_SIGNS[event.direction],
                event.stop,
                bool(event.set),
                bool(event.rest),
            )
            self.events[["direction", "stops", "sets", "rests"]][k] = settings
            for at_rest, table in [(False, event.set), (True, event.rest)]:
                assignments += [(k, equations.states.index(state), at_rest) for state in table]
                self.values += table.values()
        self.assignments = np.array(assignments, ASSIGNMENT)

    @cached_property
    def flow(self) -> list[Expr]:
        """The derivatives, with those of resting states switched off."""
        derivatives = dict(zip(self.equations.states, self.equations.derivatives, strict=True))
        for flag, event in zip(self.flags, self.equations.events, strict=True):
            for state in event.rest:
                derivatives[state] = apply("where", symbol(flag), ZERO, derivatives[state])
        strict = _propagate_table_nans(list(derivatives.values()))
        return _invert_constant_divisors(strict, ["t", *self.equations.states])

    @cached_property
    def derivatives(self) -> list[Expr]:
        """The flow, rearranged so that its value is ready soonest."""
        return _defer_square_roots(self.flow)

    @cached_property
    def rhs(self) -> int:
        """The address of the right-hand side."""
        return native(self.derivatives, self.equations.states, self.parameters)

    @cached_property
    def jvp(self) -> int:
        """The address of the Jacobian times a vector. The vector follows the states in y."""
        vector = self.equations.tangents
        inputs = [*vector, *(entry.name for entry in vector.values())]
        return native(differentiate(self.flow, vector), inputs, self.parameters)

    @cached_property
    def surfaces(self) -> int:
        """The address of the function that fills in `Events.g`."""
        functions = [event.when for event in self.equations.events]
        return native(functions, self.equations.states, self.parameters)

    @cached_property
    def impact(self) -> int:
        """The address of the function that fills in `Events.impact`."""
        functions = [event.when for event in self.equations.events]
        flow = dict(zip(self.equations.states, self.flow, strict=True))
        rates = differentiate(functions, {"t": ONE, **flow})
        outputs = [*rates, *map(round_off, functions), *self.values]
        return native(outputs, self.equations.states, self.parameters)


def _propagate_table_nans(roots: list[Expr]) -> list[Expr]:
    """Make every test of a table's value NaN where that value is NaN.

    Past its ends a table is NaN, which a comparison would otherwise take as false.
    """
    uses_table: set[Expr] = set()
    rewritten: dict[Expr, Expr] = {}
    for node in nodes(roots):
        rewritten[node] = (
            apply(node.op, *(rewritten[arg] for arg in node.args)) if node.args else node
        )
        if node.op == "table" or uses_table.intersection(node.args):
            uses_table.add(node)
        tested = node.args if node.op in (*COMPARISONS, "and", "or", "not") else ()
        if node.op == "where":
            tested = node.args[:1]
        for arg in tested:
            if arg in uses_table:
                rewritten[node] = apply("+", rewritten[node], apply("*", ZERO, rewritten[arg]))
    return [rewritten[root] for root in roots]


def _invert_constant_divisors(roots: list[Expr], changing: list[str]) -> list[Expr]:
    """Rewrite x/m as x·(1/m) wherever m is constant, so that no step waits for the division."""
    varying = set(dependents(roots, changing))
    rewritten: dict[Expr, Expr] = {}
    for node in nodes(roots):
        args = [rewritten[arg] for arg in node.args]
        if node.op == "/" and node in varying and node.args[1] not in varying:
            rewritten[node] = apply("*", args[0], apply("/", ONE, args[1]))
        else:
            rewritten[node] = apply(node.op, *args) if args else node
    return [rewritten[root] for root in roots]


def _defer_square_roots(roots: list[Expr]) -> list[Expr]:
    """Rewrite x/(√s)³, as in gravity, as (x/s²)·√s, so the division need not wait for the root."""
    rewritten: dict[Expr, Expr] = {}
    for node in nodes(roots):
        args = [rewritten[arg] for arg in node.args]
        rewritten[node] = apply(node.op, *args) if args else node
        if node.op == "/" and (square := _cubed_root(args[1])):
            quotient = apply("/", args[0], apply("*", square, square))
            rewritten[node] = apply("*", quotient, apply("sqrt", square))
    return [rewritten[root] for root in roots]


def _cubed_root(node: Expr) -> Expr | None:
    """Return s if the node is (√s)³ or s^1.5, and otherwise None."""
    if node.op != "^":
        return None
    base, exponent = node.args
    if base.op == "sqrt" and exponent is number(3):
        return base.args[0]
    return base if exponent is number(1.5) else None


native_equations = lru_cache(maxsize=64)(NativeEquations)


class FormulaBinding(Binding):
    """The binding of a case that is given by formulas."""

    def __init__(self, case: OdeCase) -> None:
        self.native = native = native_equations(case.equations)
        self.p = np.array([*case.parameters.values(), case.span[0], *[0.0] * len(native.events)])
        if len(native.tables):
            self.p = np.concatenate([self.p, native.tables])
        self.events, self.assignments = native.events, native.assignments
        self.resting = self.p[len(case.parameters) + 1 :][: len(self.events)]

    def connect(self, work: Workspace, events: Events, implicit: bool) -> None:
        functions, native = work.run["functions"], self.native
        functions["rhs"], functions["jvp"] = native.rhs, native.jvp if implicit else 0
        work.run["control"]["tracks_undefined"] = len(native.tables) > 0
        if len(self.events):
            functions["surfaces"], functions["impact"] = native.surfaces, native.impact
