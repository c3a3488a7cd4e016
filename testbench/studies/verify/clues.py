"""What a user's tables give away about the solver that wrote them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from testbench.analysis.order import TOO_COARSE, OrderFit
from testbench.methods.known import KNOWN, Known
from testbench.methods.rules import Splitting, Tableau
from testbench.results.records import PASSING_ORDER
from testbench.solvers.ode.reference.reference import Reference
from testbench.studies.verify.comparison import FILES_FAULT, SINGLE_FLOOR, Compared

STEPS_TRIED = 40
CLOSER = 300
"""A method is named if the rows are this many times nearer to its steps than to the true ones."""


def with_clues(
    fit: OrderFit, runs: Sequence[Compared], reference: Reference, claimed: float | None
) -> OrderFit:
    """`runs` are coarsest first."""
    passed = fit.verdict in PASSING_ORDER
    notes = [] if passed else _causes(fit, runs[-1], reference)
    used = {level.h for level in fit.levels if level.used}
    tried = [each for each in runs if each.sample.level.h in used][:3]
    found = next(filter(None, (_methods_matching(each, reference) for each in tried)), [])
    if found:
        alike = [f", or of one that this case can't tell from it, such as {x.title}" for x in found]
        notes += [f"Its steps are those of {found[0].title}{''.join(alike[1:2])}.", found[0].remark]
        order = max(known.order for known in found)
        if passed and order < (claimed or round(fit.order or 0)):
            slope = f"The slope is {fit.order:.2f}, but its method has order {order} only."
            fit = OrderFit("unresolved", f"{slope} Use smaller steps, or another case.", fit.levels)
    return replace(fit, message=" ".join(filter(None, [fit.message, *notes])))


def _causes(fit: OrderFit, finest: Compared, reference: Reference) -> list[str]:
    notes = _floors(fit) or _start(finest, reference) or _of_case(reference)
    errors = [level.error or math.inf for level in fit.levels[-3:]]
    astray = len(errors) == 3 and TOO_COARSE < max(errors) < 1.1 * min(errors)
    if notes or not (astray or fit.verdict == "stalled"):
        return notes
    return ["It seems to solve another problem: check its equations, parameters and columns."]


def _floors(fit: OrderFit) -> list[str]:
    reason = fit.levels[-1].reason
    if fit.verdict == "unresolved" and reason.startswith(FILES_FAULT):
        return [
            "The file is at fault, not the solver: it has too few digits. Print 17 significant "
            "digits, as %.17g does, or use larger steps."
        ]
    return ["Use double precision, or larger steps."] * (reason == SINGLE_FLOOR)


def _start(compared: Compared, reference: Reference) -> list[str]:
    run, case = compared.run, reference.case
    for i, state in enumerate(run.states if run.t[0] == case.span[0] else ()):
        found, wanted = run.y[i, 0], case.initial[state]
        allowed = run.printed[i].rounding(found) * 1e-3 + 1e-5 * reference.solved.scale[state]
        if abs(found - wanted) > min(allowed, 1e-3 * reference.solved.scale[state]):
            return [
                f"It starts with {case.states[state]} = {found:.9g}, and the case with "
                f"{wanted:.9g}. Check the initial values, the units and the order of the columns, "
                "and that each row is printed with its own time."
            ]
    return []


def _of_case(reference: Reference) -> list[str]:
    if len(reference.curve.arcs) > 1:
        return [
            "The case has events. Unless each is located within its step, they leave an error of "
            "order 1 that scatters from run to run."
        ]
    return [
        f"The equations are not smooth at t = {t:.9g}, which limits the order unless a step ends "
        "there."
        for t in reference.switches[:1]
    ]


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


def _methods_matching(compared: Compared, reference: Reference) -> list[Known]:
    """The known methods that lead from each row to the next."""
    run, case, h = compared.run, reference.case, compared.sample.level.h
    gaps = np.diff(compared.t)
    rows = np.flatnonzero(np.abs(np.abs(gaps) - h) < 1e-3 * h)
    rows = rows[:: len(rows) // STEPS_TRIED + 1]
    if len(run.states) < len(case.states) or len(rows) < 4:
        return []
    f, scale = partial(case.values, case.equations.derivatives), reference.solved.scale[:, None]

    def miss(known: Known) -> float:
        with np.errstate(all="ignore"):
            y = known.step(
                f, compared.t[rows], run.y[:, rows], gaps[rows], case.equations.velocity_of
            )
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
