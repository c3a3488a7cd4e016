"""When it is the case that limits an order, and not the solver."""

import math

import numpy as np

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import MIN_RUNS, STALLED, tolerance_for
from testbench.contracts import Evidence, Judgement, Note, Obstacle, Sample
from testbench.experiments.ode import kinks
from testbench.methods.catalogue import METHODS
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping

_SHORT = ("lower", "unresolved", "erratic")
"""The verdicts that a jump or a kink can explain."""


def of_case(case: OdeCase, seen: Judgement, ends_on_breaks: bool) -> list[Evidence]:
    """For a ladder of fixed steps, which may be made to end on the case's break points."""
    switches = reference_for(case).switches
    used = [level.h for level in seen.levels if level.error is not None][-2 * MIN_RUNS :]
    table = None if ends_on_breaks else kinks.passed_over(case, used)
    if table and kinks.is_below_them(case, table, seen):
        return []
    table = table or next((x for x in case.kinks if x.of_state and len(switches)), None)
    if not (table or len(switches)):
        return _shared_with_any_method(case, seen)
    if table:
        note = kinks.explanation(case, table)
    else:
        as_event = "; make a condition on the state an event that sets a switch"
        note = (
            f"The equations are not smooth at t = {switches[0]:.9g}, which limits any method's "
            "order unless a step ends there. Declare a fixed time in break_points"
            f"{as_event if case.portable else ''}."
        )
    if seen.passed:
        return [Note(note)] if table and not seen.expected_order else []
    aliased = table and seen.verdict == "stalled" and kinks.is_coarser(case, seen)
    if seen.verdict in _SHORT or aliased:
        return [Obstacle("not-smooth", note, blocks="failure")]
    return [Note(note)]


def _shared_with_any_method(case: OdeCase, seen: Judgement) -> list[Evidence]:
    """What an eighth-order method suffers too, at the same steps, is the case's doing."""
    reference, order, claim = reference_for(case), seen.order or 0, seen.expected_order
    fractional = seen.verdict == "observed" and abs(order - round(order)) > tolerance_for(order)
    fell_short = fractional or (seen.verdict in _SHORT and seen.rates)
    if not fell_short or reference.blind or reference.solved.stiff:
        return []
    samples = []
    for h in (level.h for level in seen.levels if level.error is not None):
        run = integrate(case, METHODS["dop853"], Stepping(h), max_rows=2048)
        floor = max(reference.floor, reference.round_off(run.steps))
        samples.append(Sample.of(run, h, reference.error_of(run), floor))
        if samples[-1].at_floor:
            break
    shared = decide(samples, None).order
    possible = min(claim or math.inf, METHODS["dop853"].order or 0)
    if shared is None or not STALLED < shared < possible - tolerance_for(possible):
        return []
    if abs((seen.order or seen.rates[-1]) - shared) > 2 * STALLED and seen.verdict != "erratic":
        return []
    times = reference.solved.solution.t
    said = (
        f"The case limits the order, not the solver: an eighth-order method has order "
        f"{shared:.2f} here too. The solution is not smooth near t = "
        f"{times[np.abs(np.diff(times))[:-1].argmin()]:.3g}, as with a term such as "
        f"t^{shared:.2g}. Try it on a smooth case."
    )
    return [Obstacle("case-limits-order", said, blocks="pass" if fractional else "failure")]
