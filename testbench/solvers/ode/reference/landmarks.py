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


def _varying(case: FormulaCase, roots: Sequence[Expr]) -> list[Expr]:
    return dependents(roots, ["t", *case.states])


def landmarks(case: OdeCase, curve: Curve, nodes: Floats) -> Floats:
    """Where anything inside a steep or switching function crosses zero, or its argument turns."""
    if not isinstance(case, FormulaCase):
        return sudden_forcing(case, curve)
    varying = _varying(case, case.equations.derivatives)
    arguments = [node.args[0] for node in varying if node.op in STEEP] + case.equations.switches
    watched = _varying(case, arguments) + case.equations.rates(arguments)
    found = np.empty(0)
    for _ in range(2 if watched else 0):  # the centre of a narrow window leads to its edges
        found = _zeros(case, curve, watched, np.concatenate([nodes, found]))
    return found


def undeclared_switches(case: OdeCase, curve: Curve, nodes: Floats) -> Floats:
    """Times inside the span at which the equations are not smooth, and no step is made to end."""
    if not (switches := case.equations.switches):
        return np.empty(0)
    times = _zeros(case, curve, switches, nodes)
    declared = np.sort(np.concatenate([case.break_points, curve.starts, curve.ends]))
    after = np.searchsorted(declared, times).clip(1, len(declared) - 1)
    gap = np.minimum(np.abs(declared[after] - times), np.abs(declared[after - 1] - times))
    return times[gap > 1e-9 * case.duration]


def _zeros(case: OdeCase, curve: Curve, watched: Sequence[Expr], nodes: Floats) -> Floats:
    def signs(t: Floats) -> Floats:
        return np.sign(np.nan_to_num(case.values(watched, t, curve.at(t))))

    few = nodes[:: len(nodes) // MAX_LANDMARKS + 1]
    grid = np.union1d(np.linspace(curve.starts[0], curve.ends[-1], 4001), few)
    on_grid = signs(grid)
    which, cell = np.nonzero(on_grid[:, :-1] != on_grid[:, 1:])
    which, cell = which[:MAX_LANDMARKS], cell[:MAX_LANDMARKS]
    low, high = grid[cell], grid[cell + 1]
    for _ in range(60 if len(cell) else 0):
        middle = (low + high) / 2
        unchanged = signs(middle)[which, np.arange(len(cell))] == on_grid[which, cell]
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    times = np.unique(high)
    return times[np.diff(times, prepend=-np.inf) > 8 * np.spacing(np.abs(times))]
