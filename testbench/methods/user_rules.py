"""The rules of solvers that users wrote in Python, with what calling them has shown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from testbench.base.arrays import Floats
from testbench.contracts import Obstacle
from testbench.methods.rules import (
    Recovered,
    RightHandSide,
    Rule,
    SolverRequirements,
    Splitting,
    Tableau,
)
from testbench.methods.runner import Runner


class Loop(Protocol):
    """A user's function that covers a span in one call, in a standard form."""

    def __call__(
        self, f: Any, t: float, y: Floats, h: float, n: int, tolerances: tuple[float, float] = ...
    ) -> tuple[Floats, Floats]:
        """Return the times, and a row of states for each, from n steps of size h.

        A loop that chooses its own steps covers the same span, with `tolerances` as rtol and atol.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class UserCode(Rule):
    """A solver that a user wrote in Python."""

    needs: SolverRequirements = Rule.needs
    reading: str = ""
    """Sentences that say how the solver's arguments and its result were understood."""
    timeout: float = math.inf
    """The seconds that each run may take."""
    runner: Runner | None = None
    recovered: Recovered | None = None
    pair: Tableau | None = None
    """The solver's embedded pair, with the weights of the estimate if those could be found."""
    obstacles: Sequence[Obstacle] = ()
    """Any reasons why no finding on the solver can be trusted."""
    compiled = False

    @property
    def embedded_pair(self) -> Tableau | None:
        return self.pair


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveLoop(UserCode):
    """A Python function that covers a span in one call, with steps of its own choosing."""

    loop: Loop
    returns_every_step: bool
    """Whether the loop returns a row for each step, so that its steps can be counted."""
    takes_fixed_steps = False
    hides_steps = True


@dataclass(frozen=True, eq=False)
class StepFunction(UserCode):
    """A Python solver with fixed steps, in the form `step(f, t, y, h)` that returns the new y."""

    step: Callable[..., Any]
    reset: Callable[[], None]
    """A function that makes the solver forget every step that it has taken."""
    loop: Loop | None = None
    """The solver's loop, if it was written as one. Runs then use the loop and not `step`."""
    tableau: Tableau | None = None
    """The recovered coefficients of an explicit Runge–Kutta method. They claim no order."""
    intended_method: Tableau | Splitting | None = None
    """The coefficients of the known method that the solver is evidently meant to be."""
    remembers: bool = False
    """Whether a step depends on the steps before it."""
    overwrites_y: Callable[..., bool] = lambda *step: False
    """A function that tries whether a step overwrites its argument y, which `step` hides."""
    single_precision: bool = False
    difference_step: float = 0
    """The rough increment of the solver's differences of f, or 0 if none affect its result."""
    takes_jacobian: bool = False
    parts: tuple[str, ...] = ()
    """The names of the two functions that a split solver takes in place of f."""
    parts_with_jacobian: tuple[str, ...] = ()
    iteration_tolerance: float | None = None
    """About the residual at which the solver's own iteration stops, if it has one."""
    iteration_error: float = 0
    """That residual if it is small enough to be no fault, so that each step may be off by it."""
    tolerance_parameters: tuple[str, ...] = ()
    """The parameters with which a user can tighten that residual, if it is not so small."""
    jacobian_error: float = 0
    """The relative error of the Jacobian that the solver is given, if it takes one."""

    @property
    def coefficients(self) -> Tableau | Splitting | None:
        return self.intended_method

    def independent_step(self, *arguments: Any) -> Any:
        """Take one step and then reset the solver, so that each call is like the start of a run."""
        try:
            return self.step(*arguments)
        finally:
            self.reset()

    def march(
        self, f: RightHandSide, t: float, y: Floats, h: float, n: int
    ) -> tuple[Floats, Floats]:
        """Take n steps, and return the times and the states as a `Loop` does."""
        if self.loop:
            return self.loop(f, t, y, h, n)
        states = [y]
        try:
            for i in range(n):
                states.append(self.step(f, t + i * h, states[-1], h))
        finally:
            self.reset()
        return t + h * np.arange(n + 1), np.array(states)
