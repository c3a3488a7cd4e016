"""Detects a run that went on past the end of the true solution, as at a blow-up."""

import numpy as np

from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.sentences import runs as run_sentences
from testbench.solvers.ode.reference.collocation import solve_dae_pilot
from testbench.solvers.ode.reference.numerical import PILOT_RTOL, solve_pilot
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

MAX_SLOPE_RATIO = 4
"""Near a singularity a slope climbs to over this many times its mean. A sine's peak is π/2."""
MAX_ROWS_ALWAYS_CHECKED = 64
"""A run with no more rows than this may hide a surge, so it is always checked.

N steps across the mildest pole, 1/t, show a surge of N/(2 ln N).
"""


def describe_overrun(case: OdeCase, run: Solution) -> str:
    """Return the message for a run that outlasted the true solution; empty if it did not."""
    reference = reference_for(case)
    end = run.until if run.status == "finished" else run.t[-1]
    start, breakdown = reference.numerical.solution.t[[0, -1]]
    if not reference.breakdown or abs(end - start) <= abs(breakdown - start):
        return ""
    return run_sentences.stepped_past_the_end(reference.breakdown)


def describe_suspected_overrun(case: OdeCase, run: Solution, rtol: float) -> str:
    """Return the same message, but solve again only if the run gives cause, and roughly first."""
    if not run.completed or 0 < rtol <= PILOT_RTOL:  # as accurate as the pilot would be
        return ""
    if (
        case.t_eval is None
        and len(run.t) > MAX_ROWS_ALWAYS_CHECKED
        and not _slope_surges(run, case.on_grid)
    ):
        return ""
    try:
        pilot = (solve_dae_pilot if case.dae and not case.large else solve_pilot)(case).solution
        return "" if pilot.completed or pilot.hit_limit else describe_overrun(case, run)
    except InputError:  # the case has no reference, which `error` explains
        return ""


def _slope_surges(run: Solution, on_grid: bool) -> bool:
    """Return whether some slope rose far above its mean. One that only decays does not count."""
    step_sizes = np.abs(np.diff(run.t))
    with np.errstate(all="ignore"):
        changes = np.abs(np.diff(run.y))
        if on_grid:  # a front that passes is a surge at each point, but not in the field's maximum
            changes = changes.max(axis=0, keepdims=True)
        changes = changes[:, step_sizes > 0]
        slopes = changes / step_sizes[step_sizes > 0]
        mean = changes.sum(axis=1, keepdims=True) / step_sizes.sum()
        rise = slopes - np.minimum.accumulate(slopes, axis=1)
        return not (rise <= MAX_SLOPE_RATIO * mean).all()
