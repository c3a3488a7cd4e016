"""Claims that are made of other claims. Their samples are the judgements on those parts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from testbench.analysis.judge.tolerance import read_ratio, worst_ratio
from testbench.contracts import Judgement
from testbench.results.findings import OUTCOMES, WORST_FIRST
from testbench.sentences import tolerance as tolerance_sentences
from testbench.sentences.phrases import paragraph

_VERDICTS_WORST_FIRST = [
    "diverged", "stalled", "lower", "wrong", "outside", "erratic", "unresolved", "conserved",
    "bounded", "confirmed", "observed", "higher", "exact",
]  # fmt: skip
_INCONCLUSIVE_FIXED_STEPS = (
    "too-coarse",
    "unstable-steps",
    "run-failed",
    "round-off",
    "beyond-reference",
    "too-few-runs",
    "case-limits-order",
)
"""With these reasons, the runs with fixed steps say nothing for or against a solver."""


@dataclass(frozen=True)
class AllOf:
    """The claim that every part holds. The judgement is that of the worst part."""

    summary: str = ""
    """A message to replace that of the worst part."""
    resolution: float | None = None
    """Orders are rounded to this before they are ranked, as the least of noisy ones is biased."""


@dataclass(frozen=True)
class AdaptiveSolver:
    """The claim that an adaptive solver has its order and follows its tolerance.

    Its parts are the judgement on its fixed steps, if it can take any, and then the judgement on
    its tolerances.
    """

    within: float | None = None
    """The largest ratio of the error to the tolerance that is allowed, if there is a bound."""


def read_all(parts: Sequence[Judgement], claim: AllOf) -> Judgement:
    """Return the judgement on the worst part."""
    worst = min(parts, key=lambda part: _severity_rank(part, claim.resolution))
    return replace(worst, message=claim.summary or worst.message)


def _severity_rank(part: Judgement, resolution: float | None) -> tuple[int, bool, int, float]:
    """Return a sort key that puts the worst part first: by outcome, verdict and then order."""
    outcome_rank = WORST_FIRST.index(part.outcome)
    # The power of a tolerance is not an order, so such a pass is reported only if no other part is.
    passed_on_tolerance = part.passed and part.facts.get("refined") == "tolerance"
    if passed_on_tolerance:
        outcome_rank += 2
    verdict_rank = [*_VERDICTS_WORST_FIRST, part.verdict].index(part.verdict)
    order = part.order or 0
    if resolution:
        order = round(order / resolution) if part.order is not None else math.inf
    return outcome_rank, passed_on_tolerance, verdict_rank, order


def read_adaptive(parts: Sequence[Judgement], claim: AdaptiveSolver) -> Judgement:
    """Join the judgements on an adaptive solver, and apply any bound on error over tolerance."""
    *fixed, adaptive = parts
    ratio = worst_ratio(adaptive.levels)
    ratio_sentence = tolerance_sentences.worst_ratio(ratio) if ratio else None
    if fixed:
        overall = _join_fixed_and_adaptive(fixed[0], adaptive, ratio_sentence)
    else:
        overall = _append(adaptive, ratio_sentence)
    facts = {**overall.facts, "tolerances": list(adaptive.levels), "worst_ratio": ratio}
    overall = replace(overall, facts=facts)
    if not claim.within or overall.outcome == "fail":
        return overall

    reason, bound_sentence = read_ratio(adaptive.levels, claim.within)
    if OUTCOMES[reason] == "fail":
        message = paragraph([bound_sentence, overall.message])
        return replace(overall, verdict="outside", reason=reason, message=message)
    overall = _append(overall, bound_sentence)
    if overall.passed and OUTCOMES[reason] == "undecided":
        return replace(overall, verdict="unresolved", reason=reason)
    if overall.outcome == "measured":
        return replace(overall, reason=reason)
    return overall


def _join_fixed_and_adaptive(
    fixed: Judgement, adaptive: Judgement, ratio_sentence: str | None
) -> Judgement:
    """Fail if either part fails. Otherwise the fixed steps decide, unless they are inconclusive."""
    if fixed.outcome == "fail":
        return fixed
    if adaptive.outcome == "fail":
        about_fixed = tolerance_sentences.with_fixed_steps(fixed.message)
        message = paragraph([adaptive.message, ratio_sentence, about_fixed])
        return replace(fixed, verdict=adaptive.verdict, reason=adaptive.reason, message=message)
    if fixed.reason not in _INCONCLUSIVE_FIXED_STEPS:
        return _append(fixed, ratio_sentence)
    if not adaptive.passed:
        return _append(fixed, tolerance_sentences.with_tolerances(adaptive.message))
    about_fixed = tolerance_sentences.no_order_with_fixed_steps(fixed.message)
    return _append(adaptive, ratio_sentence, about_fixed)


def _append(judgement: Judgement, *sentences: str | None) -> Judgement:
    return replace(judgement, message=paragraph([judgement.message, *sentences]))
