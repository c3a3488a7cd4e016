"""Whether a run went on past the end of the true solution, as at a blow-up."""

import numpy as np

from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.reference.numerical import PILOT_RTOL, survey
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.solution import Solution

SURGE = 4
"""Near a singularity a slope climbs to over this many times its mean. A sine's peak is π/2."""
FEW_ROWS = 64
"""N steps across the mildest pole, 1/t, show a surge of N/(2 ln N), so fewer may hide one."""


def overrun(case: OdeCase, run: Solution) -> str:
    """What to say of a run that outlasted the true solution; empty if it did not."""
    reference = reference_for(case)
    end = run.until if run.status == "finished" else run.t[-1]
    start, breakdown = reference.solved.solution.t[[0, -1]]
    if not reference.breakdown or abs(end - start) <= abs(breakdown - start):
        return ""
    return (
        "The run stepped past the end of the true solution, so its result means nothing. "
        f"A close solve: {reference.breakdown}"
    )


def suspected_overrun(case: OdeCase, run: Solution, rtol: float) -> str:
    """The same, but it solves again only if the run gives cause, and then roughly first."""
    if not run.completed or 0 < rtol <= PILOT_RTOL:  # as close as the rough solve would be
        return ""
    if case.t_eval is None and len(run.t) > FEW_ROWS and not _surges(run, case.on_grid):
        return ""
    try:
        pilot = survey(case)[0]
        return "" if pilot.completed or pilot.hit_limit else overrun(case, run)
    except InputError:  # the case has no reference, which `error` explains
        return ""


def _surges(run: Solution, on_grid: bool) -> bool:
    """Whether some slope rose far above its mean. One that only decays from the start did not."""
    lengths = np.abs(np.diff(run.t))
    with np.errstate(all="ignore"):
        changes = np.abs(np.diff(run.y))
        # A front that passes is a surge at each point of a grid, but not in the whole.
        changes = (changes.max(axis=0, keepdims=True) if on_grid else changes)[:, lengths > 0]
        slopes = changes / lengths[lengths > 0]
        mean = changes.sum(axis=1, keepdims=True) / lengths.sum()
        rise = slopes - np.minimum.accumulate(slopes, axis=1)
        return not (rise <= SURGE * mean).all()
