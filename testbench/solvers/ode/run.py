"""One run of an ODE case, as users see it."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.complex_states import from_real_parts
from testbench.results.exhibits import finite
from testbench.results.records import Status
from testbench.solvers.ode.reference.curve import curve_from_interpolants
from testbench.solvers.ode.solution import Occurrence, Solution

if TYPE_CHECKING:
    import pandas as pd


class Event(NamedTuple):
    name: str
    t: float


class Run:
    """A solution together with its case. `api.runs.Run` documents the fields for users."""

    def __init__(
        self,
        case: OdeCase,
        method: str,
        solution: Solution,
        rtol: float = 0,
        changes: Mapping[str, float] | None = None,
        again: Callable[..., Solution] | None = None,
    ) -> None:
        """`changes` are parameter values that the run was made with, and that `case` lacks.

        `again(watch=…)` repeats the run, for the error of steps that a thinned path has lost.
        """
        self._again = again
        self._curve, self._rtol = None, rtol
        if len(solution.dense):
            self._curve = curve_from_interpolants(solution, np.sign(case.span[1] - case.span[0]))
        if self._curve and case.t_eval is not None:
            t = case.t_eval[(case.t_eval - solution.t[-1]) * self._curve.direction <= 0]
            t = t if len(t) else solution.t[-1:]
            solution = replace(
                solution, t=t, y=self._curve.at(t), segments=np.zeros(len(t), np.int64)
            )
        self._base, self._changes = case, changes
        self._reached = solution
        """The solution with at least one row: the last state, if no time of `t_eval` came."""
        if case.t_eval is not None and solution.t[-1] not in case.t_eval:
            solution = replace(
                solution, t=solution.t[:0], y=solution.y[:, :0], segments=solution.segments[:0]
            )
        self._solution = solution
        self.method = method
        self.t = solution.t
        self.y = self._with_complex_states(solution.y)
        self._fingerprint = None if case.portable else self._last_derivatives()
        self.accumulation_time = solution.accumulation_time
        self.steps = solution.steps
        self.rejected = solution.rejected
        self.evaluations = solution.evaluations
        self.jacobians = solution.jacobians
        self.seconds = solution.seconds

    def __repr__(self) -> str:
        return f"<Run of {self._case.name} with {self.method}: {self.message}>"

    @cached_property
    def _case(self) -> OdeCase:
        return self._base.with_parameters(self._changes or {})

    @cached_property
    def events(self) -> list[Event]:
        return [Event(event.name, event.t) for event in self._solution.events]

    @property
    def status(self) -> Status:
        return "failed" if self._overrun else self._solution.status

    @property
    def message(self) -> str:
        stride = self._solution.stride
        message = self._overrun or self._solution.message
        return f"{message} The stored path has one step in {stride:,}." if stride > 1 else message

    @cached_property
    def _overrun(self) -> str:
        """Say whether the run passed a singularity. This is lazy, as it may take another solve."""
        from testbench.solvers.ode.reference.overrun import describe_suspected_overrun

        return (
            ""
            if self._model_has_changed()
            else describe_suspected_overrun(self._case, self._reached, self._rtol)
        )

    def _model_has_changed(self) -> bool:
        return bool(self._fingerprint) and self._fingerprint != self._last_derivatives()

    def _with_complex_states(self, states: Floats) -> Any:
        return from_real_parts(states) if self._base.complex_states else states

    def _last_derivatives(self) -> bytes:
        return self._case.rhs(float(self._reached.t[-1]), self._reached.y[:, -1]).tobytes()

    @property
    def t_events(self) -> list[Floats]:
        """For each event, the times at which it happened."""
        return [np.array([x.t for x in found]) for found in self._by_event()]

    @property
    def y_events(self) -> list[Floats]:
        """For each event, a row of states for each of those times."""
        return [
            np.array([self._with_complex_states(x.y) for x in found]) for found in self._by_event()
        ]

    def _by_event(self) -> list[list[Occurrence]]:
        found = self._solution.events
        return [[x for x in found if x.name == each.name] for each in self._case.equations.events]

    def sol(self, t: ArrayLike) -> Floats:
        """Return the states at any times. The case must ask for `dense_output`."""
        if not self._curve:
            raise InputError("sol: the run kept no interpolants. Give the case dense_output=True.")
        states = self._with_complex_states(self._curve.at(np.array(t, float, ndmin=1)))
        return states if np.ndim(t) else states[:, 0]

    @property
    def index(self) -> int:
        """The differentiation index of the case, which is 0 for an ODE."""
        return self._case.index

    @property
    def final(self) -> dict[str, float]:
        return dict(zip(self._case.states, self._reached.y[:, -1].tolist(), strict=True))

    @cached_property
    def error(self) -> float | None:
        """The largest error of any state at any step, as a fraction of that state's size.

        The reference is computed when this is first read, and a run whose path was thinned is made
        again. None if the run did not complete or has no rows, or no reference is good enough.
        """
        from testbench.solvers.ode.reference.reference import reference_for

        if not (self._solution.completed and len(self.t)):
            return None
        if self._model_has_changed():
            raise InputError(
                f"{self._case.name}: its function or data have changed since this run, so the "
                "run's error can't be measured. Solve the case again."
            )
        reference = reference_for(self._case)
        if reference.floor > 1:
            return None
        again = self._again if self._solution.stride > 1 else None
        path = again(watch=reference.errors_along) if again else self._solution
        return finite(reference.error_of(path))

    def to_frame(self) -> "pd.DataFrame":
        """Return the solution as a table, with a column for t and for each state."""
        import pandas as pd

        return pd.DataFrame(
            np.vstack([self.t, self._solution.y]).T, columns=["t", *self._case.states]
        )
