"""Whether a case gives a user's solver what it takes for granted."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.rules import AdaptiveLoop, Method, StepFunction
from testbench.problems.ode.case import OdeCase


def unmet(rule: StepFunction | AdaptiveLoop, case: OdeCase) -> str:
    """Empty if nothing is."""
    needs, equations, size = rule.needs, case.equations, len(case.states)
    if needs.mechanical and 2 * len(equations.velocity_of) != size:
        return "it needs every state to be a position or a velocity"
    if needs.scalar and size > 1 + needs.mechanical:
        return f"it takes plain numbers, and the case has {size} states"
    if needs.autonomous and case.dependence.forced:
        return "it gives f no time, and the case depends on it"
    if needs.undamped and (velocities := equations.velocities_in_forces):
        return f"it gives the force no velocity, and that depends on {velocities[0]}"
    if rule.loop and case.span[1] < case.span[0]:
        return "a whole loop is run forwards only, and the case runs backwards"
    if rule.loop and equations.events and getattr(rule, "remembers", True):
        return "the case has events, and its loop can't be taken apart into steps to look for them"
    return ""


def arranged(method: Method, velocity_of: Mapping[int, int]) -> Method:
    """A solver of positions and velocities, for states that lie in another order."""
    rule: Any = method.rule
    order = [*velocity_of, *velocity_of.values()]
    back = np.argsort(order)
    if not (rule.needs.mechanical) or order == sorted(order):
        return method

    def sorted_f(f: Any) -> Any:
        return lambda t, y: f(t, y[back])[order]

    def step(f: Any, t: float, y: Floats, h: float) -> Floats:
        return rule.step(sorted_f(f), t, y[order], h)[back]

    def loop(f: Any, t: float, y: Floats, *rest: Any) -> tuple[Floats, Floats]:
        times, rows = rule.loop(sorted_f(f), t, y[order], *rest)
        return times, rows[:, back]

    parts = {"step": step, "loop": loop}
    changed = {name: x for name, x in parts.items() if getattr(rule, name, None)}
    return replace(method, rule=replace(rule, **changed))
