"""Calling a user's solver as its own users would, with no loop of the testbench's round it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from numpy.typing import NDArray

from testbench.base.arrays import Floats

Ability = Literal[
    "fixed-steps", "step-control", "whole-loop", "own-last-step", "uneven-times", "tolerance",
    "rtol-and-atol",
]  # fmt: skip
"""A solver takes its `own-last-step` if it is given a step and an end, but no count of steps."""
Rows = tuple[Floats, Floats]
"""Times, and a row of states for each."""


@dataclass(frozen=True)
class Task:
    """One initial-value problem, and how the solver is asked to cover it."""

    f: Callable[[float, Floats], Floats]
    start: float
    end: float
    initial: NDArray[Any]
    """It is passed as it is, integers too."""
    steps: float
    """A fraction means that the step does not divide the span."""
    tolerances: tuple[float, float]
    """rtol and atol."""
    controlled: bool = False
    """The solver is to choose its own steps, and `steps` only sets its first."""
    times: Floats | None = None
    """In place of even steps."""
    unsigned_step: bool = False
    """The step is positive even if the span runs backwards."""
    size: float = 1
    """Of the solution."""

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
        """What it is given as a tolerance while its steps are fixed."""

    def solve(self, task: Task) -> list[Rows]: ...

    def interpolate(self, task: Task) -> list[Rows]:
        """Its own values between its steps; empty if it offers none."""
