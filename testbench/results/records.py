"""Everything that a study finds, as plain data.

These records are the stored format (see `store`) and all that a report is drawn from. A number
that is unknown or not finite is None. A field added later needs a default, so old files still open.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

from testbench.results.exhibits import METHOD, Exhibit, Panel, Series, Statement
from testbench.results.findings import Finding, Reason

OrderVerdict = Literal[
    "confirmed", "observed", "exact", "higher", "lower", "erratic", "stalled", "diverged",
    "unresolved", "within", "outside", "converges", "wrong", "spectral",
]  # fmt: skip
"""What the errors of a ladder, or a single value, were seen to do."""
StabilityVerdict = Literal["conditional", "never", "always", "unresolved"]
"""Whether a method is stable below some step ("conditional"), at no step, or at every step."""
DriftVerdict = Literal["conserved", "bounded", "growing", "decaying", "diverged", "unresolved"]
Status = Literal["finished", "stopped", "accumulated", "diverged", "failed"]
"""How a run ended."""
Refined = Literal["dt", "spacing", "tolerance"]
Sense = Literal["strong", "weak"]
"""A stochastic solver's error is on each path ("strong") or in the moments ("weak")."""
Cause = Literal[
    "eigenvalues", "transient-growth", "varying-coefficients", "nonlinearity", "span", "trials"
]
"""What sets a stability limit."""
FailureCause = Literal[
    "coefficients", "stage-times", "missing-dfdt", "wrong-dfdt", "transposed-jacobian",
    "incomplete-jacobian", "jacobian-sign", "stale-jacobian", "loose-iteration", "part", "coupling",
    "conservation", "entropy", "constant", "end-time", "start-position", "end-state", "total",
    "plateau", "position", "diffusion", "variable", "not-planar",
]  # fmt: skip
"""Why a stepper fails, or a code converges to the wrong discontinuous solution."""
Claimant = Literal["user", "catalogue", "resemblance", "theory"]
"""Where a claim on an order comes from."""
Condition = Literal[
    "system-size", "start-time", "negative-values", "small-scale", "large-scale", "partial-step",
    "uneven-times", "backwards", "integer-start", "interpolant", "each-component", "error-signs",
    "unequal-tolerances", "rejected-steps", "zero-values", "many-steps", "second-call", "mass",
    "extreme-scale", "time-scale", "mixed-sizes", "stiff",
]  # fmt: skip
"""A condition of real use, under which the battery tries a solver."""
CONDITIONS: tuple[Condition, ...] = get_args(Condition)

DEFAULT_TARGET = 1e-6
"""The cheapest method is sought for this error, unless another is given."""
NORMS = ("L1", "L2", "Linf", "H1")
"""The error of a field is measured in these norms. H1 is the seminorm, of the gradient alone."""
COMPLETED = ("finished", "stopped", "accumulated")
"""A run with one of these statuses has a solution that can be measured."""


@dataclass(frozen=True)
class Level:
    """One run of a ladder, with its error and its cost."""

    h: float
    """The step, spacing or tolerance of the run."""
    error: float | None
    """The error of the run, or None if it has no finite one. The finding's `norm` defines it."""
    used: bool = False
    """Whether the run is among those that the order was fitted to."""
    reason: str = ""
    """Why the fit left the run out, in words. It is empty if the run was used."""
    trusted: bool = True
    """False if the error is at its floor, so that it is only an upper bound on the solver's own."""
    steps: int = 0
    """The number of steps that the run took."""
    evaluations: int = 0
    """The number of evaluations of the right-hand side."""
    seconds: float | None = None
    """The median time spent stepping, or None if that could not be timed."""
    spread: float | None = None
    """How far repeated timings scatter about `seconds`, or None if the run was timed once."""
    events: int | None = None
    """The number of events in the run, or None if events were not compared."""
    event_error: float | None = None
    """The largest error in the time of an event."""
    floor: float | None = None
    """The error under which round-off, printed digits or the reference hide the solver's own."""
    code: Reason | None = None
    """The stable code for `reason`, such as "round-off", or None if the run was used."""

    @property
    def brief(self) -> str:
        """The `reason`, without the details that follow its colon."""
        return self.reason.partition(":")[0]


@dataclass(frozen=True)
class Convergence(Finding):
    """How the error of one method falls as it is refined or, with a `title`, another check.

    Attributes
    ----------
    case : str
        The name of the case.
    method : str
        The name of the method, scheme or user's solver.
    verdict : str
        What the errors were seen to do, such as "confirmed", "lower" or "stalled".
    order : float or None
        The measured order, or None. For a ladder of tolerances it is their fitted power.
    expected_order : float or None
        The order that was claimed, or None if none was.
    message : str
        The finding in sentences, whose wording may change between releases.
    levels : list[Level]
        The runs of the ladder, coarsest first.
    uncertainty : float or None
        Half the width of the band about `order`.
    refined : str
        What `h` is in `levels`. It is empty for a check, which refines nothing.
    norm : str
        How the error is measured, and against what.
    limits : list[str]
        Codes for what the finding does not cover, such as "backwards".
    failed_conditions : list[str]
        The conditions under which the solver gives a wrong answer without a warning.
    tolerances : list[Level]
        For an adaptive method, its runs at ever tighter tolerances, each of which is an `h`.
    claimed_by : str or None
        Where `expected_order` comes from.
    worst_ratio : float or None
        For an adaptive method, the largest ratio of an error to its tolerance.
    reading : str
        How the solver, or its tables, were read, in sentences.
    error : float or None
        The error of a single run that was judged alone.
    identified : str or None
        The built-in method that the rows of the solver's tables follow, if any.
    dt : float or None
        The step with which a run that was judged alone follows a known method.
    worst_at : dict[str, float] or None
        The coordinates of the largest error.
    field : str or None
        For a field case, the name of the field whose error this is; for a DAE, of the variable.
    variable_index : int or None
        For a DAE, the index of that variable.
    lost_at : str or None
        Where in a field's box the order is lost, as "face x = 1", "outer wall" or "throughout".
        For a split solver it is the name of a part, or "coupling".
    term : str or None
        The term of an equation that the code has wrong, if one was found.
    factor : float or None
        The ratio of what the code has for `term` to what it should have.
    least_visible : float or None
        For a field that has its order in space, the least constant error that would have shown.
    cause : str or None
        The confirmed cause of a failure, such as "missing-dfdt" or "conservation".
    overshoots, widths : dict[str, float]
        For each jump in a field, its overshoot as a fraction of it, and its width in cells.
    next_run : float or None
        If the finding is undecided, the `h` of the run to make next.
    calculus : str or None
        For a stochastic solver, "ito" or "stratonovich": the equation that it was held to.
    paths : int or None
        For a stochastic solver, the number of Brownian paths in each run.
    title : str
        For a check, what is checked, such as a tank's target. It is empty for an order.
    stiff_order : float or None
        For an implicit or split solver, its order on Prothero and Robinson's stiff problem.
    stiff_damping : float or None
        The factor by which one of its steps multiplies the size of a very stiff mode.
    id : str
        A name for the finding that is the same from run to run.
    outcome : {"pass", "fail", "undecided", "measured"}
        What was decided. `passed` is true for "pass" and "measured".
    reason : str
        Why, as a stable code. `message` says it in words.

    Examples
    --------
    >>> import testbench as tb
    >>> finding = tb.converge("pendulum", "heun")[0]
    >>> finding.id, finding.outcome, finding.expected_order
    ('pendulum/heun/convergence/time', 'pass', 2)
    """

    case: str
    method: str
    verdict: OrderVerdict
    order: float | None
    expected_order: float | None
    message: str
    levels: list[Level]
    uncertainty: float | None = None
    refined: Refined | Literal["", "h", "n"] = "dt"
    norm: str = ""
    limits: list[str] = field(default_factory=list)
    failed_conditions: list[Condition] = field(default_factory=list)
    overshoots: dict[str, float] = field(default_factory=dict)
    widths: dict[str, float] = field(default_factory=dict)
    tolerances: list[Level] = field(default_factory=list)
    claimed_by: Claimant | None = None
    worst_ratio: float | None = None
    reading: str = ""
    error: float | None = None
    identified: str | None = None
    dt: float | None = None
    worst_at: dict[str, float] | None = None
    field: str | None = None
    lost_at: str | None = None
    term: str | None = None
    factor: float | None = None
    least_visible: float | None = None
    cause: FailureCause | None = None
    next_run: float | None = None
    title: str = ""
    variable_index: int | None = None
    stiff_order: float | None = None
    stiff_damping: float | None = None
    calculus: str | None = None
    paths: int | None = None

    def _identity(self) -> list[str | None]:
        if self.title:
            return [self.case, self.method, "check", self.title]
        # An adaptive method is judged on its step or on its tolerance, whichever the case allows.
        axis = {"spacing": "space", "h": "size", "n": "size"}.get(self.refined, "time")
        norm = [self.field, self.norm] if self.part else [self.component]
        return [self.case, self.method, "convergence", axis, *norm]

    @property
    def component(self) -> str:
        """What tells this from the solver's other findings on the same runs, if there are any."""
        return self.part or self.variable or self.sense

    @property
    def sense(self) -> str:
        """For a stochastic solver, "strong" or "weak". Otherwise empty."""
        return self.norm if self.norm in get_args(Sense) else ""

    @property
    def part(self) -> str:
        """The field and norm, as "u, L2", which tell a field's findings apart. Otherwise empty."""
        return f"{self.field}, {self.norm}" if self.norm in NORMS else ""

    @property
    def variable(self) -> str:
        """The variable of a DAE that this finding is about. Otherwise empty."""
        return (self.field or "") if self.variable_index else ""

    @property
    def single(self) -> bool:
        """Whether one run was judged alone, so that the finding is of an error and not an order."""
        return len(self.levels) == 1 and self.reason != "too-few-runs"

    @property
    def order_is_unresolved(self) -> bool:
        """Whether this is a tank whose order in space neither theory nor its slopes give."""
        unknown = self.order is None and self.expected_order is None and self.verdict != "exact"
        return unknown and self.refined == "spacing" and not self.part and self.outcome != "fail"

    @property
    def measured(self) -> str:
        """What `order` is, in words: "order" or, for a field, such as "order of u in L2"."""
        if self.variable:
            return f"order of {self.variable}"
        if self.sense:
            return f"{self.sense} order"
        return f"order of {self.field} in {self.norm}" if self.part else "order"


@dataclass(frozen=True)
class Stability(Finding):
    """The largest stable step of one method, measured and predicted.

    Attributes
    ----------
    case : str
        The name of the case.
    method : str
        The name of the method, scheme or user's solver.
    verdict : str
        "conditional" if steps below `critical_dt` are stable; or "never", "always", "unresolved".
    critical_dt : float or None
        The largest stable step that was measured, or None if there is no such limit.
    predicted_dt : float or None
        The largest stable step by theory, or None if theory predicts no such limit.
    agrees : bool or None
        Whether measurement and theory agree, or None if nothing was predicted.
    message : str
        The finding in sentences, whose wording may change between releases.
    growth : list[Series]
        The log10 of one step's growth factor against dt, as "measured" and perhaps "predicted".
    boundary : Series or None
        The edge of the stability region in the plane of λ·dt. None separates its pieces.
    eigenvalues : Series or None
        The case's eigenvalues λ, with the real parts in `x` and the imaginary parts in `y`.
    spacing : float or None
        For a tank, the spacing at which the limit was measured, if that is not the case's own.
    precision : float
        The relative precision of `critical_dt` if trial runs set it, and otherwise 0.
    set_by : str or None
        What sets the limit, such as "eigenvalues" or "nonlinearity".
    linear_verdict : str or None
        The verdict on the stepper alone, with the equations linearised and frozen.
    linear_dt : float or None
        The largest stable step with the equations linearised and frozen.
    accurate_dt : float or None
        The largest stable step with an error of 1% or less.
    id : str
        A name for the finding that is the same from run to run.
    outcome : {"pass", "fail", "undecided", "measured"}
        What was decided. `passed` is true for "pass" and "measured".
    reason : str
        Why, as a stable code. `message` says it in words.

    Examples
    --------
    >>> import testbench as tb
    >>> finding = tb.stability("hanging-spring", "verlet")[0]
    >>> finding.verdict, finding.agrees
    ('conditional', True)
    """

    case: str
    method: str
    verdict: StabilityVerdict
    critical_dt: float | None
    predicted_dt: float | None
    agrees: bool | None
    message: str
    growth: list[Series] = field(default_factory=list)
    boundary: Series | None = None
    eigenvalues: Series | None = None
    spacing: float | None = None
    precision: float = 0
    set_by: Cause | None = None
    linear_verdict: StabilityVerdict | None = None
    linear_dt: float | None = None
    accurate_dt: float | None = None

    def _identity(self) -> list[str]:
        return [self.case, self.method, "stability"]


@dataclass(frozen=True)
class Jump:
    """A discontinuity of an invariant, as at a potential's cut-off. It is no part of the drift."""

    t: float
    """The time of the jump."""
    size: float
    """The change, as a signed fraction of the finding's `scale`."""


@dataclass(frozen=True)
class Drift(Finding):
    """What one method does to one invariant, once physical gains and losses are taken off.

    Attributes
    ----------
    case : str
        The name of the case.
    method : str
        The name of the method, scheme or user's solver.
    invariant : str
        The name of the invariant, such as "energy".
    verdict : str
        What the invariant was seen to do, such as "conserved", "bounded" or "growing".
    max_deviation : float or None
        The size of the largest deviation in the run, as a fraction of `scale`.
    drift : float or None
        The net change over the run, as a signed fraction of `scale`.
    message : str
        The finding in sentences, whose wording may change between releases.
    rate : float or None
        The `drift` per unit of time.
    scale : float or None
        The size that deviations are divided by, which is usually the invariant's starting value.
    dt : float or None
        The step of the run, or None for an adaptive run.
    dt_exponent : float or None
        The power of dt to which the deviation is proportional, at small steps.
    phase_error : float or None
        For an oscillator, the phase gained in a period, in radians.
    amplitude_error : float or None
        For an oscillator, the fraction of the amplitude that is gained in a period.
    deviation : Series or None
        The deviation against time, as a fraction of `scale`, thinned for drawing.
    jumps : list[Jump]
        The invariant's discontinuities, which have been taken out of the deviation.
    uncertainty : float or None
        For a saved series, half the width of a 95% interval about `rate`.
    fluctuation : float or None
        For a saved series, the standard deviation of the deviation, as a fraction of `scale`.
    reading : str
        How a saved series was read, in sentences.
    id : str
        A name for the finding that is the same from run to run.
    outcome : {"pass", "fail", "undecided", "measured"}
        What was decided. `passed` is true for "pass" and "measured".
    reason : str
        Why, as a stable code. `message` says it in words.

    Examples
    --------
    >>> import testbench as tb
    >>> finding = tb.energy("hanging-spring", "euler")[0]
    >>> finding.invariant, finding.drift > 0
    ('energy', True)
    """

    case: str
    method: str
    invariant: str
    verdict: DriftVerdict
    max_deviation: float | None
    drift: float | None
    message: str
    rate: float | None = None
    scale: float | None = None
    dt: float | None = None
    dt_exponent: float | None = None
    phase_error: float | None = None
    amplitude_error: float | None = None
    deviation: Series | None = None
    jumps: list[Jump] = field(default_factory=list)
    uncertainty: float | None = None
    fluctuation: float | None = None
    reading: str = ""

    def _identity(self) -> list[str]:
        return [self.case, self.method, "drift", self.invariant]


@dataclass(frozen=True)
class Cost:
    """What one method needs to reach a target error."""

    method: str
    """The name of the method."""
    evaluations: float
    """The evaluations of the right-hand side, interpolated between runs to the target."""
    seconds: float
    """The time spent stepping, interpolated in the same way."""
    spread: float
    """How far repeated timings scatter about `seconds`."""
    bound: bool = False
    """Whether the figures are those of a run that beat the target, so that less may do."""


@dataclass(frozen=True)
class Cheapest:
    """The answer to "which method is cheapest for this error on this case?"."""

    target: float
    """The error to reach, as a fraction of the solution's size."""
    message: str
    """The answer in sentences."""
    costs: list[Cost]
    """The cost of each method that reached the target, fastest first."""


@dataclass(frozen=True)
class Estimate:
    """The best value of a quantity that has no exact answer."""

    method: str
    """The name of the scheme."""
    quantity: str
    """The name of the quantity."""
    value: float
    """The mean of the runs at the finest spacing."""
    uncertainty: float
    """Half the width of the band about `value`."""
    unit: str = ""
    """The unit of `value` and `uncertainty`."""
    message: str = ""
    """Where the value and its band come from, in sentences."""


@dataclass(frozen=True)
class Equation:
    """One line of a case's definition. Both sides are text that `expressions.parse` reads."""

    section: Literal["derivative", "definition", "initial", "exact", "invariant", "event", "other"]
    """The part of the definition that the line belongs to."""
    name: str
    """The left-hand side."""
    formula: str
    """The right-hand side."""
    note: str = ""
    """Plain text that goes beside the formula, such as what an event does."""


@dataclass(frozen=True)
class CaseResult:
    """One case: what it is, and all that was found on it."""

    name: str
    """The name of the case, which is unique within a study."""
    title: str = ""
    """The case's name for a heading."""
    kind: Literal["ode", "sph", "external", "test"] = "ode"
    """"ode", "sph", "test" for a test's findings, or "external" for others, as a grid study."""
    description: str = ""
    """What the case is, in sentences."""
    credit: str = ""
    """Where the case comes from."""
    method: str = ""
    """The case's own method or scheme."""
    dt: float | None = None
    """The case's own step."""
    time_unit: str = ""
    """The unit of time, if the case gives one."""
    equations: list[Equation] = field(default_factory=list)
    """The lines of the case's definition."""
    parameters: dict[str, float] = field(default_factory=dict)
    """The value of each parameter."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit of each named quantity that has one."""
    reference: str = ""
    """Where the reference comes from and how accurate it is, in sentences."""
    reference_error: float | None = None
    """The estimated error of the reference, as a fraction of the solution's size."""
    span: list[float] = field(default_factory=list)
    """The start and the end of the time span, or empty if they are not recorded."""
    error: float | None = None
    """The error of the case's own run, as a fraction of the solution's size."""
    scenario: str = ""
    """The title under which a report groups the case with others."""
    glossary: dict[str, str] = field(default_factory=dict)
    """A description of each method whose name does not say what it is."""
    solution: list[Exhibit] = field(default_factory=list)
    """Exhibits of the solution against its reference, which are shown before the studies."""
    convergence: list[Convergence] = field(default_factory=list)
    """The findings on order."""
    stability: list[Stability] = field(default_factory=list)
    """The findings on the largest stable step."""
    energy: list[Drift] = field(default_factory=list)
    """The findings on the drift of invariants."""
    cheapest: Cheapest | None = None
    """The comparison of costs, if they were studied."""
    exhibits: list[Exhibit] = field(default_factory=list)
    """Further exhibits, which are shown after the studies."""
    unsuitable: dict[str, str] = field(default_factory=dict)
    """The methods that were not run, each with the reason why."""
    estimates: list[Estimate] = field(default_factory=list)
    """The best values of quantities that have no exact answer."""
    checks: list[Convergence] = field(default_factory=list)
    """The findings on claims other than an order, such as a tank's targets."""
    error_history: Panel | None = None
    """The error of the case's own run against time, of which `error` is the largest."""
    title_template: str = ""
    """The title with `CASE` or `METHOD` in place of a name, or empty if it names neither."""

    @property
    def evidence(self) -> list[Exhibit]:
        """What a report shows after the studies: the checks, and then the exhibits."""
        checks = []
        for finding in self.checks:
            check = Statement(f"{finding.title} ({METHOD})", finding.message, reason=finding.reason)
            checks.append(check.of(finding.method))
        return [*checks, *self.exhibits]

    @property
    def methods(self) -> list[str]:
        """The names of the methods that were studied, in order of first appearance."""
        studies = self.convergence, self.stability, self.energy
        return list(dict.fromkeys(finding.method for study in studies for finding in study))


def merge(parts: Sequence[CaseResult]) -> CaseResult:
    """Join the parts of one case's result.

    Lists and dictionaries are joined in order. For any other field, the first part to set it wins.
    """
    merged: dict[str, Any] = {}
    for spec in fields(CaseResult):
        values = [getattr(part, spec.name) for part in parts]
        if isinstance(values[0], list):
            merged[spec.name] = [item for value in values for item in value]
        elif isinstance(values[0], dict):
            merged[spec.name] = {key: item for value in values for key, item in value.items()}
        else:
            merged[spec.name] = next(
                (value for value in values if value != spec.default), spec.default
            )
    return CaseResult(**merged)


@dataclass(frozen=True)
class Results:
    """Everything that a study found, on all of its cases."""

    title: str
    """The title of the report."""
    cases: list[CaseResult]
    """The result of each case, in the report's order."""
    provenance: dict[str, str] = field(default_factory=dict)
    """The date, versions, hardware and commit, and the command that reproduces the study."""
    families: dict[str, str] = field(default_factory=dict)
    """Each method's family, such as "explicit" or "implicit". Figures keep a family together."""
    author: str = ""
    """The author whom the report names, if any."""
