"""Everything that a study finds, as plain data.

These records are the stored format (see `store`) and all that a report is drawn from. A number
that is unknown or not finite is None. A field added later needs a default, so old files still open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from testbench.results.exhibits import Exhibit, Series, Statement
from testbench.results.findings import Finding, Reason

OrderVerdict = Literal[
    "confirmed", "observed", "exact", "higher", "lower", "erratic", "stalled", "diverged",
    "unresolved", "within", "outside", "converges", "wrong",
]  # fmt: skip
StabilityVerdict = Literal["conditional", "never", "always", "unresolved"]
DriftVerdict = Literal["conserved", "bounded", "growing", "decaying", "diverged", "unresolved"]
Status = Literal["finished", "stopped", "accumulated", "diverged", "failed"]
Refined = Literal["dt", "spacing", "tolerance"]
Cause = Literal[
    "eigenvalues", "transient-growth", "varying-coefficients", "nonlinearity", "span", "trials"
]
Claimant = Literal["user", "catalogue", "resemblance", "theory"]
Condition = Literal[
    "system-size", "start-time", "negative-values", "small-scale", "large-scale", "partial-step",
    "uneven-times", "backwards", "integer-start", "interpolant", "each-component", "error-signs",
    "unequal-tolerances", "rejected-steps", "zero-values", "many-steps", "second-call", "mass",
    "extreme-scale", "time-scale", "mixed-sizes",
]  # fmt: skip
"""Of real use, under which the battery tries a solver."""
CONDITIONS: tuple[Condition, ...] = get_args(Condition)

DEFAULT_TARGET = 1e-6
"""The error for which the cheapest method is sought."""
NORMS = ("L1", "L2", "Linf")
"""Of a field's error."""
COMPLETED = ("finished", "stopped", "accumulated")


@dataclass(frozen=True)
class Level:
    """One run of a ladder."""

    h: float
    """The step, spacing or tolerance."""
    error: float | None
    used: bool = False
    reason: str = ""
    """Why the fit left it out."""
    trusted: bool = True
    """False if the error is at the floor set by round-off or the reference, so only a bound."""
    steps: int = 0
    evaluations: int = 0
    seconds: float | None = None
    """Median stepping time."""
    spread: float | None = None
    """How far the repeated timings scatter about `seconds`."""
    events: int | None = None
    event_error: float | None = None
    """The largest error in the time of an event."""
    floor: float | None = None
    """The smallest error that could have been measured."""
    code: Reason | None = None
    """Of `reason`."""

    @property
    def brief(self) -> str:
        """`reason`, without the details."""
        return self.reason.partition(":")[0]


@dataclass(frozen=True)
class Convergence(Finding):
    """How the error of one method falls as it is refined; or, with a `title`, another check."""

    case: str
    method: str
    verdict: OrderVerdict
    order: float | None
    expected_order: float | None
    message: str
    levels: list[Level]
    uncertainty: float | None = None
    refined: Refined | Literal[""] = "dt"
    """What `h` is in `levels`. Empty for a check, which is of no axis."""
    norm: str = ""
    """How the error is measured, and against what."""
    limits: list[str] = field(default_factory=list)
    """Codes for what it does not cover, such as `backwards`."""
    failed_conditions: list[Condition] = field(default_factory=list)
    """Those under which the solver gives a wrong answer without a warning."""
    tolerances: list[Level] = field(default_factory=list)
    """For adaptive methods, error against tolerance."""
    claimed_by: Claimant | None = None
    worst_ratio: float | None = None
    """The largest error over its tolerance."""
    reading: str = ""
    """How the solver, or its tables, were read."""
    error: float | None = None
    """Of a run that was judged alone."""
    identified: str | None = None
    """The built-in method that the rows of its tables follow."""
    dt: float | None = None
    """The step with which a run that was judged alone follows a known method."""
    worst_at: dict[str, float] | None = None
    """The coordinates of the largest error."""
    field: str | None = None
    """What has that error."""
    lost_at: str | None = None
    """Where in a field's box the order is lost: "face x = 1", "corner (…)" or "throughout"."""
    term: str | None = None
    factor: float | None = None
    """The term of an equation that a code has wrong, and what it has over what it should."""
    least_visible: float | None = None
    """For a field that has its order in space: the least constant error that would have shown."""
    next_run: float | None = None
    """If it is undecided, the `h` of the run to make next."""
    title: str = ""
    """What a check is of, such as a tank's target."""

    def _identity(self) -> list[str | None]:
        if self.title:
            return [self.case, self.method, "check", self.title]
        # An adaptive method is judged on its step or on its tolerance, whichever the case allows.
        axis = "space" if self.refined == "spacing" else "time"
        norm = [self.field, self.norm] if self.part else []
        return [self.case, self.method, "convergence", axis, *norm]

    @property
    def part(self) -> str:
        """What sets it apart from a solver's other findings along its axis, as "u, L2" does."""
        return f"{self.field}, {self.norm}" if self.norm in NORMS else ""

    @property
    def single(self) -> bool:
        """Whether it is of one run that was judged alone, and so of an error and not an order."""
        return len(self.levels) == 1 and self.reason != "too-few-runs"

    @property
    def order_is_unresolved(self) -> bool:
        """Whether it is a tank's, with no order in space from theory and none from its slopes."""
        unknown = self.order is None and self.expected_order is None and self.verdict != "exact"
        return unknown and self.refined == "spacing" and not self.part and self.outcome != "fail"

    @property
    def measured(self) -> str:
        """What `order` is, in words: "order", or for a field such as "order of u in L2"."""
        return f"order of {self.field} in {self.norm}" if self.part else "order"


@dataclass(frozen=True)
class Stability(Finding):
    """The largest stable step of one method, measured and predicted."""

    case: str
    method: str
    verdict: StabilityVerdict
    critical_dt: float | None
    predicted_dt: float | None
    agrees: bool | None
    """Whether measurement and theory agree; None if nothing was predicted."""
    message: str
    growth: list[Series] = field(default_factory=list)
    """Against dt, "measured" and perhaps "predicted": log10 of the growth factor of one step."""
    boundary: Series | None = None
    """The edge of the stability region in the plane of λ·dt. None parts one piece from the next."""
    eigenvalues: Series | None = None
    """The case's eigenvalues λ, real part against imaginary."""
    spacing: float | None = None
    """For a tank, where the limit was measured, if that is not the case's own spacing."""
    precision: float = 0
    """Of the search for `critical_dt`, as a fraction, if that is coarse."""
    set_by: Cause | None = None
    linear_verdict: StabilityVerdict | None = None
    linear_dt: float | None = None
    """Measured on the stepper with the equations frozen, like `linear_verdict`."""
    accurate_dt: float | None = None
    """The largest stable step with an error of 1% or less."""

    def _identity(self) -> list[str]:
        return [self.case, self.method, "stability"]


@dataclass(frozen=True)
class Jump:
    """A discontinuity of an invariant, as at a potential's cut-off. It is no part of the drift."""

    t: float
    size: float
    """As a signed fraction of the finding's `scale`."""


@dataclass(frozen=True)
class Drift(Finding):
    """What one method does to one invariant, once physical gains and losses are taken off."""

    case: str
    method: str
    invariant: str
    verdict: DriftVerdict
    max_deviation: float | None
    """As a fraction of `scale`."""
    drift: float | None
    """The net change over the run, as a signed fraction of `scale`."""
    message: str
    rate: float | None = None
    """`drift` per unit of time."""
    scale: float | None = None
    dt: float | None = None
    """None for an adaptive run."""
    dt_exponent: float | None = None
    """The deviation is proportional to dt to this power."""
    phase_error: float | None = None
    """For oscillators, radians gained in a period."""
    amplitude_error: float | None = None
    """For oscillators, the fraction of amplitude gained in a period."""
    deviation: Series | None = None
    """Against time, as a fraction of `scale`."""
    jumps: list[Jump] = field(default_factory=list)

    def _identity(self) -> list[str]:
        return [self.case, self.method, "drift", self.invariant]


@dataclass(frozen=True)
class Cost:
    """What one method needs to reach a target error."""

    method: str
    evaluations: float
    seconds: float
    spread: float
    bound: bool = False
    """True if its coarsest good run already beat the target, so that it may need less."""


@dataclass(frozen=True)
class Cheapest:
    """The answer to "which method is cheapest for this error on this case?"."""

    target: float
    message: str
    costs: list[Cost]
    """Of the methods that reached the target, fastest first."""


@dataclass(frozen=True)
class Estimate:
    """The best value of a quantity that has no exact answer."""

    method: str
    quantity: str
    value: float
    uncertainty: float
    """Half the band."""
    unit: str = ""
    message: str = ""


@dataclass(frozen=True)
class Equation:
    """One line of a case's definition. Both sides are text that `expressions.parse` reads."""

    section: Literal["derivative", "definition", "initial", "exact", "invariant", "event", "other"]
    name: str
    formula: str
    note: str = ""
    """Plain text that goes beside it, such as what an event does."""


@dataclass(frozen=True)
class CaseResult:
    """One case: what it is, and all that was found on it."""

    name: str
    title: str = ""
    kind: Literal["ode", "sph", "external"] = "ode"
    description: str = ""
    credit: str = ""
    method: str = ""
    """The case's own method or scheme."""
    dt: float | None = None
    """The case's own step."""
    time_unit: str = ""
    equations: list[Equation] = field(default_factory=list)
    parameters: dict[str, float] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    reference: str = ""
    """Where the reference comes from and how accurate it is, in sentences."""
    reference_error: float | None = None
    span: list[float] = field(default_factory=list)
    error: float | None = None
    """Of the case's own run, as a fraction of the solution's size."""
    scenario: str = ""
    """The title under which a report groups it with others."""
    glossary: dict[str, str] = field(default_factory=dict)
    """What a method is, if its name does not tell."""
    solution: list[Exhibit] = field(default_factory=list)
    """The solution against its reference; shown before the studies."""
    convergence: list[Convergence] = field(default_factory=list)
    stability: list[Stability] = field(default_factory=list)
    energy: list[Drift] = field(default_factory=list)
    cheapest: Cheapest | None = None
    exhibits: list[Exhibit] = field(default_factory=list)
    """Further evidence; shown after the studies."""
    unsuitable: dict[str, str] = field(default_factory=dict)
    """Methods that were not run, and why."""
    estimates: list[Estimate] = field(default_factory=list)
    checks: list[Convergence] = field(default_factory=list)
    """Those that are not of an order, such as a tank's targets."""

    @property
    def evidence(self) -> list[Exhibit]:
        """What a report shows after the studies: the checks, and then the exhibits."""
        checks = [
            Statement(f"{x.title} ({x.method})", x.message, reason=x.reason) for x in self.checks
        ]
        return [*checks, *self.exhibits]

    @property
    def methods(self) -> list[str]:
        """Those that were studied."""
        studies = self.convergence, self.stability, self.energy
        return list(dict.fromkeys(x.method for records in studies for x in records))


def merge(parts: Sequence[CaseResult]) -> CaseResult:
    """Lists and tables are joined in order; for any other field the first part to set it wins."""
    merged: dict[str, Any] = {}
    for each in fields(CaseResult):
        values = [getattr(part, each.name) for part in parts]
        if isinstance(values[0], list):
            merged[each.name] = [item for value in values for item in value]
        elif isinstance(values[0], dict):
            merged[each.name] = {key: item for value in values for key, item in value.items()}
        else:
            merged[each.name] = next((x for x in values if x != each.default), each.default)
    return CaseResult(**merged)


@dataclass(frozen=True)
class Results:
    """A whole study."""

    title: str
    cases: list[CaseResult]
    provenance: dict[str, str] = field(default_factory=dict)
    """Date, versions, hardware, commit and the command that reproduces it."""
    families: dict[str, str] = field(default_factory=dict)
    """Each method's family, such as "explicit" or "implicit". Figures keep a family together."""
    author: str = ""
