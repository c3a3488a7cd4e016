"""All that a new kind of solver or problem needs. Start here.

A `Request` becomes `Experiment`s, each of which is one solver on one problem. An experiment runs
at a `Setting`, measures each `Run` as a `Sample`, says what is claimed along each `Axis`, and
offers `Evidence` about what it knows besides. It sets no verdict: `analysis.judge.decide` does.
What only some experiments can do, such as stability trials, is a protocol at the end of this file.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Protocol,
    Self,
    get_args,
    runtime_checkable,
)

from pydantic import BeforeValidator, Field

from testbench.base.arrays import Floats
from testbench.base.orders import by_name, orders_of
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.base.toml import Number, Positive, Section
from testbench.results.findings import OUTCOMES, Judged, Outcome, Reason, Why
from testbench.results.records import (
    COMPLETED,
    DEFAULT_TARGET,
    Cause,
    Claimant,
    Jump,
    Level,
    Refined,
    StabilityVerdict,
    Status,
)

if TYPE_CHECKING:
    from testbench.analysis.oscillation import OscillationError
    from testbench.problems.catalogue import AnyCase
    from testbench.usercode.program import Program

Study = Literal["convergence", "stability", "energy", "cost"]
Promise = Literal["conserved", "bounded", ""]
ROUND_OFF = Why("round-off", "at the round-off floor")
SINGLE = Why("single-precision", "at the round-off floor of single precision")
DIFFERENCES = Why("round-off", "at the floor that its differences of f set")
BEYOND_REFERENCE = Why("beyond-reference", "beyond the reference")


# Runs and their errors


class Problem(Protocol):
    """What is solved. Its reference is the business of the experiments on it."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Changes with anything that could change a run."""

    def nudged(self, ulps: int) -> Self:
        """The same problem, from a start that differs only by round-off."""


class Run(Protocol):
    """One solve. Its quantities are for the experiment that made it to read."""

    @property
    def status(self) -> Status: ...

    @property
    def message(self) -> str: ...

    @property
    def seconds(self) -> float:
        """Of stepping alone; 0 if that can't be timed. It also counts `steps` and `evaluations`."""


@dataclass(frozen=True)
class Setting:
    """How to run. What is None is the problem's own."""

    dt: float | None = None
    tolerance: float | None = None
    spacing: float | None = None
    until: float | None = None
    keep: Literal["solution", "errors", "size", "invariants", "nothing"] = "solution"
    """What the run is made for, so that it records no more."""
    atol: float | None = None
    budget: float | None = None
    """Seconds, for a run that is made just as a user would make it; see `Advisable`."""


@dataclass(frozen=True)
class Sample:
    """One run, measured. `level.error` is None if it has no finite error."""

    level: Level
    floor: float = 0.0
    """Errors up to this can't be measured."""
    floored_by: Why = ROUND_OFF
    unusable: Why | None = None
    """Why it can't be used whatever its error, as after a failed run."""
    stderr: float = 0.0
    """The standard deviation of the error among runs like it, as a fraction of the error."""
    possible_floor: float = 0.0
    """Errors up to this count as a floor only if they stop falling at a steady rate."""
    saturates: bool = True
    """Whether an error near 1 may only mean that the run is too coarse to follow the solution."""

    @classmethod
    def of(
        cls, run: Any, h: float, error: float | None, floor: float, floored_by: Why = ROUND_OFF
    ) -> "Sample":
        """The sample of a run, whose `error` is a fraction of the solution's size."""
        seconds = run.seconds or None
        level = Level(h, error, steps=run.steps, evaluations=run.evaluations, seconds=seconds)
        if run.status in COMPLETED:
            return cls(level, floor, floored_by)
        failure = Why("run-failed", f"the run {run.status}: {run.message}")
        return cls(replace(level, error=None), unusable=failure)

    @property
    def error(self) -> float:
        return math.nan if self.level.error is None else self.level.error

    @property
    def at_floor(self) -> bool:
        return not self.unusable and self.error <= self.floor


# Claims. With None for a claim, errors are measured, and fail only if they stall or grow.


@dataclass(frozen=True)
class OrderClaim:
    """The error falls as h to this power, or faster."""

    order: float
    by: Claimant = "user"
    note: str = ""
    stage_order: int = 0
    stiff_from: float = math.inf
    """At larger steps than this, theory lets the order fall as far as the stage order."""
    log_scale: float = 0
    """If given, theory allows the error a further factor of log(log_scale / h)."""


@dataclass(frozen=True)
class FallingError:
    """The error falls, at whatever order. For where theory gives none."""


@dataclass(frozen=True)
class MeasureOnly:
    """Nothing is judged, not even whether the error falls."""


@dataclass(frozen=True)
class ToleranceClaim:
    """The error follows the tolerance, and is at most `within` times it, if that is given."""

    within: float | None = None


@dataclass(frozen=True)
class Bound:
    """The value of a single sample is at most `limit`. With no limit it is a measurement."""

    limit: float | None
    quantity: str = ""
    """What the value is, as the subject of a sentence, if it is not the error of a run."""
    at_least: bool = False


Claim = OrderClaim | FallingError | MeasureOnly | ToleranceClaim | Bound | None


# Evidence. No kind of it can make a finding pass.


@dataclass(frozen=True)
class Obstacle:
    """A reason why the samples can't prove a failure, a pass, or either."""

    reason: Reason
    words: str
    blocks: Literal["failure", "pass", "both"] = "both"
    next_run: float | None = None
    """The step, spacing or tolerance of a run that would get past it."""

    def __post_init__(self) -> None:
        outcome = OUTCOMES[self.reason]
        if outcome != "undecided" and (outcome, self.blocks) != ("measured", "pass"):
            raise ValueError(f"an obstacle can't give the outcome '{outcome}'")


@dataclass(frozen=True)
class Defect:
    """Proof of a fault from outside the samples, such as a wrong coefficient."""

    reason: Reason
    words: str
    order: float | None = None
    """The order that the fault leaves, if that is known."""

    def __post_init__(self) -> None:
        if OUTCOMES[self.reason] != "fail":
            raise ValueError(f"'{self.reason}' is not the reason for a failure")


@dataclass(frozen=True)
class Note:
    """Words for the message, and further fields for the finding. It changes no outcome."""

    words: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    only_if: Outcome | None = None
    """It is left out unless the finding has this outcome."""


Evidence = Obstacle | Defect | Note


@dataclass(frozen=True, kw_only=True)
class Judgement(Judged):
    """What `decide` returns. An experiment reads one to know what there is to explain."""

    verdict: Any
    """What was seen, in the words of its study: see `results.records`."""
    message: str
    levels: Sequence[Level] = ()
    """Coarsest first, each marked as used or with the reason why not."""
    rates: Sequence[float] = ()
    """The slope from each usable run to the next, the finest last."""
    expected_order: float | None = None
    claimed_by: Claimant | None = None
    order: float | None = None
    uncertainty: float | None = None
    settled: bool = False
    """Finer runs would add little."""
    next_run: float | None = None
    """If it is undecided, the step, spacing or tolerance of the run to make next."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the finding."""


# Experiments


@dataclass(frozen=True)
class Halving:
    """A ladder of runs that extends itself until it has told all that it can."""

    coarsest: float
    span: float = 0
    """If given, every value must divide it."""
    most_work: float = 60
    """The costliest run that an unsettled order is worth, in the units of `Experiment.work`."""
    goes_on: Callable[[Mapping[float, Any], Judgement], bool] = lambda runs, seen: False
    """Whether these runs call for finer ones, though their order has settled."""


@dataclass(frozen=True)
class Axis:
    """One way to refine an experiment."""

    name: Refined
    claim: Claim
    ladder: Sequence[float] | Halving
    base: Setting = Setting(keep="errors")
    norm: str = ""
    """How the error is measured, and against what."""
    field: str | None = None
    measure: Callable[[Any, float], Sample] | None = None
    """In place of the experiment's own, where each field and norm has an axis to itself."""
    distance: Callable[[Any, Any], float] | None = None
    """For want of a reference: how far a run is from a finer one."""

    def at(self, value: float) -> Setting:
        return replace(self.base, **{self.name: value})  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment(ABC):
    """One solver on one problem."""

    problem: Problem
    name: str
    family: str = "user"
    usual: Setting = Setting()
    """For the one run whose error and work the gate holds."""
    declines: Mapping[Study, str] = field(default_factory=dict)
    """Studies that its kind can take part in, but not on this problem, and why."""
    obstacles: Sequence[Obstacle] = ()
    """Those that stand in the way of every finding on it."""
    reads_case: bool = True
    """False if it has the problem written into it, so that changing the case changes nothing."""
    fingerprint: str = ""
    """Empty if it runs a user's code, which can't travel or be known to be unchanged."""
    seconds: float = 1
    """A rough guess at how long a study takes, for the progress bar."""

    @abstractmethod
    def axes(self) -> list[Axis]: ...

    @abstractmethod
    def run(self, setting: Setting) -> Run:
        """Solve from a fresh start, so that nothing leaks from one run to the next."""

    @abstractmethod
    def measure(self, run: Any, h: float) -> Sample:
        """The error of a run at `h` on some axis, and the floor under it."""

    def work(self, run: Any, setting: Setting) -> float:
        """What a run cost, counted and not timed. Up to 1 is routine; inf forbids a finer one."""
        return 0

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Any], seen: Judgement
    ) -> Sequence[Evidence]:
        """What it knows about these runs, given what their errors alone would be `seen` to say."""
        return ()


# What is asked for


Ladder = Annotated[list[Positive], Field(min_length=3, max_length=40)]


class Choices(Section):
    """What may be chosen for all of a recipe's cases, and again for one of them."""

    methods: list[str] | None = None
    schemes: list[str] | None = None
    studies: list[Study] | None = None
    order: Annotated[dict[str, Positive], BeforeValidator(by_name)] = Field(default_factory=dict)
    form: str | None = None
    within: Positive | None = None
    steps: Ladder | None = None
    tolerances: Ladder | None = None
    spacings: Ladder | None = None
    energy_dt: Positive | None = None
    energy_until: Number | None = None
    target_error: Positive = DEFAULT_TARGET
    full: bool = False
    averages: bool = False
    skip: list[str] = Field(default_factory=list)

    @property
    def chosen(self) -> tuple[Study, ...]:
        return tuple(self.studies or get_args(Study))

    def claim(self, *names: str) -> OrderClaim | None:
        """The user's claim under the first of these names that has one."""
        orders = orders_of(self.order)
        return next((OrderClaim(orders[name]) for name in names if name in orders), None)


@dataclass(frozen=True)
class Request:
    """What a recipe's entry, a command or a function asks of one case."""

    case: "AnyCase"
    choices: Choices = field(default_factory=Choices)
    methods: Sequence[Any] = ()
    """Methods or schemes, in place of the choices' own."""
    program: "Program | None" = None
    tables: Sequence[Any] = ()
    """Paths, or tables that are in memory."""
    own: Setting | None = None
    """For following the invariants, in place of the choices' own."""
    name: str = ""
    version: str = ""
    """Like `name`, of its program, its tables or its only method."""
    scenario: str = ""
    timeout: float = DEFAULT_TIMEOUT
    """On each run of a user's Python."""
    checked: bool = True
    """False leaves out the case's own checks, such as a tank's targets."""

    @property
    def joins(self) -> bool:
        """Whether it is one solver, to be shown beside any others of its case."""
        return bool(self.program or self.tables or self.name)


@dataclass(frozen=True)
class Subject:
    """A request made ready to run."""

    problem: Problem
    experiments: Mapping[Any, Sequence[Study]]
    """Each `Experiment`, with the studies that are chosen for it."""
    unsuitable: Mapping[str, str] = field(default_factory=dict)
    """Solvers that were asked for and can't run this problem, and why."""
    parts: Sequence[str] = ()
    """What else an order may be claimed for, besides an experiment or an axis."""
    target: float = DEFAULT_TARGET
    scenario: str = ""


# What only some experiments can do


@dataclass(frozen=True)
class Growth:
    """What a step of one size does to disturbances."""

    margin: float
    """Growth in units of what round-off could explain. Over 1 the step is unstable."""
    factor: float
    """The most that a disturbance which should not grow is multiplied by."""
    failure: str = ""
    """Why a run ended early, if not for its growth."""


@dataclass(frozen=True)
class Limit:
    verdict: StabilityVerdict
    dt: float
    """The largest step that held; if none truly does, where growth is first seen."""
    tried: Mapping[float, Growth] = field(default_factory=dict)


@dataclass(frozen=True)
class Scan:
    """How to search for the largest stable step."""

    steps: Floats
    """Rising. From the one at `start` it goes up while they hold, or else down until one does."""
    start: int = 0
    precision: float = 1e-7
    fine: Callable[[float], Sequence[float]] = lambda top: ()
    """Closer steps, rising, to try below the first unstable one in case of a narrow band."""
    ragged_margin: float = 1
    """The margin up to which a step holds, if margins jump about from one step to the next."""
    faint: float = 0
    """Below this step, growth that does not set in at once was only hidden by round-off."""


@dataclass(frozen=True)
class Theory:
    """Where to look for the largest stable step, and what is known of it without trials."""

    scan: Scan | None
    """For `HasStabilityLimit.trial`; None if trials can add nothing."""
    words: str = ""
    predicted: Limit | None = None
    """From the method that the solver is claimed to be; never from the solver itself."""
    linearised: Limit | None = None
    """Measured on the solver itself, with the equations frozen."""
    agreement: float = 1.005
    """The factor within which the prediction is right."""
    binding: bool = True
    """False if the prediction is for frozen equations, which a long run may outgrow."""
    cause: Cause = "trials"
    """What it would be down to, if trials gave another limit."""
    margin: float = 1
    """The fraction of the trials' limit that is safe."""
    spirals: bool = False
    """The orbits are neutral and the solver amplifies them, which frozen equations can't show."""
    accuracy: Scan | None = None
    """For the largest accurate step, if the error comes from the step alone."""
    evidence: Callable[[], Sequence[Evidence]] = tuple
    """What else bears on the prediction. It is called only by the study of stability."""
    shown: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the finding, for its figures."""


@runtime_checkable
class HasStabilityLimit(Protocol):
    """An experiment that can be run at any step."""

    def theory(self) -> Theory: ...

    def trial(self, dt: float) -> Growth:
        """Whether a real run at this step stays bounded."""


@dataclass(frozen=True)
class Deviation:
    """The part of an invariant's change in a run that the solver is to blame for."""

    t: Floats
    values: Floats
    """As fractions of `scale`, like `noise`. NaN if the physical change can't be taken off."""
    noise: float
    """Up to this it is round-off."""
    scale: float
    of: str
    """What the scale is, in words."""
    notes: Sequence[str] = ()
    cycles: float = math.inf
    """Of the motion. Too few can't tell a drift from one flank of a swing."""
    oscillation: "OscillationError | None" = None
    floored_by: Why = ROUND_OFF
    jumps: Sequence[Jump] = ()
    """They have been taken out of `values`."""


@dataclass(frozen=True)
class Invariant:
    name: str
    setting: Setting
    """Of the run in which it is followed."""
    deviation: Callable[[Any], Deviation]
    refinement: Axis | None = None
    """The deviation falls along this, at the order that is claimed."""
    promise: Promise = ""
    """What theory promises besides."""


@runtime_checkable
class HasInvariants(Protocol):
    def invariants(self) -> list[Invariant]: ...


@dataclass(frozen=True)
class Check:
    """A claim on some runs that is not their order, such as a tank's target."""

    title: str
    claim: Claim
    settings: Sequence[Setting]
    measure: Callable[[Sequence[Any]], Sequence[Sample]]
    """From the runs at those settings."""
    shares: Study = "convergence"
    """The study that makes the same runs, so that they are made once."""
    evidence: Sequence[Evidence] = ()


@runtime_checkable
class HasChecks(Protocol):
    def checks(self) -> list[Check]: ...


@runtime_checkable
class ControlsSteps(Protocol):
    """An experiment with a tolerance for an axis, whose step control can be looked into."""

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> Sequence[Evidence]:
        """What is wrong with it, given its runs with tolerances and any with fixed steps."""


@runtime_checkable
class CouplesAxes(Protocol):
    """An experiment whose error along one axis may depend on the other."""

    def joint_axis(self, axis: Axis, runs: Mapping[float, Any]) -> Axis | None:
        """A way to refine both at once, if these runs measured the other axis's error."""


@runtime_checkable
class CountsWork(Protocol):
    """An experiment whose work the gate can hold."""

    def counts(self, run: Any) -> tuple[dict[str, int], dict[str, int]]:
        """A run's work by name: the counts that are exact, and those that rounding has a say in."""


class Advisable(Protocol):
    """An experiment that a user could repeat with `tb.solve`."""

    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def order(self) -> float | None:
        """That of its step, if that is known. It only guides the search."""

    def axes(self) -> list[Axis]: ...

    def run(self, setting: Setting) -> Run: ...

    def measure(self, run: Any, h: float) -> Sample: ...

    def as_used(self, setting: Setting, budget: float) -> Setting:
        """A setting that a user can repeat, given up on after `budget` seconds."""

    def least_seconds(self) -> float:
        """What a run must take at any accuracy, for all that is known beforehand."""
