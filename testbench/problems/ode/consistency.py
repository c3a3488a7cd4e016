"""This module moves states onto a DAE's constraints, and checks that a case starts on them.

A state is consistent if some path leaves it on which the defect f − M·y′ vanishes, with as many of
its derivatives as the index asks for. Newton's method looks for the state and that path together.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.problems.ode.case import MAX_STATES_IN_REPR, OdeCase
from testbench.problems.ode.dae import MAX_INDEX, Dae
from testbench.problems.ode.pencil import Pencil

EPSILON = math.ulp(1)
START_TOLERANCE = 1e-8
"""A start this near to consistent is moved there, since typed numbers seldom have more digits."""
MIN_SIZE_FRACTION = 1e-4
"""A change in a state is measured against no less than this fraction of the largest state."""
CONVERGED_FRACTION = 1e-13
"""Newton's method stops at a change of this fraction, since the next would be round-off."""
STALE_FRACTION = 1e-3
"""After a change of more than this fraction, the equations are linearised again."""
MAX_ITERATIONS = 50
"""Newton's method is given up after this many corrections."""
GENERIC_FRACTION = 0.01
"""States are moved by about this fraction, to show the couplings that vanish at the start."""
_WINDOW_FRACTIONS = 4.0 ** -np.arange(1, 15)
"""A Python function is differentiated over these fractions of the span, for want of a step."""


class Projection(NamedTuple):
    """These are consistent states, a row for each point, and how they were reached."""

    states: Floats
    uncertainty: Floats
    converged: Bools
    pencil: Pencil
    """This is the linearisation at the states that were given."""
    residuals: Floats
    """Its constraints had these values there."""


def project(case: OdeCase, mass: Floats, t: Floats, y: Floats, windows: Floats) -> Projection:
    """Return the consistent states nearest to the rows of `y`. For `windows`, see `rates_along`."""
    first = pencil = case.pencil(mass, t, y)
    path = np.zeros((len(t), MAX_INDEX + 1, y.shape[1]))
    path[:, 0] = y

    def defects_of(pencil: Pencil) -> tuple[Floats, Floats]:
        """Return the defect and its derivatives, and how far they may leave each state off."""
        count = max(1, int(pencil.index.max(initial=0, where=pencil.regular)))
        terms = np.einsum("pij,pj->pi", np.abs(pencil.jacobians), np.abs(path[:, 0]))
        rates, errors = case.rates_along(t, path[:, :count], windows, terms)
        errors[:, 0] += 4 * EPSILON * terms
        uncertainty = np.einsum("pijk,pjk->pi", pencil.sensitivity[:, :, :count], errors)
        return rates - path[:, 1 : count + 1] @ mass.T, uncertainty

    def advance(pencil: Pencil, change: Floats, defects: Floats) -> None:
        path[:, : defects.shape[1] + 1] += pencil.derivatives(change, defects)

    with np.errstate(all="ignore"):
        # The path's derivatives come first, or a consistent state could be moved to another root.
        defects, uncertainty = defects_of(pencil)
        for _ in range(defects.shape[1] - 1):
            advance(pencil, 0 * y, defects)
            defects, uncertainty = defects_of(pencil)
        residuals = pencil.residuals(defects)
        for _ in range(MAX_ITERATIONS):
            change = np.einsum("pic,pc->pi", pencil.response, pencil.residuals(defects))
            advance(pencil, change, defects)
            fractions = ((np.abs(change) - 2 * uncertainty) / _sizes(path[:, 0])).max(axis=1)
            if not (fractions > CONVERGED_FRACTION).any():
                break
            if (fractions > STALE_FRACTION).any():
                pencil = case.pencil(mass, t, path[:, 0])
            defects, uncertainty = defects_of(pencil)
    converged = pencil.regular & (fractions <= CONVERGED_FRACTION)
    return Projection(path[:, 0], uncertainty, converged, first, residuals)


def project_ahead(case: OdeCase, mass: Floats, t: float, y: Floats) -> Projection:
    """Project one state, by the equations as they are from `t` on to the next break point."""
    direction = math.copysign(1, case.span[1] - case.span[0])
    ahead = (case.break_points - t) * direction
    reach = direction * ahead.min(initial=case.duration, where=ahead > 0)
    windows = np.outer(reach * _WINDOW_FRACTIONS, [0, 1])
    return project(case, mass, np.array([t]), y[None], windows[None])


def _sizes(y: Floats) -> Floats:
    largest = np.abs(y).max(axis=-1, keepdims=True)
    return np.maximum(np.abs(y), MIN_SIZE_FRACTION * np.where(largest > 0, largest, 1))


def analyse(
    case: OdeCase, mass: Floats, key: str, label: Callable[[int], str]
) -> tuple[Dae, Floats]:
    """Return a DAE's structure, and its start with any round-off taken out.

    A start that is not consistent is refused. Messages call the initial values `key`, and an
    equation `label(row)`.
    """
    t, y = case.span[0], case.initial
    slopes = case.rhs(t, y)
    if not np.isfinite(slopes).all():
        row = int(np.isfinite(slopes).argmin())
        raise InputError(f"{key}: {label(row)} is {slopes[row]} at the start. Start elsewhere.")
    random = np.random.default_rng(0)
    scales = np.where(y == 0, np.abs(y).max() or 1, y)
    nearby = y + GENERIC_FRACTION * scales * random.uniform(0.5, 1, len(y))
    later = t + GENERIC_FRACTION * (case.span[1] - t)
    pencil = case.pencil(mass, np.array([t, later]), np.array([y, nearby]))
    if not pencil.regular.any():
        raise InputError(
            f"the equations do not determine every variable, or their index is over {MAX_INDEX}. "
            "Check that each algebraic variable is used and that no constraint repeats another, "
            "or differentiate a constraint to lower the index."
        )

    found = project_ahead(case, mass, t, y)
    allowed = START_TOLERANCE * _sizes(y) + 10 * np.nan_to_num(found.uncertainty[0], posinf=0)
    change = np.abs(found.states[0] - y)
    if not (found.converged[0] and (change <= allowed).all()):
        residual = _describe_violation(found, allowed, slopes, mass, label)
        if not found.converged[0] or pencil.counts[0] != pencil.counts[1]:
            # The guess for an algebraic variable may be just where its constraint has no slope.
            found = project_ahead(case, mass, t, np.where(mass.any(axis=0), y, nearby))
        nearest = found.states[0] if found.converged[0] else None
        noise = found.uncertainty[0] + CONVERGED_FRACTION * _sizes(found.states[0])
        raise InputError(f"{key}: {residual} {describe_nearest(case, nearest, noise)}")

    is_alike = pencil.regular & (pencil.counts == pencil.counts[0])
    indices = pencil.variable_indices[is_alike].max(axis=0, initial=1)
    is_linear = _is_linear_in(case, later, nearby, np.where(indices == MAX_INDEX, scales, 0))
    is_moved = change > found.uncertainty[0] + CONVERGED_FRACTION * _sizes(y)
    combinations = pencil.constraint_forcing[0, pencil.differentiations[0] == 0, 0]
    dae = Dae(mass, int(pencil.index[0]), indices, combinations, is_linear)
    return dae, np.where(is_moved, found.states[0], y)


def _is_linear_in(case: OdeCase, t: float, y: Floats, direction: Floats) -> bool:
    """Return whether f has no second difference in this direction."""
    if not direction.any():
        return True
    values = np.array([case.rhs(t, y + k * direction) for k in range(3)])
    bend = np.abs(np.diff(values, 2, axis=0))
    return bool((bend <= START_TOLERANCE * np.abs(values).max(axis=0)).all())


def _describe_violation(
    found: Projection, allowed: Floats, slopes: Floats, mass: Floats, label: Callable[[int], str]
) -> str:
    """Name the least hidden of the constraints that the start is too far from, with its value."""
    pencil, residuals = found.pencil, found.residuals[0]
    with np.errstate(all="ignore"):
        excess = (np.abs(pencil.response[0] * residuals) / allowed[:, None]).max(axis=0)
    if pencil.regular[0] and np.isfinite(excess).all() and excess.any():
        worst = int((excess >= min(1, excess.max())).argmax())
        order = pencil.differentiations[0, worst]
        weights = pencil.constraint_forcing[0, worst, order]
        row = int(np.abs(weights).argmax())
        residual = residuals[worst] / weights[row]
        subject = label(row)
        if np.count_nonzero(weights) > 1:
            subject += ", combined with others to have no derivative,"
        subject = ("", "the time derivative of ", "the second time derivative of ")[order] + subject
    else:
        unbalanced = np.where(mass.any(axis=1), 0, slopes)
        row = int(np.abs(unbalanced).argmax())
        subject, residual = label(row), unbalanced[row]
        if not residual:
            return "the equations are singular at the start, or have no derivative there."
    return describe_residual(subject, residual)


def describe_residual(subject: str, residual: float) -> str:
    """Return the sentence that refuses a start for the residual of one constraint."""
    return f"the start is not consistent: {subject} has the residual {residual:.6g}, and not 0."


def describe_nearest(case: OdeCase, nearest: Floats | None, noise: Floats | float) -> str:
    """Give the values that must change, by more than `noise`, for a consistent start."""
    if nearest is None:
        return "No consistent values were found near it. Check the constraints, or start nearer."
    changed = np.flatnonzero(np.abs(nearest - case.initial) > noise)
    nearest = np.where(np.abs(nearest) > noise, nearest, 0)
    values = [f"{case.states[i]} = {nearest[i]:.12g}" for i in changed[:MAX_STATES_IN_REPR]]
    if len(changed) > len(values):
        values.append(f"and {len(changed) - len(values):,} more")
    if not values:
        return "Start at another point."
    return f"The nearest consistent values are {', '.join(values)}, with the rest as they are."
