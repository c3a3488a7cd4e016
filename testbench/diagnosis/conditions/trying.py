"""Holding a solver's runs under a condition against its own runs without it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import HIGH_ORDER, MIN_RUNS, TOO_COARSE
from testbench.contracts import Judgement, OrderClaim, Sample
from testbench.diagnosis.conditions.catalogue import NEVER_FAIL, SCALES, Trial
from testbench.diagnosis.conditions.runs import Result, Setup, run
from testbench.diagnosis.control import CUBIC, ERROR_SCATTER, SLACK
from testbench.methods.runner import Runner
from testbench.results.records import Level

STEPS = [12 * 2**halvings for halvings in range(7)]
ENOUGH_RUNS = 4
"""A ladder that passes with this many is not refined further."""
TOLERANCES = (1e-5, 1e-7)
"""The second is run only to confirm what the first suggests."""
INTERPOLANT_TOLERANCES = [10.0**-power for power in range(4, 11)]
FIRST_STEPS = 48
"""A solver that chooses its steps is offered this fraction of the span to begin with."""
ALIKE, FAR_WORSE = 10, 100
"""Ratios to the control's error. Like problems differ by less than the first."""
ROUND_OFF, ITERATION_FLOOR, SINGLE_FLOOR = 1e-13, 1e-8, 1e-4
"""Errors up to the second may be left by an iteration, or by differences of f."""
GROSS = 1e-3
"""An absolute tolerance inside a solver costs it some digits at an extreme scale, and that is
common in sound code. It fails only if fewer than three are left."""


@dataclass(frozen=True)
class Outcome:
    """How a solver fared on one trial."""

    kind: Literal["sound", "limited", "wrong"]
    words: str = ""
    """What it did, as in "it raises ValueError"."""


SOUND = Outcome("sound")


@dataclass(frozen=True)
class Examiner:
    """Runs the trials of one solver, either with fixed steps or with its own step control."""

    runner: Runner
    controlled: bool
    order: float | None
    """That of its step."""
    remembers: bool
    single_precision: bool
    differences: bool
    """It takes its Jacobian by differences."""
    timeout: float
    _results: dict[tuple[Setup, float], Result] = field(default_factory=dict, init=False)

    def accepts(self, setup: Setup) -> bool:
        return not self._at(setup, TOLERANCES[0] if self.controlled else STEPS[1]).refusal

    def converges_on(self, setup: Setup) -> bool:
        if self.controlled:
            return self._at(setup, TOLERANCES[0]).error <= FAR_WORSE**2 * TOLERANCES[0]
        return self._refined(setup, self._claim)[0].passed

    def examine(self, trial: Trial) -> Outcome:
        """The best of the outcomes on its alternative setups."""
        outcomes = []
        for setup in trial.setups:
            outcomes.append(self._on(trial, setup))
            if outcomes[-1] == SOUND:
                return SOUND
        wrong = all(outcome.kind == "wrong" for outcome in outcomes)
        kind: Literal["wrong", "limited"] = "limited"
        if wrong and trial.condition not in NEVER_FAIL:
            kind = "wrong"
        return Outcome(kind, min(outcomes, key=lambda each: each.kind == "wrong").words)

    def _on(self, trial: Trial, setup: Setup) -> Outcome:
        if trial.test == "interpolation":
            return self._interpolation(setup, trial.controls[0])
        if trial.test == "exactness":
            return self._exactness(setup, trial.controls[0])
        if self.controlled:
            return self._with_tolerances(setup, trial.controls)
        return self._with_fixed_steps(trial, setup, trial.controls[0])

    def _at(self, setup: Setup, resolution: float) -> Result:
        """`resolution` is a tolerance, or with fixed steps their number."""
        if (setup, resolution) not in self._results:
            if self.controlled:
                task = setup.task(FIRST_STEPS, resolution, controlled=True)
            else:
                task = setup.task(int(resolution), self.runner.fixed_step_tolerance, False)
            self._results[setup, resolution] = run(self.runner, setup, task, self.timeout)
        return self._results[setup, resolution]

    @property
    def _claim(self) -> OrderClaim:
        """A higher order would reach round-off too soon to show on every problem."""
        return OrderClaim(min(self.order or 1, HIGH_ORDER))

    def _floor(self, setup: Setup) -> float:
        """Errors up to this say nothing. Far from t = 0, the time itself has fewer digits."""
        lateness = max(1, abs(setup.problem.start) / 100)
        return lateness * (SINGLE_FLOOR if self.single_precision else ITERATION_FLOOR)

    def _refined(self, setup: Setup, claim: OrderClaim) -> tuple[Judgement, int]:
        """The judgement on a ladder that goes on until it passes, and its last number of steps."""
        samples, refusals = [], 0
        for steps in STEPS:
            result = self._at(setup, steps)
            refusals += bool(result.refusal)  # the coarsest may be too short for a starter
            level = Level(1 / steps, result.error if math.isfinite(result.error) else None)
            samples.append(Sample(level, ROUND_OFF, possible_floor=self._floor(setup)))
            seen = decide(samples, claim)
            enough = len(samples) >= (MIN_RUNS if seen.settled else ENOUGH_RUNS)
            if refusals > 1 or (enough and (seen.passed or result.error <= self._floor(setup))):
                break
        return seen, steps

    def _with_fixed_steps(self, trial: Trial, setup: Setup, control: Setup) -> Outcome:
        seen, steps = self._refined(setup, self._claim)
        result, usual = self._at(setup, steps), self._at(control, steps)
        if result.refusal:
            return Outcome("limited", result.refusal)
        ratio = result.error / max(usual.error, ROUND_OFF)
        harmless = seen.passed or result.error <= self._floor(setup) or not ratio > ALIKE
        if harmless or (
            seen.outcome != "fail" and ratio <= FAR_WORSE and result.error < TOO_COARSE
        ):
            return _ending(result, usual, self.controlled)

        words = f"{_its_error(result, usual)} after {steps} steps"
        if seen.verdict == "lower" and seen.order:
            words += f", and its order is {seen.order:.1f}"
        if trial.condition == "uneven-times" and self.remembers:
            # A formula for even steps still converges on uneven ones, and is meant for neither.
            tolerable = bool(seen.rates) and seen.rates[-1] > SLACK
            tolerable |= "whole-loop" not in self.runner.abilities
        else:
            # Differences of f with a fixed increment are noisy there, but shrink with the step.
            gross = result.error > GROSS if self.differences else self._is_gross(setup, control)
            tolerable = trial.condition in SCALES and not gross
        return _reported(result, usual, words, tolerable)

    def _is_gross(self, setup: Setup, control: Setup) -> bool:
        """In any of the runs that have been made."""
        return any(
            self._at(setup, steps).error > max(GROSS, ALIKE * self._at(control, steps).error)
            for steps in STEPS
            if (setup, steps) in self._results
        )

    def _with_tolerances(self, setup: Setup, controls: Sequence[Setup]) -> Outcome:
        for tolerance in TOLERANCES:
            result = self._at(setup, tolerance)
            accepted = [x for each in controls if not (x := self._at(each, tolerance)).refusal]
            if not accepted:
                return SOUND
            if result.refusal:
                return Outcome("limited", result.refusal)
            usual = min(accepted, key=lambda each: each.error)
            margin = FAR_WORSE if tolerance == TOLERANCES[-1] else ALIKE
            if result.error <= max(margin * max(usual.error, tolerance), self._floor(setup)):
                return _ending(result, usual, self.controlled)
        return _reported(
            result, usual, f"{_its_error(result, usual)} at a tolerance of {tolerance:g}"
        )

    def _exactness(self, setup: Setup, control: Setup) -> Outcome:
        """The trial counts only for a solver that is exact on the control."""
        for resolution in (1e-3, TOLERANCES[0]) if self.controlled else STEPS[1:3]:
            usual = self._at(control, resolution)
            if not usual.error <= ROUND_OFF * (1 + 1e7 * self.single_precision):
                return SOUND
            result = self._at(setup, resolution)
            if result.refusal or result.error <= self._floor(setup):
                return SOUND
        words = f"its error is {result.error:.2g} in a state that it otherwise follows exactly"
        return _reported(result, usual, words)

    def _interpolation(self, setup: Setup, control: Setup) -> Outcome:
        """An interpolant must be cubic, or at most one order below the step but not below 2."""
        if not self.accepts(setup):
            return SOUND
        order = self.order or 2
        wanted = max(min(CUBIC, order - 1), min(order, 2))
        if self.controlled:
            seen, finest = self._interpolation_with_tolerances(setup, control, wanted)
        else:
            seen, finest = self._refined(setup, OrderClaim(wanted))
        result, usual = self._at(setup, finest), self._at(control, finest)
        near = not result.error > max(ALIKE * usual.error, self._floor(setup))
        if near or (seen.outcome != "fail" and result.error < GROSS):
            return SOUND
        words = f"its interpolant has an error of {result.error:.2g}, against {usual.error:.2g} at "
        words += "the steps"
        if seen.verdict == "lower" and seen.order:
            words += f", and order {seen.order:.1f} where it needs {wanted:g}"
        return Outcome("wrong", words)

    def _interpolation_with_tolerances(
        self, setup: Setup, control: Setup, wanted: float
    ) -> tuple[Judgement, float]:
        """The calls of f stand for the number of steps, which not every solver shows."""
        samples: dict[int, Sample] = {}
        for tolerance in INTERPOLANT_TOLERANCES:
            result, usual = self._at(setup, tolerance), self._at(control, tolerance)
            if result.refusal or usual.refusal:
                break
            level = Level(1 / max(1, usual.calls), result.error)
            samples[usual.calls] = Sample(level, self._floor(setup) / 1e3, stderr=ERROR_SCATTER)
            if usual.calls > 2000:
                break
        return decide([*samples.values()], OrderClaim(wanted - SLACK / 2)), tolerance


def _its_error(result: Result, usual: Result) -> str:
    if not math.isfinite(result.error):
        return "its result is not finite"
    return f"its error is {result.error:.2g}, in place of {usual.error:.2g},"


def _reported(result: Result, usual: Result, words: str, tolerable: bool = False) -> Outcome:
    """A wrong answer that comes with a warning is not a silent one."""
    if result.remark and not usual.remark:
        return Outcome("limited", f'{words}, and it says "{result.remark}"')
    return Outcome("limited" if tolerable else "wrong", words)


def _ending(result: Result, usual: Result, controlled: bool) -> Outcome:
    """Rows may be right at their own times, and still not end where they were asked to."""
    if controlled:
        short = result.overshoot < min(0, usual.overshoot) - 1e-6
        return Outcome("limited", "it stops before the end") if short else SOUND
    shift = result.overshoot - usual.overshoot
    if abs(shift) < 1e-3 or abs(result.overshoot) < 1e-3:
        return SOUND
    words = f"its last row is {abs(result.overshoot):.2g} of a step "
    words += "past the end" if result.overshoot > 0 else "before the end"
    if shift < -2:
        return _reported(result, usual, f"it stops {-result.overshoot:.0f} steps before the end")
    return Outcome("limited", words)
