"""Ways in which users call a stochastic solver, and the battery's problems do not.

Each check compares runs of the solver on simple equations, with and without the condition. A solver
that refuses a condition raises an `InputError`.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from testbench.analysis.judge.thresholds import ORDER_GAP
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.contracts import Defect
from testbench.experiments.sde.expansion import STEADY
from testbench.experiments.sde.loops import SAME, STEPS, TINY_STEP
from testbench.experiments.sde.uneven import spoiled_by_uneven_times
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense
from testbench.sentences import stochastic as sentences
from testbench.solvers.sde.paths import Paths, draw_paths
from testbench.usercode.stochastic.calling import Entries, Equation
from testbench.usercode.stochastic.solver import (
    UserSolver,
    probe_equation,
    probe_paths,
    without_noise,
)

INEXACT_SPANS = ((0.3, 0.1), (0.07, 0.01), (1.0, 0.1))
"""In binary, these spans over their steps round down and round up, and the last sum falls short."""
MANY_STEPS = 12_288
"""A run of this many steps outlasts a buffer of 8,192 or 10,000 numbers."""
MIN_LONG_RUN_ERROR = 0.01
"""Round-off in single precision leaves a long run of size 1 far closer than this."""
MIN_REPEAT = 10
"""No lag in a long run has a correlation of this many standard errors by accident."""
NEAR_ZERO = 1e-4
"""A start this far from zero is not taken for zero, and its square is negligible."""
MIN_JUMP = 10
"""A jump at zero is this many times what round-off or an iteration leaves between other starts."""
ZERO_REFINEMENT = 64
"""Steps that differ by this factor give the rate at which a jump falls to about 0.07."""
ZERO_PATHS = 32
"""The jump at a start from zero is measured on this many paths."""
ORDERS_WITHOUT_A_STEP: Mapping[Sense, float] = {"strong": 0.5, "weak": 1}
"""A run that ends one step early or late has at most these orders."""
DENSE_NOISE = np.array([[1, 0.5, -0.75], [-1.25, 1.5, 0.625], [0.875, 1.125, 1.75]])
"""This g has no pattern, and its entries are exact in binary, so that their sums can cancel."""
NOISE_PATTERNS = {
    "is lower triangular": np.tril(DENSE_NOISE),
    "is upper triangular": np.triu(DENSE_NOISE),
    "has zeros on its diagonal": DENSE_NOISE * (1 - np.eye(3)),
    "has a first row of zeros": DENSE_NOISE * [[0], [1], [1]],
    "has a first column of zeros": DENSE_NOISE * [0, 1, 1],
    "is symmetric": DENSE_NOISE + DENSE_NOISE.T,
    "has columns that add up to zero": DENSE_NOISE - np.roll(DENSE_NOISE, 1, axis=0),
    "has rows that add up to zero": DENSE_NOISE - np.roll(DENSE_NOISE, 1, axis=1),
}
"""Users' models have such a g, and a solver may take a shortcut for it."""
MIN_PATTERN_ERROR = 0.05
"""At tiny steps a sound solver follows a constant noise far closer than this fraction."""
CLOCK_STEPS = (1e-3, 1.4e-6, 0.4e-6)
"""A time that is rounded to 3 to 6 decimals keeps the first of these steps, and not the others."""
CONDITIONS = (
    "uneven-times", "zero-values", "noise-patterns", "step-count", "many-steps", "integer-start",
    "stored-arrays",
)  # fmt: skip
"""The codes by which a condition is skipped, and is listed in `limits`."""

Claims = Mapping[Sense, float | None]
Spoiled = tuple[Collection[Sense], str] | Literal["limit"]
"""The orders that a condition spoils, with the reason, or that it is only a limit of the solver."""


def try_conditions(
    solver: UserSolver, case: SdeCase, claims: Claims, skip: Collection[str]
) -> tuple[dict[Sense, list[Defect]], list[str]]:
    """Return the defects under each order, and the conditions that the solver is not meant for."""
    defects: dict[Sense, list[Defect]] = {sense: [] for sense in claims}
    limits = []
    for code in CONDITIONS:
        if code in skip or (code == "zero-values" and "multiplicative-noise" in skip):
            continue
        try:
            with np.errstate(all="ignore"):
                found = next(_spoiled_by(code, solver, case, claims, skip), None)
        except InputError:
            found = "limit"
        if found == "limit":
            limits.append(code)
        elif found:
            for sense in claims.keys() & found[0]:
                defects[sense].append(Defect("fails-condition", found[1]))
    return defects, limits


def _spoiled_by(
    code: str, solver: UserSolver, case: SdeCase, claims: Claims, skip: Collection[str]
) -> Iterator[Spoiled]:
    """Yield what a condition does to the claims. With no claim, the solver must converge."""
    match code:
        case "uneven-times":
            yield from spoiled_by_uneven_times(solver, case, claims, "forcing" not in skip)
        case "zero-values" if (order := order_from_zero(solver, case)) is not None:
            if math.isnan(order):
                yield claims, sentences.not_finite_from_zero()
            elif order < (claims.get("strong") or ORDER_GAP) - ORDER_GAP / 2:
                yield ["strong"], sentences.wrong_from_zero(order)
        case "noise-patterns" if not {"system-size", "commuting-noise"} & {*skip}:
            if pattern := mistaken_pattern(solver):
                yield claims, sentences.mistakes_pattern(pattern)
        case "step-count" if found := miscounted_span(solver):
            span, h, returned = found
            lowered = [x for x in claims if (claims[x] or 0) > ORDERS_WITHOUT_A_STEP[x]]
            if lowered and returned == "end":
                yield lowered, sentences.miscounts_steps(span, h)
            else:  # The orders hold, or the number of rows tells the user where the run ends.
                yield "limit"
        case "many-steps" if "strong" in claims and loses_long_path(solver):
            yield ["strong"], sentences.loses_long_path(MANY_STEPS)
        case "many-steps" if lag := repeat_of_draws(solver):
            yield claims, sentences.repeats_draws(lag)
        case "many-steps" if "forcing" not in skip and rounds_time(solver):
            yield claims, sentences.rounds_time(CLOCK_STEPS[1])
        case "integer-start" if needs_float_start(solver):
            yield "limit"
        case "stored-arrays" if changes_returned_arrays(solver):
            yield "limit"


def miscounted_span(solver: UserSolver) -> tuple[float, float, Literal["end", "rows"]] | None:
    """Return a span and a step at which a loop is a step off, and what the loop returns."""
    roles = solver.caller.roles
    if "h" not in roles or not roles.keys() & {"t1", "span"}:
        return None
    equation = without_noise(probe_equation(0, drift=1))

    def run(span: float, h: float) -> tuple[float, int]:
        steps = round(span / h)
        path = replace(probe_paths(solver, span, steps, 1), h=h)
        times = np.linspace(0, span, steps + 1)
        solved = solver.solve_alone(replace(equation, uneven_times=times), path)
        return float(solved.ends[0, 0] - 1) / h, solved.first_path.shape[1]

    for span, h in INEXACT_SPANS:
        # The nearest step that is exact in binary shows how far the solver means to go.
        exact = 2.0 ** round(math.log2(h))
        meant, rows = run(round(span / h) * exact, exact)
        if abs(run(span, h)[0] - meant) > 0.5:
            return span, h, "rows" if rows > 2 else "end"
    return None


def order_from_zero(solver: UserSolver, case: SdeCase) -> float | None:
    """Return the strong order that is left if a start from zero is unlike the starts beside it.

    The state is zero there, and so are f and g′, or g, or f and g until the time moves on. The
    order is NaN if the run is not finite.
    """
    odd: Entries = lambda t, y: [y[0] / (1 + y[0] ** 2)]  # noqa: E731
    even: Entries = lambda t, y: [1 / (1 + y[0] ** 2)]  # noqa: E731
    slope_of_odd: Entries = lambda t, y: [(1 - y[0] ** 2) / (1 + y[0] ** 2) ** 2]  # noqa: E731
    equations: list[dict[str, Entries]] = [
        {"f": odd, "g": even, "dg": lambda t, y: [-2 * y[0] / (1 + y[0] ** 2) ** 2]},
        {"f": even, "g": odd, "dg": slope_of_odd},
        {"f": lambda t, y: [t + odd(t, y)[0]], "g": odd, "dg": slope_of_odd},
    ]

    def jump(functions: dict[str, Entries], steps: int) -> float:
        paths = probe_paths(solver, 1, steps, ZERO_PATHS)
        starts = [Equation(functions, 0.0, np.array([k * NEAR_ZERO]), [0]) for k in range(4)]
        ends = np.vstack([solver.solve_like(case, start, paths).ends for start in starts])
        if not np.isfinite(ends[1:]).all():
            return 0
        if not np.isfinite(ends[0]).all():
            return math.inf
        at_zero, beside = np.abs(np.diff(ends, 2, axis=0)).mean(axis=1)
        return float(at_zero) if at_zero > MIN_JUMP * beside and not solver.draws_own_noise else 0

    for functions in equations:
        coarse = jump(functions, STEPS)
        if coarse > SAME and (fine := jump(functions, ZERO_REFINEMENT * STEPS)) > SAME:
            if math.inf in (coarse, fine):
                return math.nan
            return max(0, math.log(coarse / fine, ZERO_REFINEMENT))
    return None


def mistaken_pattern(solver: UserSolver) -> str | None:
    """Return a pattern of a constant g on which a solver misses g·W, though not beside it."""
    if solver.caller.noise != "general" or solver.draws_own_noise:
        return None

    def error(g: Floats, h: float) -> float:
        entries = {"f": np.zeros(3), "g": g.ravel(), "dg": np.zeros(27)}
        functions = {role: lambda t, y, x=x: x for role, x in entries.items()}
        (path,) = draw_paths(0, STEPS * h, STEPS, 3, 1, solver.takes_integrals)
        move = solver.solve_alone(Equation(functions, 0.0, np.ones(3)), path).ends - 1
        right = g @ path.increments.sum(axis=0)
        return float(np.linalg.norm(move - right) / np.linalg.norm(right))

    def is_mistaken(g: Floats, h: float) -> bool:
        found = error(g, h)
        return found > MIN_PATTERN_ERROR and found > MIN_JUMP * error(g + DENSE_NOISE / 64, h)

    for pattern, g in NOISE_PATTERNS.items():
        if is_mistaken(g, TINY_STEP) and is_mistaken(g, TINY_STEP / ZERO_REFINEMENT):
            return pattern
    return None


def rounds_time(solver: UserSolver) -> bool:
    """Return whether the time that a loop gives to f keeps up with large steps, and not small."""

    def last_time(h: float, steps: int) -> float:
        times = [0.0]

        def drift(t: float, y: Any) -> Floats:
            times.append(t)
            return np.ones(1)

        equation = replace(probe_equation(0, drift=1), one_path={"f": drift})
        solver.solve_alone(equation, probe_paths(solver, steps * h, steps, 1))
        return times[-1]

    def keeps_up(h: float) -> bool:
        # Two runs are compared, so that the offset of a stage or of a finite difference cancels.
        steps = 4 * STEPS
        return abs((last_time(h, 2 * steps) - last_time(h, steps)) / (steps * h) - 1) < STEADY

    large, *small = CLOCK_STEPS
    with suppress(InputError):  # A loop that miscounts its steps may run out of increments.
        return solver.caller.is_loop and keeps_up(large) and not any(map(keeps_up, small))
    return False


def loses_long_path(solver: UserSolver) -> bool:
    """Return whether a loop follows dy = dW exactly in a short run, and not in two long ones."""
    if solver.draws_own_noise or not solver.caller.is_loop:
        return False

    def is_lost(steps: int, seed: int) -> bool:
        duration = steps / MANY_STEPS  # Every run has the same step.
        path = probe_paths(solver, duration, steps, 1, seed)
        end = solver.solve_alone(probe_equation(0), path).ends[0, 0]
        return bool(abs(end - 1 - path.increments.sum()) > MIN_LONG_RUN_ERROR * duration)

    return not is_lost(STEPS, 0) and is_lost(MANY_STEPS, 0) and is_lost(MANY_STEPS, 1)


def repeat_of_draws(solver: UserSolver) -> int | None:
    """Return the number of steps after which a solver's own draws come again, in two long runs."""
    if not solver.draws_own_noise:
        return None

    def repeat(seed: int) -> int | None:
        path = probe_paths(solver, 1, MANY_STEPS, 1, seed)
        draws = np.diff(_states_at_steps(solver, path))
        if len(draws) < MANY_STEPS // 2:
            return None
        spectrum = np.abs(np.fft.rfft(draws - draws.mean(), 2 * len(draws))) ** 2
        products = np.abs(np.fft.irfft(spectrum)[: len(draws)])
        # Nearer steps may share a draw through a multistep formula, and are judged by their sum.
        lag = STEPS + int(products[STEPS:].argmax())
        return lag if products[lag] > MIN_REPEAT * products[0] / len(draws) ** 0.5 else None

    lag = repeat(0)
    return lag if lag and lag == repeat(1) else None


def _states_at_steps(solver: UserSolver, path: Paths) -> Floats:
    """Return a state of dy = dW for each step: the rows, or else those that reach the drift."""
    rows = solver.solve_alone(probe_equation(0), path).first_path[0]
    if len(rows) > path.steps:
        return rows
    visited = solver.visited(probe_equation(0), path)
    stages = round(len(visited) / path.steps)
    is_regular = stages and abs(len(visited) - stages * path.steps) <= STEPS
    return visited[::stages] if is_regular else rows


def needs_float_start(solver: UserSolver) -> bool:
    """Return whether a run from an integer differs from the run from the same float."""
    equation = without_noise(probe_equation(0, drift=0.7))
    path = probe_paths(solver, 1, STEPS, 1)
    from_float, from_integer = (
        solver.solve_alone(replace(equation, initial=np.ones(1, kind)), path).ends[0, 0]
        for kind in (float, int)
    )
    return bool(abs(from_float - from_integer) > SAME)


def changes_returned_arrays(solver: UserSolver) -> bool:
    """Return whether a solver writes into an array that f, g or dg returned."""
    stored = {"f": np.array([0.7]), "g": np.array([1.3]), "dg": np.array([0.4])}
    given = {role: array.copy() for role, array in stored.items()}
    functions = {role: lambda t, y, x=x: x for role, x in given.items()}
    equation = replace(probe_equation(0), one_path=functions)
    solver.solve_alone(equation, probe_paths(solver, 1, STEPS, 1))
    return any(given[role] != stored[role] for role in stored)
