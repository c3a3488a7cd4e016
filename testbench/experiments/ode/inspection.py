"""Single steps of an adaptive run, each against the true solution from where it began."""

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

MOST_VALUES = 4000
"""The steps that are looked at, times the states."""
FRACTIONS = np.array([0.2, 0.45, 0.7, 1])
"""Of a step. Uneven, since an interpolant's error may vanish in the middle."""
NOT_STIFF = 4
"""Up to this |λ|·h, the four parts of a step are far more accurate than any solver's whole."""
FEW = 0.05
"""With a larger share of stiff steps, the others no longer stand for the run."""


def _is_smooth(case: OdeCase) -> bool:
    declared = case.equations.switches or len(case.break_points)
    return not (declared or len(reference_for(case).switches))


def is_regular(case: OdeCase, step: float) -> bool:
    """Whether it is accuracy that sets steps of this size, and not jumps or stiffness."""
    fastest = np.abs(modes_of(case).spectrum).max(initial=0)
    return _is_smooth(case) and step * fastest < NOT_STIFF / 2


def inspect(case: OdeCase, method: Method, stepping: Stepping) -> Inspection | None:
    """None if the case is large, has jumps, or is stiff at these steps."""
    if case.large or not _is_smooth(case):
        return None
    run = integrate(case, method, stepping, keep_dense=True)
    whole = np.isclose(np.diff(run.t), run.lengths[1:], rtol=1e-6, atol=0) & (run.lengths[1:] != 0)
    if run.accumulation_time is not None:  # from there on some states are held still
        whole &= np.abs(run.t[1:] - run.t[0]) < abs(run.accumulation_time - run.t[0])
    fastest = np.abs(modes_of(case).spectrum).max(initial=0)
    if not run.completed or np.mean(np.abs(run.lengths) * fastest > NOT_STIFF) > FEW:
        return None
    rows = np.flatnonzero(whole & (np.abs(run.lengths[1:]) * fastest <= NOT_STIFF))
    rows = rows[:: len(rows) * len(case.states) // MOST_VALUES + 1]
    t, y, h = run.t[rows], run.y[:, rows], run.lengths[rows + 1]
    if not len(rows):
        return None

    f, true = partial(case.values, case.equations.derivatives), [y]
    with np.errstate(all="ignore"):
        for reached, part in zip([0, *FRACTIONS], np.diff(FRACTIONS, prepend=0), strict=False):
            true.append(tableau_step(EIGHTH_ORDER, f, t + reached * h, true[-1], part * h))
        if run.dense.size:
            basis = dense_basis(FRACTIONS, run.dense.shape[1])
            misses = np.abs(y + np.einsum("pj,tji->pit", basis, run.dense[rows + 1]) - true[1:])
        else:  # a whole loop, which has no interpolant
            misses = np.abs([0 * y, run.y[:, rows + 1] - true[-1]])
    # It may also have one tolerance only, and take that as absolute.
    atol = stepping.atol if run.dense.size else max(stepping.atol, stepping.rtol)
    allowed = atol + stepping.rtol * np.maximum(np.abs(y), np.abs(true[-1]))
    between = (misses[:-1] / reference_for(case).solved.scale[:, None]).max(axis=(0, 1))
    local = np.sqrt(np.mean((misses[-1] / allowed) ** 2, axis=0))
    return Inspection(run.steps, float(local.max()), float(np.median(between)), run.gap)
