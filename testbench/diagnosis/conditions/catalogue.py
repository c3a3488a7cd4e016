"""The conditions of real use, and the trials that put a solver under each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from testbench.diagnosis.conditions import problems
from testbench.diagnosis.conditions.problems import LinearProblem, RejectionProblem
from testbench.diagnosis.conditions.runs import Setup
from testbench.methods.rules import Needs
from testbench.methods.runner import Ability
from testbench.results.records import Condition

SIZES = (*range(1, 10), 67)
"""The last is a prime past any usual block or vector length."""
STARTS = (0.0, -0.75, -8.0, 10_000.0)
SCALES: dict[Condition, float] = {"small-scale": 1e-8, "large-scale": 1e8}
LEFT_OVER = (0.3, 0.7)
"""Fractions of a step, one on either side of the half at which a count is rounded up."""
COMPONENTS, MANY_COMPONENTS = 5, 19
NEVER_FAIL: tuple[Condition, ...] = ("backwards", "integer-start")
"""Few solvers are meant for these, so what goes wrong under them is only a limit."""


@dataclass(frozen=True)
class Trial:
    """A solver must do as well on one of the `setups` as on the best of the `controls`."""

    condition: Condition
    words: str
    """They begin a sentence about the result, as "with 3 states" does."""
    setups: tuple[Setup, ...]
    """Alternatives, where a solver may follow either of two conventions."""
    controls: tuple[Setup, ...]
    """Like problems without the condition."""
    test: Literal["accuracy", "exactness", "interpolation"] = "accuracy"


@dataclass(frozen=True)
class Solver:
    """What the trials must know of the solver."""

    needs: Needs
    abilities: frozenset[Ability]
    remembers: bool
    may_interleave: bool
    """It takes positions and velocities in one array, whose layout is its own affair."""

    def scalings(self, problem: LinearProblem) -> tuple[Setup, ...]:
        """A lone tolerance may be relative or absolute. The looser reading is the quicker."""
        if "rtol-and-atol" in self.abilities or "tolerance" not in self.abilities:
            return (Setup(problem),)
        either = Setup(problem, scaled="neither"), Setup(problem, scaled="both")
        return either if problem.scale < 1 else either[::-1]


def general_trials(solver: Solver, plain: Setup) -> Iterator[Trial]:
    """For any solver. `plain` is a problem that it accepts, under no special condition."""
    problem, needs = plain.problem, solver.needs
    assert isinstance(problem, LinearProblem)

    def trial(condition: Condition, words: str, *setups: Setup) -> Trial:
        return Trial(condition, words, setups, (plain,))

    for size in () if needs.scalar else SIZES:
        system = problems.coupled(size, needs)
        layouts = [system, system.interleaved()] if solver.may_interleave else [system]
        unit = ("position" if needs.mechanical else "state") + "s" * (size > 1)
        yield trial("system-size", f"with {size} {unit}", *map(Setup, layouts))
    for start in STARTS:
        yield trial("start-time", f"from t = {start:g}", Setup(replace(problem, start=start)))
    for words, signed in _signed(problem):
        yield trial("negative-values", words, Setup(signed))
    for condition, scale in SCALES.items():
        words = f"on a solution of size {scale:g}"
        yield trial(condition, words, *solver.scalings(replace(problem, scale=scale)))
    yield from _trials_of_steps(solver, plain)

    backwards = Setup(replace(problem, start=problem.end, duration=-problem.duration / 2))
    unsigned = replace(backwards, unsigned_step=True)
    yield trial("backwards", "on a span that runs backwards", backwards, unsigned)
    whole = Setup(replace(problem, start=0).from_whole_numbers(), integers=True)
    yield trial("integer-start", "from initial values that are integers", whole)
    between = (replace(plain, interpolated=True),)
    yield Trial("interpolant", "between its steps", between, (plain,), "interpolation")


def _signed(problem: LinearProblem) -> Iterator[tuple[str, LinearProblem]]:
    yield "on negative values", replace(problem, scale=-1)
    crossing = replace(problem, level=-problem.transient / 2)
    yield "on values that change sign", crossing
    at_rest = replace(problem, transient=-problem.level - np.real(problem.wave))
    yield "from initial values of zero", at_rest


def _trials_of_steps(solver: Solver, plain: Setup) -> Iterator[Trial]:
    """A method of order 1 hides a mistimed step in its own error, but not on the clock problem."""
    clock, ways = Setup(problems.clock(solver.needs)), []
    if "own-last-step" in solver.abilities:
        for extra in LEFT_OVER:
            words = f"with a step that does not divide the span ({extra:g} of one is left over)"
            ways.append(("partial-step", words, {"extra": extra}))
    if "uneven-times" in solver.abilities:
        ways.append(("uneven-times", "on unevenly spaced times", {"uneven": True}))
    for condition, words, change in ways:
        yield Trial(condition, words, (replace(plain, **change),), (plain,))  # type: ignore[arg-type]
        if not solver.remembers:
            yield Trial(condition, words, (replace(clock, **change),), (clock,), "exactness")  # type: ignore[arg-type]


def control_trials(solver: Solver) -> Iterator[Trial]:
    """For a solver that chooses its own steps."""
    needs = solver.needs

    def decay(fast: list[bool], signs: list[int] | None = None) -> LinearProblem:
        return problems.uncoupled(np.array(fast), np.array(signs or [1] * len(fast), float), needs)

    size = 1 if needs.scalar else 2
    alike = tuple(Setup(decay([True] * size, [sign] * size)) for sign in (1, -1))
    places = [*((i, COMPONENTS) for i in range(COMPONENTS)), (MANY_COMPONENTS - 1, MANY_COMPONENTS)]
    for i, count in [] if needs.scalar else places:
        words = f"when all of the error is in state {i + 1} of {count}"
        yield Trial("each-component", words, (Setup(decay([*(np.arange(count) == i)])),), alike)
    for setup, sign in zip(alike, ("positive", "negative"), strict=True):
        yield Trial("error-signs", f"on a fast solution that is {sign}", (setup,), alike)
    if not needs.scalar:
        opposite = (Setup(decay([True, True], [1, -1])),)
        yield Trial("error-signs", "when two states have errors of opposite sign", opposite, alike)
    for scale, side in ((1e-5, "below"), (1e5, "above")):
        if "rtol-and-atol" in solver.abilities:
            words = f"with atol far {side} rtol, on a solution of size {scale:g}"
            scaled = (Setup(replace(decay([True] * size), scale=scale)),)
            yield Trial("unequal-tolerances", words, scaled, alike)
    for compared in () if needs.scalar or needs.mechanical else (1, 2):
        rough, calm = ((Setup(RejectionProblem(flips, compared)),) for flips in (True, False))
        yield Trial("rejected-steps", "across rejected steps", rough, calm, "exactness")
