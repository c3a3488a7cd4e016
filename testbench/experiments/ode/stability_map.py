"""Stability over the step and one parameter, from an ensemble of runs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from testbench.analysis.growth import matrix_growth
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.contracts import Defect, Evidence, Note, Theory
from testbench.experiments.ode.linear import modes_of, predicted_limit
from testbench.expressions.graph import symbols
from testbench.methods.rules import Method, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.solvers.ode.ensemble import solve_many

FACTORS = np.geomspace(1 / 16, 16, 9)
"""The parameter's values, in the case's own."""
STEPS = 36
MAX_STATES = 20
DISTURBANCE = 2.0**30
"""In a linear case any size does, and beside a large one the forcing leaves no round-off."""


@dataclass(frozen=True, eq=False)
class StabilityMap:
    """`stable` has a row for each value of the parameter, and a column for each step."""

    parameter: str
    values: Floats
    steps: Floats
    stable: Bools
    limits: Floats
    """Predicted for each value; 0 if no step is stable."""

    def evidence(self) -> list[Evidence]:
        beyond = self.steps / Theory.agreement > self.limits[:, None]
        within = Theory.agreement * self.steps < self.limits[:, None]
        # Past its first limit a method may turn stable again, which the prediction does not deny.
        outlasts = beyond & np.minimum.accumulate(self.stable, axis=1)
        points = f"{self.stable.size} points of its stability map over dt and {self.parameter}"
        if wrong := int((within & ~self.stable).sum() + outlasts.sum()):
            said = f"{wrong} of the {points} contradict the predicted limit."
            return [Defect("against-prediction", said)]
        return [Note(f"All {points} bear out the predicted limit.")]


def _is_linear_map(case: FormulaCase, method: Method) -> bool:
    """Whether one step is a constant linear map of the state, which a parameter changes."""
    used = symbols(case.equations.linearised)
    return (
        isinstance(method.rule, Tableau | Splitting)
        and not (method.control or case.equations.events or case.breaks or case.max_step)
        and not used & {"t", *case.states}
        and any(case.parameters.get(name) for name in used)
        and len(case.states) <= MAX_STATES
    )


def stability_map(case: OdeCase, method: Method) -> StabilityMap | None:
    """None if the case has no map, or the method no limit to draw on it."""
    if not (isinstance(case, FormulaCase) and _is_linear_map(case, method)):
        return None
    name = _telling_parameter(case)
    variants = _variants(case, name, FACTORS) if name else []
    limits = np.array([_limit(variant, method) for variant in variants])
    drawn = limits[(limits > 0) & np.isfinite(limits)]
    if len(drawn) < 2:
        return None
    steps = np.geomspace(drawn.min() / 2.5, drawn.max() * 2, STEPS)
    values = np.array([variant.parameters[name] for variant in variants])
    return StabilityMap(name, values, steps, _stable(case, method, name, variants, steps), limits)


def _telling_parameter(case: FormulaCase) -> str:
    """The one that moves the fastest mode most. Of a stiffness and a mass, the stiffness."""
    used, fastest = symbols(case.equations.linearised), modes_of(case).fastest
    changes = {
        name: round(float(np.log(doubled / fastest)), 6)
        for name in case.parameters
        for variant in (_variants(case, name, [2]) if name in used and fastest else ())
        if (doubled := modes_of(variant).fastest)
    }
    moving = [name for name, change in changes.items() if change]
    return max(moving, key=lambda name: (abs(changes[name]), changes[name]), default="")


def _variants(case: FormulaCase, name: str, factors: Iterable[float]) -> list[FormulaCase]:
    variants = []
    for factor in factors:
        with suppress(InputError):  # the case can't be run with this value
            variant = case.with_parameters({name: factor * case.parameters[name]})
            variants += [variant] if modes_of(variant).fastest else []
    return variants


def _limit(case: OdeCase, method: Method) -> float:
    limit = predicted_limit(case, method)
    assert limit  # the case has modes, and the method has coefficients
    return 0.0 if limit.verdict == "never" else limit.dt


def _stable(
    case: FormulaCase, method: Method, name: str, variants: list[FormulaCase], steps: Floats
) -> Bools:
    """A row for each variant and a column for each step.

    A member takes one step from zero, or from a disturbance in one state. The differences are the
    columns of the step's matrix.
    """
    n = len(case.states)
    starts = DISTURBANCE * np.eye(n + 1, n)
    row, column, start = np.indices((len(variants), len(steps), n + 1)).reshape(3, -1)
    first, last = np.array([variant.span for variant in variants])[row].T
    values = np.array([variant.parameters[name] for variant in variants])
    members = {name: values[row], **dict(zip(case.states, starts[start].T, strict=True))}
    until = first + np.sign(last - first) * steps[column]
    ends = solve_many(case, method, members, np.abs(until - first), until, threads=1).final
    ends = ends.reshape(len(variants), len(steps), n + 1, n)
    matrices = (ends[:, :, :n] - ends[:, :, n:]).swapaxes(2, 3) / DISTURBANCE

    partitioned, stable = method.rule.partitioned, []
    for modes, by_step in zip(map(modes_of, variants), matrices, strict=True):
        growths = (
            matrix_growth(step, modes.jacobians[0], dt, modes.fastest, modes.leeway, partitioned)
            for step, dt in zip(by_step, steps, strict=True)
        )
        stable.append([growth.margin <= 1 for growth in growths])
    return np.array(stable)
