"""The conditions of real use, and the challenges that put a solver under each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from testbench.diagnosis.conditions import problems
from testbench.diagnosis.conditions.problems import (
    AbruptEnd,
    LinearProblem,
    RejectionProblem,
    SquareWave,
)
from testbench.diagnosis.conditions.runs import Setup
from testbench.methods.rules import SolverRequirements
from testbench.methods.runner import Ability
from testbench.results.records import Condition
from testbench.sentences.conditions import situation

SYSTEM_SIZES = (*range(1, 10), 16, 101)
"""The last two are a multiple of the usual vector lengths, and a prime past the usual blocks."""
START_TIMES = (0.0, -0.75, -8.0, 10_000.0)
SCALES: list[tuple[Condition, float]] = [
    ("small-scale", 1e-8),
    ("large-scale", 1e8),
    ("extreme-scale", 1e-20),
    ("extreme-scale", 1e20),
]
TIME_UNITS = (2.0**-30, 2.0**30)
"""About a nanosecond and about thirty years. As powers of two they change no rounding."""
LEFT_OVER_FRACTIONS = (0.3, 0.7, 0.03)
"""What is left of the span, in steps: on either side of a half, and a sliver."""
LONG_RUN_STEPS = 6144
"""Past the usual sizes of a buffer."""
MASS = 2.5
FEW_COMPONENTS = 5
MANY_COMPONENTS = 19
ONLY_LIMITS: tuple[Condition, ...] = (
    "backwards",
    "integer-start",
    "extreme-scale",
    "time-scale",
    "mixed-sizes",
)
"""Much sound code is not meant for these conditions, so what goes wrong under them never fails."""


@dataclass(frozen=True)
class Challenge:
    """A solver must do as well on one of the `setups` as on the best of the `controls`."""

    condition: Condition
    situation: str
    """The words that begin a report on the result, such as "on negative values"."""
    setups: tuple[Setup, ...]
    """There are several where a solver may follow any of several conventions."""
    controls: tuple[Setup, ...]
    """Like problems, without the condition."""
    test: Literal["accuracy", "exactness", "interpolation", "boundedness"] = "accuracy"


@dataclass(frozen=True)
class SolverTraits:
    """What must be known of a solver to choose its challenges."""

    needs: SolverRequirements
    abilities: frozenset[Ability]
    remembers: bool
    may_interleave: bool
    """The solver takes positions and velocities in one array, in a layout of its own choice."""


def general_challenges(solver: SolverTraits, plain: Setup) -> Iterator[Challenge]:
    """Yield the challenges for any solver. `plain` is a problem that the solver accepts."""
    for condition, words, setups in _variations(solver, plain):
        yield Challenge(condition, words, tuple(setups), (plain,))
    yield from _challenges_of_timekeeping(solver, plain)

    between = replace(plain, interpolated=True)
    controls = (plain,)
    yield Challenge(
        "interpolant", situation("between-steps"), (between,), controls, "interpolation"
    )
    if "own-last-step" in solver.abilities:
        shortened = (replace(between, left_over=LEFT_OVER_FRACTIONS[0]),)
        words = situation("inside-last-step")
        yield Challenge("interpolant", words, shortened, controls, "interpolation")


def _variations(solver: SolverTraits, plain: Setup) -> Iterator[tuple[Condition, str, list[Setup]]]:
    """Yield variations of the plain problem, on which the solver must be as accurate."""
    problem, needs = plain.problem, solver.needs
    assert isinstance(problem, LinearProblem)

    def changed(**changes: object) -> list[Setup]:
        return [Setup(replace(problem, **changes))]  # type: ignore[arg-type]

    for size in () if needs.scalar else SYSTEM_SIZES:
        system = problems.coupled(size, needs)
        layouts = [system, system.interleaved()] if solver.may_interleave else [system]
        words = situation("positions" if needs.mechanical else "states", size)
        yield "system-size", words, [*map(Setup, layouts)]

    for start in START_TIMES:
        yield "start-time", situation("start", start), changed(start=start)
    yield "start-time", situation("end", 0), changed(start=-problem.duration)

    yield "negative-values", situation("negative"), changed(scale=-1)
    yield "negative-values", situation("changing-sign"), changed(level=-problem.transient / 2)
    to_zero = -problem.level - np.real(problem.wave)
    yield "zero-values", situation("from-zero"), changed(transient=to_zero)
    if not needs.autonomous:
        yield "zero-values", situation("from-rest"), [Setup(problem.driven_from_rest())]
    if len(problem.level) > 1 and not needs.mechanical:
        yield "zero-values", situation("constant-state"), [Setup(problem.with_first_constant())]

    for condition, scale in SCALES:
        yield condition, situation("size", scale), _scaled(replace(problem, scale=scale), solver)
    for unit in TIME_UNITS:
        stretched = problem.in_time_unit(unit, needs.mechanical)
        yield "time-scale", situation("duration", stretched.duration), [Setup(stretched)]

    if "whole-loop" in solver.abilities:
        yield "second-call", situation("second-call"), [replace(plain, after_another_call=True)]
    if "mass" in solver.abilities:
        conventions = ("force", "momentum", "acceleration")
        setups = [replace(plain, mass=(MASS, convention)) for convention in conventions]  # type: ignore[arg-type]
        yield "mass", situation("mass", MASS), setups

    (backwards,) = changed(start=problem.end, duration=-problem.duration / 2)
    yield "backwards", situation("backwards"), [backwards, replace(backwards, unsigned_step=True)]
    integers = Setup(replace(problem, start=0).from_integers(), integers=True)
    yield "integer-start", situation("integers"), [integers]


def _scaled(problem: LinearProblem, solver: SolverTraits) -> list[Setup]:
    """A lone tolerance may be relative or absolute. The looser reading is tried first."""
    if "rtol-and-atol" in solver.abilities or "tolerance" not in solver.abilities:
        return [Setup(problem)]
    readings = [Setup(problem, scaled="neither"), Setup(problem, scaled="both")]
    return readings if problem.scale < 1 else readings[::-1]


def _challenges_of_timekeeping(solver: SolverTraits, plain: Setup) -> Iterator[Challenge]:
    """A method of order 1 hides a mistimed step in its own error, but not on the clock problem."""
    clock = Setup(problems.clock(solver.needs))

    def on_both(condition: Condition, words: str, **change: object) -> Iterator[Challenge]:
        yield Challenge(condition, words, (replace(plain, **change),), (plain,))  # type: ignore[arg-type]
        if not solver.remembers:
            yield on_clock(condition, words, **change)

    def on_clock(condition: Condition, words: str, **change: object) -> Challenge:
        return Challenge(condition, words, (replace(clock, **change),), (clock,), "exactness")  # type: ignore[arg-type]

    if "own-last-step" in solver.abilities:
        for fraction in LEFT_OVER_FRACTIONS:
            yield from on_both("partial-step", situation("left-over", fraction), left_over=fraction)
        if not solver.remembers:
            yield on_clock("partial-step", situation("short-span"), steps=0.4)
            early = replace(clock.problem, start=-8.03)
            words = situation("left-over-from", early.start)
            yield on_clock("partial-step", words, problem=early, left_over=LEFT_OVER_FRACTIONS[0])
        unit_span = replace(clock.problem, start=0.0, duration=1.0)
        yield on_clock("partial-step", situation("decimal-step"), problem=unit_span, steps=10)
    if "uneven-times" in solver.abilities:
        yield from on_both("uneven-times", situation("uneven"), spacing="graded")
        yield from on_both("uneven-times", situation("symmetric"), spacing="symmetric")
    if {"whole-loop", "fixed-steps"} <= solver.abilities:
        yield on_clock("many-steps", situation("many-steps", LONG_RUN_STEPS), steps=LONG_RUN_STEPS)


def step_control_challenges(solver: SolverTraits) -> Iterator[Challenge]:
    """Yield the challenges for a solver that chooses its own steps."""
    needs = solver.needs
    size = 1 if needs.scalar else 2

    def decay(fast: list[bool], initial: list[float]) -> LinearProblem:
        return problems.uncoupled(np.array(fast), np.array(initial), needs)

    positive, negative = (decay([True] * size, [sign] * size) for sign in (1.0, -1.0))
    controls = Setup(positive), Setup(negative)

    def challenge(condition: Condition, words: str, setup: Setup) -> Challenge:
        return Challenge(condition, words, (setup,), controls)

    yield challenge("error-signs", situation("fast-positive"), controls[0])
    yield challenge("error-signs", situation("fast-negative"), controls[1])
    if not needs.scalar:
        opposite = Setup(decay([True, True], [1.0, -1.0]))
        yield challenge("error-signs", situation("opposite-errors"), opposite)
        places = [(i, FEW_COMPONENTS) for i in range(FEW_COMPONENTS)]
        for index, count in [*places, (MANY_COMPONENTS - 1, MANY_COMPONENTS)]:
            only_one = Setup(decay([i == index for i in range(count)], [1.0] * count))
            yield challenge(
                "each-component", situation("one-component", index + 1, count), only_one
            )
    if "rtol-and-atol" in solver.abilities:
        small, large = (Setup(replace(positive, scale=scale)) for scale in (1e-5, 1e5))
        yield challenge("unequal-tolerances", situation("small-atol", 1e-5), small)
        yield challenge("unequal-tolerances", situation("large-atol", 1e5), large)
    if needs.scalar or needs.mechanical:
        return
    if "rtol-and-atol" in solver.abilities:
        mixed = Setup(decay([False, True], [1.0, 1e-6]), atol_factor=1e-6)
        yield challenge("mixed-sizes", situation("small-beside-large"), mixed)
        deep = Setup(replace(positive, duration=0.75), atol_factor=1e-6, relative_to_each_row=True)
        yield challenge("mixed-sizes", situation("deep-decay"), deep)
    for compared in (1, 2):
        rough, calm = (Setup(RejectionProblem(flips, compared)) for flips in (True, False))
        yield Challenge("rejected-steps", situation("rejections"), (rough,), (calm,), "exactness")
    if not needs.autonomous:
        abrupt, jumping = (Setup(AbruptEnd()),), (Setup(SquareWave()),)
        yield Challenge("rejected-steps", situation("abrupt-end"), abrupt, controls, "boundedness")
        yield Challenge("rejected-steps", situation("many-jumps"), jumping, controls, "boundedness")
