"""Reading a stability limit, or the drift of an invariant, against what theory predicts."""

from collections.abc import Sequence
from dataclasses import dataclass

from testbench.analysis.judge.thresholds import MANY_CYCLES
from testbench.contracts import Judgement, Limit, Promise
from testbench.results.findings import Reason, Why
from testbench.results.records import DriftVerdict


@dataclass(frozen=True)
class Prediction:
    """The stability limit is `limit`, to within the factor `agreement`. None predicts nothing."""

    limit: Limit | None
    agreement: float

    def is_met_by(self, measured: Limit) -> bool | None:
        if not self.limit:
            return None
        if measured.verdict != "conditional" or self.limit.verdict != "conditional":
            return measured.verdict == self.limit.verdict
        return 1 / self.agreement <= measured.dt / self.limit.dt <= self.agreement


def read_limit(measured: Sequence[Limit], prediction: Prediction) -> Judgement:
    """Nothing is measured if the case has no mode that could limit the step."""
    if not measured:
        return Judgement(verdict="always", reason="nothing-limits", message="")
    (limit,) = measured
    met = prediction.is_met_by(limit)
    if met is None:
        return Judgement(verdict=limit.verdict, reason="unclaimed", message="")
    reason: Reason = "as-predicted" if met else "against-prediction"
    return Judgement(verdict=limit.verdict, reason=reason, message="")


@dataclass(frozen=True)
class Behaviour:
    """What an invariant was seen to do, over so many cycles of the motion."""

    verdict: DriftVerdict
    cycles: float


@dataclass(frozen=True)
class DriftClaim:
    """What theory promises of an invariant in one run."""

    promise: Promise = ""
    stable: bool | None = None
    """Whether the run is at a step that is predicted to be stable; None with no prediction."""


def read_drift(seen: Behaviour, claim: DriftClaim) -> Judgement:
    reason, words = _blow_up(claim) if seen.verdict == "diverged" else _promise(seen, claim)
    return Judgement(verdict=seen.verdict, reason=reason, message=words)


def _blow_up(claim: DriftClaim) -> Why:
    if claim.stable is None:
        return Why("unclaimed", "")
    if claim.stable:
        return Why("blows-up", "Theory predicts that this step is stable.")
    return Why("expected-blow-up", "Nothing promises that so long a run is stable at this step.")


def _promise(seen: Behaviour, claim: DriftClaim) -> Why:
    if claim.promise == "conserved":
        if seen.verdict == "conserved":
            return Why("conserves", "Theory promises that of this method and invariant.")
        return Why("drifts", "By theory this method conserves such an invariant exactly.")
    if claim.promise == "bounded" and seen.cycles >= MANY_CYCLES:
        if seen.verdict in ("growing", "decaying"):
            return Why("drifts", "A symplectic method should keep it bounded.")
        return Why("stays-bounded", "A symplectic method promises that.")
    return Why("unclaimed", "")
