"""Reading a ladder of errors against a claim on its order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.analysis.floor import MARGIN, SINGLE_MARGIN
from testbench.analysis.judge import thresholds as limits
from testbench.analysis.judge.rates import Rates
from testbench.analysis.judge.samples import finest_usable, marked, without_a_range
from testbench.contracts import ROUND_OFF, SINGLE, FallingError, Judgement, OrderClaim, Sample
from testbench.results.findings import OUTCOMES, Reason, Why
from testbench.results.records import OrderVerdict

_ORDER = "Order {order:.2f} ± {uncertainty:.2f} from {runs} runs"
# fmt: off
_WORDS: dict[Reason, tuple[OrderVerdict, str]] = {
    "as-claimed": ("confirmed", _ORDER + ", as expected ({claim:g})."),
    "above-claim": ("higher", _ORDER + ", above the {claim:g} expected: on this problem the "
                    "leading error term vanishes, or is too small to show."),
    "unclaimed": ("observed", _ORDER + ". No order was claimed to hold it against."),
    "error-falls": ("converges", "The error falls as the run is refined (slopes {rates}). Theory "
                    "gives no order here."),
    "below-claim": ("lower", _ORDER + ", below the {claim:g} expected."),
    "order-drops": ("lower", "The order drops below {claim:g} as the run is refined (slopes "
                    "{rates}): an error of lower order is taking over."),
    "no-single-order": ("erratic", "The error follows no single order (slopes {rates}), and falls "
                        "more slowly than at order {claim:g}."),
    "error-stalls": ("stalled", "Refining no longer reduces the error (slopes {rates})."),
    "error-grows": ("diverged", "The error grows as the run is refined (slopes {rates})."),
    "unsteady-order": ("erratic", "The error follows no single order (slopes {rates})."),
    "not-asymptotic": ("unresolved", "The slopes ({rates}) have not settled by the finest usable "
                       "run."),
    "leaving-claim": ("unresolved", "The slopes ({rates}) are moving away from {claim:g}, so they "
                      "do not show the order yet."),
    "far-from-claim": ("unresolved", "The only slope, {rates}, is far from the {claim:g} claimed, "
                       "and one slope can't show where the next is going."),
    "too-few-runs": ("unresolved", "The only slope is {rates}, and one slope can't show whether "
                     "the error falls."),
}
# fmt: on
_WITH_ORDER = ("confirmed", "higher", "observed", "lower", "stalled", "diverged")


@dataclass(frozen=True)
class TwoRunsSuffice:
    """A claim on a table with a single rate, as the grid convergence index has for three grids.

    The rate can bear the claim out, and can't refute it.
    """

    claim: OrderClaim | None


def read_order(
    samples: Sequence[Sample],
    claim: OrderClaim | FallingError | None,
    fewest: int = limits.MIN_RUNS,
) -> Judgement:
    samples = sorted(samples, key=lambda sample: -sample.level.h)
    seen = _read(samples, claim, fewest)
    if not _falls_steadily(seen) and (floored := _with_possible_floor(samples)):
        samples, seen = floored, _read(floored, claim, fewest)
    if not isinstance(claim, OrderClaim):
        return seen
    if not seen.passed and (reduced := _reduced_by_stiffness(samples, claim, seen)):
        return reduced
    if not seen.passed and claim.log_scale:
        seen = _allowing_for_logarithm(samples, claim, seen)
    message = f"{seen.message} {claim.note}".strip()
    return replace(seen, message=message, expected_order=claim.order, claimed_by=claim.by)


def _read(
    samples: Sequence[Sample], claim: OrderClaim | FallingError | None, fewest: int
) -> Judgement:
    usable = finest_usable(samples)
    if len(usable) < fewest:
        return without_a_range(samples, claim is not None)
    rates = _rates(samples, usable)
    claimed = claim.order if isinstance(claim, OrderClaim) else None
    reason = rates.against(claimed) if claimed else rates.falling() if claim else rates.alone()
    fit = rates.fit(claimed or rates.last)
    verdict, words = _WORDS[reason]
    message = words.format(
        order=fit.order,
        uncertainty=max(fit.uncertainty, 0.01),
        runs=fit.runs,
        rates=", ".join(f"{rate:.2f}" for rate in rates.values[-5:]),
        claim=claimed or 1,
    )
    has_order = verdict in _WITH_ORDER
    if reason == "error-falls":
        has_order = rates.alone() == "unclaimed"
        measured = f"It is measured as {fit.order:.2f} ± {max(fit.uncertainty, 0.01):.2f}."
        message += f" {measured if has_order else 'The slopes have not settled on one.'}"
    early = Why("not-asymptotic", "before the asymptotic range")
    seen = Judgement(
        verdict=verdict,
        reason=reason,
        message=message,
        levels=marked(samples, usable[-fit.runs :], early),
        rates=rates.values.tolist(),
    )
    if not has_order:
        return seen
    settled = _is_at_rest(rates, round(fit.order), seen.passed)
    return replace(seen, order=fit.order, uncertainty=fit.uncertainty, settled=settled)


def _rates(samples: Sequence[Sample], usable: Sequence[int]) -> Rates:
    rows = [samples[i] for i in usable]
    log_h, log_errors = np.log([(row.level.h, row.error) for row in rows]).T
    stderr = [math.hypot(row.stderr, _rounding(row) / row.error) for row in rows]
    highest = limits.AMPLIFIED if samples[-1].floored_by == ROUND_OFF else limits.EXACT
    floored = samples[-1].at_floor and samples[-1].floor <= highest
    return Rates(log_h, log_errors, np.array(stderr), floored)


def _rounding(sample: Sample) -> float:
    """About how much the cause of its floor has added to its error."""
    margins = {ROUND_OFF: MARGIN, SINGLE: SINGLE_MARGIN}
    return sample.floor / margins.get(sample.floored_by, limits.FLOOR_MARGIN)


def _is_at_rest(rates: Rates, whole: int, passed: bool) -> bool:
    """Whether the rate is at a whole number and stays. After a failure it must be nearer still."""
    before, last = abs(rates.previous - whole), abs(rates.last - whole)
    near = limits.SHARP * max(1, whole / 2) if passed else limits.SHARP / 3
    # Where rates scatter, one of them alone may be whole by chance.
    chance = rates.stderr[-1] > near and before > limits.tolerance_for(whole)
    return last <= min(near, max(before, limits.AT_REST)) and not chance


def _falls_steadily(seen: Judgement) -> bool:
    """Round-off never does, so such errors are real however small they are."""
    recent = seen.rates[-3:]
    if not recent or min(recent) < limits.STALLED:
        return False
    return seen.outcome != "undecided" and np.ptp(recent) <= limits.tolerance_for(recent[-1])


def _with_possible_floor(samples: Sequence[Sample]) -> list[Sample] | None:
    """With the floor raised from the first error that may be at one. None if there is none."""
    first = next((i for i, x in enumerate(samples) if x.floor < x.error <= x.possible_floor), None)
    if first is None:
        return None
    raised = [replace(x, floor=max(x.floor, x.possible_floor)) for x in samples]
    return raised[:first] + [replace(x, floor=max(x.floor, x.error)) for x in raised[first:]]


def _allowing_for_logarithm(
    samples: Sequence[Sample], claim: OrderClaim, seen: Judgement
) -> Judgement:
    """Slopes that a logarithm explains don't fail. They pass if there are enough to show it."""
    usable = finest_usable(samples)
    if len(usable) < limits.MIN_RUNS or samples[usable[0]].level.h >= claim.log_scale:
        return seen
    plain = _rates(samples, usable)
    logarithms = np.log(math.log(claim.log_scale) - plain.log_h)
    divided = replace(plain, log_errors=plain.log_errors - logarithms)
    if OUTCOMES[divided.against(claim.order)] != "pass":
        return seen
    said = (
        f"The slopes ({', '.join(f'{rate:.2f}' for rate in seen.rates[-5:])}) fit order "
        f"{claim.order:g} with a factor of log h, which theory allows in this norm."
    )
    if len(usable) >= limits.LOGARITHM_RUNS:
        fit = plain.fit(claim.order)
        seen = replace(seen, order=fit.order, uncertainty=fit.uncertainty)
        return replace(seen, verdict="confirmed", reason="as-claimed", message=said)
    if seen.outcome == "undecided":
        return seen
    message = f"{said} So few runs can't tell that from a lower order."
    return replace(seen, verdict="unresolved", reason="not-asymptotic", message=message, order=None)


def _reduced_by_stiffness(
    samples: Sequence[Sample], claim: OrderClaim, seen: Judgement
) -> Judgement | None:
    """At stiff steps, theory allows any whole order down to the stage order."""
    used = [level.h for level in seen.levels if level.used]
    if not used or used[-1] <= claim.stiff_from:
        return None
    note = (
        f"The case is stiff at these steps, so the order falls from {claim.order:g} towards the "
        f"stage order, {claim.stage_order}."
    )
    orders = range(max(1, claim.stage_order), math.ceil(claim.order))
    reduced = (read_order(samples, OrderClaim(order, "theory", note)) for order in orders)
    return next((each for each in reduced if each.reason == "as-claimed"), None)
