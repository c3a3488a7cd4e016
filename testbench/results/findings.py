"""What all findings share: an outcome, and the reason for it as a stable code."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeVar, get_args

Outcome = Literal["pass", "fail", "undecided", "measured"]
WORST_FIRST: list[Outcome] = ["fail", "undecided", "pass", "measured"]

# fmt: off
_Held = Literal[
    "as-claimed", "above-claim", "exact", "follows-tolerance", "as-predicted", "stays-bounded",
    "conserves", "meets-target", "error-falls",
]
_Broken = Literal[
    "below-claim", "order-drops", "wrong-coefficients", "no-single-order", "error-stalls",
    "error-grows", "ignores-tolerance", "against-prediction", "drifts", "blows-up",
    "estimate-order", "interpolant-order", "interpolant-ends", "error-over-tolerance",
    "misses-target", "does-not-settle", "wrong-term", "fails-condition", "order-reduction",
]
_Unknown = Literal[
    "too-few-runs", "too-coarse", "not-asymptotic", "leaving-claim", "fractional-order",
    "unsteady-order", "mixed-orders", "round-off", "single-precision", "beyond-reference",
    "too-few-digits", "run-failed", "crashed", "stops-short", "ignores-step", "columns-differ",
    "keeps-state", "not-smooth", "unstable-steps", "no-solution", "no-reference", "events-differ",
    "case-limits-order", "far-from-claim", "other-floor", "no-limit-found", "too-few-steps",
    "not-recorded", "coupled-errors", "states-missing", "trace-state", "nonzero-limit",
]
_Unclaimed = Literal[
    "unclaimed", "set-by-trials", "nothing-limits", "expected-blow-up", "remark",
]
# fmt: on

Reason = Literal[_Held, _Broken, _Unknown, _Unclaimed]
OUTCOMES: dict[Reason, Outcome] = {
    reason: outcome
    for outcome, reasons in zip(
        get_args(Outcome), (_Held, _Broken, _Unknown, _Unclaimed), strict=True
    )
    for reason in get_args(reasons)
}


def passes(reason: Reason) -> bool:
    return OUTCOMES[reason] in ("pass", "measured")


class Why(NamedTuple):
    """A reason, for code to branch on, and the same in words, for people."""

    reason: Reason
    words: str


@dataclass(frozen=True, kw_only=True)
class Judged:
    """Only a claim that could have failed is a check. With no claim, the outcome is `measured`."""

    reason: Reason
    outcome: Outcome = field(init=False)
    passed: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "outcome", OUTCOMES[self.reason])
        object.__setattr__(self, "passed", passes(self.reason))


@dataclass(frozen=True, kw_only=True)
class Finding(Judged, ABC):
    """A record of what was decided. Its `reason` comes from `analysis.judge.decide`."""

    id: str = field(init=False)
    """Says what it is about, and not how it came out, so it is the same from run to run."""

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "id", "/".join(filter(None, self._identity())))

    @abstractmethod
    def _identity(self) -> Iterable[str | None]: ...


Found = TypeVar("Found", bound=Judged)


def all_hold(findings: Iterable[Judged]) -> bool | None:
    """Whether every check holds. None if there are only measurements, and so no checks."""
    outcomes = {each.outcome for each in findings} - {"measured"}
    return outcomes == {"pass"} if outcomes else None


def gravest(findings: Iterable[Found]) -> Found:
    """The first that failed, or else is undecided, or else passed, or else the first."""
    return min(findings, key=lambda each: WORST_FIRST.index(each.outcome))
