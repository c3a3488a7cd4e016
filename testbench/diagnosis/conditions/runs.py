"""One run of a solver on one of the conditions' problems, and its error or its refusal."""

import io
import math
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.conditions.problems import LinearProblem, Problem
from testbench.diagnosis.probing import StopProbe
from testbench.methods.runner import MassConvention, Rows, Runner, Task
from testbench.sentences import conditions as sentences
from testbench.solvers.ode.user_code import guarding_user_code

MAX_CALLS = 100_000
"""The calls of f after which a run is stopped. These problems need a few thousand."""
MAX_CALLS_FOR_EACH_STATE = 4000
"""Further calls that are allowed, since a Jacobian by differences takes some for each state."""
UNEVEN_CYCLE = (0.8, 1.2, 1.0)
"""Uneven steps vary from one to the next by no more than a multistep method can bear."""
MAX_QUOTED_CHARACTERS = 100


@dataclass(frozen=True)
class Setup:
    """A problem and the way in which it is put to the solver, at any resolution."""

    problem: Problem
    steps: float | None = None
    """The number of steps, if that is not to be refined."""
    left_over: float = 0
    """The fraction of a step that is left over at the end of the span."""
    spacing: Literal["even", "graded", "symmetric"] = "even"
    integers: bool = False
    unsigned_step: bool = False
    scaled: Literal["atol", "both", "neither"] = "atol"
    """Which tolerances are multiplied by the problem's scale."""
    atol_factor: float = 1
    relative_to_each_row: bool = False
    """Errors are fractions of the solution at the same time, and not of its largest size."""
    mass: tuple[float, MassConvention] | None = None
    after_another_call: bool = False
    interpolated: bool = False

    def task(self, steps: int, tolerance: float, controlled: bool) -> Task:
        """Return what to ask of the solver at this resolution."""
        problem, size = self.problem, abs(self.problem.scale)
        rtol = tolerance * size if self.scaled == "both" else tolerance
        atol = tolerance if self.scaled == "neither" else tolerance * size
        task = Task(
            _CountedFunction(problem),
            int(problem.start) if self.integers else problem.start,
            problem.end,
            np.rint(problem.initial).astype(int) if self.integers else problem.initial,
            self.steps or (steps + self.left_over if self.left_over else steps),
            (rtol, atol * self.atol_factor),
            controlled,
            self._uneven_times(steps),
            self.unsigned_step,
            size,
            self.mass,
            jacobian=problem.matrix if isinstance(problem, LinearProblem) else None,
        )
        if not self.after_another_call:
            return task
        halfway = (task.start + task.end) / 2
        return replace(task, preceded_by=replace(task, end=halfway, initial=2 * task.initial))

    def _uneven_times(self, steps: int) -> Floats | None:
        """Graded steps double from the first to the last. Symmetric ones do so to the middle."""
        middles = (np.arange(steps) + 0.5) / steps
        if self.spacing == "graded":
            sizes = np.resize(UNEVEN_CYCLE, steps) * 2**middles
        elif self.spacing == "symmetric":
            sizes = 1 + np.sin(np.pi * middles)
        else:
            return None
        fractions = np.append(0, np.cumsum(sizes[:-1])) / sizes.sum()
        return np.append(self.problem.start + self.problem.duration * fractions, self.problem.end)


@dataclass(frozen=True)
class RunResult:
    """How one run went."""

    error: float = math.nan
    """The largest error in any state, as a fraction of that state's size."""
    refusal: str = ""
    """What the solver did in place of returning an answer."""
    warning: str = ""
    """What the solver warned of or printed."""
    steps_past_end: float = 0
    """How far the last row is past the end of the span. If it stops short, this is negative."""
    calls: int = 0


class _CountedFunction:
    """A problem's f, which stops a solver that goes on calling it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.calls = 0
        self.max_calls = MAX_CALLS + MAX_CALLS_FOR_EACH_STATE * len(problem.initial)

    def __call__(self, t: float, y: Floats) -> Floats:
        self.calls += 1
        if self.calls > self.max_calls:
            raise StopProbe
        return self.problem.f(t, np.asarray(y, float))


def run(runner: Runner, setup: Setup, task: Task, timeout: float) -> RunResult:
    """Run the solver. If its result can be read in several ways, the best reading counts."""
    printed = io.StringIO()
    try:
        with (
            guarding_user_code("the solver", timeout),
            redirect_stdout(printed),
            redirect_stderr(printed),
            np.errstate(all="ignore"),
            warnings.catch_warnings(record=True) as warned,
        ):
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("always", RuntimeWarning)
            readings = runner.interpolate(task) if setup.interpolated else runner.solve(task)
            if not readings:
                return RunResult(refusal=sentences.NO_INTERPOLANT)
            error, last_time = min((_largest_error(setup, rows), rows[0][-1]) for rows in readings)
    except StopProbe:
        return RunResult(refusal=sentences.NEVER_ENDS)
    except (Exception, SystemExit) as raised:
        return RunResult(refusal=sentences.raises(raised))
    said = " ".join([*(str(each.message) for each in warned), printed.getvalue()])
    assert isinstance(task.f, _CountedFunction)
    return RunResult(
        error,
        warning=" ".join(said.split())[:MAX_QUOTED_CHARACTERS],
        steps_past_end=float(last_time - task.end) / task.step,
        calls=task.f.calls,
    )


def _largest_error(setup: Setup, rows: Rows) -> float:
    times, states = rows
    exact = setup.problem.exact(times)
    sizes = np.abs(exact) if setup.relative_to_each_row else setup.problem.sizes
    errors = np.abs(states[:, : exact.shape[1]] - exact) / sizes
    return float(np.nan_to_num(errors, nan=math.inf, posinf=math.inf).max())
