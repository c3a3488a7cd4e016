"""Reads a stability limit, or the drift of an invariant, against what theory predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from testbench.analysis.judge.thresholds import MIN_DRIFT_CYCLES
from testbench.contracts import Judgement, Limit, Promise
from testbench.results.findings import Reason, Why
from testbench.results.records import DriftVerdict
from testbench.sentences import drift as drift_sentences


@dataclass(frozen=True)
class Prediction:
    """The claim that a measured stability limit is the predicted one."""

    limit: Limit | None
    """The predicted limit, or None if theory predicts nothing."""
    agreement: float
    """The factor by which the measured step may differ from the predicted one."""

    def is_met_by(self, measured: Limit) -> bool | None:
        """Return whether a measured limit agrees, or None if nothing is predicted."""
        if not self.limit:
            return None
        if measured.verdict != "conditional" or self.limit.verdict != "conditional":
            return measured.verdict == self.limit.verdict
        return bool(1 / self.agreement <= measured.dt / self.limit.dt <= self.agreement)


def read_limit(measured: Sequence[Limit], prediction: Prediction) -> Judgement:
    """Judge a measured limit. `measured` is empty if no mode of the case could limit the step."""
    if not measured:
        return Judgement(verdict="always", reason="nothing-limits", message="")
    (limit,) = measured
    agrees = prediction.is_met_by(limit)
    if agrees is None:
        return Judgement(verdict=limit.verdict, reason="unclaimed", message="")
    reason: Reason = "as-predicted" if agrees else "against-prediction"
    return Judgement(verdict=limit.verdict, reason=reason, message="")


@dataclass(frozen=True)
class Behaviour:
    """What an invariant was seen to do, and over how many cycles of the motion."""

    verdict: DriftVerdict
    cycles: float


@dataclass(frozen=True)
class DriftClaim:
    """What theory promises of an invariant in one run."""

    promise: Promise = ""
    stable: bool | None = None
    """Whether the run's step is predicted to be stable, or None if there is no prediction."""


def read_drift(behaviour: Behaviour, claim: DriftClaim) -> Judgement:
    """Judge what an invariant did against what theory promises of it."""
    if behaviour.verdict == "diverged":
        reason, message = _read_blow_up(claim)
    else:
        reason, message = _read_promise(behaviour, claim)
    return Judgement(verdict=behaviour.verdict, reason=reason, message=message)


def _read_blow_up(claim: DriftClaim) -> Why:
    """Judge a run that diverged, which fails only at a step that is predicted to be stable."""
    if claim.stable is None:
        return Why("unclaimed", "")
    if claim.stable:
        return Why("blows-up", drift_sentences.blows_up())
    return Why("expected-blow-up", drift_sentences.expected_blow_up())


def _read_promise(behaviour: Behaviour, claim: DriftClaim) -> Why:
    """Judge a completed run against the promise that its invariant is conserved or bounded."""
    if claim.promise == "conserved":
        if behaviour.verdict == "conserved":
            return Why("conserves", drift_sentences.conserves())
        return Why("drifts", drift_sentences.should_conserve())
    if claim.promise == "bounded" and behaviour.cycles >= MIN_DRIFT_CYCLES:
        if behaviour.verdict in ("growing", "decaying"):
            return Why("drifts", drift_sentences.should_stay_bounded())
        return Why("stays-bounded", drift_sentences.stays_bounded())
    return Why("unclaimed", "")
