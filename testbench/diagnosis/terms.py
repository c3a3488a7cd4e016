"""Which kinds of term a solver's leading error is made of, and so which problems can show it.

A step's error is a sum of elementary differentials, one for each rooted tree. Only the tree without
forks is left on a linear problem without forcing; one with a leaf of time needs forcing.
"""

from itertools import product

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.defects import Intervals, size
from testbench.methods.trees import TIME, Tree, trees

HIGHEST = 3
"""Order. Beyond it the differences lose their digits."""
MOVE = 3e-3
"""Of the solution's size and its time scale, for differences up to the third."""
EXPLAINED, UNEXPLAINED = 0.05, 0.2
"""What may be left of the errors by the terms that make them, and must be by those that don't."""


@np.errstate(all="ignore")
def needed_to_show(intervals: Intervals, order: int) -> str:
    """In a sentence; empty if the rows don't tell."""
    kind = intervals.rows.case.dependence
    if not (kind.forced or kind.nonlinear):
        return "The fault needs neither forcing nor nonlinearity to show: this case has none."
    if not 1 <= order <= HIGHEST or not size(intervals.defects) > 1e3 * intervals.rows.noise:
        return ""
    scale = intervals.rows.reference.solved.scale[:, None]
    groups: dict[str, list[Floats]] = {"linear": [], "forcing": [], "nonlinearity": []}
    for tree in trees(order + 1, timed=True):
        groups[_kind(tree)].append((_differential(intervals, tree) / scale).ravel())
    errors = (intervals.defects / intervals.lengths ** (order + 1)).ravel()
    if not np.isfinite([errors, *(x for group in groups.values() for x in group)]).all():
        return ""

    def left(*kinds: str) -> float:
        terms = np.array([0 * errors, *(x for each in kinds for x in groups[each])]).T
        weights = np.linalg.lstsq(terms, errors, rcond=1e-3)[0]
        return float(np.linalg.norm(terms @ weights - errors) / np.linalg.norm(errors))

    if left(*groups) < EXPLAINED and left("forcing", "nonlinearity") > UNEXPLAINED:
        return "The fault needs neither forcing nor nonlinearity to show."
    for needed, other in ("forcing", "nonlinearity"), ("nonlinearity", "forcing"):
        if left(needed) < EXPLAINED and left("linear", other) > UNEXPLAINED:
            advice = "check the stage times" if needed == "forcing" else "check the stages' states"
            return f"Its error of order {order} needs {needed} to show: {advice}."
    if left("forcing", "nonlinearity") < EXPLAINED and left("linear") > UNEXPLAINED:
        return f"Its error of order {order} needs forcing or nonlinearity to show."
    return ""


def _kind(tree: Tree) -> str:
    kinds = ["forcing" if x == TIME else _kind(x) for x in tree] + ["nonlinearity"] * (
        len(tree) > 1
    )
    return next((x for x in ("forcing", "nonlinearity") if x in kinds), "linear")


def _differential(intervals: Intervals, tree: Tree) -> Floats:
    reference, t, y = intervals.rows.reference, intervals.t, intervals.y
    moves = []
    for branch in tree:
        along = 0 * y if branch == TIME else _differential(intervals, branch)
        pace = np.abs(along / reference.solved.scale[:, None]).max()
        length = (
            MOVE * min(reference.time_scale, reference.case.duration)
            if branch == TIME
            else MOVE / (pace or 1)
        )
        moves.append((length, length * (branch == TIME), length * along))
    total = 0 * y
    for signs in product([1, -1], repeat=len(moves)):
        time = t + sum(sign * x[1] for sign, x in zip(signs, moves, strict=True))
        state = y + sum(sign * x[2] for sign, x in zip(signs, moves, strict=True))
        total += np.prod(signs) * reference.case.rhs(time, state)
    return total / np.prod([2 * x[0] for x in moves])
