"""Single steps of an adaptive run, each compared with the true solution from where it began."""

from functools import partial

import numpy as np

from testbench.diagnosis.control import Inspection
from testbench.experiments.ode.linear import modes_of
from testbench.methods.known import EIGHTH_ORDER, tableau_step
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.steppers import dense_basis

MAX_INSPECTED_VALUES = 4000
"""The most steps that are inspected, times the number of states."""
STEP_FRACTIONS = np.array([0.2, 0.45, 0.7, 1])
"""Where a step is inspected: unevenly, since an interpolant's error may vanish in the middle."""
MAX_STIFFNESS = 4
"""Up to this |λ|·h, four eighth-order substeps are far more accurate than any solver's one step."""
MAX_STIFF_FRACTION = 0.05
"""With a larger share of stiff steps, the others no longer stand for the run."""


def _is_smooth(case: OdeCase) -> bool:
    declares_jumps = case.equations.switches or len(case.break_points)
    return not (declares_jumps or len(reference_for(case).switches))


def accuracy_sets_step(case: OdeCase, step: float) -> bool:
    """Return whether it is accuracy that sets steps of this size, and not jumps or stiffness."""
    spectral_radius = modes_of(case).spectral_radius
    return _is_smooth(case) and step * spectral_radius < MAX_STIFFNESS / 2


def inspect_steps(case: OdeCase, method: Method, stepping: Stepping) -> Inspection | None:
    """Measure the local errors of one adaptive run, and those of its interpolant.

    Return None if the case is large, has jumps, or is stiff at these steps.
    """
    if case.large or not _is_smooth(case):
        return None
    run = integrate(case, method, stepping, keep_dense=True)
    lengths = run.step_sizes[1:]
    is_full_step = np.isclose(np.diff(run.t), lengths, rtol=1e-6, atol=0) & (lengths != 0)
    if run.accumulation_time is not None:  # from there on some states are held still
        is_full_step &= np.abs(run.t[1:] - run.t[0]) < abs(run.accumulation_time - run.t[0])
    stiffness = np.abs(run.step_sizes) * modes_of(case).spectral_radius
    if not run.completed or np.mean(stiffness > MAX_STIFFNESS) > MAX_STIFF_FRACTION:
        return None
    rows = np.flatnonzero(is_full_step & (stiffness[1:] <= MAX_STIFFNESS))
    rows = rows[:: len(rows) * len(case.states) // MAX_INSPECTED_VALUES + 1]
    if not len(rows):
        return None

    t, y, h = run.t[rows], run.y[:, rows], run.step_sizes[rows + 1]
    f = partial(case.values, case.equations.derivatives)
    true = [y]
    substeps = np.diff(STEP_FRACTIONS, prepend=0)
    with np.errstate(all="ignore"):
        for reached, substep in zip([0, *STEP_FRACTIONS], substeps, strict=False):
            true.append(tableau_step(EIGHTH_ORDER, f, t + reached * h, true[-1], substep * h))
        if run.dense.size:
            basis = dense_basis(STEP_FRACTIONS, run.dense.shape[1])
            errors = np.abs(y + np.einsum("pj,tji->pit", basis, run.dense[rows + 1]) - true[1:])
        else:  # a user's loop, which has no interpolant
            errors = np.abs([0 * y, run.y[:, rows + 1] - true[-1]])
    # Such a loop may also have one tolerance only, and take that as absolute.
    atol = stepping.atol if run.dense.size else max(stepping.atol, stepping.rtol)
    allowed = atol + stepping.rtol * np.maximum(np.abs(y), np.abs(true[-1]))
    interpolated = (errors[:-1] / reference_for(case).numerical.scale[:, None]).max(axis=(0, 1))
    local = np.sqrt(np.mean((errors[-1] / allowed) ** 2, axis=0))
    return Inspection(
        run.steps, float(local.max()), float(np.median(interpolated)), run.interpolant_gap
    )
