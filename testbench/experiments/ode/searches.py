"""Which searches by trial must confirm a stability limit that frozen equations predict."""

import math
from dataclasses import replace

from testbench.contracts import Limit, Theory
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.trials import (
    BAND_RESOLUTION,
    MAX_SIZE_RATIO,
    NONLINEAR_SAFE_FRACTION,
    TrialPlanner,
)
from testbench.sentences import linear_theory as theory_sentences
from testbench.solvers.ode.reference.reference import reference_for


def add_searches(theory: Theory, planner: TrialPlanner) -> Theory:
    """Return the linear theory, with the scans by which real runs are to test it."""
    case, limit = planner.case, theory.linearised
    modes, reference = modes_of(case), reference_for(case)
    if reference.breakdown:
        message = theory_sentences.no_run_can_confirm(theory.message, reference.source)
        return replace(theory, message=message)
    theory = replace(theory, accuracy=planner.accuracy_scan())
    if modes.constant:
        if limit and limit.verdict == "conditional" and modes.size_shows_transients:
            return replace(theory, scan=planner.transient_scan(limit), cause="transient-growth")
        return theory
    if (limit and limit.verdict == "never" and modes.neutral) or theory.spirals:
        return theory
    guess = limit.dt if limit and limit.verdict != "never" else case.duration
    return replace(
        theory,
        scan=planner.band_scan(guess, case.duration),
        message=theory_sentences.holds_for_span_only(MAX_SIZE_RATIO),
        linearised=limit or Limit("always", math.inf),
        cause="nonlinearity" if modes.nonlinear else "varying-coefficients",
        safe_fraction=NONLINEAR_SAFE_FRACTION if modes.nonlinear else 1 - BAND_RESOLUTION,
    )
