"""Which searches by trial must bear out a stability limit that frozen equations predict."""

import math
from dataclasses import replace

from testbench.contracts import Limit, Theory
from testbench.experiments.ode.experiment import SPAN_ONLY
from testbench.experiments.ode.linear import modes_of
from testbench.experiments.ode.trials import MARGIN, SPACING, Trials
from testbench.solvers.ode.reference.reference import reference_for


def with_searches(theory: Theory, trials: Trials) -> Theory:
    case, limit = trials.case, theory.linearised
    modes, reference = modes_of(case), reference_for(case)
    if reference.breakdown:
        words = f"No run can bear that out. {reference.source}"
        return replace(theory, words=f"{theory.words} {words}".strip())
    theory = replace(theory, accuracy=trials.for_accuracy())
    if modes.constant:
        if limit and limit.verdict == "conditional" and modes.may_surge:
            return replace(theory, scan=trials.for_transients(limit), cause="transient-growth")
        return theory
    if (limit and limit.verdict == "never" and modes.neutral) or theory.spirals:
        return theory
    guess = limit.dt if limit and limit.verdict != "never" else case.duration
    return replace(
        theory,
        scan=trials.for_bands(guess, case.duration),
        words=SPAN_ONLY,
        linearised=limit or Limit("always", math.inf),
        cause="nonlinearity" if modes.nonlinear else "varying-coefficients",
        margin=MARGIN if modes.nonlinear else 1 - SPACING,
    )
