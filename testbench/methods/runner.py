"""Calling a user's solver as its own users would, with no loop of the testbench's round it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from testbench.base.arrays import Floats

Ability = Literal[
    "fixed-steps", "step-control", "whole-loop", "own-last-step", "uneven-times", "tolerance",
    "rtol-and-atol", "mass",
]  # fmt: skip
"""A solver takes its `own-last-step` if it is given a step and an end, but no count of steps."""
MassConvention = Literal["force", "momentum", "acceleration"]
"""What a solver that takes a mass is given: a force and a velocity, a force and a momentum, or an
acceleration and a velocity."""
Rows = tuple[Floats, Floats]
"""Times, and a row of states for each."""


@dataclass(frozen=True)
class Task:
    """One initial-value problem, and how the solver is asked to cover it."""

    f: Callable[[float, Floats], Floats]
    start: float
    end: float
    initial: NDArray[Any]
    """The initial state, which is passed as it is, even if it holds integers."""
    steps: float
    """The number of steps. A fraction means that the step does not divide the span."""
    tolerances: tuple[float, float]
    """The rtol and the atol."""
    controlled: bool = False
    """The solver is to choose its own steps, and `steps` only sets its first."""
    times: Floats | None = None
    """The times to step to, in place of even steps."""
    unsigned_step: bool = False
    """The step is positive even if the span runs backwards."""
    size: float = 1
    """The size of the solution."""
    mass: tuple[float, MassConvention] | None = None
    """A mass other than 1. The problem's f still gives the acceleration."""
    preceded_by: "Task | None" = None
    """A task to do first, with nothing of the solver's put back in between."""
    jacobian: Floats | None = None
    """∂f/∂y, if that is constant. It spares the differences for a solver that takes one."""

    @property
    def step(self) -> float:
        return (self.end - self.start) / self.steps


class Runner(Protocol):
    """Each method returns every way in which the solver's result could fairly be read.

    Whatever the solver raises is passed on.
    """

    @property
    def abilities(self) -> frozenset[Ability]: ...

    @property
    def fixed_step_tolerance(self) -> float:
        """The tolerance that the solver is given while its steps are fixed."""

    def solve(self, task: Task) -> list[Rows]: ...

    def interpolate(self, task: Task) -> list[Rows]:
        """Return the solver's own values between its steps, or nothing if it offers none."""
