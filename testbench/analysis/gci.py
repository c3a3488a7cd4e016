"""Richardson extrapolation and the grid convergence index.

Three grids follow Celik et al., J. Fluids Eng. 130 (2008) 078001. More are fitted by least squares
with weights 1/h, after Eça and Hoekstra, J. Comput. Phys. 262 (2014) 104. Data are classified
first, because the formulas give a plausible order for values that do not converge at all.
"""

import math
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

import numpy as np
from scipy.optimize import brentq, least_squares

from testbench.analysis.order import Claim, judge_order, tolerance_for, unscaled
from testbench.base.arrays import Floats
from testbench.results.findings import OUTCOMES, Finding, Reason, Why

SAFETY, SUSPECT = 1.25, 3
"""Roache's factors of safety: for an order that can be trusted, and for one that can't."""
STEADY = 0.02
"""Orders that differ by this fraction or less. A lower-order term moves them only slowly."""
LOWEST_ORDER, HIGHEST_ORDER = 1e-6, 100.0

GridVerdict = Literal["monotone", "oscillatory", "diverging", "flat"]
_UNFIT: dict[GridVerdict, Reason] = {
    "oscillatory": "unsteady-order",
    "diverging": "does-not-settle",
    "flat": "too-few-digits",
}


@dataclass(frozen=True)
class Extrapolation(Finding):
    """What refining does to one quantity. Only a monotone one has figures."""

    quantity: str
    verdict: GridVerdict
    order: float | None = None
    extrapolated: float | None = None
    gci: float | None = None
    """Of the finest grid, as a fraction of its value."""
    message: str = ""
    h: list[float] = field(default_factory=list)
    """Finest first, like `values`."""
    values: list[float] = field(default_factory=list)
    used: int = 0
    """How many of the finest grids the figures come from."""
    reading: str = ""
    """How `h` was got from the table."""
    expected_order: float | None = None
    is_error: bool = False
    floor: float | None = None
    """Of errors: the level that they tend to, if that is not 0."""
    zone: str | None = None
    """Which of a file's tables it is from."""

    @property
    def label(self) -> str:
        return f"{self.zone}, {self.quantity}" if self.zone else self.quantity


def extrapolate(
    quantity: str, h: Floats, values: Floats, rounding: Floats, claim: Claim | None
) -> Extrapolation:
    """From three or more grids, finest first. Each value may be off by its `rounding`."""
    verdict = classify(h[:3], values[:3])
    found = Extrapolation(
        quantity,
        verdict,
        h=h.tolist(),
        values=values.tolist(),
        reason=_UNFIT.get(verdict, "unclaimed"),
    )
    if verdict != "monotone":
        return replace(found, message=_unfit(verdict, values, rounding))
    used = 3
    while used < len(h) and classify(h[used - 2 :][:3], values[used - 2 :][:3]) == "monotone":
        used += 1
    local = [observed_order(h[i : i + 3], values[i : i + 3]) for i in range(used - 2)]
    reason, remark = _against(claim, h, local) if claim else (found.reason, "")
    richardson = (values[0] - values[1]) / math.expm1(local[0] * math.log(h[1] / h[0]))
    steady = used > 3 and np.ptp(local) <= STEADY * local[0] and OUTCOMES[reason] != "undecided"
    safety = SAFETY if len(h) == 3 or steady else SUSPECT
    if used == 3:
        order, limit, scatter, source = local[0], values[0] + richardson, 0.0, "3 grids"
    else:
        order, limit, scatter = _fit(h[:used], values[:used], local[0])
        source = f"a least-squares fit to {used} grids"
    band = safety * max(abs(values[0] - limit), abs(richardson)) + scatter
    if not steady and _drifts(local):  # then the coarser grids would only bias the order
        order, limit, source = local[0], values[0] + richardson, "the 3 finest grids"
    gci = float(band / abs(values[0])) if values[0] else None
    words = [f"Order {order:.4g} from {source}. The finest value is {values[0]:.9g} ± {band:.3g}."]
    if used < len(h):
        words.append(f"The coarsest {len(h) - used} left the trend, and were left out.")
    if safety == SUSPECT:
        orders = ", ".join(f"{each:.2f}" for each in reversed(local[:6]))
        words.append(f"The order ({orders}) is not shown to be steady, so the safety factor is 3.")
    if used > 3 and values[0]:
        plain = 100 * SAFETY * abs(richardson / values[0])
        words.append(
            f"The 3 finest alone would give order {local[0]:.3f} and a GCI of {plain:.4g}%."
        )
    if abs(limit) < abs(values[0]) / 2:
        words.append("It may tend to 0. If it is an error, say so with --column.")
    words += filter(None, [remark])
    if not 0.5 <= order <= 8.5:
        words.append("Few methods have such an order: the grids may be too coarse to trust it.")
    if h[1] / h[0] < 1.1:
        words.append("The finest grids are close; a ratio of 1.3 or more is advised.")
    words += _doubt_from_digits(h[:3], values[:3], rounding[:3])
    figures = {
        "order": order,
        "extrapolated": float(limit),
        "gci": gci,
        "used": used,
        "reason": reason,
    }
    return replace(found, message=" ".join(words), **figures)  # type: ignore[arg-type]


def _drifts(local: list[float]) -> bool:
    """Whether the order moves one way at an even pace. Scatter would grow on the finer grids."""
    moves = np.diff(local[:3])
    return len(moves) == 2 and moves[0] * moves[1] > 0 and abs(moves[0]) < 3 * abs(moves[1])


def _against(claim: Claim, h: Floats, local: list[float]) -> Why:
    """`local` are the orders of successive triples of grids, finest first."""
    errors = np.exp(np.cumsum([0, *(local * np.diff(np.log(h[: len(local) + 1])))]))
    fit = judge_order(unscaled(h[: len(errors)], errors), claim, fewest=2)
    if fit.reason == "as-claimed":
        return Why(fit.reason, f"That is the order claimed, {claim.order:g}.")
    if fit.reason in ("below-claim", "above-claim") and len(local) > 1:
        side = "short of" if fit.reason == "below-claim" else "above"
        return Why(fit.reason, f"It is steadily {side} the {claim.order:g} claimed.")
    return Why(
        "far-from-claim",
        f"Warning: the order is far from the {claim.order:g} claimed, or not steady at it. The "
        "grids may be too coarse for the band to be trusted: add a finer one.",
    )


def classify(h: Floats, values: Floats) -> GridVerdict:
    """Three grids, finest first."""
    fine, coarse = np.diff(values)
    if abs(fine) <= 4 * np.finfo(float).eps * np.abs(values[:2]).max():
        return "flat"
    if np.sign(coarse) == -np.sign(fine):
        return "oscillatory"
    if coarse == 0 or _excess(LOWEST_ORDER, h, values) >= 0:
        return "diverging"
    return "monotone" if _excess(HIGHEST_ORDER, h, values) > 0 else "flat"


def observed_order(h: Floats, values: Floats) -> float:
    """Of three monotone grids: the root that Celik's fixed-point iteration seeks."""
    return float(brentq(_excess, LOWEST_ORDER, HIGHEST_ORDER, (h, values), xtol=1e-14))


def _excess(order: float, h: Floats, values: Floats) -> float:
    """The log of the ratio of changes that this order would give, over the ratio found."""
    fine, coarse = order * np.diff(np.log(h))
    changes = np.diff(values)
    expected = coarse + math.log(math.expm1(-coarse) / math.expm1(-fine))
    return float(expected - np.diff(np.log(np.abs(changes)))[0])


def _fit(h: Floats, values: Floats, guess: float) -> tuple[float, float, float]:
    """The order and the limit of limit + a·h^order, and how far the values scatter about it."""
    size, roots = np.ptp(values), np.sqrt(len(h) / h / (1 / h).sum())
    scaled = (values - values[0]) / size

    def line(order: float) -> tuple[float, Floats]:
        terms = np.column_stack([np.ones(len(h)), (h / h[-1]) ** order])
        weights = np.linalg.lstsq(terms * roots[:, None], scaled * roots)[0]
        return weights[0], terms @ weights

    best = least_squares(
        lambda order: roots * (line(order[0])[1] - scaled),
        guess,
        bounds=(LOWEST_ORDER, HIGHEST_ORDER),
        xtol=1e-14,
        ftol=1e-14,
        gtol=None,
    )
    limit, fitted = line(best.x[0])
    scatter = math.sqrt(2 * best.cost / (len(h) - 3))
    return float(best.x[0]), values[0] + size * limit, size * (scatter + abs(fitted[0]))


def _unfit(verdict: GridVerdict, values: Floats, rounding: Floats) -> str:
    fine, coarse = -np.diff(values[:3])
    changes = f"it changes by {coarse:+.3g}, then by {fine + 0:+.3g}"
    message = {
        "oscillatory": f"It swings as the grid is refined ({changes}), so it has no order. The "
        f"finest three values span {np.ptp(values[:3]):.3g}. Add finer grids.",
        "diverging": f"It does not settle as the grid is refined ({changes}), so it has no limit "
        "to extrapolate to. Add finer grids, or look for a singularity.",
        "flat": "The two finest grids give the same value, so there is no order to measure. Either "
        "it has converged, or the file has too few digits.",
    }[verdict]
    blurred = verdict != "flat" and min(abs(fine), abs(coarse)) <= 2.5 * rounding[:3].max()
    return message + " That may be only the file's rounding: print more digits." * bool(blurred)


def _doubt_from_digits(h: Floats, values: Floats, rounding: Floats) -> list[str]:
    corners = [values + rounding * signs for signs in product((-1, 1), repeat=3)]
    orders = [observed_order(h, each) for each in corners if classify(h, each) == "monotone"]
    if len(orders) < len(corners):
        return ["If the values are rounded, the file has too few digits to fix the order."]
    if np.ptp(orders) <= 2 * tolerance_for(0):
        return []
    span = f"{min(orders):.2f} to {max(orders):.2f}"
    return [f"If the values are rounded, the file's digits allow any order from {span}."]
