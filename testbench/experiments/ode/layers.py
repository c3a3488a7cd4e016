"""When a stiff case's fast transient, and not the solver, sets the errors of a ladder.

Initial data that do not fit a heat equation's boundaries excite modes of every speed. Each halving
of the step resolves a few more, so every method has one low order until the fastest is resolved.
"""

import math

from testbench.analysis.judge.thresholds import order_tolerance
from testbench.contracts import Evidence, Judgement, Obstacle
from testbench.experiments.ode.linear import modes_of
from testbench.problems.ode.case import OdeCase
from testbench.sentences import layers as layer_sentences
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.collocation import radau_method
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping

WITNESS_STAGES = 4
"""Radau IIA with so many stages has at least this order on a smooth solution, however stiff."""
MAX_ERROR_RATIO = 30
"""Sound methods' errors in a mode that they step over differ by less than this factor."""


def layer_evidence(case: OdeCase, judgement: Judgement) -> list[Evidence]:
    """Block a failure if a stiff method of high order does little better at the same steps."""
    reference = reference_for(case)
    levels = [level for level in judgement.levels if level.used][-2:]
    if judgement.outcome != "fail" or len(levels) < 2:
        return []
    if case.index > 1 or reference.too_inaccurate:
        return []
    coarse, fine = levels
    fastest = modes_of(case).fastest
    if not fastest * fine.h > 1:
        return []
    witness, errors = radau_method(WITNESS_STAGES), []
    for level in levels:
        run = integrate(case, witness, Stepping(level.h), max_rows=2048)
        errors.append(reference.error_of(run) if run.completed else 0)
        if not MAX_ERROR_RATIO * errors[-1] > max(reference.floor, level.error or 0):
            return []
    rate = math.log(errors[0] / errors[1], coarse.h / fine.h)
    expected = min(judgement.expected_order or 1, WITNESS_STAGES)
    if rate >= expected - order_tolerance(expected):
        return []
    message = layer_sentences.unresolved_layer(2 * WITNESS_STAGES - 1, rate, 1 / fastest)
    return [Obstacle("too-coarse", message, "failure", min(fine.h / 2, 1 / fastest))]
