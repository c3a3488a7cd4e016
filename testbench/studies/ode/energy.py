"""What a method does to each of a case's invariants."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from testbench.analysis.drift import DriftFit, judge_drift
from testbench.analysis.oscillation import OscillationError, oscillation_error, turning_points
from testbench.base.errors import InputError
from testbench.expressions.graph import Expr
from testbench.model.ode.case import OdeCase
from testbench.ode.integrate import integrate
from testbench.ode.methods.rules import Method
from testbench.ode.path import Path
from testbench.ode.reference.reference import reference_for
from testbench.ode.settings import Stepping, choose_stepping
from testbench.results.exhibits import finite
from testbench.results.records import Drift
from testbench.studies.ode.budget import Budget, energy_budget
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
    # The scale of an invariant needs no reference for all of a long run.
    runs = _Runs(asked, method, choose_stepping(asked, method, dt), min(case, asked, key=_duration))
    return [_drift(runs, name, invariant) for name, invariant in case.invariants.items()]


def _duration(case: OdeCase) -> float:
    return case.duration


class _Runs:
    """The run that was asked for, and on demand those with shorter steps or a longer span."""

    def __init__(self, case: OdeCase, method: Method, stepping: Stepping, known: OdeCase) -> None:
        self.case, self.method, self.stepping, self.known = case, method, stepping, known
        self.paths: dict[tuple[int, int], Path] = {}

    def path(self, halvings: int = 0, stretch: int = 1) -> Path:
        if (halvings, stretch) not in self.paths:
            (start, end), dt = self.case.span, self.stepping.dt
            case = self.case.ending_at(start + stretch * (end - start) if stretch > 1 else None)
            self.paths[halvings, stretch] = integrate(
                case,
                self.method,
                replace(self.stepping, dt=dt and dt / 2**halvings),
                max_rows=KEPT_VALUES // (len(case.states) + 6),
                marks=case.break_points if len(case.break_points) else None,
            )
        return self.paths[halvings, stretch]

    def judged(
        self, invariant: Expr, halvings: int = 0, stretch: int = 1
    ) -> tuple[Budget, DriftFit]:
        budget = energy_budget(self.case, invariant, self.path(halvings, stretch), self.known)
        return budget, judge_drift(budget.t, budget.deviation, budget.noise)

    @cached_property
    def few_cycles(self) -> bool:
        """Whether the run may be just one flank of a swing that would come back."""
        path = self.path()
        return max(len(turning_points(row)) for row in path.y) < 12 and path.status == "finished"

    @cached_property
    def oscillation(self) -> OscillationError | None:
        case, path = self.case, self.path()
        if len(case.states) != 2 or path.arcs[-1] or not path.completed:
            return None
        reference = reference_for(case) if case.exact or case is self.known else None
        if reference is None or reference.floor > 1e-6:
            return None
        return oscillation_error(path.t, path.y, reference.curve.at(path.t))


def _drift(runs: _Runs, name: str, invariant: Expr) -> Drift:
    path, (budget, fit) = runs.path(), runs.judged(invariant)
    verdict, exponent, notes = fit.verdict, None, []
    if path.status == "diverged":
        verdict = "decaying" if fit.drift < 0 else "growing"
        notes.append(f"It is unbounded. {path.message}")
    elif not path.completed:
        verdict = "unresolved"
        notes.append(path.message)
    elif not math.isfinite(fit.max_deviation):
        notes.append("It is not finite, or the case is too stiff to take its physical change off.")
    else:
        if verdict not in ("conserved", "bounded") and runs.few_cycles:
            longer = runs.judged(invariant, stretch=LONGER_LOOK)[1].verdict
            if runs.path(stretch=LONGER_LOOK).completed and longer != verdict:
                verdict = longer if longer == "bounded" or verdict == "unresolved" else verdict
                notes += [f"A run {LONGER_LOOK} times as long decided this."] * (verdict == longer)
        exponent = _exponent(runs, invariant) if verdict != "conserved" else None
        notes.insert(0, _summary(replace(fit, verdict=verdict), budget, exponent))
        if abs(budget.physical) > 10 * budget.noise:
            notes.append(f"A physical change of {budget.physical:+.3g} is taken off first.")
    if not budget.from_start:
        notes.append(
            f"It starts near zero, so figures are fractions of its terms, {budget.scale:.4g}."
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
        scale=finite(budget.scale),
        dt=runs.stepping.dt,
        dt_exponent=exponent,
        phase_error=swing.phase if swing else None,
        amplitude_error=swing.amplitude if swing else None,
        deviation=outline(runs.method.name, budget.t, budget.deviation),
    )


def _exponent(runs: _Runs, invariant: Expr) -> float | None:
    """The power of dt that the deviation goes as, once it is small."""
    if not runs.stepping.dt:
        return None
    coarse = runs.judged(invariant)[1]
    for halvings in range(1, 12):
        if runs.path().steps * 2**halvings > (2e6 if runs.method.compiled else 5e4):
            break
        fine = runs.judged(invariant, halvings)[1]
        if fine.verdict == "conserved" or not runs.path(halvings).completed:
            break
        if coarse.max_deviation < SMALL:
            return finite(np.log2(coarse.max_deviation / fine.max_deviation))
        coarse = fine
    return None


def _summary(fit: DriftFit, budget: Budget, exponent: float | None) -> str:
    if fit.verdict == "conserved":
        return f"Conserved but for round-off (within {fit.max_deviation:.0e})."
    if fit.verdict == "unresolved":
        return f"With {len(budget.t) - 1} steps there are too few to tell. Run for longer."
    if fit.verdict == "bounded":
        text = f"It stays between {budget.deviation.min():+.3g} and {budget.deviation.max():+.3g}"
    else:
        text = f"It {'gains' if fit.drift > 0 else 'loses'} {abs(fit.drift):.3g}"
    text += " of its starting value" * budget.from_start
    return text + ("." if exponent is None else f"; at small steps this goes as dt^{exponent:.1f}.")
