"""The one function that sets an outcome."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from testbench.analysis.judge.behaviour import DriftClaim, Prediction, read_drift, read_limit
from testbench.analysis.judge.bound import read_bound
from testbench.analysis.judge.combined import AdaptiveSolver, AllOf, read_adaptive, read_all
from testbench.analysis.judge.order import TwoRunsSuffice, read_order
from testbench.analysis.judge.samples import next_run
from testbench.analysis.judge.thresholds import tolerance_for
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

AnyClaim = Claim | TwoRunsSuffice | Prediction | DriftClaim | AllOf | AdaptiveSolver

_SHOWN_BY_RUNS = ("below-claim", "order-drops", "error-stalls", "error-grows")
"""Failures that the errors show for themselves, so that a defect only gives their cause."""
_VERDICTS = {
    "not-smooth": "erratic",
    "no-solution": "diverged",
    "wrong-term": "stalled",
    "fails-condition": "wrong",
    "error-stalls": "stalled",
    "error-grows": "diverged",
}
"""What is seen, where the reason of an obstacle or a defect says more than the usual."""
_PARTIAL: tuple[Reason, ...] = ("states-missing", "trace-state", "stops-short")
"""What was compared stands, but it is not the whole solution."""
_NEEDS_ANOTHER_RUN: tuple[Reason, ...] = (
    "too-few-runs", "too-coarse", "not-asymptotic", "leaving-claim", "unsteady-order",
    "far-from-claim", "round-off", "single-precision", "too-few-digits", "beyond-reference",
)  # fmt: skip


def decide(samples: Sequence[Any], claim: AnyClaim, evidence: Iterable[Evidence] = ()) -> Judgement:
    """Judge samples against a claim, in the light of what else is known.

    A failure needs proof, and so does a pass. The samples are read first. An obstacle can then
    withdraw what they seem to prove, and a defect can prove a failure that they do not show.
    Nothing but the samples can give a pass.

    The samples are `Sample`s, except that a `Prediction` takes the measured `Limit`, a
    `DriftClaim` a `Behaviour`, and `AllOf` and `AdaptiveSolver` the judgements on their parts.
    """
    judgement, evidence = _read(samples, claim), list(evidence)
    if isinstance(claim, MeasureOnly):
        evidence = [each for each in evidence if isinstance(each, Note)]
    obstacles = [each for each in evidence if isinstance(each, Obstacle)]
    defects = [each for each in evidence if isinstance(each, Defect)]

    if total := next((each for each in obstacles if each.blocks == "both"), None):
        judgement = _blocked(judgement, total)
    else:
        seems = "pass" if judgement.passed else "failure"
        if partial := next((each for each in obstacles if each.blocks == seems), None):
            judgement = _blocked(judgement, partial)
        if defects:
            judgement = _convicted(judgement, defects[0])
    if judgement.outcome != "undecided":
        judgement = replace(judgement, next_run=None)
    return _noted(judgement, [each for each in evidence if isinstance(each, Note)])


def ask_for_run(judgement: Judgement, variable: str) -> str:
    """A sentence that names the run to make next; empty if no run would help."""
    if judgement.next_run is None:
        return ""
    return f"To settle it, add a run with {variable} = {judgement.next_run:.3g}."


def with_next_run(judgement: Judgement, variable: str) -> str:
    """The message, and then the run to make next. `variable` is what is refined, such as dt."""
    return f"{judgement.message} {ask_for_run(judgement, variable)}".strip()


def _read(samples: Sequence[Any], claim: AnyClaim) -> Judgement:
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
            return _planned(read_tolerances(samples), refinement=10)
        case MeasureOnly():
            return _as_measurement(read_order(samples, None, fewest=2))
        case TwoRunsSuffice():
            return _planned(read_order(samples, claim.claim, fewest=2))
    return _planned(read_order(samples, claim))


def _planned(seen: Judgement, refinement: float = 2) -> Judgement:
    if seen.reason not in _NEEDS_ANOTHER_RUN:
        return seen
    return replace(seen, next_run=next_run(seen.levels, refinement))


def _as_measurement(seen: Judgement) -> Judgement:
    if seen.passed:
        return seen
    message = f"{seen.message} Nothing was claimed for it."
    return replace(seen, reason="unclaimed", message=message)


def _blocked(seen: Judgement, obstacle: Obstacle) -> Judgement:
    """The same samples, with no conclusion drawn from them."""
    blew_up = seen.verdict == "diverged" and obstacle.reason in ("unstable-steps", "too-coarse")
    verdict = "diverged" if blew_up else _VERDICTS.get(obstacle.reason, "unresolved")
    if obstacle.blocks == "both":
        message = obstacle.words
    elif seen.outcome == "undecided" or blew_up or not seen.rates or obstacle.reason in _PARTIAL:
        message = f"{seen.message} {obstacle.words}".strip()
    else:
        message = f"{obstacle.words} The finest runs have a slope of {seen.rates[-1]:.2f}."
    # The case's own order is still worth reporting.
    measured = obstacle.reason in ("not-smooth", "case-limits-order") and obstacle.blocks != "both"
    finer = obstacle.reason in _NEEDS_ANOTHER_RUN and obstacle.blocks != "both"
    return replace(
        seen,
        verdict=verdict,
        reason=obstacle.reason,
        message=message,
        order=seen.order if measured else None,
        uncertainty=seen.uncertainty if measured else None,
        next_run=obstacle.next_run or (next_run(seen.levels) if finer else None),
    )


def _convicted(seen: Judgement, defect: Defect) -> Judgement:
    order = defect.order
    hides_worse = order is not None and (seen.order or 0) > order + tolerance_for(order)
    if seen.reason in _SHOWN_BY_RUNS and not hides_worse:
        return _noted(seen, [Note(defect.words)])
    verdict = "stalled" if order == 0 else _VERDICTS.get(defect.reason, "lower")
    convicted = replace(seen, verdict=verdict, reason=defect.reason, message=defect.words)
    return convicted if order is None else replace(convicted, order=order, uncertainty=None)


def _noted(judgement: Judgement, notes: Sequence[Note]) -> Judgement:
    notes = [note for note in notes if note.only_if in (None, judgement.outcome)]
    message = " ".join(filter(None, [judgement.message, *(note.words for note in notes)]))
    facts = {**judgement.facts, **{key: x for note in notes for key, x in note.facts.items()}}
    return replace(judgement, message=message, facts=facts)
