"""A few methods compared on a lesson's case, for the terminal and the handout."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from testbench.contracts import Limit
from testbench.experiments.ode.linear import modes_of, predicted_limit
from testbench.methods.catalogue import default_method
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.run import Run
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.solution import Solution
from testbench.teaching.explorer import page_methods, starting_dt
from testbench.teaching.page import handout_method_names, method_title
from testbench.teaching.page_data import max_slider_steps

LIMIT_FACTORS = (0.95, 1.05)
"""The case's own method is also run at these multiples of its stability limit."""
ROUGH_LIMIT_FACTORS = (0.85, 1.15)
"""These take their place for a rough limit, so that each step is surely on its side."""
LOCAL_LIMIT_DIGITS = 2
"""A local limit moves a little with the points of the path at which it is found."""
ROUGH_LIMIT_UNCERTAINTY = 0.1
"""Where an oscillation grows along the path, it may move by this fraction, as on the pages."""
ON_LIMIT_TOLERANCE = 1e-6
"""A step within this fraction of the limit is said to be on the limit."""


@dataclass(frozen=True)
class ComparedRun:
    """One method at one step, which is one row of the table."""

    method: Method
    dt: float
    limit: Limit | None
    """The stability limit that linear theory predicts."""
    solution: Solution
    error: float | None
    """The largest error, as a fraction of the solution's size."""

    def describe_stability(self, is_local: bool, is_rough: bool) -> str:
        """Return the row's entry on where dt lies against the limit."""
        if self.limit is None:
            return "no limit found"
        if self.limit.verdict == "always":
            return "stable at every dt"
        if self.limit.verdict != "conditional":
            return "unstable at every dt"
        side = "stable: under" if self.dt < self.limit.dt else "unstable: over"
        if is_rough:
            if abs(self.dt / self.limit.dt - 1) < ROUGH_LIMIT_UNCERTAINTY:
                side = "near the limit,"
            return f"{side} {self.limit.dt:.{LOCAL_LIMIT_DIGITS}g} ± {ROUGH_LIMIT_UNCERTAINTY:.0%}"
        if abs(self.dt / self.limit.dt - 1) < ON_LIMIT_TOLERANCE:
            return f"on the limit, {self.limit.dt:.4g}"
        digits = LOCAL_LIMIT_DIGITS if is_local else 4
        while f"{self.limit.dt:.{digits}g}" == f"{self.dt:.{digits}g}":
            digits += 1
        limit = f"{self.limit.dt:.{digits}g}"
        if is_local:
            limit = f"about {limit}"
        return f"{side} {limit}"

    def describe_error(self) -> str:
        """Return the row's entry on the error or, if the run broke down, on when it did."""
        if not self.solution.completed:
            return f"{self.solution.status} at t = {self.solution.t[-1]:.3g}"
        if self.error is None:
            return "can't tell"
        if self.error < 1e-9:
            return "under 1e-7%"
        return f"{100 * self.error:.3g}%" if self.error < 9 else f"{self.error:.3g} × the size"


@dataclass(frozen=True)
class MethodComparison:
    """The runs, a table with a row for each, and a note to go under the table."""

    runs: list[ComparedRun]
    columns: list[str]
    rows: list[list[str]]
    note: str


def compare_methods(case: FormulaCase) -> MethodComparison:
    """Run the Euler methods, RK4 and the case's own method, the last also near its limit."""
    own_name = default_method(case).name
    available = {method.name: method for method in page_methods(case)}
    modes = modes_of(case)
    is_local, is_rough = len(modes.times) > 1, modes.has_growing_swing
    runs = []
    for name in handout_method_names(case):
        if name not in available:
            continue
        method = available[name]
        limit = predicted_limit(case, method)
        steps = [starting_dt(case)]
        if name == own_name and limit and limit.verdict == "conditional":
            steps += _steps_around(case, limit.dt, is_rough)
        runs += [_run_method(case, method, dt, limit) for dt in dict.fromkeys(steps)]

    columns = ["method", "dt", "local stability" if is_local else "stability", "largest error"]
    rows = [
        [
            method_title(run.method.name),
            f"{run.dt:g}",
            run.describe_stability(is_local, is_rough),
            run.describe_error(),
        ]
        for run in runs
    ]
    if "energy" in case.invariants and _first_and_last_energy(case, runs[0].solution)[0] > 0:
        columns.append("energy, end ÷ start")
        for row, run in zip(rows, runs, strict=True):
            first, last = _first_and_last_energy(case, run.solution)
            is_known = run.solution.completed and np.isfinite(last / first)
            row.append(f"{last / first:.5g}" if is_known else "-")
    return MethodComparison(runs, columns, rows, _table_note(case, is_local))


def _steps_around(case: FormulaCase, limit: float, is_rough: bool) -> list[float]:
    """Return a step on each side of the limit, except one that gives too many or too few steps."""
    shortest = case.duration / max_slider_steps(case)
    longest = min(case.duration / 4, case.max_step or case.duration)
    factors = ROUGH_LIMIT_FACTORS if is_rough else LIMIT_FACTORS
    steps = [float(f"{factor * limit:.3g}") for factor in factors]
    return [dt for dt in steps if shortest <= dt <= longest]


def _run_method(case: FormulaCase, method: Method, dt: float, limit: Limit | None) -> ComparedRun:
    solve = partial(integrate, case, method, choose_stepping(case, method, dt), max_rows=2**15)
    solution = solve()
    error = Run(case, method.name, solution, again=solve).error
    return ComparedRun(method, dt, limit, solution, error)


def _first_and_last_energy(case: FormulaCase, solution: Solution) -> list[float]:
    values = case.values([case.invariants["energy"]], solution.t[[0, -1]], solution.y[:, [0, -1]])
    return values[0].tolist()


def _table_note(case: FormulaCase, is_local: bool) -> str:
    note = "Stable means that small disturbances do not grow; a stable run need not be accurate."
    if is_local:
        note += " Here stability is judged with the Jacobian frozen at points of the true solution."
    note += " The limits come from linear theory alone: “testbench stability” tries real runs."
    if breakdown := reference_for(case).breakdown:
        note += f" A high-accuracy solve does not reach the end of the span either. {breakdown}"
    return note
