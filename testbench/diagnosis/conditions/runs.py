"""One run of a solver on a problem: its error, or its refusal."""

import io
import math
import warnings
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import Literal

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.conditions.problems import Problem
from testbench.diagnosis.probing import Enough
from testbench.methods.runner import Rows, Runner, Task
from testbench.solvers.ode.user_code import contained

MOST_CALLS = 100_000
"""Of f in one run, besides those for Jacobians. These problems need a few thousand."""
JACOBIAN_CALLS = 4000
"""For each state."""
UNEVEN_CYCLE = (0.8, 1.2, 1.0)
"""Steps vary from one to the next by no more than multistep methods can bear."""


@dataclass(frozen=True)
class Setup:
    """A problem and the way that it is put to the solver, at any resolution."""

    problem: Problem
    extra: float = 0
    """The fraction of a step that is left over at the end of the span."""
    uneven: bool = False
    integers: bool = False
    unsigned_step: bool = False
    scaled: Literal["atol", "both", "neither"] = "atol"
    """The tolerances that are multiplied by the problem's scale."""
    interpolated: bool = False

    def task(self, steps: int, tolerance: float, controlled: bool) -> Task:
        problem, size = self.problem, abs(self.problem.scale)
        rtol = tolerance * size if self.scaled == "both" else tolerance
        atol = tolerance if self.scaled == "neither" else tolerance * size
        return Task(
            _Counted(problem),
            int(problem.start) if self.integers else problem.start,
            problem.end,
            np.rint(problem.initial).astype(int) if self.integers else problem.initial,
            steps + self.extra if self.extra else steps,
            (rtol, atol),
            controlled,
            _uneven_times(problem, steps) if self.uneven else None,
            self.unsigned_step,
            size,
        )


@dataclass(frozen=True)
class Result:
    error: float = math.nan
    """The largest in any state, as a fraction of that state's size."""
    refusal: str = ""
    """What the solver did in place of returning an answer."""
    remark: str = ""
    """What it warned of or printed."""
    overshoot: float = 0
    """How far its last row is past the end, in steps. Negative if it stops short."""
    calls: int = 0


class _Counted:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.calls = problem, 0
        self.most = MOST_CALLS + JACOBIAN_CALLS * len(problem.initial)

    def __call__(self, t: float, y: Floats) -> Floats:
        self.calls += 1
        if self.calls > self.most:
            raise Enough
        return self.problem.f(t, np.asarray(y, float))


def _uneven_times(problem: Problem, steps: int) -> Floats:
    """The steps double from the first to the last, and also vary from each to the next."""
    sizes = np.resize(UNEVEN_CYCLE, steps) * 2 ** ((np.arange(steps) + 0.5) / steps)
    times = problem.start + problem.duration * np.append(0, np.cumsum(sizes)) / sizes.sum()
    return np.append(times[:-1], problem.end)


def run(runner: Runner, setup: Setup, task: Task, timeout: float) -> Result:
    """Of several readings of what the solver returns, the best counts."""
    printed = io.StringIO()
    try:
        with (
            contained("it", timeout),
            redirect_stdout(printed),
            redirect_stderr(printed),
            np.errstate(all="ignore"),
            warnings.catch_warnings(record=True) as warned,
        ):
            warnings.simplefilter("always", UserWarning)
            warnings.simplefilter("always", RuntimeWarning)
            readings = (runner.interpolate if setup.interpolated else runner.solve)(task)
            if not readings:
                return Result(refusal="it offers no interpolant")
            error, last = min((_error(setup.problem, rows), rows[0][-1]) for rows in readings)
    except Enough:
        return Result(refusal="it goes on calling f, and had to be stopped")
    except (Exception, SystemExit) as raised:
        words = " ".join(f"{type(raised).__name__}: {raised}".split()).rstrip(".: ")
        return Result(refusal=f"it raises {words:.100}")
    remark = " ".join(" ".join([*(str(x.message) for x in warned), printed.getvalue()]).split())
    calls = getattr(task.f, "calls", 0)
    return Result(error, "", remark[:100], float(last - task.end) / task.step, calls)


def _error(problem: Problem, rows: Rows) -> float:
    exact = problem.exact(rows[0])
    misses = np.abs(rows[1][:, : exact.shape[1]] - exact) / problem.sizes
    return float(np.nan_to_num(misses, nan=math.inf, posinf=math.inf).max())
