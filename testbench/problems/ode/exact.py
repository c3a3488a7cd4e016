"""This module evaluates an [exact] formula, and checks that it really solves its case."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, prefix_errors
from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr
from testbench.expressions.parser import start_value
from testbench.problems.ode.formulas import FormulaCase

EPSILON = np.finfo(float).eps
MAX_ROUND_OFF_RATIO = 1000
"""A residual may be this many times its estimated round-off."""
_SAMPLE_FRACTIONS = np.sort(np.arange(1, 258) * (np.sqrt(5) - 1) / 2 % 1)
"""These fractions of a segment are uneven, so that no periodic error can hide between them."""


def evaluate_on_segment(
    case: FormulaCase, formulas: Sequence[Expr], t: Floats | float, t0: Floats | float, y0: Floats
) -> Floats:
    """Return `formulas` of the exact solution at `t`, on the segment that starts at (t0, y0)."""
    starts = dict(zip(map(start_value, case.states), y0, strict=True))
    return evaluate(formulas, {**case.parameters, **starts, "t": t, "t0": t0})


def check_exact(case: FormulaCase) -> None:
    """Refuse a formula that misses the initial values or does not satisfy the equations."""
    if not case.exact:
        return
    start, end = case.span
    if any(event.set or event.stop for event in case.equations.events):
        end = start + 1e-3 * (end - start)  # the formula need not hold past the first event
    check_segment(case, start + _SAMPLE_FRACTIONS * (end - start), start, case.initial)


def check_segment(case: FormulaCase, t: Floats, t0: Floats | float, y0: Floats) -> None:
    """Refuse the exact formula if it fails at the times `t`.

    Each time may have a segment of its own, given by a column of `y0` and an entry of `t0`.
    """
    t0 = np.broadcast_to(t0, t.shape)
    y0 = y0.reshape(len(y0), -1) + 0 * t  # a column for each time
    with prefix_errors("exact"):
        formula_derivatives = differentiate(case.exact, {"t": ONE})
    y = evaluate_on_segment(case, case.exact, t, t0, y0)
    if not np.isfinite(y).all():
        i, j = np.argwhere(~np.isfinite(y))[0]
        raise InputError(
            f"exact.{case.states[i]}: is {y[i, j]} at t = {t[j]:.9g}. Write it so that it does "
            "not overflow or leave its domain, or remove [exact] to get a numerical reference."
        )
    _check_start(case, y, t0, y0)
    _check_residual(case, formula_derivatives, t, y, t0, y0)


def _check_start(case: FormulaCase, y: Floats, t0: Floats, y0: Floats) -> None:
    """Refuse a formula that does not give `y0` at `t0`. Its values `y` set the scale."""
    at_start = evaluate_on_segment(case, case.exact, t0, t0, y0)
    size = np.nan_to_num(np.abs(y), posinf=0).max(axis=1, keepdims=True)
    noise = _formula_round_off(case, case.exact, t0, t0, y0) + np.minimum(size, 1)
    mismatch = _worst_mismatch(at_start, y0, noise)
    if mismatch is None:
        return
    i, j = mismatch
    name = case.states[i]
    if t0[j] == case.span[0]:
        advice = "Correct the formula or the initial value."
    else:
        advice = f"Write it from t0 and {name}(t0), so that it starts afresh after each event."
    raise InputError(
        f"exact.{name}: gives {at_start[i, j]:.15g} at t = {t0[j]:.9g}, where {name} starts at "
        f"{y0[i, j]:.15g}. {advice}"
    )


def _check_residual(
    case: FormulaCase,
    formula_derivatives: Sequence[Expr],
    t: Floats,
    y: Floats,
    t0: Floats,
    y0: Floats,
) -> None:
    """Refuse a formula whose derivative differs from f(t, y) by more than round-off."""
    derivatives = case.equations.derivatives
    rhs = case.values(derivatives, t, y)
    dydt = evaluate_on_segment(case, formula_derivatives, t, t0, y0)
    dydt = np.where(np.isfinite(dydt), dydt, rhs)  # it can overflow where the formula does not
    if case.dae:
        dydt = case.dae.mass @ dydt
    # The formula's own round-off reaches the right-hand side through the states.
    y_noise = np.nan_to_num(_formula_round_off(case, case.exact, t, t0, y0), posinf=0)
    perturbed = y + MAX_ROUND_OFF_RATIO * EPSILON * y_noise
    with np.errstate(all="ignore"):
        noise = (
            _formula_round_off(case, formula_derivatives, t, t0, y0)
            + case.values([round_off(derivative) for derivative in derivatives], t, y)
            + np.abs(case.values(derivatives, t, perturbed) - rhs) / (MAX_ROUND_OFF_RATIO * EPSILON)
        )
    mismatch = _worst_mismatch(dydt, rhs, noise + np.abs(rhs))
    if mismatch is None:
        return
    i, j = mismatch
    name = case.states[i]
    if name in case.constraints:
        raise InputError(
            f"exact: does not solve the equations. At t = {t[j]:.9g} constraints.{name} is "
            f"{rhs[i, j]:.15g}, and not 0. Correct the formulas, or remove [exact] to get a "
            "numerical reference."
        )
    raise InputError(
        f"exact.{name}: does not solve the equations. At t = {t[j]:.9g} its slope is "
        f"{dydt[i, j]:.15g}, but derivatives.{name} gives {rhs[i, j]:.15g}. Correct the formula "
        "(constants need all their digits), or remove [exact] to get a numerical reference."
    )


def _formula_round_off(
    case: FormulaCase, formulas: Sequence[Expr], t: Floats, t0: Floats, y0: Floats
) -> Floats:
    """Return the round-off of `formulas` on a segment, in units of the machine epsilon."""
    return evaluate_on_segment(case, [round_off(formula) for formula in formulas], t, t0, y0)


def _worst_mismatch(actual: Floats, expected: Floats, noise: Floats) -> tuple[int, int] | None:
    """Return the index of the worst difference beyond round-off, if any. NaN is the worst."""
    with np.errstate(all="ignore"):
        allowed = MAX_ROUND_OFF_RATIO * EPSILON * np.nan_to_num(noise, posinf=0) + 1e-300
        excess = np.nan_to_num(np.abs(actual - expected) / allowed, nan=np.inf)
    i, j = np.unravel_index(excess.argmax(), excess.shape)
    return (int(i), int(j)) if excess[i, j] > 1 else None
