"""What a user's tables give away about the solver that wrote them."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from testbench.analysis.order import MIN_POINTS, TOO_COARSE, OrderFit
from testbench.methods.known import KNOWN, Known
from testbench.methods.rules import Splitting, Tableau
from testbench.solvers.ode.reference.reference import Reference
from testbench.solvers.ode.solution import Solution

STEPS_TRIED = 40
CLOSER = 300
"""A method is named if the rows are this many times nearer to its steps than to the true ones."""
SAME_START = 1e-5
"""Initial values typed with six digits are this near."""
_MENDS = {
    "too-few-digits": "The file is at fault, not the solver: it has too few digits. Print 17 "
    "significant digits, as %.17g does, or use larger steps.",
    "single-precision": "Use double precision, or larger steps.",
}


def diagnose(fit: OrderFit, runs: Mapping[float, Solution], reference: Reference) -> OrderFit:
    """`runs` are by their step."""
    used = [level.h for level in fit.levels if level.used]
    unsteady = sum(level.trusted and not level.used for level in fit.levels[2:])
    if len(reference.curve.arcs) > 1 and len(used) == MIN_POINTS and unsteady > 1:
        said = "Only the finest three runs line up, which with events may be luck."
        fit = fit.withdrawn("not-asymptotic", said)
    notes = (
        [] if fit.passed else [_MENDS.get(fit.reason) or _cause(fit, runs[min(runs)], reference)]
    )
    found = next(filter(None, (_methods_matching(runs[h], h, reference) for h in used[:3])), [])
    if found:
        alike = [f", or of one that this case can't tell from it, such as {x.title}" for x in found]
        notes += [f"Its steps are those of {found[0].title}{''.join(alike[1:2])}.", found[0].remark]
        order = max(known.order for known in found)
        if fit.passed and order < (fit.claim.order if fit.claim else round(fit.order or 0)):
            said = f"The slope is {fit.order:.2f}, but its method has order {order} only."
            fit = fit.withdrawn("not-asymptotic", f"{said} Use smaller steps, or another case.")
    return fit.noted(*notes)


def _cause(fit: OrderFit, run: Solution, reference: Reference) -> str:
    case = reference.case
    off = np.abs(run.y[:, 0] - case.initial) > SAME_START * reference.solved.scale
    if run.t[0] == case.span[0] and off.any():
        i = off.argmax()
        return (
            f"It starts with {case.states[i]} = {run.y[i, 0]:.9g}, and the case with "
            f"{case.initial[i]:.9g}. Check the initial values, the units and the order of the "
            "columns, and that each row is printed with its own time."
        )
    if len(reference.curve.arcs) > 1:
        return (
            "The case has events. Unless each is located within its step, they leave an error of "
            "order 1 that scatters from run to run."
        )
    errors = [level.error or math.inf for level in fit.levels[-3:]]
    astray = len(errors) == 3 and TOO_COARSE < max(errors) < 1.1 * min(errors)
    other = "It seems to solve another problem: check its equations, parameters and columns."
    return other * (astray or fit.verdict == "stalled")


def _suspects(reference: Reference) -> list[Known]:
    mechanical = bool(reference.case.equations.velocity_of)
    return [known for known in KNOWN if mechanical or not isinstance(known.rule, Splitting)]


def _frozen(known: Known) -> Known:
    assert isinstance(known.rule, Tableau)
    return replace(
        known,
        title=f"{known.title} with every stage evaluated at t",
        rule=replace(known.rule, times=[0.0] * len(known.rule.b)),
        remark="Check the stage times: each stage needs its own t + c·h.",
    )


def _methods_matching(run: Solution, h: float, reference: Reference) -> list[Known]:
    """The known methods that lead from each row to the next."""
    case, gaps = reference.case, np.diff(run.t)
    rows = np.flatnonzero(np.abs(np.abs(gaps) - h) < 1e-3 * h)
    rows = rows[:: len(rows) // STEPS_TRIED + 1]
    if np.isnan(run.y).any() or len(rows) < 4:
        return []
    f, scale = partial(case.values, case.equations.derivatives), reference.solved.scale[:, None]

    def miss(known: Known) -> float:
        with np.errstate(all="ignore"):
            y = known.step(f, run.t[rows], run.y[:, rows], gaps[rows], case.equations.velocity_of)
            # Not the largest, since an event may fall in a step.
            return float(np.quantile((np.abs(y - run.y[:, rows + 1]) / scale).max(axis=0), 0.8))

    suspects = _suspects(reference)
    misses = {known: miss(known) for known in suspects}
    bar = misses[max(suspects, key=lambda known: known.order)] / CLOSER
    if not bar > 1e-15:
        return []
    explicit = [x for x in suspects if isinstance(x.rule, Tableau) and not x.rule.implicit]
    suspects.sort(key=lambda known: getattr(known.rule, "implicit", False))  # the likelier first
    return [x for x in suspects if misses[x] < bar] or [
        x for x in map(_frozen, explicit) if miss(x) < bar
    ]
