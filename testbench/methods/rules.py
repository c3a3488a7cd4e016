"""The kinds of method, each described by its coefficients alone."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.cache import digest
from testbench.contracts import Obstacle
from testbench.methods.runner import Runner
from testbench.methods.trees import stage_order
from testbench.results.exhibits import Table

Rows = Sequence[Sequence[float]]


def padded(rows: Rows, width: int) -> Floats:
    """Rows as a matrix, with zeros for what they leave out at their ends."""
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], float).reshape(-1, width)


@dataclass(frozen=True)
class Needs:
    """What a user's solver takes for granted about a problem."""

    scalar: bool = False
    """The state is one number, or one position and its velocity."""
    autonomous: bool = False
    mechanical: bool = False
    """The state is all the positions, and then their velocities."""
    undamped: bool = False


class Rule:
    """How a method steps. Each kind overrides what differs, so that nobody asks for its type."""

    takes_fixed_steps: ClassVar[bool] = True
    compiled: ClassVar[bool] = True
    """Whether the testbench's own compiled loop runs it."""
    partitioned: ClassVar[bool] = False
    """Whether it treats positions and velocities differently."""
    whole_span: ClassVar[bool] = False
    """Whether it covers a span in one call, so that its single steps can't be looked into."""

    # What is known of a user's code. A built-in rule has none of it.
    reading: str = ""
    runner: Runner | None = None
    needs: Needs = Needs()
    timeout: float = math.inf
    recovered: "Recovered | None" = None
    tableau: "Tableau | None" = None
    obstacles: Sequence[Obstacle] = ()
    remembers: bool = False
    single_precision: bool = False
    difference_step: float = 0

    @property
    def implicit(self) -> bool:
        return False

    @property
    def symplectic(self) -> bool:
        return False

    @property
    def coefficients(self) -> "Tableau | Splitting | Multistep | None":
        """Those that theory may predict from. They are never taken from a user's own code."""
        return None

    @property
    def embedded_pair(self) -> "Tableau | None":
        return None

    @property
    def stage_order(self) -> int | None:
        """The order that is left on a stiff problem, if that can be less than its own."""
        return None


@dataclass(frozen=True, eq=False)
class Tableau(Rule):
    """A Runge–Kutta method. The stages after the last weight serve only the interpolant."""

    rows: Rows
    weights: Sequence[float]
    times: Sequence[float] = ()
    """By default the row sums."""
    errors: Rows = ()
    """Weights of the error estimate. A second row tempers the first, as in DOP853."""
    error_order: int = 0
    """The order of the embedded method."""
    dense: Rows = ()
    """Weights of the interpolant's terms beyond the cubic one."""

    @cached_property
    def a(self) -> Floats:
        return padded(self.rows, len(self.rows))

    @cached_property
    def b(self) -> Floats:
        return padded([self.weights], len(self.rows))[0]

    @cached_property
    def c(self) -> Floats:
        return np.array(self.times, float) if len(self.times) else self.a.sum(axis=1)

    @cached_property
    def implicit(self) -> bool:
        return bool(np.triu(self.a).any())

    @cached_property
    def symplectic(self) -> bool:
        """Then it also conserves every quadratic invariant (Cooper, 1987)."""
        weighted = self.b[:, None] * self.a
        return np.allclose(weighted + weighted.T, np.outer(self.b, self.b), rtol=0, atol=1e-14)

    @property
    def coefficients(self) -> "Tableau":
        return self

    @property
    def embedded_pair(self) -> "Tableau":
        return self

    @property
    def stage_order(self) -> int | None:
        return stage_order(self.a, self.c) if self.implicit else None

    @cached_property
    def last_is_end(self) -> bool:
        """Whether a step's last stage is the slope at its end (FSAL)."""
        last = len(self.weights) - 1
        return bool(self.c[last] == 1 and np.array_equal(self.a[last], self.b))


@dataclass(frozen=True, eq=False)
class Splitting(Rule):
    """In turn: kick the velocities with the forces, and drift the positions with the velocities."""

    kicks: Sequence[float]
    drifts: Sequence[float]
    partitioned = True

    @property
    def coefficients(self) -> "Splitting":
        return self

    @property
    def ends_with_kick(self) -> bool:
        return self.drifts[-1] == 0


@dataclass(frozen=True, eq=False)
class Multistep(Rule):
    """y[n+1] = Σ alpha[j]·y[n−j] + h·Σ beta[j]·f[n−j] + h·gamma·f[n+1]."""

    alpha: Sequence[float]
    beta: Sequence[float]
    starter: Tableau
    """Takes the first steps, and any that are not a whole dt."""
    gamma: float = 0
    predictor: Sequence[float] = ()
    """The betas of an explicit formula that supplies f[n+1]. Without one it is solved for."""

    @property
    def coefficients(self) -> "Multistep":
        return self

    @cached_property
    def implicit(self) -> bool:
        return bool(self.gamma and not self.predictor)


@dataclass(frozen=True, eq=False)
class Taylor(Rule):
    """Each step is the solution's own Taylor series, worked out from the case's formulas."""

    order: int | None = None
    """By default it follows from the tolerance."""
    takes_fixed_steps = False

    def order_at(self, rtol: float) -> int:
        """Jorba and Zou (2005) find the fewest operations at 1 − ln(tol)/2.

        Four more take less time, as choosing and checking a step costs as much as several orders.
        """
        return self.order or min(max(math.ceil(5 - math.log(rtol) / 2), 6), 24)


@dataclass(frozen=True, eq=False)
class ScipySolver(Rule):
    """A subclass of SciPy's `OdeSolver`, or the name of one in `scipy.integrate`."""

    solver: str | type
    implicit: bool = False
    """Whether it takes a Jacobian."""
    timeout: float = math.inf
    runner: Runner | None = None
    takes_fixed_steps = False
    compiled = False


class Recovered(Protocol):
    """A user's solver's own coefficients, in any family. They claim nothing."""

    @property
    def order(self) -> int: ...

    def explain(self, expected: float) -> str:
        """Which method it is; and if it misses this order, which coefficient is at fault."""

    def table(self, expected: float) -> Table: ...


class Loop(Protocol):
    def __call__(
        self, f: Any, t: float, y: Floats, h: float, n: int, tolerances: tuple[float, float] = ...
    ) -> tuple[Floats, Floats]:
        """The times and the states, a row each, that a user's loop gives for n steps of h.

        One that chooses its own steps covers the same span, with these rtol and atol.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class UserCode(Rule):
    needs: Needs = Needs()
    reading: str = ""
    """How its arguments and its result were understood, in sentences."""
    timeout: float = math.inf
    runner: Runner | None = None
    recovered: Recovered | None = None
    pair: Tableau | None = None
    """Its own embedded pair, with the weights of the estimate if those could be found."""
    obstacles: Sequence[Obstacle] = ()
    """Why no finding on it can be trusted."""
    compiled = False

    @property
    def embedded_pair(self) -> Tableau | None:
        return self.pair


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveLoop(UserCode):
    """A Python function that covers a whole span with steps of its own choosing."""

    loop: Loop
    counted: bool
    """It returns a row for each of its steps."""
    takes_fixed_steps = False
    whole_span = True


@dataclass(frozen=True, eq=False)
class StepFunction(UserCode):
    """Python that takes fixed steps, in the form `step(f, t, y, h)` that returns the new y."""

    step: Callable[..., Any]
    reset: Callable[[], None]
    """Makes it forget every step that it has taken."""
    loop: Loop | None = None
    """If it was written as a whole loop, which is then what runs."""
    tableau: Tableau | None = None
    """Its own coefficients, if it is an explicit Runge–Kutta method. They claim nothing."""
    meant: Tableau | Splitting | None = None
    """Those of the known method that it is evidently meant to be."""
    remembers: bool = False
    """Its steps depend on earlier ones."""
    spoils_y: Callable[..., bool] = lambda *step: False
    """Whether it changes its argument on the way, which `step` hides."""
    single_precision: bool = False
    difference_step: float = 0
    """About the increment with which it takes differences of f, if those reach its result."""

    @property
    def coefficients(self) -> Tableau | Splitting | None:
        return self.meant

    def afresh(self, *arguments: Any) -> Any:
        """One step, as the first of a run."""
        try:
            return self.step(*arguments)
        finally:
            self.reset()

    def march(self, f: Any, t: float, y: Floats, h: float, n: int) -> tuple[Floats, Floats]:
        """A run of n steps, as a `Loop` gives it."""
        if self.loop:
            return self.loop(f, t, y, h, n)
        rows = [y]
        try:
            for i in range(n):
                rows.append(self.step(f, t + i * h, rows[-1], h))
        finally:
            self.reset()
        return t + h * np.arange(n + 1), np.array(rows)


@dataclass(frozen=True)
class Control:
    """How an adaptive method chooses its steps. The defaults are Hairer, Nørsett and Wanner's."""

    rtol: float = 1e-6
    atol: float = 1e-9
    least_rtol: float = 1e-15
    """Any less is below its round-off."""
    namesake: tuple[float, float] | None = None
    """The default rtol and atol of the tool of its name. With one given, the other holds."""
    matlab: bool = False
    """Use ode45's error test, first step and handling of rejections."""
    safety: float = 0.9
    most_growth: float = 10
    most_shrinkage: float = 0.2
    stretch: float = 1
    """How far a step may be lengthened to reach the end."""
    fewest_steps: int = 1
    refine: int = 1
    """Output points for each step."""


AnyRule = Tableau | Splitting | Multistep | Taylor | ScipySolver | StepFunction | AdaptiveLoop
Family = Literal["explicit", "symplectic", "multistep", "adaptive", "implicit", "scipy", "user"]


@dataclass(frozen=True, eq=False)
class Method:
    name: str
    family: Family
    order: int | None
    """What is claimed for it. None if it varies, or nothing is."""
    rule: AnyRule = field(repr=False)
    summary: str = ""
    control: Control | None = None
    """Present if the method can choose its own steps."""

    @property
    def fingerprint(self) -> str:
        return digest(self.name, self.order, self.rule, self.control)

    @property
    def portable(self) -> bool:
        """Whether it is all data, with none of a user's Python in it."""
        return self.compiled or isinstance(getattr(self.rule, "solver", None), str)

    @property
    def adaptive(self) -> bool:
        return self.control is not None

    @property
    def takes_fixed_steps(self) -> bool:
        return self.rule.takes_fixed_steps

    @property
    def compiled(self) -> bool:
        return self.rule.compiled

    @property
    def implicit(self) -> bool:
        return self.rule.implicit
