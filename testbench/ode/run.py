"""One run of an ODE case, as users see it."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from testbench.model.ode.case import OdeCase
from testbench.ode.path import Path
from testbench.results.exhibits import finite

if TYPE_CHECKING:
    import pandas as pd


class Event(NamedTuple):
    name: str
    t: float


class Run:
    """`t` and `y` are shaped as `solve_ivp` shapes them: `y` has a row for each state."""

    def __init__(self, case: OdeCase, method: str, path: Path) -> None:
        self._case, self._path = case, path
        self.method = method
        self.status = path.status
        self.message = path.message
        self.t = path.t
        self.y = path.y
        self.events = [Event(event.name, event.t) for event in path.events]
        self.accumulation_time = path.accumulation_time
        self.steps = path.steps
        self.rejected = path.rejected
        self.evaluations = path.evaluations
        self.jacobians = path.jacobians
        self.seconds = path.seconds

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
        from testbench.ode.reference.reference import reference_for

        if not self._path.completed:
            return None
        reference = reference_for(self._case)
        return None if reference.floor > 1 else finite(reference.error_of(self._path))

    def to_frame(self) -> "pd.DataFrame":
        """A column for t and for each state."""
        import pandas as pd

        return pd.DataFrame(np.vstack([self.t, self.y]).T, columns=["t", *self._case.states])
