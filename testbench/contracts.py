"""The types through which the layers of the testbench talk to each other. Start here.

A `Request` says what to study. It becomes a `Subject`, which has an `Experiment` for each solver
on one problem. A study then uses an experiment in four steps:

1. `Experiment.axes` says what can be refined (the step, the tolerance or the spacing), and what
   is claimed along each `Axis`.
2. `Experiment.run` solves the problem at one `Setting`, and returns a `Run`.
3. `Experiment.measure` turns that run into a `Sample`: its error, and the floor under it.
4. `Experiment.diagnose` offers any `Evidence` that the samples do not show.

An experiment sets no verdict. `analysis.judge.decide` does, from the samples, the claim and the
evidence, and returns a `Judgement`. What only some experiments can do, such as stability trials,
is a protocol at the end of this file.

A run is typed `Any` where it is handed back to the experiment that made it, because each kind of
experiment has its own class of run.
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
    TypedDict,
    get_args,
    runtime_checkable,
)

from pydantic import BeforeValidator, Field

from testbench.base.arrays import Floats
from testbench.base.orders import as_order_mapping, orders_by_name
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.base.toml import Number, Positive, Section
from testbench.results.exhibits import Series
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
from testbench.sentences import floors as floor_sentences

if TYPE_CHECKING:
    from testbench.analysis.oscillation import OscillationError
    from testbench.problems.catalogue import AnyCase
    from testbench.usercode.program import Program

Study = Literal["convergence", "stability", "energy", "cost"]
Promise = Literal["conserved", "bounded", ""]
"""What theory guarantees for an invariant. The empty string means that it guarantees nothing."""

ROUND_OFF = Why("round-off", floor_sentences.round_off())
"""The floor that arithmetic in double precision sets."""
SINGLE_PRECISION_FLOOR = Why("single-precision", floor_sentences.single_precision())
"""The floor that arithmetic in single precision sets."""
MODEL_PRECISION_FLOOR = Why("single-precision", floor_sentences.model_precision())
"""The floor that a reference has if the case's own function computes in single precision."""
FINITE_DIFFERENCE_FLOOR = Why("round-off", floor_sentences.finite_differences())
"""The floor that a Jacobian from finite differences sets."""
BEYOND_REFERENCE = Why("beyond-reference", floor_sentences.beyond_reference())
"""The floor that the reference's own error sets."""
SAMPLING_NOISE = Why("sampling-noise", floor_sentences.sampling_noise())
"""The floor that a finite number of random samples sets."""


# Runs and their errors


class Problem(Protocol):
    """What is solved. The experiments on a problem, and not the problem, supply its reference."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """A digest that changes with anything that could change a run."""

    def nudged(self, ulps: int) -> Self:
        """Return the same problem, from a start that differs only by round-off."""


class Run(Protocol):
    """One solve. Only the experiment that made a run reads the solution in it.

    A run that is given to `Sample.from_run` must also have the counts `steps` and `evaluations`.
    """

    @property
    def status(self) -> Status: ...

    @property
    def message(self) -> str: ...

    @property
    def seconds(self) -> float:
        """The time spent on stepping alone, or 0 if that can't be timed."""


@dataclass(frozen=True)
class Setting:
    """How to make one run. A field that is None takes the problem's own value."""

    dt: float | None = None
    tolerance: float | None = None
    spacing: float | None = None
    until: float | None = None
    keep: Literal["solution", "errors", "size", "invariants", "nothing"] = "solution"
    """What the run is made for, so that it records no more than that needs."""
    atol: float | None = None
    budget: float | None = None
    """The seconds allowed for a run that is made just as a user would make it; see `Advisable`."""
    step_tied_to_grid: bool = False
    """Whether a field code takes a large stable step in proportion to `spacing`, and not `dt`."""
    paths: int | None = None
    """The number of Brownian paths of a stochastic run."""
    shared_steps: tuple[float, ...] = ()
    """The steps of all the runs that are to have the same paths as this one."""


@dataclass(frozen=True)
class Sample:
    """One run's error, with the floor under it. `level.error` is None if no error is finite."""

    level: Level
    floor: float = 0.0
    """Errors up to this can't be measured."""
    floored_by: Why = ROUND_OFF
    """What sets the floor."""
    unusable: Why | None = None
    """Why the sample can't be used whatever its error, as after a failed run."""
    stderr: float = 0.0
    """The standard deviation of the error among runs like this one, as a fraction of the error."""
    possible_floor: float = 0.0
    """Errors up to this count as a floor only if they stop falling at a steady rate."""
    saturates: bool = True
    """Whether an error near 1 may only mean that the run is too coarse to follow the solution."""
    sampled: bool = False
    """Whether the error is an estimate from random samples, so that an order gets an interval."""
    batches: Sequence[float] = ()
    """The estimate from each batch of the samples, if the runs of a ladder share their batches."""

    @classmethod
    def from_run(
        cls, run: Any, h: float, error: float | None, floor: float, floored_by: Why = ROUND_OFF
    ) -> "Sample":
        """Return the sample of a run, whose `error` is a fraction of the solution's size."""
        seconds = run.seconds or None
        level = Level(h, error, steps=run.steps, evaluations=run.evaluations, seconds=seconds)
        if run.status in COMPLETED:
            return cls(level, floor, floored_by)
        failure = Why("run-failed", floor_sentences.run_failed(run.status, run.message))
        return cls(replace(level, error=None), unusable=failure)

    @property
    def error(self) -> float:
        """The error, or NaN if there is none."""
        return math.nan if self.level.error is None else self.level.error

    @property
    def at_floor(self) -> bool:
        """Whether the run is sound, but its error is too small to measure."""
        return not self.unusable and self.error <= self.floor


# Claims


@dataclass(frozen=True)
class OrderClaim:
    """The claim that the error falls as h to the power `order`, or faster."""

    order: float
    by: Claimant = "user"
    """Who makes the claim."""
    note: str = ""
    """A sentence that explains the claim, for the finding's message."""
    stage_order: int = 0
    stiff_from: float = math.inf
    """At larger steps than this, theory lets the order fall as far as `stage_order`."""
    log_scale: float = 0
    """If this is not 0, theory allows the error a further factor of log(log_scale / h)."""


@dataclass(frozen=True)
class FallingError:
    """The claim that the error falls at some order, for problems where theory gives none."""


@dataclass(frozen=True)
class MeasureOnly:
    """The request to judge nothing, not even whether the error falls."""


@dataclass(frozen=True)
class ToleranceClaim:
    """The claim that the error follows the tolerance."""

    within: float | None = None
    """If given, the error is also claimed to be at most this many times the tolerance."""
    step_order: float | None = None
    """The order that is claimed for the solver's step. A low one allows a lower power."""
    min_power: float | None = None
    """The least power of the tolerance that the error must fall as, if not the usual one."""


@dataclass(frozen=True)
class Bound:
    """The claim that a single sample's value is at most `limit`. With no limit it is measured."""

    limit: float | None
    quantity: str = ""
    """What the value is, as the subject of a sentence, if it is not the error of a run."""
    at_least: bool = False
    """Whether `limit` is a lower bound instead."""


Claim = OrderClaim | FallingError | MeasureOnly | ToleranceClaim | Bound | None
"""With None for a claim, the errors are measured, and fail only if they stall or grow."""


# Evidence


@dataclass(frozen=True)
class Obstacle:
    """A reason why the samples can't prove a failure, a pass, or either."""

    reason: Reason
    message: str
    blocks: Literal["failure", "pass", "both"] = "both"
    next_run: float | None = None
    """The step, spacing or tolerance of a run that would get past the obstacle."""

    def __post_init__(self) -> None:
        outcome = OUTCOMES[self.reason]
        if outcome != "undecided" and (outcome, self.blocks) != ("measured", "pass"):
            raise ValueError(f"an obstacle can't give the outcome '{outcome}'")


@dataclass(frozen=True)
class Defect:
    """Proof of a fault from outside the samples, such as a wrong coefficient."""

    reason: Reason
    message: str
    order: float | None = None
    """The order that the fault leaves, if that is known."""

    def __post_init__(self) -> None:
        if OUTCOMES[self.reason] != "fail":
            raise ValueError(f"'{self.reason}' is not the reason for a failure")


Fact = str | float | Sequence[str] | Mapping[str, float] | None
"""A value for a field of `results.records.Convergence`, such as `reading` or `worst_at`."""


@dataclass(frozen=True)
class Note:
    """Sentences for a finding's message, and values for its fields. A note changes no outcome."""

    message: str = ""
    facts: Mapping[str, Fact] = field(default_factory=dict)
    """Values by the name of the finding's field."""
    only_if: Outcome | None = None
    """If given, the note is left out unless the finding has this outcome."""


Evidence = Obstacle | Defect | Note
"""What is known besides the samples. No kind of evidence can make a finding pass."""


@dataclass(frozen=True, kw_only=True)
class Judgement(Judged):
    """What `decide` returns. An experiment reads one to learn what there is to explain."""

    verdict: Any
    """What was seen. Each study has its own set of verdicts, in `results.records`."""
    message: str
    levels: Sequence[Level] = ()
    """The runs from coarsest to finest, each marked as used or with the reason why it is not."""
    rates: Sequence[float] = ()
    """The slope from each usable run to the next, with the finest last."""
    expected_order: float | None = None
    claimed_by: Claimant | None = None
    order: float | None = None
    uncertainty: float | None = None
    settled: bool = False
    """Whether finer runs would add little."""
    next_run: float | None = None
    """If the outcome is undecided, the step, spacing or tolerance of the run to make next."""
    more_samples: float | None = None
    """If sampling leaves the order unsettled, the factor by which the samples must grow."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for the finding's record: the notes' facts, and any of the judge's own."""


# Experiments


@dataclass(frozen=True)
class Halving:
    """A ladder that is refined until it reaches the floor, settles, or costs too much.

    Each run has half the step or spacing of the last, or a tenth of its tolerance.
    """

    coarsest: float
    span: float = 0
    """If this is not 0, every value of the ladder must divide it."""
    max_work: float = 60
    """The costliest run that an unsettled order is worth, in the units of `Experiment.work`."""
    needs_finer_runs: Callable[[Mapping[float, Any], Judgement], bool] = lambda runs, judgement: (
        False
    )
    """Whether these runs call for finer ones, though their order has settled."""


@dataclass(frozen=True)
class Sampling:
    """A ladder whose runs share random paths, and which gains paths or runs until it settles."""

    steps: Sequence[float]
    """The first steps, each half the one before."""
    paths: int
    """The first number of paths."""


@dataclass(frozen=True)
class Axis:
    """One way to refine an experiment, and what is claimed along it."""

    name: Refined
    """The field of `Setting` that is refined."""
    claim: Claim
    ladder: Sequence[float] | Halving | Sampling
    """The values to run at, or the rule that chooses them."""
    base: Setting = Setting(keep="errors")
    """The rest of the setting, which every run shares."""
    norm: str = ""
    """How the error is measured, and against what."""
    field: str | None = None
    """The field whose error is measured, if each field and norm has an axis to itself."""
    measure: Callable[[Any, float], Sample] | None = None
    """A replacement for `Experiment.measure`, for such an axis."""
    distance: Callable[[Any, Any], float] | None = None
    """How far a run is from a finer one. That stands for its error if there is no reference."""

    def at(self, value: float) -> Setting:
        """Return the setting of the run at this step, spacing or tolerance."""
        return replace(self.base, **{self.name: value})  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment(ABC):
    """One solver on one problem. A subclass needs only `axes`, `run` and `measure`."""

    problem: Problem
    name: str
    """The solver's name."""
    family: str = "user"
    gate_setting: Setting = Setting()
    """The setting of the one run whose error and work the gate holds."""
    declined_studies: Mapping[Study, str] = field(default_factory=dict)
    """Studies that this kind of solver can take part in, but not on this problem, and why."""
    obstacles: Sequence[Obstacle] = ()
    """Obstacles that apply to every finding on this experiment."""
    reads_case: bool = True
    """False if the solver has the problem written into it, so a changed case changes no run."""
    fingerprint: str = ""
    """A digest of all that the results depend on.

    It is empty for a user's code, which can't be sent to another process or be known to be
    unchanged.
    """
    seconds: float = 1
    """A rough guess at how long a study takes, for the progress bar."""

    @abstractmethod
    def axes(self) -> list[Axis]:
        """Return each way in which the solver can be refined."""

    @abstractmethod
    def run(self, setting: Setting) -> Run:
        """Solve from a fresh start, so that nothing leaks from one run to the next."""

    @abstractmethod
    def measure(self, run: Any, h: float) -> Sample:
        """Return the error of a run at `h` on some axis, and the floor under it."""

    def work(self, run: Any, setting: Setting) -> float:
        """Return what a run cost, counted and not timed.

        A cost of up to 1 is routine, and an infinite one forbids a finer run.
        """
        return 0

    def diagnose(
        self, axis: Axis, runs: Mapping[float, Any], judgement: Judgement, /
    ) -> Sequence[Evidence]:
        """Return what else is known about these runs, given the judgement on their errors alone."""
        return ()


# What is asked for


Ladder = Annotated[list[Positive], Field(min_length=3, max_length=40)]
"""The steps, tolerances or spacings that a user gives."""


class Choices(Section):
    """What may be chosen for all of a recipe's cases, and again for one of them."""

    methods: list[str] | None = None
    schemes: list[str] | None = None
    studies: list[Study] | None = None
    order: Annotated[dict[str, Positive], BeforeValidator(as_order_mapping)] = Field(
        default_factory=dict
    )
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
    norm: list[str] = Field(default_factory=list)
    skip: list[str] = Field(default_factory=list)
    seed: Annotated[int, Field(ge=0)] = 0
    calculus: Literal["ito", "stratonovich"] | None = None

    @property
    def chosen_studies(self) -> tuple[Study, ...]:
        """The studies that were named, or all of them if none was."""
        return tuple(self.studies or get_args(Study))

    def claim(self, *names: str) -> OrderClaim | None:
        """Return the user's claim under the first of these names that has one."""
        orders = orders_by_name(self.order)
        return next((OrderClaim(orders[name]) for name in names if name in orders), None)


@dataclass(frozen=True)
class Request:
    """What a recipe's entry, a command or a function asks of one case."""

    case: "AnyCase"
    choices: Choices = field(default_factory=Choices)
    methods: Sequence[object] = ()
    """Methods, schemes or field codes as the user gave them, which replace those in `choices`."""
    program: "Program | None" = None
    tables: Sequence[object] = ()
    """Saved runs: paths, or any of the forms in memory that `readers` accepts."""
    drift_setting: Setting | None = None
    """The run in which the invariants are followed, which replaces the one in `choices`."""
    name: str = ""
    """A name for the request's program, its tables or its only method."""
    version: str = ""
    """The version of that solver."""
    scenario: str = ""
    timeout: float = DEFAULT_TIMEOUT
    """The seconds allowed for each run of a user's Python."""
    checked: bool = True
    """False leaves out the case's own checks, such as a tank's targets."""

    @property
    def is_single_solver(self) -> bool:
        """Whether the request is for one solver, to be shown beside any others of its case."""
        return bool(self.program or self.tables or self.name)


@dataclass(frozen=True)
class Subject:
    """A request that has been made ready to run."""

    problem: Problem
    experiments: Mapping[Experiment, Sequence[Study]]
    """Each experiment, with the studies that are chosen for it."""
    unsuitable: Mapping[str, str] = field(default_factory=dict)
    """Solvers that were asked for and can't run this problem, and why."""
    parts: Sequence[str] = ()
    """Names for which an order may be claimed besides experiments and axes, such as fields."""
    target: float = DEFAULT_TARGET
    """The error at which the study of cost compares the solvers."""
    scenario: str = ""


# What only some experiments can do: stability


@dataclass(frozen=True)
class Growth:
    """What a step of one size does to disturbances."""

    margin: float
    """The observed growth over the growth that is allowed. Above 1, the step is unstable."""
    factor: float
    """The most that one step multiplies a disturbance by, among those that should not grow."""
    failure: str = ""
    """Why a run ended early, if not for its growth."""


@dataclass(frozen=True)
class Limit:
    """A stability limit, as it was measured or predicted."""

    verdict: StabilityVerdict
    dt: float
    """The largest stable step. If no step is truly stable, the one where growth is first seen."""
    tried: Mapping[float, Growth] = field(default_factory=dict)
    """The growth at each step that the search tried."""


@dataclass(frozen=True)
class Scan:
    """How to search for the largest stable step."""

    steps: Floats
    """The steps to try, in rising order."""
    start: int = 0
    """The index of the first. The search goes up while steps hold, or else down until one does."""
    precision: float = 1e-7
    """The relative precision to which the limit is found."""
    closer_steps: Callable[[float], Sequence[float]] = lambda unstable: ()
    """Closer steps, rising, to try below the first unstable one in case of a narrow band."""
    ragged_margin: float = 1
    """The margin up to which a step holds, if margins jump about from one step to the next."""
    hidden_growth_below: float = 0
    """Below this step, growth that does not set in at once was only hidden by round-off."""


class StabilityFigureData(TypedDict, total=False):
    """The fields of `results.records.Stability` that a theory may supply for the figures."""

    growth: list[Series]
    boundary: Series | None
    eigenvalues: Series
    spacing: float


@dataclass(frozen=True)
class Theory:
    """Where to look for the largest stable step, and what is known of it without trials."""

    scan: Scan | None
    """The steps for `HasStabilityLimit.trial`, or None if trials can add nothing."""
    message: str = ""
    """Sentences for the finding's message."""
    predicted: Limit | None = None
    """The limit of the method that the solver is claimed to be; never from the solver itself."""
    linearised: Limit | None = None
    """The limit that is measured on the solver itself, with the equations linearised and frozen."""
    agreement: float = 1.005
    """The factor within which the prediction is right."""
    holds_for_any_span: bool = True
    """False if the prediction is for frozen equations, which a long run may outgrow."""
    cause: Cause = "trials"
    """What would be the cause, if trials gave another limit."""
    safe_fraction: float = 1
    """The fraction of the trials' limit that is safe."""
    spirals: bool = False
    """Whether the solver amplifies neutral orbits, which frozen equations can't show."""
    accuracy: Scan | None = None
    """The search for the largest accurate step, if the error comes from the step alone."""
    evidence: Callable[[], Sequence[Evidence]] = tuple
    """Returns what else bears on the prediction. Only the study of stability calls this."""
    figure_data: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments for the finding's record, as `StabilityFigureData` lists them."""


@runtime_checkable
class HasStabilityLimit(Protocol):
    """An experiment that can be run at any step."""

    def theory(self) -> Theory:
        """Return what is known of the stability limit before any trial."""

    def trial(self, dt: float) -> Growth:
        """Make a real run at this step, and return how much it grew."""


# What only some experiments can do: invariants


@dataclass(frozen=True)
class Deviation:
    """The part of an invariant's change in a run that the solver is to blame for."""

    t: Floats
    values: Floats
    """The deviation as fractions of `scale`; NaN if the physical change can't be taken off."""
    noise: float
    """A deviation of up to this fraction of `scale` is round-off."""
    scale: float
    scale_name: str
    """What the scale is, such as "its starting value"."""
    notes: Sequence[str] = ()
    cycles: float = math.inf
    """How many cycles the motion makes. With too few, one flank of a swing looks like a drift."""
    oscillation: "OscillationError | None" = None
    floored_by: Why = ROUND_OFF
    """What sets `noise`."""
    jumps: Sequence[Jump] = ()
    """Discontinuities of the invariant itself, which have been taken out of `values`."""


@dataclass(frozen=True)
class Invariant:
    """A quantity whose drift is to be studied."""

    name: str
    setting: Setting
    """The setting of the run in which the quantity is followed."""
    deviation: Callable[[Any], Deviation]
    """Returns the deviation in a run."""
    refinement: Axis | None = None
    """An axis along which the deviation falls, at the order that the axis claims."""
    promise: Promise = ""
    """What theory guarantees besides."""


@runtime_checkable
class HasInvariants(Protocol):
    """An experiment with quantities that should not drift."""

    def invariants(self) -> list[Invariant]: ...


# What only some experiments can do: checks, diagnoses, counts and advice


@dataclass(frozen=True)
class Check:
    """A claim on some runs that is not their order, such as a tank's target."""

    title: str
    claim: Claim
    settings: Sequence[Setting]
    measure: Callable[[Sequence[Any]], Sequence[Sample]]
    """Returns the samples, given the runs at those settings."""
    shares_runs_with: Study = "convergence"
    """The study that makes the same runs, so that they are made once."""
    evidence: Sequence[Evidence] = ()


@runtime_checkable
class HasChecks(Protocol):
    """An experiment with claims besides its orders."""

    def checks(self) -> list[Check]: ...


@runtime_checkable
class HasParts(Protocol):
    """An experiment whose solution may have parts that converge at orders of their own."""

    def parts(self) -> Sequence[Experiment]:
        """Return experiments that share this one's runs and are refined in its place, if any."""


@runtime_checkable
class ControlsSteps(Protocol):
    """An experiment with a tolerance for an axis, whose step control can be inspected."""

    def diagnose_control(self, adaptive: Judgement, fixed: Judgement | None) -> Sequence[Evidence]:
        """Return the control's faults, given the runs with tolerances and any with fixed steps."""


@runtime_checkable
class CouplesAxes(Protocol):
    """An experiment whose error along one axis may depend on the other."""

    def joint_axis(self, axis: Axis, runs: Mapping[float, Any]) -> Axis | None:
        """Return a way to refine both at once, if these runs measured the other axis's error."""


@runtime_checkable
class HasUnevenStudies(Protocol):
    """An experiment whose studies differ so much in length that their order matters."""

    def study_seconds(self, study: Study) -> float:
        """Return a rough guess at how long one study takes, in place of `Experiment.seconds`."""


@runtime_checkable
class CountsWork(Protocol):
    """An experiment whose work the gate can hold."""

    def counts(self, run: Any) -> tuple[dict[str, int], dict[str, int]]:
        """Return a run's work by name: the exact counts, and those that round-off can change."""


class Advisable(Protocol):
    """An experiment that a user could repeat with `tb.solve`."""

    @property
    def name(self) -> str: ...

    @property
    def family(self) -> str: ...

    @property
    def order(self) -> float | None:
        """The order of the solver's step, if that is known. It only guides the search."""

    def axes(self) -> list[Axis]: ...

    def run(self, setting: Setting) -> Run: ...

    def measure(self, run: Any, h: float) -> Sample: ...

    def repeatable_setting(self, setting: Setting, budget: float) -> Setting:
        """Return a setting that a user can repeat, whose run is stopped after `budget` seconds."""

    def min_seconds(self) -> float:
        """Return a lower bound on the time of a run at any accuracy, without making one."""
