"""Holding a solver's runs under a condition against its own runs without that condition."""

import math
from dataclasses import dataclass, field
from typing import Literal

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import (
    HIGH_ORDER,
    MAX_USABLE_ERROR,
    MIN_RUNS,
    ORDER_GAP,
    ORDER_TOLERANCE,
)
from testbench.contracts import Judgement, OrderClaim, Sample
from testbench.diagnosis.conditions.catalogue import ONLY_LIMITS, Challenge
from testbench.diagnosis.conditions.problems import AbruptEnd, SquareWave
from testbench.diagnosis.conditions.runs import RunResult, Setup, run
from testbench.methods.runner import Runner
from testbench.results.records import Level
from testbench.sentences import conditions as sentences

STEP_COUNTS = [12 * 2**halvings for halvings in range(7)]
ENOUGH_RUNS = 4
"""A ladder that passes with this many runs is not refined further."""
TOLERANCES = (1e-5, 1e-7)
"""The second tolerance is run only to confirm what the first suggests."""
LOOSE_TOLERANCE = 1e-3
INTERPOLANT_TOLERANCES = [10.0**-power for power in range(4, 11)]
MAX_INTERPOLANT_CALLS = 2000
"""After a run with this many calls of f, no tighter tolerance is tried on an interpolant."""
FIRST_STEP_COUNT = 48
"""A solver that chooses its steps is offered the span divided by this, to begin with."""
SIMILAR_ERROR_RATIO = 10
"""A sound solver's errors on two like problems differ by less than this factor."""
FAULTY_ERROR_RATIO = 100
"""An error that is this many times the control's is a fault, whatever its slopes."""
ROUND_OFF_FLOOR = 1e-13
ITERATION_FLOOR = 1e-8
"""An iteration, or differences of f, may leave errors up to this."""
SINGLE_PRECISION_FLOOR = 1e-4
MAX_ERROR_FROM_SCALING = 1e-3
"""An absolute tolerance inside a solver costs it some digits on a very small or large solution.
That is common in sound code, so the solver fails only if fewer than three digits are left."""
MAX_INTERPOLATION_ERROR = 0.03
"""Even straight lines between the longest steps on these problems have a smaller error."""
CUBIC_INTERPOLANT_ORDER = 4


@dataclass(frozen=True)
class Grade:
    """How a solver fared on one challenge."""

    kind: Literal["sound", "limited", "wrong"]
    behaviour: str = ""
    """What the solver did, in words."""


SOUND = Grade("sound")


@dataclass(frozen=True)
class Examiner:
    """Puts challenges to one solver, either with fixed steps or under its own step control."""

    runner: Runner
    controlled: bool
    order: float | None
    """The order of the solver's step, if that is known."""
    remembers: bool
    single_precision: bool
    differences_jacobian: bool
    iteration_error: float
    """What a tight tolerance in the solver's own iteration may leave in each step."""
    estimate_sees_end: bool
    """Whether the error estimate is known to feel a change of f at the very end of a step."""
    timeout: float
    _results: dict[tuple[Setup, float], RunResult] = field(default_factory=dict, init=False)

    def accepts(self, setup: Setup) -> bool:
        return not self._run(setup, TOLERANCES[0] if self.controlled else STEP_COUNTS[1]).refusal

    def converges_on(self, setup: Setup) -> bool:
        if self.controlled:
            return self._run(setup, TOLERANCES[0]).error <= FAULTY_ERROR_RATIO**2 * TOLERANCES[0]
        return self._refine(setup, self._claim)[0].passed

    def grade(self, challenge: Challenge) -> Grade:
        """Return the best grade that the solver gets on any of the challenge's setups."""
        tests = {
            "accuracy": self._at_tolerances if self.controlled else self._with_fixed_steps,
            "exactness": self._exactness,
            "interpolation": self._interpolation,
            "boundedness": self._boundedness,
        }
        grades = []
        for setup in challenge.setups:
            grades.append(tests[challenge.test](challenge, setup))
            if grades[-1] == SOUND:
                return SOUND
        best = next((grade for grade in grades if grade.kind == "limited"), grades[0])
        return Grade("limited", best.behaviour) if challenge.condition in ONLY_LIMITS else best

    def _run(self, setup: Setup, resolution: float) -> RunResult:
        """Run once at a `resolution`, which is a tolerance, or with fixed steps their number."""
        if (setup, resolution) not in self._results:
            if self.controlled:
                task = setup.task(FIRST_STEP_COUNT, resolution, controlled=True)
            else:
                task = setup.task(int(resolution), self.runner.fixed_step_tolerance, False)
            self._results[setup, resolution] = run(self.runner, setup, task, self.timeout)
        return self._results[setup, resolution]

    @property
    def _claim(self) -> OrderClaim:
        """The order to hold runs to. A higher one would reach round-off too soon to show."""
        return OrderClaim(min(self.order or 1, HIGH_ORDER))

    def _floor(self, setup: Setup) -> float:
        """Return the error that says nothing. Far from t = 0, the time has fewer digits."""
        lateness = max(1, abs(setup.problem.start / setup.problem.duration) / 100)
        floor = SINGLE_PRECISION_FLOOR if self.single_precision else ITERATION_FLOOR
        return max(lateness * floor, STEP_COUNTS[ENOUGH_RUNS] * self.iteration_error)

    def _refine(
        self, setup: Setup, claim: OrderClaim, max_runs: int = len(STEP_COUNTS)
    ) -> tuple[Judgement, int]:
        """Halve the step until the errors pass. Return their judgement and the last step count."""
        samples, refusals, floor = [], 0, self._floor(setup)
        for steps in STEP_COUNTS[:max_runs]:
            result = self._run(setup, steps)
            if result.refusal:  # the coarsest run may just be too short for a starter
                refusals += 1
            level = Level(1 / steps, result.error if math.isfinite(result.error) else None)
            samples.append(Sample(level, ROUND_OFF_FLOOR, possible_floor=floor))
            judgement = decide(samples, claim)
            enough = len(samples) >= (MIN_RUNS if judgement.settled else ENOUGH_RUNS)
            if refusals > 1 or (enough and (judgement.passed or result.error <= floor)):
                break
        return judgement, steps

    def _with_fixed_steps(self, challenge: Challenge, setup: Setup) -> Grade:
        # Large systems are costly, and a fault that depends on the size is never a subtle one.
        is_screened = challenge.condition in ("system-size", *ONLY_LIMITS)
        if is_screened and self._falls_like(setup, challenge.controls[0]):
            pair = (self._run(each, STEP_COUNTS[1]) for each in (setup, challenge.controls[0]))
            return self._grade_of_ending(*pair)
        max_runs = ENOUGH_RUNS if challenge.condition in ONLY_LIMITS else len(STEP_COUNTS)
        judgement, steps = self._refine(setup, self._claim, max_runs)
        result, usual = self._run(setup, steps), self._run(challenge.controls[0], steps)
        if result.refusal:
            return Grade("limited", result.refusal)
        ratio = result.error / max(usual.error, ROUND_OFF_FLOOR)
        is_small = result.error <= self._floor(setup) or not ratio > SIMILAR_ERROR_RATIO
        is_proven = (
            judgement.outcome == "fail"
            or ratio > FAULTY_ERROR_RATIO
            or result.error > MAX_USABLE_ERROR
        )
        if judgement.passed or is_small or not is_proven:
            return self._grade_of_ending(result, usual)

        order = judgement.order if judgement.verdict == "lower" else None
        behaviour = sentences.inaccurate_with_steps(result.error, usual.error, steps, order)
        if self._is_tolerable(challenge, setup, judgement, result):
            return Grade("limited", behaviour)
        return _wrong_unless_warned(result, usual, behaviour)

    def _falls_like(self, setup: Setup, control: Setup) -> bool:
        """Whether the errors of the two coarsest runs are like the control's, and fall as fast."""
        coarse, fine = (
            self._run(setup, steps).error / max(self._run(control, steps).error, ROUND_OFF_FLOOR)
            for steps in STEP_COUNTS[:2]
        )
        return fine <= min(SIMILAR_ERROR_RATIO, 2**ORDER_TOLERANCE * coarse)

    def _is_tolerable(
        self, challenge: Challenge, setup: Setup, judgement: Judgement, finest: RunResult
    ) -> bool:
        """Whether a loss of accuracy is of a kind that sound code has."""
        if challenge.condition == "uneven-times" and self.remembers:
            # A multistep formula for even steps has a lower order on uneven ones.
            converges = bool(judgement.rates) and judgement.rates[-1] > ORDER_GAP
            return converges or "whole-loop" not in self.runner.abilities
        if challenge.condition not in ("small-scale", "large-scale"):
            return False
        if finest.error <= STEP_COUNTS[-1] * self.iteration_error / setup.problem.scale:
            return True  # an absolute tolerance that is tight at the usual sizes explains it
        if self.differences_jacobian:  # a fixed increment is noisy, but matters less as h shrinks
            return finest.error <= MAX_ERROR_FROM_SCALING
        made = [steps for steps in STEP_COUNTS if (setup, steps) in self._results]
        pairs = ((self._run(setup, n), self._run(challenge.controls[0], n)) for n in made)
        return not any(
            result.error > max(MAX_ERROR_FROM_SCALING, SIMILAR_ERROR_RATIO * usual.error)
            for result, usual in pairs
        )

    def _at_tolerances(self, challenge: Challenge, setup: Setup) -> Grade:
        margins = SIMILAR_ERROR_RATIO, FAULTY_ERROR_RATIO
        for tolerance, margin in zip(TOLERANCES, margins, strict=True):
            controls = [self._run(control, tolerance) for control in challenge.controls]
            accepted = [control for control in controls if not control.refusal]
            if not accepted:
                return SOUND
            result, usual = self._run(setup, tolerance), min(accepted, key=lambda each: each.error)
            if result.refusal:
                return Grade("limited", result.refusal)
            if result.error <= max(margin * max(usual.error, tolerance), self._floor(setup)):
                return self._grade_of_ending(result, usual)
        behaviour = sentences.inaccurate_at_tolerance(result.error, usual.error, tolerance)
        return _wrong_unless_warned(result, usual, behaviour)

    def _exactness(self, challenge: Challenge, setup: Setup) -> Grade:
        """A solver that is exact on the control must be exact under the condition too."""
        exact = SINGLE_PRECISION_FLOOR / 100 if self.single_precision else ROUND_OFF_FLOOR
        resolutions = (LOOSE_TOLERANCE, TOLERANCES[0]) if self.controlled else STEP_COUNTS[1:3]
        for resolution in resolutions:
            usual = self._run(challenge.controls[0], resolution)
            if not usual.error <= exact:
                return SOUND
            result = self._run(setup, resolution)
            if result.refusal or result.error <= self._floor(setup):
                return SOUND
        return _wrong_unless_warned(result, usual, sentences.inexact(result.error))

    def _boundedness(self, challenge: Challenge, setup: Setup) -> Grade:
        """A solver may step over an abrupt feature, but not accept a step that has met it."""
        assert isinstance(setup.problem, AbruptEnd | SquareWave)
        for tolerance in reversed(TOLERANCES):
            result, usual = self._run(setup, tolerance), self._run(challenge.controls[0], tolerance)
            if not result.error > max(setup.problem.MAX_ERROR, FAULTY_ERROR_RATIO * usual.error):
                return SOUND
        behaviour = sentences.unchecked(result.error)
        if not self.estimate_sees_end:  # several published pairs, such as Fehlberg's 7(8), do not
            return Grade("limited", behaviour)
        return _wrong_unless_warned(result, usual, behaviour)

    def _interpolation(self, challenge: Challenge, setup: Setup) -> Grade:
        """An interpolant must be cubic, or at most one order below the step but not below 2."""
        if not self.accepts(setup):
            return SOUND
        control, step_order = challenge.controls[0], self.order or 2
        needed = max(min(CUBIC_INTERPOLANT_ORDER, step_order - 1), min(step_order, 2))
        # With long steps, several output times fall in each.
        coarsest = INTERPOLANT_TOLERANCES[0] if self.controlled else STEP_COUNTS[0]
        error, at_steps = self._run(setup, coarsest).error, self._run(control, coarsest).error
        if error > max(MAX_INTERPOLATION_ERROR, FAULTY_ERROR_RATIO * at_steps):
            return Grade("wrong", sentences.poor_interpolant(error, at_steps, None, needed))
        finest: float
        if self.controlled:
            order, finest = self._order_against_calls(setup, control)
            is_low = order is not None and order < needed - 1.5 * ORDER_GAP
        else:
            judgement, finest = self._refine(setup, OrderClaim(needed))
            order, is_low = judgement.order, judgement.outcome == "fail"
        error, at_steps = self._run(setup, finest).error, self._run(control, finest).error
        if not error > max(SIMILAR_ERROR_RATIO * at_steps, self._floor(setup)):
            return SOUND
        if not is_low and error < MAX_ERROR_FROM_SCALING:
            return SOUND
        order = max(order, 0) if is_low and order is not None else None
        return Grade("wrong", sentences.poor_interpolant(error, at_steps, order, needed))

    def _order_against_calls(self, setup: Setup, control: Setup) -> tuple[float | None, float]:
        """Return the order of an adaptive solver's interpolant, and the last tolerance tried.

        The calls of f stand for the number of steps, which not every solver shows.
        """
        points, finest = [], INTERPOLANT_TOLERANCES[0]
        for tolerance in INTERPOLANT_TOLERANCES:
            result, usual = self._run(setup, tolerance), self._run(control, tolerance)
            if not (0 < result.error < math.inf and usual.calls):
                break
            points.append((usual.calls, result.error))
            finest = tolerance
            if usual.calls > MAX_INTERPOLANT_CALLS:
                break
        # The loosest runs have so few steps that their start counts for too much.
        points = points[-ENOUGH_RUNS:]
        if len(points) < MIN_RUNS or points[-1][0] < 1.5 * points[0][0]:
            return None, finest
        (few, large), (many, small) = points[0], points[-1]
        return math.log(large / small) / math.log(many / few), finest

    def _grade_of_ending(self, result: RunResult, usual: RunResult) -> Grade:
        """Rows may be right at their own times, and still not end where they were asked to."""
        if self.controlled:
            stops_short = result.steps_past_end < min(0, usual.steps_past_end) - 1e-6
            return Grade("limited", sentences.STOPS_EARLY) if stops_short else SOUND
        shift = result.steps_past_end - usual.steps_past_end
        if min(abs(shift), abs(result.steps_past_end)) < 1e-3:
            return SOUND
        behaviour = sentences.ends_off(result.steps_past_end)
        if shift < -2:
            return _wrong_unless_warned(result, usual, behaviour)
        return Grade("limited", behaviour)


def _wrong_unless_warned(result: RunResult, usual: RunResult, behaviour: str) -> Grade:
    """A wrong answer that comes with a warning is not a silent one, so it is only a limit."""
    if result.warning and not usual.warning:
        return Grade("limited", sentences.with_warning(behaviour, result.warning))
    return Grade("wrong", behaviour)
