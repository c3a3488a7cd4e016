"""When the case limits an order, and not the solver."""

import math

import numpy as np

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import MAX_STALLED_RATE, MIN_RUNS, order_tolerance
from testbench.contracts import Evidence, Judgement, Note, Obstacle, Sample
from testbench.experiments.ode import kinks
from testbench.experiments.ode.layers import layer_evidence
from testbench.methods.catalogue import METHODS
from testbench.problems.ode.case import OdeCase
from testbench.sentences import ode as ode_sentences
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping

_SHORTFALL_VERDICTS = ("lower", "unresolved", "erratic")
"""The verdicts that a jump or a kink can explain."""


def case_evidence(case: OdeCase, judgement: Judgement, ends_on_breaks: bool) -> list[Evidence]:
    """Return what the case's jumps, kinks or singularities explain in a ladder of fixed steps.

    `ends_on_breaks` says whether the solver ends its steps on the case's break points.
    """
    switches = reference_for(case).switches
    table = None
    if not ends_on_breaks:
        table = kinks.roughest_table_passed_over(case, _measured_steps(judgement)[-2 * MIN_RUNS :])
    if table and kinks.solver_limits_order(case, table, judgement):
        return []
    if not table and len(switches):
        table = next((candidate for candidate in case.kinks if candidate.depends_on_state), None)

    if table:
        message = kinks.explain_limited_order(case, table)
    elif len(switches):
        message = ode_sentences.not_smooth(switches[0], can_declare_events=case.portable)
    else:
        return _singularity_evidence(case, judgement) or layer_evidence(case, judgement)
    if judgement.passed:
        return [Note(message)] if table and not judgement.expected_order else []
    aliased = table and judgement.verdict == "stalled" and kinks.steps_skip_samples(case, judgement)
    if judgement.verdict in _SHORTFALL_VERDICTS or aliased:
        return [Obstacle("not-smooth", message, blocks="failure")]
    return [Note(message)]


def _measured_steps(judgement: Judgement) -> list[float]:
    return [level.h for level in judgement.levels if level.error is not None]


def _singularity_evidence(case: OdeCase, judgement: Judgement) -> list[Evidence]:
    """Blame the case if an eighth-order method has the same low order at the same steps."""
    reference = reference_for(case)
    order, verdict = judgement.order or 0, judgement.verdict
    fractional = verdict == "observed" and abs(order - round(order)) > order_tolerance(order)
    fell_short = fractional or (verdict in _SHORTFALL_VERDICTS and judgement.rates)
    if not fell_short or reference.too_inaccurate or reference.numerical.stiff:
        return []
    samples = []
    for h in _measured_steps(judgement):
        run = integrate(case, METHODS["dop853"], Stepping(h), max_rows=2048)
        floor = max(reference.floor, reference.round_off(run.steps))
        samples.append(Sample.from_run(run, h, reference.error_of(run), floor))
        if samples[-1].at_floor:
            break
    case_order = decide(samples, None).order
    expected = min(judgement.expected_order or math.inf, METHODS["dop853"].order or 0)
    if case_order is None or not MAX_STALLED_RATE < case_order < expected - order_tolerance(
        expected
    ):
        return []
    if (
        abs((order or judgement.rates[-1]) - case_order) > 2 * MAX_STALLED_RATE
        and verdict != "erratic"
    ):
        return []
    # The reference takes its shortest step at the singularity. Its last is only cut short.
    times = reference.numerical.solution.t
    singular_time = times[np.abs(np.diff(times))[:-1].argmin()]
    message = ode_sentences.case_limits_order(case_order, singular_time)
    return [Obstacle("case-limits-order", message, blocks="pass" if fractional else "failure")]
