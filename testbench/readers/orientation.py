"""Decides which way a square array of a run lies: with a row for each state, or for each time."""

import math
import warnings

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.readers.trajectory import is_in_span

COMPARED_TIMES = 3
"""A run is held against the equations at this many of its first times, before errors build up."""
MIN_MISFIT_RATIO = 10
"""The data decide only if one way round is this many times as far from the solution."""
MIN_RELATIVE_SIZE = 1e-6
"""No state is measured against less than this fraction of the largest, where noise would count."""
ROUGH_TOLERANCE = 1e-6
"""The solve that a run is held against is this accurate, so no misfit counts as smaller."""

Way = tuple[Floats, Floats]
"""One reading of an array: the times, and a row for each state."""


def choose_orientation(ways: list[Way], case: OdeCase) -> Way:
    """Return the one of two readings that the data bear out, or the only one. Else ask.

    The times may tell, or the initial values, or else a rough solve of the equations.
    """
    if len(ways) == 1 or np.array_equal(np.vstack(ways[0]), np.vstack(ways[1]), equal_nan=True):
        return ways[0]
    for is_plausible in _has_time_in_span, _has_initial_values:
        plausible = [way for way in ways if is_plausible(way, case)]
        if len(plausible) == 1:
            return plausible[0]
    misfits = [_misfit(way, case) for way in ways]
    if MIN_MISFIT_RATIO * min(misfits) < max(misfits):
        return ways[int(np.argmin(misfits))]
    raise InputError(
        f"the solution is a square array, and the equations of {case.name} do not tell whether its "
        "rows are states or times. Give solve_ivp's result, or a DataFrame with a column for t and "
        "for each state."
    )


def _has_time_in_span(way: Way, case: OdeCase) -> bool:
    return bool(is_in_span(way[0], case).any())


def _has_initial_values(way: Way, case: OdeCase) -> bool:
    t, y = way
    return any(np.allclose(state, case.initial, atol=0) for state in y.T[t == case.span[0]])


def _misfit(way: Way, case: OdeCase) -> float:
    """Return a reading's largest relative distance from a rough solve; infinity if it has none."""
    t, y = way
    elapsed = (t - case.span[0]) * np.sign(case.span[1] - case.span[0])
    inside = np.flatnonzero((elapsed >= 0) & is_in_span(t, case))
    first = inside[np.argsort(elapsed[inside])[:COMPARED_TIMES]]
    expected = _solve_roughly(case, t[first]) if len(first) and not case.too_dense else None
    if expected is None:
        return math.inf
    sizes = np.abs(np.c_[case.initial, expected]).max(axis=1, keepdims=True)
    sizes = np.maximum(sizes, MIN_RELATIVE_SIZE * (sizes.max() or 1))
    with np.errstate(all="ignore"):
        misfit = float((np.abs(y[:, first] - expected) / sizes).max())
    return math.inf if math.isnan(misfit) else max(misfit, ROUGH_TOLERANCE)


def _solve_roughly(case: OdeCase, t: Floats) -> Floats | None:
    """Return the states at these times, or None if `odeint`'s bounded work does not reach them."""
    from scipy.integrate import ODEintWarning, odeint  # slow to import

    atol = ROUGH_TOLERANCE * MIN_RELATIVE_SIZE * (np.abs(case.initial).max() or 1)
    times = np.append(case.span[0], t)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ODEintWarning)
        try:
            states = odeint(
                case.rhs, case.initial, times, rtol=ROUGH_TOLERANCE, atol=atol, tfirst=True
            )
        except ODEintWarning:
            return None
    return np.asarray(states[1:].T)
