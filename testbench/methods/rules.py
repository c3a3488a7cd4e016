"""A method, and the rule by which it steps. The rules of users' own code are in `user_rules`."""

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
Times = float | Floats
"""A time or a step is an array when a step is taken from many points at once."""
RightHandSide = Callable[[Any, Floats], Floats]
"""This is f(t, y). Some take only a float for t, and others take any `Times`."""

MIN_TAYLOR_ORDER = 6
"""The Taylor method chooses no lower order, however loose the tolerance."""
MAX_TAYLOR_ORDER = 24
"""The Taylor method chooses no higher order, however tight the tolerance."""
MAX_RADAU_STAGES = 7
"""A run has space for the collocation polynomial of this many stages."""
DaeFamily = Literal["Radau IIA", "BDF"]


def padded(rows: Rows, width: int) -> Floats:
    """Return the rows as a matrix, with zeros added to the end of each short row."""
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], float).reshape(-1, width)


@dataclass(frozen=True)
class SolverRequirements:
    """What a user's solver takes for granted about a problem."""

    scalar: bool = False
    """The state is one number, or one position and its velocity."""
    autonomous: bool = False
    """The solver passes no time to f."""
    mechanical: bool = False
    """The state is all the positions, and then their velocities."""
    undamped: bool = False
    """The solver passes no velocity to the force."""


class Rule:
    """How a method steps. Each kind overrides what differs, so that callers need not test types."""

    takes_fixed_steps: ClassVar[bool] = True
    compiled: ClassVar[bool] = True
    """Whether the testbench's own compiled loop runs the method."""
    partitioned: ClassVar[bool] = False
    """Whether the method treats positions and velocities differently."""
    hides_steps: ClassVar[bool] = False
    """Whether the method covers a span in one call, so that its single steps can't be examined."""

    # These are the defaults for a built-in rule. `user_rules` describes them.
    reading: str = ""
    runner: Runner | None = None
    needs: SolverRequirements = SolverRequirements()
    timeout: float = math.inf
    recovered: "Recovered | None" = None
    tableau: "Tableau | None" = None
    obstacles: Sequence[Obstacle] = ()
    remembers: bool = False
    single_precision: bool = False
    difference_step: float = 0
    iteration_error: float = 0
    jacobian_error: float = 0

    @property
    def implicit(self) -> bool:
        return False

    @property
    def symplectic(self) -> bool:
        return False

    @property
    def coefficients(self) -> "Tableau | Splitting | Multistep | None":
        """The coefficients that theory may predict from, never recovered from a user's code."""
        return None

    @property
    def embedded_pair(self) -> "Tableau | None":
        """The tableau that holds the weights of the error estimate, if there is one."""
        return None

    @property
    def stage_order(self) -> int | None:
        """The order that remains on a stiff problem, if that can be under the classical order."""
        return None

    @property
    def dae_family(self) -> "DaeFamily | None":
        """The family whose theory for DAEs covers the method. Without one it solves none."""
        return None


@dataclass(frozen=True, eq=False)
class Tableau(Rule):
    """A Runge–Kutta method. The stages after the last weight serve only the interpolant."""

    rows: Rows
    """The rows of A, which may leave out trailing zeros."""
    weights: Sequence[float]
    times: Sequence[float] = ()
    """The stage times c. If none are given, they are the row sums of A."""
    errors: Rows = ()
    """The weights of the error estimate. A second row tempers the first, as in DOP853."""
    error_order: int = 0
    """The order of the embedded method."""
    dense: Rows = ()
    """The weights of the interpolant's terms beyond the cubic one."""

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
        """Whether b[i]·a[i, j] + b[j]·a[j, i] = b[i]·b[j] for all i and j.

        Such a method also conserves every quadratic invariant (Cooper, 1987).
        """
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
    def dae_family(self) -> DaeFamily | None:
        """Radau IIA, if the method is collocation that ends on a stage and has order 2s − 1."""
        stages = len(self.b)
        powers = np.arange(1, 2 * stages)[:, None]
        is_radau = (
            stages <= MAX_RADAU_STAGES
            and (self.stage_order or 0) >= stages
            and np.allclose(self.a[-1], self.b, rtol=0, atol=1e-12)
            and np.allclose(powers * self.c ** (powers - 1) @ self.b, 1, rtol=0, atol=1e-9)
        )
        return "Radau IIA" if is_radau else None

    @cached_property
    def fsal(self) -> bool:
        """Whether a step's last stage is the slope at its end: first same as last."""
        last = len(self.weights) - 1
        return bool(self.c[last] == 1 and np.array_equal(self.a[last], self.b))


@dataclass(frozen=True, eq=False)
class Splitting(Rule):
    """A method that alternates kicks and drifts, each for a fraction of the step.

    A kick advances the velocities with the forces, and a drift the positions with the velocities.
    """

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
    """The method y[n+1] = Σ alpha[j]·y[n−j] + h·Σ beta[j]·f[n−j] + h·gamma·f[n+1]."""

    alpha: Sequence[float]
    beta: Sequence[float]
    starter: Tableau
    """The method that takes the first steps, and any step whose size is not dt."""
    gamma: float = 0
    predictor: Sequence[float] = ()
    """The betas of an explicit formula that supplies f[n+1]. If empty, f[n+1] is solved for."""

    @property
    def coefficients(self) -> "Multistep":
        return self

    @cached_property
    def implicit(self) -> bool:
        return bool(self.gamma and not self.predictor)

    @property
    def dae_family(self) -> DaeFamily | None:
        return "BDF" if self.implicit and not any(self.beta) and self.starter.dae_family else None


@dataclass(frozen=True, eq=False)
class Taylor(Rule):
    """A method that steps with the solution's Taylor series, derived from the case's formulas."""

    order: int | None = None
    """A fixed order, or None to choose the order from the tolerance."""
    takes_fixed_steps = False

    def order_at(self, rtol: float) -> int:
        """Return the order to use at this tolerance.

        Jorba and Zou (2005) find the fewest operations at order 1 − ln(tol)/2. Four orders more
        take less time, as choosing and checking a step costs as much as several orders.
        """
        if self.order:
            return self.order
        fastest = math.ceil(5 - math.log(rtol) / 2)
        return min(max(fastest, MIN_TAYLOR_ORDER), MAX_TAYLOR_ORDER)


@dataclass(frozen=True, eq=False)
class ScipySolver(Rule):
    """A subclass of SciPy's `OdeSolver`, or the name of one in `scipy.integrate`."""

    solver: str | type
    implicit: bool = False
    """Whether the solver takes a Jacobian."""
    timeout: float = math.inf
    runner: Runner | None = None
    takes_fixed_steps = False
    compiled = False


class Recovered(Protocol):
    """The coefficients recovered from a user's solver, of any family. They claim no order."""

    @property
    def order(self) -> int: ...

    def explain(self, expected: float) -> str:
        """Say which method this is, and which coefficient is at fault if it misses the order."""

    def table(self, expected: float) -> Table:
        """Return the coefficients as a table for a report."""


@dataclass(frozen=True)
class Control:
    """How an adaptive method chooses its steps. The defaults are Hairer, Nørsett and Wanner's."""

    rtol: float = 1e-6
    atol: float = 1e-9
    min_rtol: float = 1e-15
    """The smallest rtol allowed. A smaller one would be under the method's round-off."""
    upstream_tolerances: tuple[float, float] | None = None
    """The default rtol and atol of the tool that the method is named after.

    If the user gives only one of the tolerances, the other comes from here.
    """
    matlab: bool = False
    """Whether to use ode45's error test, first step and handling of rejections."""
    safety: float = 0.9
    """The fraction of the largest step that the error estimate allows, which is tried next."""
    max_step_factor: float = 10
    """The largest ratio of a step to the one before."""
    min_step_factor: float = 0.2
    """The smallest ratio of a step to the one before."""
    stretch: float = 1
    """The factor by which a step may be lengthened to reach the end."""
    min_steps: int = 1
    """Unless the case sets `max_step`, the largest step is the span divided by this."""
    refine: int = 1
    """The number of output points for each step."""


Family = Literal["explicit", "symplectic", "multistep", "adaptive", "implicit", "scipy", "user"]


@dataclass(frozen=True, eq=False)
class Method:
    """A named rule, with the order that is claimed for it and its step control."""

    name: str
    family: Family
    order: int | None
    """The claimed order, or None if the order varies or none is claimed."""
    rule: Rule = field(repr=False)
    summary: str = ""
    control: Control | None = None
    """The step control, or None if the method can't choose its own steps."""

    @property
    def fingerprint(self) -> str:
        """A digest that identifies the method, for caching and for finding duplicates."""
        return digest(self.name, self.order, self.rule, self.control)

    @property
    def portable(self) -> bool:
        """Whether the method is all data, with none of a user's Python in it."""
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
