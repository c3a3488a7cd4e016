"""What a method does to each of a case's invariants."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from testbench.analysis.drift import DriftFit, judge_drift
from testbench.analysis.oscillation import OscillationError, oscillation_error, turning_points
from testbench.base.errors import InputError
from testbench.methods.rules import Method
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import finite
from testbench.results.records import Drift, DriftVerdict
from testbench.solvers.ode.integrate import integrate
from testbench.solvers.ode.reference.reference import reference_for
from testbench.solvers.ode.settings import Stepping, choose_stepping
from testbench.solvers.ode.solution import Solution
from testbench.studies.ode.budget import Budget, Invariant
from testbench.studies.outline import outline

KEPT_VALUES = 2**18
LONGER_LOOK = 10
SMALL = 0.05
"""A deviation below this is near enough to its limit to show how it scales with dt."""


def energy(
    case: OdeCase, method: Method, dt: float | None = None, until: float | None = None
) -> list[Drift]:
    if not case.invariants:
        raise InputError(
            f'{case.name}: invariants: is missing. Add [invariants], as in energy = "v^2/2 + g*y".'
        )
    asked = case.ending_at(until)
    stepping = choose_stepping(asked, method, dt)
    if method.control:  # interpolated points would hide the drift under their own error
        method = replace(method, control=replace(method.control, refine=1))
    # A long run needs no reference of its own just to find an invariant's scale.
    known = min(case, asked, key=lambda each: each.duration)
    runs = _Runs(asked, method, stepping, known)
    return [_drift(runs, name, Invariant(known, each)) for name, each in case.invariants.items()]


class _Runs:
    """The run that was asked for, and on demand those with shorter steps or a longer span."""

    def __init__(self, case: OdeCase, method: Method, stepping: Stepping, known: OdeCase) -> None:
        self.case, self.method, self.stepping, self.known = case, method, stepping, known
        self.solutions: dict[tuple[int, int], Solution] = {}

    def stretched(self, stretch: int) -> OdeCase:
        start, end = self.case.span
        return self.case.ending_at(start + stretch * (end - start) if stretch > 1 else None)

    def solution(self, halvings: int = 0, stretch: int = 1) -> Solution:
        if (halvings, stretch) not in self.solutions:
            stepping = replace(
                self.stepping, dt=self.stepping.dt and self.stepping.dt / 2**halvings
            )
            rows = KEPT_VALUES // (len(self.case.states) + 6)
            solution = integrate(self.stretched(stretch), self.method, stepping, max_rows=rows)
            self.solutions[halvings, stretch] = solution
        return self.solutions[halvings, stretch]

    def judged(
        self, invariant: Invariant, halvings: int = 0, stretch: int = 1
    ) -> tuple[Budget, DriftFit]:
        budget = invariant.budget(self.stretched(stretch), self.solution(halvings, stretch))
        return budget, judge_drift(budget.t, budget.deviation, budget.noise)

    def affords(self, times_the_steps: int) -> bool:
        work = self.solution().evaluations * times_the_steps * len(self.case.states)
        return work <= (1e7 if self.method.compiled else 2e5)

    @cached_property
    def few_cycles(self) -> bool:
        """Whether the run is too short to tell a drift from one flank of a swing."""
        solution = self.solution()
        return (
            max(len(turning_points(row)) for row in solution.y) < 24
            and solution.status == "finished"
        )

    @cached_property
    def oscillation(self) -> OscillationError | None:
        case, solution = self.case, self.solution()
        if len(case.states) != 2 or solution.arcs[-1] or not solution.completed:
            return None
        # Over a long run the phase error may wrap, and the first stretch tells the rate as well.
        reference = reference_for(self.known)
        early = np.abs(solution.t - solution.t[0]) <= self.known.duration
        if reference.floor > 1e-6:
            return None
        return oscillation_error(
            solution.t[early], solution.y[:, early], reference.curve.at(solution.t[early])
        )


def _drift(runs: _Runs, name: str, invariant: Invariant) -> Drift:
    solution, (budget, fit) = runs.solution(), runs.judged(invariant)
    verdict, exponent = fit.verdict, None
    if solution.status == "diverged":
        verdict = "decaying" if fit.drift < 0 else "growing"
        notes = [f"It is unbounded. {solution.message}"]
    elif not solution.completed:
        verdict, notes = "unresolved", [solution.message]
    elif not math.isfinite(fit.max_deviation):
        notes = [
            "Its physical change can't be taken off: the case is chaotic, or has no reference."
        ]
    else:
        verdict = _second_look(runs, invariant, fit)
        exponent = _exponent(runs, invariant) if verdict != "conserved" else None
        notes = [_summary(replace(fit, verdict=verdict), budget, invariant, exponent)]
        if verdict != fit.verdict:
            notes.append(f"A run {LONGER_LOOK} times as long shows that it is {verdict}.")
        if abs(budget.physical) > 10 * budget.noise:
            notes.append(f"A physical change of {budget.physical:+.3g} is taken off first.")
    if not invariant.from_start:
        notes.append(
            f"It starts near zero, so the scale is that of its terms, {invariant.scale:.4g}."
        )

    elapsed, swing = abs(budget.t[-1] - budget.t[0]), runs.oscillation
    return Drift(
        runs.case.name,
        runs.method.name,
        name,
        verdict,
        finite(fit.max_deviation),
        finite(fit.drift),
        " ".join(notes),
        rate=finite(fit.drift / float(elapsed)) if elapsed else None,
        scale=finite(invariant.scale),
        dt=runs.stepping.dt,
        dt_exponent=exponent,
        phase_error=swing.phase if swing else None,
        amplitude_error=swing.amplitude if swing else None,
        deviation=outline(runs.method.name, budget.t, budget.deviation),
    )


def _second_look(runs: _Runs, invariant: Invariant, fit: DriftFit) -> DriftVerdict:
    """Whether it comes back is decided on a longer run, if this one has few cycles."""
    if fit.verdict == "conserved" or not (runs.few_cycles and runs.affords(LONGER_LOOK)):
        return fit.verdict
    longer = runs.judged(invariant, stretch=LONGER_LOOK)[1].verdict
    if not runs.solution(stretch=LONGER_LOOK).completed or longer in ("unresolved", "conserved"):
        return fit.verdict
    drifts = ("growing", "decaying")
    return fit.verdict if fit.verdict in drifts and longer in drifts else longer


def _exponent(runs: _Runs, invariant: Invariant) -> float | None:
    """The power of dt that the deviation goes as, once it is small."""
    coarse = runs.judged(invariant)[1]
    for halvings in range(1, 12 if runs.stepping.dt else 0):
        if not runs.affords(2**halvings):
            break
        fine = runs.judged(invariant, halvings)[1]
        if fine.verdict == "conserved" or not runs.solution(halvings).completed:
            break
        if 1.4 * fine.max_deviation < coarse.max_deviation < SMALL:
            return math.log2(coarse.max_deviation / fine.max_deviation)
        coarse = fine
    return None


def _summary(fit: DriftFit, budget: Budget, invariant: Invariant, exponent: float | None) -> str:
    if fit.verdict == "conserved":
        return f"Conserved but for round-off (within {max(fit.max_deviation, 1e-16):.0e})."
    if fit.verdict == "unresolved":
        return f"With {len(budget.t) - 1} steps there are too few to tell. Run for longer."
    if fit.verdict == "bounded":
        text = f"It stays between {budget.deviation.min():+.3g} and {budget.deviation.max():+.3g}"
    else:
        text = f"It {'gains' if fit.drift > 0 else 'loses'} {abs(fit.drift):.3g}"
    text += " of its starting value" * invariant.from_start
    return text + (
        "."
        if exponent is None
        else f"; at small steps this goes as dt to the power {exponent:.1f}."
    )
