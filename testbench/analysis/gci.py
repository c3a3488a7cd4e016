"""Richardson extrapolation and the grid convergence index.

Three grids follow Celik et al., J. Fluids Eng. 130 (2008) 078001. More are fitted by least squares
with weights 1/h, after Eça and Hoekstra, J. Comput. Phys. 262 (2014) 104. Data are classified
first, because the formulas give a plausible order for values that do not converge at all.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import Literal

import numpy as np
from scipy.optimize import brentq, least_squares

from testbench.analysis import bands
from testbench.analysis.error_table import ErrorTable
from testbench.analysis.floor import round_off
from testbench.analysis.judge import TwoRunsSuffice, ask_for_run, decide, with_next_run
from testbench.analysis.judge.thresholds import FLOOR_MARGIN, MIN_RUNS, STALLED, tolerance_for
from testbench.base.arrays import Floats
from testbench.contracts import (
    Defect,
    Evidence,
    Judgement,
    MeasureOnly,
    Obstacle,
    OrderClaim,
    Sample,
)
from testbench.results.findings import Finding
from testbench.results.records import Level

SAFETY, SUSPECT = 1.25, 3
"""Roache's factors of safety: for an order that can be trusted, and for one that can't."""
STEADY = 0.02
"""Orders that differ by this fraction or less. A lower-order term moves them only slowly."""
LOWEST_ORDER, HIGHEST_ORDER = 1e-6, 100.0

GridClaim = OrderClaim | MeasureOnly | None
GridVerdict = Literal["monotone", "oscillatory", "diverging", "flat"]


@dataclass(frozen=True)
class Extrapolation(Finding):
    """What refining does to one quantity. Only a monotone one has an order and a limit."""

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
    next_run: float | None = None
    """If it is undecided, the `h` of the grid to add."""

    def _identity(self) -> list[str | None]:
        return ["gci", self.zone, self.quantity]

    @property
    def label(self) -> str:
        return f"{self.zone}, {self.quantity}" if self.zone else self.quantity


def extrapolate(
    quantity: str, h: Floats, values: Floats, rounding: Floats, claim: GridClaim
) -> Extrapolation:
    """From three or more grids, finest first. Each value may be off by its `rounding`."""
    verdict = classify(h[:3], values[:3])
    found = partial(Extrapolation, quantity, verdict, h=h.tolist(), values=values.tolist())
    claimed = claim.order if isinstance(claim, OrderClaim) else None
    if verdict != "monotone":
        evidence = _not_monotone(verdict, h, values, rounding, bool(claimed))
        judgement = decide([], claim, [evidence])
        scatters = judgement.reason == "unsteady-order" and len(h) > MIN_RUNS
        envelope = bands.envelope(h, values, claimed) if scatters else None
        words = [evidence.words, _from_scatter(values, envelope), ask_for_run(judgement, "h")]
        return found(
            gci=_relative(envelope, values),
            message=" ".join(filter(None, words)),
            next_run=judgement.next_run,
            reason=judgement.reason,
        )
    used = 3
    while used < len(h) and classify(h[used - 2 :][:3], values[used - 2 :][:3]) == "monotone":
        used += 1
    local = [observed_order(h[i : i + 3], values[i : i + 3]) for i in range(used - 2)]
    borne_out = bands.is_borne_out(local, len(h))
    cautious = bands.order_for_band(local[0], claimed, borne_out)
    judgement = _order_of_changes(claim, h, local, scatters=len(h) - used > 1 and used == MIN_RUNS)
    richardson = bands.remaining_error(h, values, local[0])
    steady = used > 3 and np.ptp(local) <= STEADY * local[0] and judgement.outcome != "undecided"
    safety = SAFETY if len(h) == 3 or steady else SUSPECT
    if used == 3:
        order, limit, scatter, source = local[0], values[0] + richardson, 0.0, "3 grids"
    else:
        order, limit, scatter = _fit(h[:used], values[:used], local[0])
        source = f"a least-squares fit to {used} grids"
    remaining = abs(bands.remaining_error(h, values, cautious))
    band: float | None = safety * max(abs(values[0] - limit), remaining) + scatter
    widened = False
    if band and len(h) > MIN_RUNS and not borne_out:
        envelope = bands.envelope(h, values, claimed)
        widened, band = (envelope or 0) > band, envelope and max(band, envelope)
    if not steady and _drifts(local):  # then the coarser grids would only bias the order
        order, limit, source = local[0], values[0] + richardson, "the 3 finest grids"
    words = [f"Order {order:.4g} from {source}."]
    if widened or band is None:
        words.append(_from_scatter(values, band) or "The changes do not shrink, so it has no band.")
    else:
        words.append(f"The finest value is {values[0]:.9g} ± {band:.3g}.")
    if cautious < local[0]:
        words.append(f"So high an order is not trusted: the band is for order {cautious:g}.")
    if used < len(h):
        words.append(
            f"The coarsest {len(h) - used} left the trend, and were left out of the order."
        )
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
    if isinstance(claim, OrderClaim):
        words.append(_against_claim(judgement, claim))
    elif judgement.outcome == "undecided":
        words.append(with_next_run(judgement, "h"))
    if not bands.SLOWEST <= order <= bands.HIGHEST:
        words.append("Few methods have such an order: the grids may be too coarse to trust it.")
    if h[1] / h[0] < 1.1:
        words.append("The finest grids are close; a ratio of 1.3 or more is advised.")
    words += _doubt_from_digits(h[:3], values[:3], rounding[:3])
    return found(
        order=order,
        extrapolated=float(limit),
        gci=_relative(band, values),
        used=used,
        message=" ".join(words),
        next_run=judgement.next_run,
        reason=judgement.reason,
    )


def order_of_errors(quantity: str, table: ErrorTable, claim: GridClaim) -> Extrapolation:
    """For values that are errors, so tend to 0."""
    samples, h = table.samples(), table.h[::-1]
    held = claim if len(h) >= MIN_RUNS or isinstance(claim, MeasureOnly) else TwoRunsSuffice(claim)
    judgement = decide(samples, held, table.obstacles(decide(samples, held)))
    rates, floor = judgement.rates, table.level
    words = [with_next_run(judgement, "h")]
    if rates and judgement.passed:
        words.append(
            f"From pair to pair the slopes are {', '.join(f'{x:.2f}' for x in rates[-8:])}."
        )
    if left_out := [x for x in judgement.levels if not x.trusted and rates]:
        words.append(f"The finest {len(left_out)} are {left_out[0].reason}, and were left out.")
    if floor and not judgement.passed:
        words.append(
            f"The errors level off at {floor:.2g}. Either the code converges to a wrong answer, or "
            "something that was not refined sets that floor: the time step, the grid in space or "
            "an iteration's tolerance. If so, refine that too."
        )
    verdict: GridVerdict = "monotone"
    if not rates or abs(rates[-1]) < STALLED or judgement.verdict == "stalled":
        verdict = "flat"
    elif min(rates[-2:]) < 0:
        verdict = "diverging" if rates[-1] < 0 else "oscillatory"
    order, used = judgement.order, sum(level.used for level in judgement.levels)
    if judgement.reason == "other-floor":  # the order is that of the rows above it
        above = [x for x in samples if x.error > FLOOR_MARGIN * floor]
        seen = decide(above, MeasureOnly())
        verdict, order, rates, used = "monotone", seen.order, seen.rates, len(above)
    if order is None or (judgement.uncertainty or 0) > tolerance_for(order):
        order, used = (rates[-1], 2) if rates else (None, 0)
    return Extrapolation(
        quantity,
        verdict,
        order if verdict == "monotone" else None,
        message=" ".join(words),
        h=h.tolist(),
        values=table.errors[::-1].tolist(),
        used=used,
        floor=floor or None,
        next_run=judgement.next_run,
        reason=judgement.reason,
    )


def _relative(band: float | None, values: Floats) -> float | None:
    return float(band / abs(values[0])) if band and values[0] else None


def _from_scatter(values: Floats, band: float | None) -> str:
    said = (
        f"From the scatter of its changes, the finest value is {values[0]:.9g} ± {band or 0:.3g}."
    )
    return said if band else ""


def _drifts(local: list[float]) -> bool:
    """Whether the order moves one way at an even pace. Scatter would grow on the finer grids."""
    moves = np.diff(local[:3])
    return len(moves) == 2 and moves[0] * moves[1] > 0 and abs(moves[0]) < 3 * abs(moves[1])


def _order_of_changes(claim: GridClaim, h: Floats, local: list[float], scatters: bool) -> Judgement:
    """`local` are the orders of successive triples of grids, finest first.

    They are the rates of the errors that the changes imply, on all grids but the coarsest.
    """
    errors = np.exp(np.cumsum([0, *(local * np.diff(np.log(h[: len(local) + 1])))]))
    pairs = zip(h.tolist(), errors.tolist(), strict=False)
    samples = [Sample(Level(size, error), saturates=False) for size, error in pairs]
    if scatters and not isinstance(claim, MeasureOnly):
        said = "The coarser grids scatter, so the finest three may agree by chance."
        obstacle = Obstacle("unsteady-order", said, next_run=float(h[0] ** 2 / h[1]))
        return decide(samples, None, [obstacle])
    return decide(
        samples, TwoRunsSuffice(claim) if isinstance(claim, OrderClaim) else MeasureOnly()
    )


def _against_claim(judgement: Judgement, claim: OrderClaim) -> str:
    if judgement.reason == "as-claimed":
        return f"That is the order claimed, {claim.order:g}."
    if judgement.outcome != "undecided":
        side = "above" if judgement.passed else "short of"
        return f"It is steadily {side} the {claim.order:g} claimed."
    return (
        f"Warning: the order is far from the {claim.order:g} claimed, or not steady at it, so the "
        f"grids may be too coarse for the band to be trusted. {ask_for_run(judgement, 'h')}"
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


def _not_monotone(
    verdict: GridVerdict, h: Floats, values: Floats, rounding: Floats, claimed: bool
) -> Evidence:
    fine, coarse = -np.diff(values[:3])
    changes, finer = (
        f"it changes by {coarse:+.3g}, then by {fine + 0:+.3g}",
        float(h[0] ** 2 / h[1]),
    )
    if verdict == "flat":
        return Obstacle(
            "too-few-digits",
            "The two finest grids give the same value, so there is no order to measure. Either it "
            "has converged, or the file has too few digits.",
            next_run=2 * float(h[-1]),
        )
    if verdict == "oscillatory":
        said = (
            f"It swings as the grid is refined ({changes}), so it has no order. The finest three "
            f"values span {np.ptp(values[:3]):.3g}."
        )
    else:
        said = f"It does not settle as the grid is refined ({changes}), so it has no limit yet."
    if min(abs(fine), abs(coarse)) <= 2.5 * rounding[:3].max():
        said += " That may be only the file's rounding: print more digits."
        return Obstacle("too-few-digits", said)
    if max(abs(fine), abs(coarse)) <= round_off(int(h[-1] / h[0])) * abs(values[0]):
        said += " Changes so small are round-off, so it has converged."
        return Obstacle("round-off", said, next_run=2 * float(h[-1]))
    if verdict == "diverging" and (len(h) == 3 or classify(h[1:4], values[1:4]) == "diverging"):
        said += " Add finer grids, or look for a singularity."
        if claimed:
            return Defect("does-not-settle", said)
    return Obstacle("unsteady-order", said, next_run=finer)


def _doubt_from_digits(h: Floats, values: Floats, rounding: Floats) -> list[str]:
    corners = [values + rounding * signs for signs in product((-1, 1), repeat=3)]
    orders = [observed_order(h, each) for each in corners if classify(h, each) == "monotone"]
    if len(orders) < len(corners):
        return ["If the values are rounded, the file has too few digits to fix the order."]
    if np.ptp(orders) <= 2 * tolerance_for(0):
        return []
    span = f"{min(orders):.2f} to {max(orders):.2f}"
    return [f"If the values are rounded, the file's digits allow any order from {span}."]
