"""Cases and methods as the pages' interpreter takes them. Nothing here is typed a second time."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.graph import ONE, nodes, number, symbols
from testbench.expressions.parser import start_value
from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Method, Multistep, Splitting, Tableau, padded
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.native import native_equations
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.workspace import workspace
from testbench.teaching.javascript import function

SMALL = 16
"""With more states than this, a page is too slow at eigenvalues and implicit methods."""


@dataclass(frozen=True)
class Model:
    facts: dict[str, Any]
    functions: dict[str, str]
    """JavaScript source."""


def most_steps(case: FormulaCase) -> int:
    """The longest run that leaves a slider quick."""
    return int(np.clip(400_000 / len(nodes(case.equations.derivatives)), 1000, 20_000))


def least_dt(case: FormulaCase) -> float:
    """A step that is typed may take ten times as long as one that is dragged to."""
    return case.duration / (10 * most_steps(case))


def model_of(case: FormulaCase) -> Model:
    equations, native = case.equations, native_equations(case.equations)
    states, small = case.states, len(case.states) <= SMALL
    invariants = sorted(case.invariants, key=lambda name: name != "energy")[:1]
    references = [
        ("dop853", (1e-10, 1e-13), max(most_steps(case) // 4, 2500)),
        ("radau5", (1e-7, 1e-9), 4000),
    ]
    facts = {
        "states": states,
        "parameters": list(case.parameters.items()),
        "units": list(case.file.units.items()),
        "invariant": next(iter(invariants), None),
        "velocityOf": [equations.velocity_of.get(i, -1) for i in range(len(states))],
        "linear": not symbols(equations.linearised) & {"t", *states},
        "analysed": small,
        "events": [
            {"name": event.name, **{key: row[key].item() for key in _EVENT_FIELDS}}
            for event, row in zip(equations.events, native.events, strict=True)
        ],
        "assignments": native.assignments.tolist(),
        "references": [
            {"method": method_data(METHODS[name], case), "tolerances": pair, "budget": budget}
            for name, pair, budget in references[: 1 + small]
        ],
    }
    surfaces = [event.when for event in equations.events]
    rates = differentiate(
        surfaces, {"t": ONE, **dict(zip(states, native.derivatives, strict=True))}
    )
    tangents = [tangent.name for tangent in equations.tangents.values()]
    breaks = [*case.breaks, *case.ends][: len(case.break_points)]
    sources = {
        "times": ([*case.ends, case.steps.get("max_step", number(math.inf)), *breaks], []),
        "initial": (case.starts, []),
        "slopes": (native.derivatives, states),
        "surfaces": (surfaces, states),
        "impact": ([*rates, *map(round_off, surfaces), *native.values], states),
        "invariants": ([case.invariants[name] for name in invariants], states),
    }
    if small:
        sources["jvp"] = differentiate(native.derivatives, equations.tangents), [*states, *tangents]
    if case.exact:
        sources["exact"] = case.exact, list(map(start_value, states))
    return Model(facts, {key: function(*each, native.parameters) for key, each in sources.items()})


_EVENT_FIELDS = ("direction", "stops", "sets", "rests")


def method_data(method: Method, case: FormulaCase) -> dict[str, Any]:
    rule = method.rule.coefficients
    assert rule, "a page offers only methods that are all data"
    work, _, _ = workspace(case, method, Stepping(case.duration), False, None)
    return {
        "name": method.name,
        "order": method.order,
        "rule": _rule(rule),
        "landsOnChanges": bool(work.run["control"]["land_on_changes"]),
        "landsOnAll": bool(work.run["control"]["land_on_all"]),
    }


def _rule(rule: Tableau | Splitting | Multistep) -> dict[str, Any]:
    if isinstance(rule, Splitting):
        return {"kind": "Splitting", **vars(rule)}
    if isinstance(rule, Multistep):
        corrector = _rule(Tableau([[rule.gamma]], [rule.gamma], [1])) if rule.implicit else None
        parts = {"starter": _rule(rule.starter), "corrector": corrector}
        return {"kind": "Multistep", **vars(rule), **parts}
    a, b = rule.a, rule.b
    arrays: dict[str, Any] = {"a": a, "b": b, "c": rule.c, "dense": padded(rule.dense, len(b))}
    # A step multiplies y' = λy by numerator/denominator, polynomials in λ·dt, highest power first.
    if rule.implicit:
        arrays |= {"numerator": np.poly(a - b)[::-1].real, "denominator": np.poly(a)[::-1].real}
        arrays["d"] = _stage_weights(rule)
    else:
        sums = [(b @ np.linalg.matrix_power(a, k)).sum() for k in reversed(range(len(b)))]
        arrays |= {"numerator": np.array([*sums, 1]), "denominator": np.ones(1)}
    lists = {name: array.tolist() for name, array in arrays.items()}
    kind = "Implicit" if rule.implicit else "Explicit"
    return {"kind": kind, "stages": len(rule.weights), **lists}


def _stage_weights(rule: Tableau) -> np.ndarray:
    """The d of y + Σ d·(stage − y), which keeps stiff slopes out of a step; empty if none does."""
    if np.array_equal(rule.a[-1], rule.b):
        return np.eye(len(rule.b))[-1]
    return np.linalg.solve(rule.a.T, rule.b) if np.linalg.cond(rule.a) < 1e6 else np.empty(0)
