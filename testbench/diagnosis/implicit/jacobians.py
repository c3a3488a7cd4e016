"""Faults in how a solver forms or uses its Jacobian, where they cost it its order."""

from collections.abc import Callable
from itertools import product

import numpy as np

from testbench.base.arrays import Floats
from testbench.diagnosis.implicit.budget import SOLVER_FAILURES
from testbench.diagnosis.implicit.order_runs import (
    START,
    SYSTEM_SIZE,
    Cause,
    OrderRuns,
    Problem,
    gradient_system,
    system_with_entries,
)
from testbench.diagnosis.probing import exact_jacobian
from testbench.methods.equations import Equations
from testbench.methods.user_rules import StepFunction
from testbench.sentences import implicit as sentences

PROBE_STEPS = 8
"""A run of this many steps gets past the starter of a multistep method."""
WEAK_COUPLING = 1e-3
"""An entry of J this small acts linearly, and is still far above a difference's noise."""
RESPONSE_TOLERANCE = 0.01
"""A response to an entry of J is right if it is this near the true one, which is 1/2."""

REMEDIES: list[tuple[Cause, Callable[[Floats], Floats]]] = [
    (Cause("transposed-jacobian", sentences.transposes_given_jacobian()), np.transpose),
    (Cause("jacobian-sign", sentences.negates_jacobian()), np.negative),
]
"""Each fault is undone by handing the solver a Jacobian with the same fault."""


def find_jacobian_fault(runs: OrderRuns) -> Cause | None:
    """Return the fault, if the order comes back on a problem where that fault can do no harm."""
    rule, system = runs.rule, runs.autonomous
    if rule.needs.scalar or not runs.loses_order(system):
        return None
    if rule.takes_jacobian:
        for cause, remedy in REMEDIES:
            if runs.keeps_order(system.with_jacobian(remedy)):
                return cause
        if _takes_jacobian_once(rule, system) and runs.keeps_order(_linear_system()):
            return Cause("stale-jacobian", sentences.stale_jacobian())
        used = entries_that_are_read(rule)
    else:
        used = _entries_that_act(rule)
        off_diagonal = ~np.eye(SYSTEM_SIZE, dtype=bool)
        if not used[off_diagonal].any() and runs.keeps_order(gradient_system()):
            return Cause("transposed-jacobian", sentences.transposes_own_jacobian())
    if used.any() and not used.all() and runs.keeps_order(system_with_entries(used)):
        return Cause("incomplete-jacobian", sentences.incomplete_jacobian(used.tolist()))
    return None


def entries_that_are_read(rule: StepFunction) -> np.ndarray:
    """Return a mask of the given Jacobian's entries that have any effect on what a solver does."""
    system = _linear_system()

    def states_with(change: Floats) -> list[bytes]:
        states = []

        def f(t: float, y: Floats) -> Floats:
            states.append(y.tobytes())
            return system.f(t, y)

        equations = Equations(f, lambda t, y: exact_jacobian(system.f, t, y) + change)
        try:
            rows = rule.march(equations, START, system.initial, 0.1, PROBE_STEPS)[1]
        except SOLVER_FAILURES:
            return states
        return [*states, rows.tobytes()]

    shape = SYSTEM_SIZE, SYSTEM_SIZE
    usual = states_with(np.zeros(shape))
    changes = np.eye(SYSTEM_SIZE**2).reshape(-1, *shape) / 2
    return np.reshape([states_with(change) != usual for change in changes], shape)


def _entries_that_act(rule: StepFunction) -> np.ndarray:
    """Return a mask of the entries that a solver's own Jacobian has right.

    If only J[i, j] is not 0, and state j moves at unit speed, then a step of 1 and of order 2 or
    more moves state i by J[i, j]/2.
    """
    units, start = np.eye(SYSTEM_SIZE), np.ones(SYSTEM_SIZE)
    acts = np.zeros((SYSTEM_SIZE, SYSTEM_SIZE), bool)
    for i, j in product(range(SYSTEM_SIZE), repeat=2):

        def f(t: float, y: Floats, i: int = i, j: int = j) -> Floats:
            return units[j] + WEAK_COUPLING * (y[j] - 1) * units[i]

        try:
            moved = rule.independent_step(f, START, start, 1.0) - start - units[j]
        except SOLVER_FAILURES:
            continue
        acts[i, j] = abs(moved[i] / WEAK_COUPLING - 1 / 2) < RESPONSE_TOLERANCE
    return acts


def _takes_jacobian_once(rule: StepFunction, system: Problem) -> bool:
    """Return whether a whole run asks for the Jacobian only at its initial state."""
    states: list[Floats] = []

    def jacobian(t: float, y: Floats) -> Floats:
        states.append(y)
        return exact_jacobian(system.f, t, y)

    try:
        rule.march(Equations(system.f, jacobian), START, system.initial, 0.01, 100)
    except SOLVER_FAILURES:
        return False
    return bool(states) and all(np.array_equal(y, system.initial) for y in states)


def _linear_system() -> Problem:
    matrix = np.random.default_rng(3).uniform(-1.5, 1.5, (SYSTEM_SIZE, SYSTEM_SIZE))
    return Problem(lambda t, y: matrix @ y + 1, np.array([0.8, -0.5, 0.3]))
