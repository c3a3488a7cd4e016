"""Times at which the equations change abruptly, found from the formulas and not by sampling.

A solver can step over a narrow pulse and never know. But a pulse or a jump is always a steep
function of something smooth that passes through zero there, and that zero is easy to find.
"""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.expressions.graph import Expr, dependents
from testbench.expressions.operations import STEEP
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.reference.curve import Curve
from testbench.solvers.ode.reference.roughness import sudden_forcing

MAX_LANDMARKS = 20_000
"""At most this many zeros are located, and about as many of a solve's steps are searched."""


def _varying(case: FormulaCase, roots: Sequence[Expr]) -> list[Expr]:
    """Return the nodes under `roots` that depend on t or a state."""
    return dependents(roots, ["t", *case.states])


def abrupt_changes(case: OdeCase, curve: Curve, nodes: Floats) -> Floats:
    """Return when anything inside a steep or switching function is zero, or its argument turns."""
    if not isinstance(case, FormulaCase):
        return sudden_forcing(case, curve)
    varying = _varying(case, case.equations.derivatives)
    arguments = [node.args[0] for node in varying if node.op in STEEP] + case.equations.switches
    formulas = _varying(case, arguments) + case.equations.rates(arguments)
    times = np.empty(0)
    if formulas:
        for _ in range(2):  # the centre of a narrow window leads to its edges
            times = _zeros(case, curve, formulas, np.concatenate([nodes, times]))
    return times


def undeclared_switches(case: OdeCase, curve: Curve, nodes: Floats) -> Floats:
    """Return the times at which the equations are not smooth, and no step is made to end."""
    if not (switches := case.equations.switches):
        return np.empty(0)
    times = _zeros(case, curve, switches, nodes)
    declared = np.sort(np.concatenate([case.break_points, curve.starts, curve.ends]))
    after = np.searchsorted(declared, times).clip(1, len(declared) - 1)
    gap = np.minimum(np.abs(declared[after] - times), np.abs(declared[after - 1] - times))
    return times[gap > 1e-9 * case.duration]


def _zeros(case: OdeCase, curve: Curve, formulas: Sequence[Expr], nodes: Floats) -> Floats:
    """Return the times at which any of the formulas changes sign along the curve, by bisection."""

    def signs(t: Floats) -> Floats:
        return np.sign(np.nan_to_num(case.values(formulas, t, curve.at(t))))

    some_nodes = nodes[:: len(nodes) // MAX_LANDMARKS + 1]
    grid = np.union1d(np.linspace(curve.starts[0], curve.ends[-1], 4001), some_nodes)
    grid_signs = signs(grid)
    formula_index, cell = np.nonzero(grid_signs[:, :-1] != grid_signs[:, 1:])
    formula_index, cell = formula_index[:MAX_LANDMARKS], cell[:MAX_LANDMARKS]
    low, high = grid[cell], grid[cell + 1]
    for _ in range(60 if len(cell) else 0):
        middle = (low + high) / 2
        unchanged = (
            signs(middle)[formula_index, np.arange(len(cell))] == grid_signs[formula_index, cell]
        )
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    times = np.unique(high)
    return times[np.diff(times, prepend=-np.inf) > 8 * np.spacing(np.abs(times))]
