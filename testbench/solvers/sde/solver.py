"""What every stochastic solver offers, whether it is built in or a user's."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

from testbench.base.arrays import Floats
from testbench.problems.sde.case import Calculus, SdeCase
from testbench.solvers.sde.paths import Paths

Limit = Literal[
    "system-size", "forcing", "multiplicative-noise", "diagonal-noise", "commuting-noise",
    "non-commuting-noise", "strong-order", "uneven-times", "extreme-values", "zero-values",
    "step-count", "many-steps", "integer-start", "stored-arrays", "noise-patterns",
]  # fmt: skip
"""A code for what a finding on a stochastic solver does not cover."""


class Solved(NamedTuple):
    """What a solver gave on a block of paths."""

    ends: Floats
    """The final states, with a column for each path."""
    first_path: Floats
    """The states on the first path, with a column for each time that the solver gave."""
    evaluations: int
    """The evaluations of the drift for each path."""
    single: bool = False
    """Whether the solver computes in single precision."""
    calls: int = 0
    """The calls that a user's solver made to the drift, the diffusion and its derivative."""


@dataclass(frozen=True, eq=False, kw_only=True)
class StochasticSolver(ABC):
    """A solver with fixed steps, which reads its equation in one calculus."""

    name: str
    calculus: Calculus
    draws_own_noise: bool = False
    takes_areas: bool = False
    """Whether the solver is given the iterated integrals of pairs of noises."""
    takes_integrals: bool = False
    """Whether the solver is given those, or the integrals of the noises over time."""
    reading: str = ""
    """How a user's solver is called, in sentences."""

    @abstractmethod
    def solve(self, case: SdeCase, paths: Paths) -> Solved:
        """Solve the case on each of the paths, with the drift of the solver's own calculus."""

    def cannot_take(self, case: SdeCase) -> Limit | None:
        """Return what the case has that the solver can't be given, if anything."""
        return None

    def paths_per_call(self, case: SdeCase) -> int | None:
        """Return how many paths the solver can take at once, or None if there is no limit."""
        return None
