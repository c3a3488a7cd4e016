"""The one function that sets an outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from testbench.analysis.judge.behaviour import DriftClaim, Prediction, read_drift, read_limit
from testbench.analysis.judge.bound import read_bound
from testbench.analysis.judge.combined import AdaptiveSolver, AllOf, read_adaptive, read_all
from testbench.analysis.judge.fitted import FitOnly, FittedOrder, read_fitted
from testbench.analysis.judge.order import TwoRunsSuffice, read_order
from testbench.analysis.judge.samples import next_run
from testbench.analysis.judge.spectral import (
    MayBeSpectral,
    SpectralClaim,
    read_may_be_spectral,
    read_spectral,
)
from testbench.analysis.judge.thresholds import order_tolerance
from testbench.analysis.judge.tolerance import read_tolerances
from testbench.contracts import (
    Bound,
    Claim,
    Defect,
    Evidence,
    Judgement,
    MeasureOnly,
    Note,
    Obstacle,
    ToleranceClaim,
)
from testbench.results.findings import Reason
from testbench.results.records import OrderVerdict
from testbench.sentences import order as order_sentences
from testbench.sentences.phrases import paragraph

_LadderClaim = Claim | TwoRunsSuffice | SpectralClaim | MayBeSpectral
AnyClaim = _LadderClaim | Prediction | DriftClaim | AllOf | AdaptiveSolver

_SHOWN_BY_RUNS = ("below-claim", "order-drops", "error-stalls", "error-grows")
"""The errors themselves show these failures, so a defect only adds their cause."""
_VERDICT_BY_REASON: dict[Reason, OrderVerdict] = {
    "not-smooth": "erratic",
    "no-solution": "diverged",
    "wrong-term": "stalled",
    "wrong-solution": "stalled",
    "fails-condition": "wrong",
    "error-stalls": "stalled",
    "error-grows": "diverged",
}
"""These reasons have a more specific verdict than "unresolved" or "lower"."""
_PARTIAL_COMPARISON: tuple[Reason, ...] = ("states-missing", "trace-state", "stops-short")
"""With these obstacles the comparison stands, but covers only a part of the solution."""
_NEEDS_ANOTHER_RUN: tuple[Reason, ...] = (
    "too-few-runs", "too-coarse", "not-asymptotic", "leaving-claim", "unsteady-order",
    "far-from-claim", "round-off", "single-precision", "too-few-digits", "beyond-reference",
    "sampling-noise",
)  # fmt: skip
"""A finding that is undecided for one of these reasons names the run to make next."""


def decide(samples: Sequence[Any], claim: AnyClaim, evidence: Iterable[Evidence] = ()) -> Judgement:
    """Judge samples against a claim, in the light of what else is known.

    A failure needs proof, and so does a pass. The samples are read first. An obstacle can then
    withdraw what they seem to prove, and a defect can prove a failure that they do not show.
    Nothing but the samples can give a pass.

    The samples are `Sample`s, except that a `Prediction` takes the measured `Limit`, a
    `DriftClaim` a `Behaviour`, and `AllOf` and `AdaptiveSolver` the judgements on their parts.
    """
    judgement = _read_samples(samples, claim)
    evidence = list(evidence)
    notes = [item for item in evidence if isinstance(item, Note)]
    if not isinstance(claim, MeasureOnly):
        obstacles = [item for item in evidence if isinstance(item, Obstacle)]
        defects = [item for item in evidence if isinstance(item, Defect)]
        judgement = _weigh_evidence(judgement, obstacles, defects)
    if judgement.outcome != "undecided":
        judgement = replace(judgement, next_run=None)
    return _apply_notes(judgement, notes)


def ask_for_run(judgement: Judgement, variable: str) -> str:
    """Return a sentence that names the run to make next, or "" if no run would help."""
    if judgement.next_run is None:
        return ""
    return order_sentences.next_run(variable, judgement.next_run)


def with_next_run(judgement: Judgement, variable: str) -> str:
    """Return the message and then the run to make next. `variable` is what is refined, as "dt"."""
    return f"{judgement.message} {ask_for_run(judgement, variable)}".strip()


def _read_samples(samples: Sequence[Any], claim: AnyClaim) -> Judgement:
    """Return what the samples alone say of a claim."""
    match claim:
        case Prediction():
            return read_limit(samples, claim)
        case DriftClaim():
            return read_drift(samples[0], claim)
        case AllOf():
            return read_all(samples, claim)
        case AdaptiveSolver():
            return read_adaptive(samples, claim)
        case Bound():
            return read_bound(samples[0], claim)
        case ToleranceClaim():
            return _plan_next_run(read_tolerances(samples, claim), refinement=10)
        case FittedOrder() | FitOnly():
            return _plan_next_run(read_fitted(samples, claim))
        case MeasureOnly():
            return _withdraw_claim(read_order(samples, None, min_runs=2))
        case TwoRunsSuffice():
            return _plan_next_run(read_order(samples, claim.claim, min_runs=2))
        case SpectralClaim():
            return _plan_next_run(read_spectral(samples))
        case MayBeSpectral():
            return _plan_next_run(read_may_be_spectral(samples, claim.claim))
    return _plan_next_run(read_order(samples, claim))


def _plan_next_run(judgement: Judgement, refinement: float = 2) -> Judgement:
    """Add the run to make next, if another run could settle the judgement."""
    if judgement.reason not in _NEEDS_ANOTHER_RUN or judgement.more_samples:
        return judgement
    return replace(judgement, next_run=next_run(judgement.levels, refinement))


def _withdraw_claim(judgement: Judgement) -> Judgement:
    """Turn a judgement that did not pass into a measurement, since nothing was claimed."""
    if judgement.passed:
        return judgement
    message = paragraph([judgement.message, order_sentences.nothing_claimed()])
    return replace(judgement, reason="unclaimed", message=message)


def _weigh_evidence(
    judgement: Judgement, obstacles: Sequence[Obstacle], defects: Sequence[Defect]
) -> Judgement:
    """Apply the first obstacle that blocks what the samples say, and then the first defect.

    An obstacle that blocks both a pass and a failure overrules any defect too.
    """
    for obstacle in obstacles:
        if obstacle.blocks == "both":
            return _apply_obstacle(judgement, obstacle)
    apparent_result = "pass" if judgement.passed else "failure"
    for obstacle in obstacles:
        if obstacle.blocks == apparent_result:
            judgement = _apply_obstacle(judgement, obstacle)
            break
    return _apply_defect(judgement, defects[0]) if defects else judgement


def _apply_obstacle(judgement: Judgement, obstacle: Obstacle) -> Judgement:
    """Return a judgement with the same samples, and no conclusion drawn from them."""
    reason = obstacle.reason
    blew_up = judgement.verdict == "diverged" and reason in ("unstable-steps", "too-coarse")
    samples_count = obstacle.blocks != "both"
    message_stands = judgement.outcome == "undecided" or blew_up or reason in _PARTIAL_COMPARISON
    if not samples_count:
        message = obstacle.message
    elif message_stands or not judgement.rates:
        message = paragraph([judgement.message, obstacle.message])
    else:
        message = paragraph([obstacle.message, order_sentences.finest_slope(judgement.rates[-1])])
    # Where the case limits the order, that order is still worth reporting.
    keeps_order = samples_count and reason in ("not-smooth", "case-limits-order")
    needs_run = samples_count and reason in _NEEDS_ANOTHER_RUN
    return replace(
        judgement,
        verdict="diverged" if blew_up else _VERDICT_BY_REASON.get(reason, "unresolved"),
        reason=reason,
        message=message,
        order=judgement.order if keeps_order else None,
        uncertainty=judgement.uncertainty if keeps_order else None,
        next_run=obstacle.next_run or (next_run(judgement.levels) if needs_run else None),
    )


def _apply_defect(judgement: Judgement, defect: Defect) -> Judgement:
    """Make the judgement fail for a defect, or add the defect as the cause of its failure."""
    order = defect.order
    runs_overstate = order is not None and (judgement.order or 0) > order + order_tolerance(order)
    says_it_all = defect.reason == "wrong-solution"  # which all the fields then share
    if judgement.reason in _SHOWN_BY_RUNS and not (runs_overstate or says_it_all):
        return _apply_notes(judgement, [Note(defect.message)])
    verdict = "stalled" if order == 0 else _VERDICT_BY_REASON.get(defect.reason, "lower")
    failed = replace(judgement, verdict=verdict, reason=defect.reason, message=defect.message)
    return failed if order is None else replace(failed, order=order, uncertainty=None)


def _apply_notes(judgement: Judgement, notes: Sequence[Note]) -> Judgement:
    """Add the sentences and the facts of the notes that apply to the judgement's outcome."""
    notes = [note for note in notes if note.only_if in (None, judgement.outcome)]
    message = paragraph([judgement.message, *(note.message for note in notes)])
    facts = dict(judgement.facts)
    for note in notes:
        facts.update(note.facts)
    return replace(judgement, message=message, facts=facts)
