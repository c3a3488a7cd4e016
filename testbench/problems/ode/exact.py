"""An [exact] formula: its values, and the check that it really solves the case."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, located
from testbench.expressions.calculus import differentiate, round_off
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ONE, Expr
from testbench.expressions.parser import start_value
from testbench.problems.ode.formulas import FormulaCase

EPSILON = np.finfo(float).eps
SLACK = 1000
"""How many times its estimated round-off a residual may be."""
_SPREAD = np.sort(np.arange(1, 258) * (np.sqrt(5) - 1) / 2 % 1)
"""Uneven fractions of an arc, so that no periodic error can hide between them."""


def along_arc(
    case: FormulaCase, formulas: Sequence[Expr], t: Floats | float, t0: Floats | float, y0: Floats
) -> Floats:
    """`formulas` of the exact solution at `t`, on the arc that starts from (t0, y0)."""
    starts = dict(zip(map(start_value, case.states), y0, strict=True))
    return evaluate(formulas, {**case.parameters, **starts, "t": t, "t0": t0})


def check_exact(case: FormulaCase) -> None:
    """Refuse a formula that misses the initial values or does not satisfy the equations."""
    if not case.exact:
        return
    start, end = case.span
    if any(event.set or event.stop for event in case.equations.events):
        end = start + 1e-3 * (end - start)  # it need not hold past the first event
    check_arc(case, start + _SPREAD * (end - start), start, case.initial)


def check_arc(case: FormulaCase, t: Floats, t0: Floats | float, y0: Floats) -> None:
    """The check at times `t`. Each may have an arc of its own: a column of `y0`, and its `t0`."""
    t0, y0 = np.broadcast_to(t0, t.shape), y0.reshape(len(y0), -1) + 0 * t
    with located("exact"):
        slopes = differentiate(case.exact, {"t": ONE})
    noise = [round_off(formula) for formula in case.exact]

    first = along_arc(case, case.exact, t0, t0, y0)
    y = along_arc(case, case.exact, t, t0, y0)
    if not np.isfinite(y).all():
        i, j = np.argwhere(~np.isfinite(y))[0]
        raise InputError(
            f"exact.{case.states[i]}: is {y[i, j]} at t = {t[j]:.9g}. Write it so that it does "
            "not overflow or leave its domain, or remove [exact] to get a numerical reference."
        )
    size = np.nan_to_num(np.abs(y), posinf=0).max(axis=1, keepdims=True)
    if fault := _worst(first, y0, along_arc(case, noise, t0, t0, y0) + np.minimum(size, 1)):
        i, j = fault
        name = case.states[i]
        chained = f"Write it from t0 and {name}(t0), so that it starts afresh after each event."
        raise InputError(
            f"exact.{name}: gives {first[i, j]:.15g} at t = {t0[j]:.9g}, where {name} starts at "
            f"{y0[i, j]:.15g}. "
            + ("Correct the formula or the initial value." if t0[j] == case.span[0] else chained)
        )

    derivatives = case.equations.derivatives
    slope = along_arc(case, slopes, t, t0, y0)
    wanted = case.values(derivatives, t, y)
    slope = np.where(
        np.isfinite(slope), slope, wanted
    )  # it can overflow where the formula does not
    # The formula's own round-off reaches the right-hand side through the states.
    shaken = y + SLACK * EPSILON * np.nan_to_num(along_arc(case, noise, t, t0, y0), posinf=0)
    with np.errstate(all="ignore"):
        allowance = (
            along_arc(case, [round_off(each) for each in slopes], t, t0, y0)
            + case.values([round_off(each) for each in derivatives], t, y)
            + np.abs(case.values(derivatives, t, shaken) - wanted) / (SLACK * EPSILON)
        )
    if fault := _worst(slope, wanted, allowance + np.abs(wanted)):
        i, j = fault
        name = case.states[i]
        raise InputError(
            f"exact.{name}: does not solve the equations. At t = {t[j]:.9g} its slope is "
            f"{slope[i, j]:.15g}, but derivatives.{name} gives {wanted[i, j]:.15g}. Correct it "
            "(constants need all their digits), or remove [exact] to get a numerical reference."
        )


def _worst(found: Floats, wanted: Floats, noise: Floats) -> tuple[int, int] | None:
    """Where `found` differs most from `wanted`, if by more than round-off. NaN differs most."""
    with np.errstate(all="ignore"):
        allowed = SLACK * EPSILON * np.nan_to_num(noise, posinf=0) + 1e-300
        excess = np.nan_to_num(np.abs(found - wanted) / allowed, nan=np.inf)
    i, j = np.unravel_index(excess.argmax(), excess.shape)
    return (int(i), int(j)) if excess[i, j] > 1 else None
