"""Cases and methods in the form that the pages' JavaScript solver takes.

Everything is derived from the Python definitions, so no formula or coefficient is typed twice.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.graph import ONE, nodes, number, symbols
from testbench.expressions.parser import start_value
from testbench.methods.catalogue import METHODS
from testbench.methods.rules import Method, Multistep, Splitting, Tableau, padded
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.native import native_equations
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.workspace import workspace
from testbench.teaching.javascript import javascript_function

MAX_STATES_FOR_JACOBIAN = 16
"""With more states than this, a page is too slow at eigenvalues and implicit methods."""
MAX_STAGE_MATRIX_CONDITION = 1e6
"""A tableau's matrix A is inverted only if its condition number is below this."""
_EVENT_FIELDS = ("direction", "stops", "sets", "rests")


@dataclass(frozen=True)
class PageModel:
    """A case for a page. The page's JavaScript gets both parts as one object."""

    facts: dict[str, object]
    """What can be written as JSON."""
    functions: dict[str, str]
    """The JavaScript source of each function."""


def max_slider_steps(case: FormulaCase) -> int:
    """Return the most steps that a run can take while a slider still responds quickly."""
    operations = len(nodes(case.equations.derivatives))
    return int(np.clip(400_000 / operations, 1000, 20_000))


def min_typed_dt(case: FormulaCase) -> float:
    """Return the least dt that may be typed. Its run is ten times as long as a slider allows."""
    return case.duration / (10 * max_slider_steps(case))


def page_model(case: FormulaCase) -> PageModel:
    """Translate a case for a page, with one invariant: the energy, or else the first."""
    equations = case.equations
    native = native_equations(equations)
    states = case.states
    has_jacobian = len(states) <= MAX_STATES_FOR_JACOBIAN
    invariant = "energy" if "energy" in case.invariants else next(iter(case.invariants), None)
    facts: dict[str, object] = {
        "states": states,
        "parameters": list(case.parameters.items()),
        "units": list(case.file.units.items()),
        "invariant": invariant,
        "velocityOf": [equations.velocity_of.get(i, -1) for i in range(len(states))],
        "linear": not symbols(equations.linearised) & {"t", *states},
        "hasJacobian": has_jacobian,
        "events": [
            {"name": event.name, **{key: row[key].item() for key in _EVENT_FIELDS}}
            for event, row in zip(equations.events, native.events, strict=True)
        ],
        "assignments": native.assignments.tolist(),
        "references": _reference_solvers(case, has_jacobian),
    }

    surfaces = [event.when for event in equations.events]
    surface_rates = differentiate(
        surfaces, {"t": ONE, **dict(zip(states, native.derivatives, strict=True))}
    )
    max_step = case.steps.get("max_step", number(math.inf))
    break_points = [*case.breaks, *case.ends][: len(case.break_points)]
    # Each function has its output expressions, and the names of the values in its argument y.
    signatures = {
        "times": ([*case.ends, max_step, *break_points], []),
        "initial": (case.starts, []),
        "derivatives": (native.derivatives, states),
        "surfaces": (surfaces, states),
        "impact": ([*surface_rates, *map(round_off, surfaces), *native.values], states),
        "invariants": ([] if invariant is None else [case.invariants[invariant]], states),
    }
    if has_jacobian:
        tangents = [tangent.name for tangent in equations.tangents.values()]
        jacobian_times_tangent = differentiate(native.derivatives, equations.tangents)
        signatures["jvp"] = jacobian_times_tangent, [*states, *tangents]
    if case.exact:
        signatures["exact"] = case.exact, list(map(start_value, states))
    functions = {
        name: javascript_function(outputs, inputs, native.parameters)
        for name, (outputs, inputs) in signatures.items()
    }
    return PageModel(facts, functions)


def _reference_solvers(case: FormulaCase, has_jacobian: bool) -> list[dict[str, object]]:
    """Return the methods that a page tries for its reference, with two tolerances and a budget."""
    solvers = [("dop853", (1e-10, 1e-13), max(max_slider_steps(case) // 4, 2500))]
    if has_jacobian:
        solvers.append(("radau5", (1e-7, 1e-9), 4000))
    return [
        {"method": method_json(METHODS[name], case), "tolerances": tolerances, "budget": budget}
        for name, tolerances, budget in solvers
    ]


def method_json(method: Method, case: FormulaCase) -> dict[str, object]:
    """Return a method's coefficients, and the events on which the engine makes its steps land."""
    rule = method.rule.coefficients
    assert rule, "a page offers only methods that are given by coefficients"
    work, _, _ = workspace(case, method, Stepping(case.duration), False, None)
    return {
        "name": method.name,
        "order": method.order,
        "rule": _rule_json(rule),
        "landsOnChanges": bool(work.run["control"]["land_on_changes"]),
        "landsOnAll": bool(work.run["control"]["land_on_all"]),
    }


def _rule_json(rule: Tableau | Splitting | Multistep) -> dict[str, object]:
    """Return the coefficients. The `kind` names a class in web/engine/steppers.js."""
    if isinstance(rule, Splitting):
        return {"kind": "Splitting", **vars(rule)}
    if isinstance(rule, Tableau):
        return _tableau_json(rule)
    corrector = _tableau_json(Tableau([[rule.gamma]], [rule.gamma], [1])) if rule.implicit else None
    starter = _rule_json(rule.starter)
    return {"kind": "Multistep", **vars(rule), "starter": starter, "corrector": corrector}


def _tableau_json(tableau: Tableau) -> dict[str, object]:
    """Return a tableau with its stability function R(z) = det(I − zA + z·1bᵀ) / det(I − zA).

    The numerator and the denominator are polynomials in z = λ·dt, with the highest power first.
    """
    a, b = tableau.a, tableau.b
    arrays: dict[str, NDArray[np.floating]] = {
        "a": a,
        "b": b,
        "c": tableau.c,
        "dense": padded(tableau.dense, len(b)),
    }
    if tableau.implicit:
        arrays["numerator"] = np.poly(a - b)[::-1].real
        arrays["denominator"] = np.poly(a)[::-1].real
        arrays["d"] = _stage_weights(tableau)
    else:
        coefficients = [(b @ np.linalg.matrix_power(a, k)).sum() for k in reversed(range(len(b)))]
        arrays["numerator"] = np.array([*coefficients, 1])
        arrays["denominator"] = np.ones(1)
    return {
        "kind": "Implicit" if tableau.implicit else "Explicit",
        "stages": len(tableau.weights),
        **{name: array.tolist() for name, array in arrays.items()},
    }


def _stage_weights(tableau: Tableau) -> NDArray[np.floating]:
    """Return d = A⁻ᵀb, or an empty array if there is no such d.

    A step can then end at y + Σ d·(stage − y), which keeps stiff derivatives out of the sum.
    """
    if np.array_equal(tableau.a[-1], tableau.b):  # stiffly accurate, so the last stage is the end
        return np.eye(len(tableau.b))[-1]
    if np.linalg.cond(tableau.a) < MAX_STAGE_MATRIX_CONDITION:
        return np.linalg.solve(tableau.a.T, tableau.b)
    return np.empty(0)
