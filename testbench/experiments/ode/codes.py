"""A user's own code on an ODE case, as a program or as a Python function, that gives one table."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from testbench.base.errors import InputError, prefix_errors
from testbench.problems.ode.case import OdeCase
from testbench.readers.in_memory import read_returned_run
from testbench.readers.tables.reader import parse_table
from testbench.readers.trajectory import SPAN_MARGIN, Trajectory, trajectories
from testbench.sentences import runs as run_sentences
from testbench.sentences import tables as table_sentences
from testbench.usercode.program import STEP_PLACEHOLDERS, Program
from testbench.usercode.run_function import RunFunction

_COUNT_LINE = re.compile(
    rb"^#\s*(evaluations|steps|rejected|jacobians)\s*[:=]\s*(\d+)", re.I | re.M
)
"""A comment in which a program reports its work, such as `# steps: 120`."""
_COUNT_NAMES = {"rejected": "rejected steps", "jacobians": "Jacobians"}
"""The gate's names for those counts, where they differ."""

RunValues = Mapping[str, float]
"""The values for one run, by placeholder: `until`, and the step or the tolerance in each form."""


class UnreadableOutput(Exception):
    """A run's output is no table of the case. That may be only because its step was too large."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.refusal = InputError(f"{message} {details}".rstrip())
        """The error to raise if finer runs are no better."""


class OdeCode(ABC):
    """What an experiment needs of a user's code, whichever way it is called."""

    solver: Program | RunFunction
    routine_steps: ClassVar[int]
    """The steps of a run that count as one unit of work."""
    max_steps: ClassVar[float]
    """No run is longer than this, even if its table would be small enough."""
    step_count_advice: ClassVar[str]
    """How to let the steps of an adaptive solver be counted."""

    @abstractmethod
    def run(self, case: OdeCase, values: RunValues) -> Trajectory:
        """Return the table of one run, or raise `ProgramFailed` or `UnreadableOutput`."""

    @abstractmethod
    def describe_short_run(self, source: str, clause: str) -> str:
        """Return the message on a table that ends early, given the clause that says where."""

    @abstractmethod
    def describe_other_tolerance(self, message: str, other: str) -> str:
        """Add to the message on a stalled error that the tolerance `other` is not refined."""

    def nearest_step(self, dt: float, duration: float) -> float:
        """Return the least step from `dt` up that can be given, as `steps` must be an integer."""
        if self.solver.takes("steps"):
            return duration / max(1, int(duration / dt + 1e-6))
        return dt


@dataclass(frozen=True)
class ProgramCode(OdeCode):
    """A program, which prints its table."""

    solver: Program

    routine_steps = 80_000
    max_steps = np.inf
    step_count_advice = table_sentences.print_every_step()

    def run(self, case: OdeCase, values: RunValues) -> Trajectory:
        program = self.solver
        if "dt" in values:
            label = f"dt = {abs(values['dt']):g}"
        else:
            label = f"a tolerance of {values['tol']:g}"
        output = program.run({**values, "until": repr(values["until"]).removesuffix(".0")})
        try:
            table = parse_table(output, f"the table from {program.name} with {label}")
            run, *others = trajectories(table, case)
            if others:
                raise InputError(f"{others[0].source}: the time starts again. Print one run only.")
        except InputError as error:
            quoted = f"The output's last lines:\n{program.quote_output(output)}"
            raise UnreadableOutput(str(error), quoted) from None
        counts = {name.decode().lower(): int(count) for name, count in _COUNT_LINE.findall(output)}
        return replace(run, counts={_COUNT_NAMES.get(key, key): counts[key] for key in counts})

    def describe_short_run(self, source: str, clause: str) -> str:
        return table_sentences.stops_short(source, clause, from_program=True)

    def describe_other_tolerance(self, message: str, other: str) -> str:
        return table_sentences.other_tolerance(message, other)


@dataclass(frozen=True)
class FunctionCode(OdeCode):
    """A Python function, which returns its table.

    A step in Python takes some tens of microseconds, so its ladders are as long as a stepper's.
    """

    solver: RunFunction

    routine_steps = 5_000
    max_steps = 100_000
    step_count_advice = run_sentences.return_every_step()

    def run(self, case: OdeCase, values: RunValues) -> Trajectory:
        function = self.solver
        call = function.describe_call(values)
        result = function.run(values)
        step_times = None
        if function.takes(*STEP_PLACEHOLDERS):
            step_times = case.span[0] + values["dt"] * np.arange(values["steps"] + 1)
        try:
            with prefix_errors(f"the result of {call}"):
                run = read_returned_run(result, case, step_times)
                self._require_known_step(run, case, values)
        except InputError as error:
            raise UnreadableOutput(str(error)) from None
        return replace(run, source=f"the result of {call}")

    def _require_known_step(self, run: Trajectory, case: OdeCase, values: RunValues) -> None:
        """Refuse a run that spread its number of steps over more than the case's span."""
        if not self.solver.takes("steps") or self.solver.takes("dt"):
            return
        overshoot = abs(run.t[-1] - case.span[0]) - case.duration
        if overshoot > max(1.5 * abs(values["dt"]), SPAN_MARGIN * case.duration):
            raise InputError(
                f"its times go on to {run.t[-1]:g}, and the case ends at {case.span[1]:g}, so its "
                f"step is not the one meant. Let {self.solver.name} take `until` and end there, or "
                f"end the case at {run.t[-1]:g}."
            )

    def describe_short_run(self, source: str, clause: str) -> str:
        return run_sentences.function_stops_short(source, clause)

    def describe_other_tolerance(self, message: str, other: str) -> str:
        return run_sentences.other_tolerance(message, self.solver.name, other)


def ode_code(solver: Program | RunFunction) -> OdeCode:
    """Return a user's program or function in the form that an experiment calls."""
    return ProgramCode(solver) if isinstance(solver, Program) else FunctionCode(solver)
