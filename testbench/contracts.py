"""What every solver looks like to the studies. Start here.

An `Experiment` is one solver on one problem. It runs at a `Setting`, measures what it ran, and says
what is claimed for it and by whom. It judges nothing: the studies refine it along its `Axis`, look
for its largest stable step, follow its `Invariant`s and time it, and each gives a `Finding`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

from testbench.analysis.drift import Deviation
from testbench.analysis.growth import Growth, Limit, Scan
from testbench.analysis.order import Claim, OrderFit, Sample
from testbench.analysis.tolerance import Inspection
from testbench.results.findings import Finding, Why
from testbench.results.records import CaseResult, Cause, Refined, Status

Study = Literal["convergence", "stability", "energy", "cost"]
Promise = Literal["conserved", "bounded", ""]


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
    """Seconds, for a run that is made just as a user would make it; see `Experiment.as_used`."""


@dataclass(frozen=True)
class Axis:
    """One way to refine an experiment."""

    name: Refined
    claim: Claim | None
    given: Sequence[float] = ()
    """A ladder that is run as it is. Without one, it starts at `coarsest` and extends itself."""
    coarsest: float = 0
    span: float = 0
    """If given, every value must divide it."""
    base: Setting = Setting(keep="errors")
    norm: str = ""
    """How the error is measured, and against what."""
    field: str | None = None
    measure: Callable[[Any, float], Sample] | None = None
    """In place of the experiment's own, where each field and norm has an axis to itself."""
    distance: Callable[[Any, Any], float] | None = None
    """For want of a reference: how far a run is from a finer one."""
    scatter: float = 0
    """How far slopes may wander even in the asymptotic range."""
    steady: bool = True
    """False if nobody expects a single order. With no claim, its absence is then only measured."""
    most_work: float = 60
    """The costliest run that an unsettled order is worth, in the units of `Experiment.work`."""
    within: float | None = None
    """Claimed for the error of a single run, or on a tolerance for the error over that."""

    inspect: Callable[[float], Inspection | None] | None = None
    """For a tolerance: a look at single steps of a run."""
    estimate: Callable[[float], float | None] = lambda order: None
    """For a tolerance: the order that the error estimate needs, given that of the step."""

    @property
    def single(self) -> bool:
        """Whether it has one run, whose error is all that is asked for."""
        return len(self.given) == 1 and not self.claim

    def at(self, value: float) -> Setting:
        return replace(self.base, **{self.name: value})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Theory:
    """Where to look for the largest stable step, and what is known of it without trials."""

    scan: Scan | None
    """For `Experiment.trial`; None if trials can add nothing."""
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
    shown: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the finding, for its figures."""


@dataclass(frozen=True)
class Invariant:
    name: str
    deviation: Callable[[Any], Deviation]
    """How much of its change in a run is the solver's doing."""
    refinement: Axis | None = None
    """The deviation falls along this, at the order that is claimed."""
    promise: Promise = ""
    """What theory promises besides."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Experiment(ABC):
    problem: Problem
    name: str
    family: str = "user"
    own: Setting = Setting(keep="invariants")
    """For following the invariants."""
    usual: Setting = Setting()
    """For the one run whose error and work the gate holds."""
    unable: Mapping[Study, str] = field(default_factory=dict)
    """The studies that it can't take part in, and why. It needs no methods for those."""
    reads_case: bool = True
    """False if it has the problem written into it, so that changing the case changes nothing."""
    doubt: Why | None = None
    """Why no finding on it can be trusted."""
    fingerprint: str = ""
    """Empty if it runs a user's code, which can't travel or be known to be unchanged."""
    seconds: float = 1
    """A rough guess at how long a study takes, for the progress bar."""

    @abstractmethod
    def axes(self) -> list[Axis]: ...

    @abstractmethod
    def run(self, setting: Setting) -> Run:
        """From a fresh start, so that nothing leaks from one run to the next."""

    @abstractmethod
    def measure(self, run: Any, h: float) -> Sample:
        """The error of a run at `h` on some axis, and the floor under it."""

    def work(self, run: Any, setting: Setting) -> float:
        """What a run cost, counted and not timed. Up to 1 is routine; inf forbids a finer one."""
        return 0

    def counts(self, run: Any) -> tuple[dict[str, int], dict[str, int]]:
        """A run's work by name: the counts that are exact, and those that rounding has a say in."""
        return {"evaluations": run.evaluations, "steps": run.steps}, {}

    def instead(self, fit: OrderFit, axis: Axis, runs: Mapping[float, Any]) -> Axis | None:
        """Another way to refine, if these runs turn out to measure some other axis's error."""
        return None

    def explain(self, fit: OrderFit, axis: Axis, runs: Mapping[float, Any]) -> OrderFit:
        """Give a verdict its cause, or withdraw it. It may never turn one into a pass."""
        return fit

    def as_used(self, setting: Setting, budget: float) -> Setting:
        """For advice: a setting that a user can repeat, given up on after `budget` seconds."""
        return replace(setting, keep="solution", budget=budget)

    def least_seconds(self) -> float:
        """For advice: what a run must take at any accuracy, for all that is known beforehand."""
        return 0

    def theory(self) -> Theory:
        raise NotImplementedError

    def trial(self, dt: float) -> Growth:
        """Whether a real run at this step stays bounded."""
        raise NotImplementedError

    def invariants(self) -> list[Invariant]:
        raise NotImplementedError

    def evidence(self, finding: Finding, runs: Sequence[Any]) -> CaseResult | None:
        """What a report shows of the runs behind a finding."""
        return None
