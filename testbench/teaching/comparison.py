"""A few methods compared on a lesson's case, for the terminal and the handout."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from testbench.contracts import Limit
from testbench.experiments.ode.linear import modes_of, predicted_limit
from testbench.methods.catalogue import own_method
from testbench.methods.rules import Method
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.run import Run
from testbench.solvers.ode.settings import choose_stepping
from testbench.solvers.ode.solution import Solution
from testbench.teaching.explorer import page_methods, starting_dt
from testbench.teaching.export import most_steps
from testbench.teaching.lessons import EULERS
from testbench.teaching.page import title_of

EITHER_SIDE = (0.95, 1.05)


@dataclass(frozen=True)
class Trial:
    method: Method
    dt: float
    limit: Limit | None
    solution: Solution
    error: float | None

    @property
    def stability(self) -> str:
        if self.limit is None:
            return "no limit found"
        if self.limit.verdict != "conditional":
            return f"{'stable' if self.limit.verdict == 'always' else 'unstable'} at every dt"
        side = "stable: under" if self.dt < self.limit.dt else "unstable: over"
        near = abs(self.dt / self.limit.dt - 1) < 1e-6
        return f"{'on the limit,' if near else side} {self.limit.dt:.4g}"

    @property
    def accuracy(self) -> str:
        if not self.solution.completed:
            return f"{self.solution.status} at t = {self.solution.t[-1]:.3g}"
        if self.error is None:
            return "can't tell"
        if self.error < 1e-9:
            return "under 1e-7%"
        return f"{100 * self.error:.3g}%" if self.error < 9 else f"{self.error:.3g} × the size"


@dataclass(frozen=True)
class Comparison:
    trials: list[Trial]
    columns: list[str]
    rows: list[list[str]]
    note: str


def compare_methods(case: FormulaCase) -> Comparison:
    """The Eulers, RK4 and the case's own method; the last also on either side of its limit."""
    own, trials = own_method(case).name, []
    wanted = dict.fromkeys([*EULERS, "rk4", own])
    methods = {method.name: method for method in page_methods(case)}
    for method in (methods[name] for name in wanted if name in methods):
        limit, steps = predicted_limit(case, method), [starting_dt(case)]
        if method.name == own and limit and limit.verdict == "conditional":
            longest = min(case.duration / 4, case.max_step or case.duration)
            around = [float(f"{side * limit.dt:.3g}") for side in EITHER_SIDE]
            steps += [dt for dt in around if case.duration / most_steps(case) <= dt <= longest]
        trials += [_trial(case, method, dt, limit) for dt in dict.fromkeys(steps)]

    columns = ["method", "dt", "stability", "largest error"]
    rows = [[title_of(x.method.name), f"{x.dt:g}", x.stability, x.accuracy] for x in trials]
    if "energy" in case.invariants and _energy(case, trials[0].solution)[0] > 0:
        columns.append("energy, end ÷ start")
        for row, trial in zip(rows, trials, strict=True):
            first, last = _energy(case, trial.solution)
            known = trial.solution.completed and np.isfinite(last / first)
            row.append(f"{last / first:.5g}" if known else "-")
    note = "Stable means that small disturbances do not grow. It does not mean accurate."
    if len(modes_of(case).times) > 1:
        columns[2] = "local stability"
        note += " Here it is judged with the equations frozen along the true path."
    note += " The limits are only the linear guide: `testbench stability` tries real runs."
    if breakdown := reference_for(case).breakdown:
        note += f" A high-accuracy solve does not get through either. {breakdown}"
    return Comparison(trials, columns, rows, note)


def _trial(case: FormulaCase, method: Method, dt: float, limit: Limit | None) -> Trial:
    run = partial(integrate, case, method, choose_stepping(case, method, dt), max_rows=2**15)
    solution = run()
    return Trial(method, dt, limit, solution, Run(case, method.name, solution, again=run).error)


def _energy(case: FormulaCase, solution: Solution) -> list[float]:
    ends = case.values([case.invariants["energy"]], solution.t[[0, -1]], solution.y[:, [0, -1]])
    return ends[0].tolist()
