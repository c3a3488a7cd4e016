"""Runs at ever smaller steps or tolerances, until they have told all that they can.

A ladder goes down to the floor where it can afford to, and does not stop at the first good slope:
a slightly wrong method looks right until its small error of low order comes out from under the
rest. Budgets count work, not time, so a verdict is the same on every machine.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from testbench.analysis.order import MIN_POINTS, OrderFit, Sample
from testbench.expressions.graph import nodes
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import finite
from testbench.results.records import PASSING_ORDER, Level
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import Reference
from testbench.solvers.ode.settings import Stepping
from testbench.solvers.ode.solution import Solution

ROUTINE_WORK = 1e7
"""Refining goes on to runs of this much work, about a nanosecond a unit, in any event."""
MOST_WORK = 6e8
"""It goes on to this much while the verdict is unsettled."""
PYTHON_ALLOWANCE = 10
"""A method in Python may take this many times as long over the routine runs."""
FEWEST_STEPS = 5
TOLERANCES = [10.0**-power for power in range(3, 14)]
KEPT_ROWS = 2048


class Ladder:
    def __init__(self, case: OdeCase, method: Method, reference: Reference) -> None:
        self.case, self.method, self.reference = case, method, reference
        self.self_convergent = reference.floor > 1e-2
        self.marks = reference.nodes(KEPT_ROWS // 2)[0]
        self.solutions: dict[float, Solution] = {}
        self.measured: dict[float, Sample] = {}
        n, equations = len(case.states), case.equations
        evaluation = 12 + 4 * n + len(nodes(equations.derivatives)) / 2
        jacobian = n * evaluation + n**3 / 2
        if not method.compiled:
            evaluation = (evaluation + 5000) / PYTHON_ALLOWANCE
        elif method.implicit:
            evaluation += 30 + n * n
        self.prices = np.array([evaluation, 150 * len(equations.events), jacobian])

    def work(self, solution: Solution) -> float:
        return float(self.prices @ [solution.evaluations, solution.steps, solution.jacobians])

    def at_step(self, dt: float) -> Stepping:
        return Stepping(dt, max_steps=2 * math.ceil(self.case.duration / dt) + 100_000)

    def at_tolerance(self, rtol: float) -> Stepping:
        file = self.case.file
        smallest = float(self.reference.solved.early.min())
        ratio = min(smallest, file.atol / file.rtol) if file.atol and file.rtol else smallest
        return Stepping(None, rtol, rtol * ratio, int(MOST_WORK / (8 * self.prices[0])))

    def tolerances(self, given: Sequence[float] = ()) -> list[Sample]:
        samples: list[Sample] = []
        for rtol in given or TOLERANCES:
            solution = self._run(self.at_tolerance(rtol))
            samples.append(self._sample(rtol, solution))
            costly = len(samples) >= 6 and self.work(solution) > ROUTINE_WORK
            if not given and (solution.hit_limit or costly or _bottomed_out(samples)):
                break
        usable = [s.level.h for s in samples if s.finite and not s.at_floor]
        if not given and len(usable) <= MIN_POINTS + 1 and samples[-1].at_floor:
            between = [math.sqrt(10) * rtol for rtol in TOLERANCES[: len(usable) + 1]]
            samples += [self._sample(rtol, self._run(self.at_tolerance(rtol))) for rtol in between]
        return samples

    def steps(
        self, judge: Callable[[list[Sample]], OrderFit], given: Sequence[float] = ()
    ) -> list[Sample]:
        """Halve the step, then fill in between if the usable range is too short for that."""
        duration = self.case.duration
        for dt in given:
            self._climb(dt)
        if given:
            return self._samples()

        most = MOST_WORK if self.method.compiled else MOST_WORK / PYTHON_ALLOWANCE
        count = max(FEWEST_STEPS, math.ceil(duration / (self.case.max_step or math.inf)))
        while True:
            solution = self._climb(duration / count)
            samples = self._samples()
            if _bottomed_out(samples):
                if not all(sample.at_floor for sample in samples) or count % 2:
                    break
                # Errors can vanish on one family of grids by symmetry, so try an unrelated one.
                count = 24 * count + 37
                continue
            work = self.work(solution)
            if (
                not solution.completed
            ):  # what the whole run would have cost, without its last struggle
                work = max(
                    work,
                    count * self.prices[0] * min(solution.evaluations / (solution.steps + 1), 8),
                )
            enough = (
                len(samples) > MIN_POINTS + 1
                and 2 * work > ROUTINE_WORK
                and _settled(judge(samples))
            )
            stuck = len(samples) > 12 and _is_stuck(samples[-6:])
            if enough or stuck or (2 * work > most and len(samples) > MIN_POINTS):
                break
            count *= 2

        for _ in range(2):
            samples = self._samples()
            if _is_sharp(judge(samples)) or not samples[-1].at_floor:
                break
            above = [s.level.h for s in samples if not s.at_floor][-3:]
            below = [s.level.h for s in samples if above and s.level.h < above[-1]][:1]
            for coarse, fine in pairwise(above + below if not self.self_convergent else []):
                self._climb(duration / round(duration / math.sqrt(coarse * fine)))
        return self._samples()

    def _climb(self, dt: float) -> Solution:
        if dt not in self.solutions:
            self.solutions[dt] = self._run(self.at_step(dt))
            self.measured[dt] = self._sample(dt, self.solutions[dt])
        return self.solutions[dt]

    def _run(self, stepping: Stepping) -> Solution:
        marks = None if self.self_convergent else self.marks
        return integrate(self.case, self.method, stepping, max_rows=KEPT_ROWS, marks=marks)

    def _samples(self) -> list[Sample]:
        steps = sorted(self.solutions, reverse=True)
        if not self.self_convergent:
            return [self.measured[dt] for dt in steps]
        return [
            self._against(coarse, self.solutions[fine]) for coarse, fine in pairwise(steps)
        ] or [self.measured[steps[0]]]

    def _sample(self, h: float, solution: Solution) -> Sample:
        reference = self.reference
        level = Level(
            h,
            None,
            steps=solution.steps,
            evaluations=solution.evaluations,
            seconds=solution.seconds,
        )
        if not solution.completed:
            cause = "ran out of budget" if solution.hit_limit else solution.status
            return Sample(level, unusable=f"the run {cause}: {solution.message}")
        rounding = reference.round_off(solution.steps)
        if self.self_convergent:
            return Sample(level, rounding, unusable="there is no reference")
        level = replace(
            level, error=finite(reference.error_of(solution)), **_event_errors(solution, reference)
        )
        if reference.exact or rounding >= reference.floor:
            return Sample(level, max(rounding, reference.floor))
        return Sample(level, reference.floor, "beyond the reference")

    def _against(self, dt: float, finer: Solution) -> Sample:
        """A run's distance from the next finer one, at the times that they share."""
        sample, solution = self.measured[dt], self.solutions[dt]
        if not solution.completed:
            return sample
        if not finer.completed:
            return replace(sample, unusable=f"the next finer run {finer.status}: {finer.message}")
        grids = [np.round((run.t - run.t[0]) / dt, 6) + 1j * run.arcs for run in (solution, finer)]
        _, mine, theirs = np.intersect1d(*grids, return_indices=True)
        with np.errstate(all="ignore"):
            size = np.abs(finer.y).max(axis=1)
            gaps = np.abs(solution.y[:, mine] - finer.y[:, theirs]).max(axis=1)
            error = (gaps / np.where(size > 0, size, 1)).max()
        unusable = "" if 2 * len(mine) >= min(len(solution.t), 100) else "too few times are shared"
        return Sample(replace(sample.level, error=finite(error)), sample.floor, unusable=unusable)


def _is_sharp(fit: OrderFit) -> bool:
    """Whether it passes with an order close to a whole number. More rungs would only add noise."""
    order = fit.order or 0
    return fit.verdict in PASSING_ORDER and abs(order - round(order)) <= 0.03 * max(1, order)


def _settled(fit: OrderFit) -> bool:
    """Whether more runs would add little: the slope is at a whole number, and not leaving it."""
    used = [(level.h, level.error or 0) for level in fit.levels if level.used]
    if fit.order is None or not used:
        return fit.verdict == "exact"
    x, y = np.log(used[-3:]).T
    before, last = np.abs(np.diff(y) / np.diff(x) - round(fit.order))
    steady = last <= 0.03 * max(1, fit.order / 2) and last <= max(before, 0.002)
    return bool(steady and (fit.verdict in PASSING_ORDER or last < 0.01))


def _is_stuck(samples: list[Sample]) -> bool:
    """An error that is the same to three digits over a 32-fold refinement is not going to fall.

    An error of 1 is different: that is a solution damped away, which a finer step will bring back.
    """
    errors = [sample.level.error or math.nan for sample in samples]
    return bool(np.ptp(errors) < 1e-3 * errors[-1] and abs(errors[-1] - 1) > 0.01)


def _bottomed_out(samples: list[Sample]) -> bool:
    return len(samples) > MIN_POINTS and all(sample.at_floor for sample in samples[-2:])


def _event_errors(solution: Solution, reference: Reference) -> dict[str, Any]:
    if not reference.case.equations.events:
        return {}
    gaps = [0.0]
    for event in reference.case.equations.events:
        found, true = (
            [e.t for e in each if e.name == event.name]
            for each in (solution.events, reference.events)
        )
        gaps += [abs(a - b) for a, b in zip(found, true, strict=False)]
    return {"events": len(solution.events), "event_error": max(gaps)}
