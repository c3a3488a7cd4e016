"""Claims that are made of others. Their samples are the judgements on those."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from testbench.analysis.judge.tolerance import read_ratio, worst_ratio
from testbench.contracts import Judgement
from testbench.results.findings import OUTCOMES, WORST_FIRST

_VERDICTS_WORST_FIRST = [
    "diverged", "stalled", "lower", "wrong", "outside", "erratic", "unresolved", "conserved",
    "bounded", "confirmed", "observed", "higher", "exact",
]  # fmt: skip
_BEYOND_FIXED_STEPS = (
    "too-coarse",
    "unstable-steps",
    "run-failed",
    "round-off",
    "beyond-reference",
    "too-few-runs",
    "case-limits-order",
)
"""Reasons for which fixed steps say nothing either way."""


@dataclass(frozen=True)
class AllOf:
    """Every part holds. The worst speaks for all, in the words of `summary` if that is given."""

    summary: str = ""


@dataclass(frozen=True)
class AdaptiveSolver:
    """The parts are its runs with fixed steps, if it can take them, and then with tolerances."""

    within: float | None = None
    """The most that its error may be, as a multiple of the tolerance."""


def read_all(parts: Sequence[Judgement], claim: AllOf) -> Judgement:
    def rank(part: Judgement) -> tuple[int, bool, int, float]:
        # The power of a tolerance is no order, so it speaks for all only if it must.
        aside = part.passed and part.facts.get("refined") == "tolerance"
        verdicts = [*_VERDICTS_WORST_FIRST, part.verdict]
        outcome = WORST_FIRST.index(part.outcome) + 2 * aside
        return outcome, aside, verdicts.index(part.verdict), part.order or 0

    worst = min(parts, key=rank)
    return replace(worst, message=claim.summary or worst.message)


def read_adaptive(parts: Sequence[Judgement], claim: AdaptiveSolver) -> Judgement:
    *fixed, adaptive = parts
    ratio = worst_ratio(adaptive.levels)
    about = f" At worst the error is {ratio:.2g} times the tolerance." if ratio else ""
    whole = _joined(fixed[0], adaptive, about) if fixed else _extended(adaptive, about)
    facts = {**whole.facts, "tolerances": list(adaptive.levels), "worst_ratio": ratio}
    whole = replace(whole, facts=facts)
    if not claim.within or whole.outcome == "fail":
        return whole
    reason, words = read_ratio(adaptive.levels, claim.within)
    if OUTCOMES[reason] == "fail":
        message = f"{words} {whole.message}"
        return replace(whole, verdict="outside", reason=reason, message=message)
    whole = _extended(whole, f" {words}")
    if whole.passed and OUTCOMES[reason] == "undecided":
        return replace(whole, verdict="unresolved", reason=reason)
    return replace(whole, reason=reason) if whole.outcome == "measured" else whole


def _joined(fixed: Judgement, adaptive: Judgement, about: str) -> Judgement:
    if fixed.outcome == "fail":
        return fixed
    if adaptive.outcome == "fail":
        message = f"{adaptive.message}{about} With fixed steps: {fixed.message}"
        return replace(fixed, verdict=adaptive.verdict, reason=adaptive.reason, message=message)
    if fixed.reason not in _BEYOND_FIXED_STEPS:
        return _extended(fixed, about)
    if not adaptive.passed:
        return _extended(fixed, f" With tolerances: {adaptive.message}")
    why = f" Its order can't be measured here with fixed steps. {fixed.message}"
    return _extended(adaptive, about + why)


def _extended(judgement: Judgement, words: str) -> Judgement:
    return replace(judgement, message=judgement.message + words)
