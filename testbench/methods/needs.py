"""A user's solver may take things for granted about a problem, which a case has to provide."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import Method, RightHandSide
from testbench.methods.user_rules import AdaptiveLoop, StepFunction
from testbench.problems.ode.case import OdeCase
from testbench.sentences import methods as method_sentences


def unmet_requirement(rule: StepFunction | AdaptiveLoop, case: OdeCase) -> str | None:
    """Return a clause on the first of the solver's requirements that the case fails, if any."""
    needs = rule.needs
    equations = case.equations
    state_count = len(case.states)
    if needs.mechanical and 2 * len(equations.velocity_of) != state_count:
        return method_sentences.needs_mechanical_states()
    max_scalar_states = 2 if needs.mechanical else 1
    if needs.scalar and state_count > max_scalar_states:
        return method_sentences.needs_scalar_state(state_count)
    if needs.autonomous and case.dependence.forced:
        return method_sentences.needs_autonomous_case()
    if needs.undamped and (velocities := equations.velocities_in_forces):
        return method_sentences.needs_undamped_case(velocities[0])
    if rule.loop and case.span[1] < case.span[0]:
        return method_sentences.loop_runs_forwards_only()
    if rule.loop and equations.events and (rule.remembers or rule.hides_steps):
        return method_sentences.loop_hides_events()
    return None


def why_no_mass_matrix(method: Method, index: int) -> str:
    """Return a clause on why a method that is neither Radau IIA nor BDF can't solve M·y′ = f."""
    if not method.compiled or index == 0:
        return method_sentences.takes_no_mass_matrix(index, users_code=method.family == "user")
    if not method.implicit:
        return method_sentences.explicit_on_dae(index)
    return method_sentences.unproven_on_dae(index)


def with_states_reordered(method: Method, velocity_of: Mapping[int, int]) -> Method:
    """Adapt a solver that takes all positions and then all velocities to a case's own state order.

    Any other method is returned unchanged.
    """
    rule: Any = method.rule  # It may have a user's step, a user's loop, or both.
    to_solver = [*velocity_of, *velocity_of.values()]
    if not rule.needs.mechanical or to_solver == sorted(to_solver):
        return method
    to_case = np.argsort(to_solver)

    def reordered(f: RightHandSide) -> RightHandSide:
        return lambda t, y: f(t, y[to_case])[to_solver]

    def step(f: RightHandSide, t: float, y: Floats, h: float) -> Floats:
        return rule.step(reordered(f), t, y[to_solver], h)[to_case]

    def loop(f: RightHandSide, t: float, y: Floats, *rest: object) -> tuple[Floats, Floats]:
        times, states = rule.loop(reordered(f), t, y[to_solver], *rest)
        return times, states[:, to_case]

    wrappers = {"step": step, "loop": loop}
    changes = {name: wrapper for name, wrapper in wrappers.items() if getattr(rule, name, None)}
    return replace(method, rule=replace(rule, **changes))
