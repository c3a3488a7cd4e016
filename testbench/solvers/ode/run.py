"""One run of an ODE case, as users see it."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import finite
from testbench.solvers.ode.solution import Solution

if TYPE_CHECKING:
    import pandas as pd


class Event(NamedTuple):
    name: str
    t: float


class Run:
    """`t` and `y` are shaped as `solve_ivp` shapes them: `y` has a row for each state."""

    def __init__(self, case: OdeCase, method: str, solution: Solution) -> None:
        self._case, self._solution = case, solution
        self.method = method
        self.status = solution.status
        self.message = solution.message
        self.t = solution.t
        self.y = solution.y
        self.events = [Event(event.name, event.t) for event in solution.events]
        self.accumulation_time = solution.accumulation_time
        self.steps = solution.steps
        self.rejected = solution.rejected
        self.evaluations = solution.evaluations
        self.jacobians = solution.jacobians
        self.seconds = solution.seconds

    def __repr__(self) -> str:
        return f"<Run of {self._case.name} with {self.method}: {self.message}>"

    @property
    def final(self) -> dict[str, float]:
        return dict(zip(self._case.states, self.y[:, -1].tolist(), strict=True))

    @cached_property
    def error(self) -> float | None:
        """The largest error of any state over the path, as a fraction of that state's size.

        The reference is computed when this is first read. None if the run did not complete, or
        there is no reference good enough to tell.
        """
        from testbench.solvers.ode.reference.reference import reference_for

        if not self._solution.completed:
            return None
        reference = reference_for(self._case)
        return None if reference.floor > 1 else finite(reference.error_of(self._solution))

    def to_frame(self) -> "pd.DataFrame":
        """A column for t and for each state."""
        import pandas as pd

        return pd.DataFrame(np.vstack([self.t, self.y]).T, columns=["t", *self._case.states])
