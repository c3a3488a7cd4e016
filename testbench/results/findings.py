"""What all findings share: an outcome, and the reason for it as a stable code."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar, get_args

Outcome = Literal["pass", "fail", "undecided", "measured"]
WORST_FIRST: list[Outcome] = ["fail", "undecided", "pass", "measured"]

# fmt: off
_PassReason = Literal[
    "as-claimed", "above-claim", "exact", "follows-tolerance", "as-predicted", "stays-bounded",
    "conserves", "meets-target", "error-falls",
]
_FailReason = Literal[
    "below-claim", "order-drops", "wrong-coefficients", "no-single-order", "error-stalls",
    "error-grows", "ignores-tolerance", "against-prediction", "drifts", "blows-up",
    "estimate-order", "interpolant-order", "interpolant-ends", "error-over-tolerance",
    "misses-target", "does-not-settle", "wrong-term", "fails-condition", "order-reduction",
    "wrong-solution",
]
_UndecidedReason = Literal[
    "too-few-runs", "too-coarse", "not-asymptotic", "leaving-claim", "fractional-order",
    "unsteady-order", "mixed-orders", "round-off", "single-precision", "beyond-reference",
    "too-few-digits", "run-failed", "crashed", "stops-short", "ignores-step", "columns-differ",
    "keeps-state", "not-smooth", "unstable-steps", "no-solution", "no-reference", "events-differ",
    "case-limits-order", "far-from-claim", "other-floor", "no-limit-found", "too-few-steps",
    "not-recorded", "coupled-errors", "states-missing", "trace-state", "nonzero-limit",
    "sampling-noise", "shared-noise", "one-equation-only", "wanders",
]
_MeasuredReason = Literal[
    "unclaimed", "set-by-trials", "nothing-limits", "expected-blow-up", "remark",
]
# fmt: on

Reason = Literal[_PassReason, _FailReason, _UndecidedReason, _MeasuredReason]
"""Why a finding has its outcome. docs/reference/findings.md explains these codes for scripts."""
_REASONS_BY_OUTCOME: dict[Outcome, tuple[Reason, ...]] = {
    "pass": get_args(_PassReason),
    "fail": get_args(_FailReason),
    "undecided": get_args(_UndecidedReason),
    "measured": get_args(_MeasuredReason),
}
OUTCOMES: dict[Reason, Outcome] = {
    reason: outcome for outcome, reasons in _REASONS_BY_OUTCOME.items() for reason in reasons
}
"""The outcome that each reason gives."""


def passes(reason: Reason) -> bool:
    """Return whether a finding with this reason counts as passed, as a measurement does."""
    return OUTCOMES[reason] in ("pass", "measured")


class Why(NamedTuple):
    """A reason for code to branch on, with its explanation for people."""

    reason: Reason
    message: str


@dataclass(frozen=True, kw_only=True)
class Judged:
    """Anything that has a reason, from which its outcome follows.

    Only a claim that could have failed is a check. With no claim, the outcome is "measured".
    """

    reason: Reason
    """The code for why the outcome is what it is, such as "as-claimed" or "too-few-runs"."""
    outcome: Outcome = field(init=False)
    """One of "pass", "fail", "undecided", or "measured" if nothing was claimed."""
    passed: bool = field(init=False)
    """Whether the outcome is "pass" or "measured"."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "outcome", OUTCOMES[self.reason])
        object.__setattr__(self, "passed", passes(self.reason))


@dataclass(frozen=True, kw_only=True)
class Finding(Judged, ABC):
    """A record of what was decided. Its `reason` comes from `analysis.judge.decide`."""

    id: str = field(init=False)
    """A name for what the finding is about, which stays the same however a run comes out."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "id", "/".join(filter(None, self._identity())))

    @abstractmethod
    def _identity(self) -> Iterable[str | None]:
        """Return the parts of `id`. Any that are empty are left out."""


AnyJudged = TypeVar("AnyJudged", bound=Judged)


def all_hold(findings: Iterable[Judged]) -> bool | None:
    """Return whether every check holds, or None if there are only measurements."""
    outcomes = {finding.outcome for finding in findings} - {"measured"}
    return outcomes == {"pass"} if outcomes else None


def worst_finding(findings: Iterable[AnyJudged]) -> AnyJudged:
    """Return the first finding with the worst outcome: fail, undecided, pass and then measured."""
    return min(findings, key=lambda finding: WORST_FIRST.index(finding.outcome))
