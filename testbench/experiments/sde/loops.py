"""Faults of a stochastic loop that its final states on equal steps do not show.

Each is found by a probe with constant noise, and is stated only if a run on a case shows it too.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.problems.sde.case import SdeCase
from testbench.sentences import stochastic as sentences
from testbench.solvers.sde.paths import Paths
from testbench.usercode.steppers.roles import roles_for
from testbench.usercode.stochastic.calling import Equation
from testbench.usercode.stochastic.solver import (
    UserSolver,
    probe_equation,
    probe_paths,
    without_noise,
)

STEPS = 16
"""Every run here has this many steps."""
NUDGE = 0.1
"""An increment is changed by this much, to see what depends on it."""
TINY_STEP = 2.0**-14
"""A solver that bounds its own steps is taken to allow one of this size."""
SAME = 1e-4
"""States of size 1 that differ by less than this are the same, even in single precision."""
MAX_UNEVEN_ERROR = 0.02
"""Uneven times may move a short run by this fraction of its travel. Ignoring them moves it 8%."""


def misplaced_increment(solver: UserSolver, case: SdeCase) -> str | None:
    """Look for a loop that is off by one, which order ½ hides, since it too costs only √h."""
    if solver.draws_own_noise or not solver.caller.is_loop:
        return None
    path = probe_paths(solver, case.duration, STEPS, 1)
    changed = [nudged(path, step, NUDGE) for step in (0, STEPS // 2, -1)]

    def moves(equation: Equation) -> list[float]:
        before, *after = (solver.solve_alone(equation, x).ends[0, 0] for x in (path, *changed))
        return [end - before for end in after]

    def states_on(equation: Equation, path: Paths) -> Floats:
        """Return the rows or, if only the end is returned, the states that reach the drift."""
        rows = solver.solve_alone(equation, path).first_path[0]
        return rows if len(rows) > STEPS else solver.visited(equation, path)

    def fault_in(equation: Equation) -> str | None:
        first, _, last = moves(equation)
        if first == 0 or last == 0:
            return sentences.ignores_increment("last" if last == 0 else "first", case.name)
        before, *after = (states_on(equation, x) for x in (path, *changed[1:]))
        by_middle, by_last = (_first_difference(before, states) for states in after)
        return sentences.increment_too_early(case.name) if by_last < by_middle else None

    probe = probe_equation(0)
    if not abs(moves(probe)[1] - NUDGE) < SAME:  # More is wrong than the ends of the loop.
        return None
    found = fault_in(probe)
    return found if found and found == fault_in(solver.equation(case)) else None


def wrong_rows(solver: UserSolver, case: SdeCase) -> str | None:
    """Look for a loop whose earlier states are wrong, though its last may be right."""
    if not solver.caller.is_loop:
        return None
    path = probe_paths(solver, case.duration, STEPS, 1)
    on_probe, on_case = (
        solver.solve_alone(equation, path).first_path[0, 1:]
        for equation in (probe_equation(0), solver.equation(case))
    )
    if len(on_probe) != STEPS or len(on_case) != STEPS:
        return None
    if np.ptp(on_probe) == np.ptp(on_case) == 0 and on_probe[-1] != 1:
        return sentences.rows_all_alike(case.name)
    errors = np.abs(on_probe - 1 - path.increments.cumsum())
    if solver.draws_own_noise or not errors[-1] < SAME < errors.max():
        return None
    # A row should be what the solver itself ends with, if it is stopped there.
    steps = int(errors.argmax()) + 1
    stopped = solver.solve(case, path.until(steps)).ends[0, 0]
    return sentences.wrong_rows(case.name) if abs(on_case[steps - 1] - stopped) > SAME else None


def takes_any_times(solver: UserSolver) -> bool:
    """Return whether a loop is given times, and no step that would make them equal."""
    return "times" in solver.caller.roles and "h" not in solver.caller.roles


def assumes_equal_steps(solver: UserSolver, case: SdeCase) -> bool:
    """Return whether a loop that is given times, and no step, is wrong when they are uneven.

    The runs have no noise, so they serve for a solver that draws its own. One that refuses such
    times raises an `InputError`.
    """
    roles = solver.caller.roles
    if not takes_any_times(solver):
        return False
    path = probe_paths(solver, 2**-4, STEPS, 1)
    even = path.h * np.arange(STEPS + 1)
    uneven = (2 * even + even**2 / even[-1]) / 3  # The steps double over the span.

    def is_wrong(equation: Equation) -> bool:
        quiet = without_noise(equation)
        right = solver.solve_alone(quiet, path).first_path[0]
        found = solver.solve_alone(replace(quiet, uneven_times=uneven), path).first_path[0]
        if "span" in roles_for(roles["times"].name) and np.array_equal(found, right):
            return False  # It takes a span, and reads only the two ends.
        if len(right) == len(even):
            right = np.interp(uneven, even, right)
        return bool(np.abs(found - right).max() > MAX_UNEVEN_ERROR * np.ptp(right))

    return is_wrong(probe_equation(0, drift=1)) and is_wrong(solver.equation(case))


def follows_uneven_times(solver: UserSolver) -> bool:
    """Return whether a loop that is given times, and no step, solves dy = dt through uneven ones.

    One that reads only the two ends of the times does not, and nor does one that refuses them.
    """
    if not takes_any_times(solver):
        return False
    times = np.array([0, 0.8, 1])
    equation = replace(without_noise(probe_equation(0, drift=1)), uneven_times=times)
    path = probe_paths(solver, 1, 2, 1)
    with suppress(InputError):
        end = solver.solve_alone(equation, path).ends[0, 0]
        from_middle = np.abs(solver.visited(equation, path) - 1 - times[1]).min(initial=1)
        return bool(max(abs(end - 2), from_middle) < SAME)
    return False


def divides_step(solver: UserSolver, h: float) -> bool:
    """Return whether a solver divides a step of this size into smaller ones of its own.

    Nothing moves in the runs, so an iteration does the same work at every step size.
    """
    equation = without_noise(probe_equation(0))
    with suppress(InputError):
        given, tiny = (
            solver.solve_alone(equation, probe_paths(solver, STEPS * x, STEPS, 1)).evaluations
            for x in (h, TINY_STEP)
        )
        return given >= tiny + STEPS
    return False


def nudged(path: Paths, step: int, change: float) -> Paths:
    """Return the path with one increment changed."""
    increments = path.increments.copy()
    increments[step] += change
    return replace(path, increments=increments)


def _first_difference(first: Floats, second: Floats) -> float:
    pairs = enumerate(zip(first, second, strict=False))
    return next((i for i, (one, other) in pairs if one != other), np.inf)
