"""A solver of any form as a `Runner`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from testbench.base.arrays import Floats
from testbench.methods.equations import Equations
from testbench.methods.runner import Ability, MassConvention, Rows, Task
from testbench.usercode.steppers import interpolants
from testbench.usercode.steppers.calling import Caller
from testbench.usercode.steppers.functions import adapt_derivatives, adapt_rhs, right_hand_sides
from testbench.usercode.steppers.results import SolverOutput
from testbench.usercode.steppers.roles import END_ROLES, TOLERANCE_ROLES

STEP_GROWTH = 2
"""A step that controls its own error is offered this many times its last one."""


class FormRunner:
    """Runs a solver in the form in which it was read, step by step or in one call."""

    def __init__(self, caller: Caller, adaptive: bool) -> None:
        self._caller, self._form, self._adaptive = caller, caller.form, adaptive
        self._stepwise = caller.holds_state or not caller.runs_as_loop
        assert caller.form.layout
        self._layout = caller.form.layout

    @property
    def fixed_step_tolerance(self) -> float:
        return self._caller.tolerances[0]

    @cached_property
    def abilities(self) -> frozenset[Ability]:
        form, stepwise, adaptive = self._form, self._stepwise, self._adaptive
        fixed = not (adaptive and self._caller.runs_as_loop)
        made_with = {form.roles.get(each.name) for each in self._caller.entry.setup_parameters}
        step_can_change = stepwise and made_with.isdisjoint(["h", "n", "times", *END_ROLES])
        # A step that may cover less than it is offered must say how far it got.
        reports_progress = not stepwise or not fixed or (step_can_change and self._layout.has_times)
        has: dict[Ability, bool] = {
            "fixed-steps": fixed,
            "step-control": adaptive and reports_progress,
            "whole-loop": not stepwise,
            "own-last-step": fixed and not stepwise and form.has("h") and form.has(*END_ROLES),
            "uneven-times": step_can_change if stepwise else form.has("times"),
            "mass": form.has("mass") and form.mechanical,
            "tolerance": form.has(*TOLERANCE_ROLES),
            "rtol-and-atol": form.has("atol") and form.has("rtol", "tol"),
        }
        has["own-last-step"] &= not form.has("n", "times")
        return frozenset(ability for ability, holds in has.items() if holds)

    def solve(self, task: Task) -> list[Rows]:
        if task.mass and task.mass[1] != "acceleration":
            return self._solve_with_force(task, *task.mass)
        return self._solve(task)

    def _solve_with_force(self, task: Task, mass: float, convention: MassConvention) -> list[Rows]:
        """Give the solver m·a in place of the acceleration, and perhaps m·v for the velocity."""
        half = len(task.initial) // 2
        to_force = np.repeat([1.0, mass], half)
        to_state = to_force if convention == "momentum" else np.ones(2 * half)

        def force(t: float, state: Floats) -> Floats:
            return to_force * task.f(t, state / to_state)

        readings = self._solve(
            replace(task, f=force, initial=task.initial * to_state, jacobian=None)
        )
        return [(times, states / to_state) for times, states in readings]

    def _solve(self, task: Task) -> list[Rows]:
        if not self._stepwise:
            return self._call_loop(task, {})[0]
        steps = [(task.start, task.initial), *((t, y) for _, t, y, _ in self._steps(task, {}))]
        return [(np.array([t for t, _ in steps]), np.array([y for _, y in steps]))]

    def interpolate(self, task: Task) -> list[Rows]:
        unused = self._caller.entry.parameters.keys() - {*self._form.roles, *self._form.constants}
        switches = dict.fromkeys(interpolants.switches_among(unused), True)
        size = len(task.initial)
        if self._stepwise:
            return interpolants.joined(
                interpolants.sampled_over_step(returned, start, end, size)
                for start, end, _, returned in self._steps(task, switches)
            )
        returned = self._call_loop(task, switches)[1]
        times = interpolants.output_times(task.start, task.end, task.step)
        found = interpolants.sampled_over_run(returned, task.start, times, size)
        name = interpolants.output_times_among(unused)
        if found or not name:
            return [*found.values()]
        if interpolants.may_omit_ends(name):
            times = times[(times > times[10]) & (times < task.end - task.step / 20)]
        return self._call_loop(replace(task, times=times), {name: times})[0]

    def _caller_for(self, task: Task, options: dict[str, Any]) -> Caller:
        """Return a caller that passes what the task sets, in place of the usual arguments."""
        offset = self._caller.clock_offset(task.start)
        f, form, start, y = task.f, self._form, task.start, task.initial
        by_role: dict[str, Any] = {
            role: adapt_rhs(function, form, start, y, offset, role)
            for role, function in right_hand_sides(f, form, y, task.size).items()
        }
        if (matrix := task.jacobian) is not None:
            f = Equations(f, lambda t, y: matrix.copy())
        by_role |= adapt_derivatives(f, form, start, y, task.step, offset, task.size)
        if task.times is not None and not self._stepwise:
            by_role["times"] = task.times.copy()
        if task.mass:
            by_role["mass"] = task.mass[0]
        if task.unsigned_step and not self._stepwise:
            by_role["h"] = abs(task.step)
        given = {name: by_role[role] for name, role in self._form.roles.items() if role in by_role}
        return self._caller.with_constants(given | options)

    def _call_loop(self, task: Task, options: dict[str, Any]) -> tuple[list[Rows], SolverOutput]:
        """Call a loop once, and return the readings of its result, and the result itself."""
        caller = self._caller_for(task, options)
        # Making a caller puts the solver's state back, so both are made before either is used.
        earlier = task.preceded_by
        calls = [(self._caller_for(earlier, {}), earlier)] if earlier else []
        try:
            for each, job in [*calls, (caller, task)]:
                returned = each.invoke(
                    job.f, job.start, job.initial, job.step, job.steps, job.tolerances
                )
            times, states = self._layout.read(returned, len(task.initial))
        finally:
            caller.reset()
        if not getattr(returned.value, "success", True):
            raise ArithmeticError(getattr(returned.value, "message", "it reports a failure"))
        if times is not None:
            return [(times + caller.clock_offset(task.start), states)], returned
        return [(times, states) for times in self._implied_times(task, len(states))], returned

    def _implied_times(self, task: Task, rows: int) -> list[Floats]:
        """Return each set of times at which rows that come without any may be meant to lie."""
        if self._layout.final_state_only:
            return [np.full(rows, task.end)]
        first = int(not self._layout.includes_start)
        if task.times is not None:
            return [task.times[first : first + rows]]
        whole_steps = task.start + task.step * (first + np.arange(rows))
        evenly = np.linspace(task.start, task.end, first + rows)[first:]
        return [whole_steps, np.append(whole_steps[:-1], task.end), evenly]

    def _steps(
        self, task: Task, options: dict[str, Any]
    ) -> Iterator[tuple[float, float, Floats, SolverOutput]]:
        """Yield the start, the end, the new state and the raw result of each step."""
        caller, t, y = self._caller_for(task, options), task.start, task.initial
        count = round(task.steps) if caller.holds_state else 1

        def step(h: float) -> tuple[float, Floats, SolverOutput]:
            return caller.unguarded_step(task.f, t, y, h, task.tolerances, count)

        try:
            if task.controlled and not caller.holds_state:
                h = task.step
                while abs(task.end - t) > 1e-9 * abs(task.step):
                    reached, new, returned = step(h := min(h, task.end - t, key=abs))
                    if reached == t:
                        h /= STEP_GROWTH
                    else:
                        yield t, reached, new, returned
                        t, y, h = reached, new, STEP_GROWTH * (reached - t)
                return
            sizes = [task.step] * round(task.steps) if task.times is None else np.diff(task.times)
            for h in map(float, sizes):
                _, y, returned = step(h)
                yield t, t + h, y, returned
                t += h
        finally:
            caller.reset()
