"""Stability over the step and one parameter, from an ensemble of runs."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from testbench.adapters.ode.linear import modes_of, predicted_limit
from testbench.analysis.growth import matrix_growth
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.contracts import Theory
from testbench.expressions.graph import symbols
from testbench.methods.rules import Method, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.results.exhibits import Chart, Exhibit, Panel, check, series
from testbench.results.records import CaseResult
from testbench.solvers.ode.ensemble import solve_many

FACTORS = np.geomspace(1 / 16, 16, 9)
"""The parameter's values, in the case's own."""
STEPS = 36
MAX_STATES = 20
DISTURBANCE = 2.0**30
"""In a linear case any size does, and beside a large one the forcing leaves no round-off."""


def has_map(case: OdeCase, method: Method) -> bool:
    """Whether one step is a constant linear map of the state, which a parameter changes."""
    if not isinstance(case, FormulaCase):
        return False
    used = symbols(case.equations.linearised)
    return (
        isinstance(method.rule, Tableau | Splitting)
        and not (method.control or case.equations.events or case.breaks or case.max_step)
        and not used & {"t", *case.states}
        and any(case.parameters.get(name) for name in used)
        and len(case.states) <= MAX_STATES
    )


def stability_map(case: FormulaCase, method: Method) -> CaseResult:
    """It has no exhibits if the method has no limit to draw."""
    return CaseResult(case.name, exhibits=_exhibits(case, method))


def _exhibits(case: FormulaCase, method: Method) -> list[Exhibit]:
    name = _telling_parameter(case)
    variants = _variants(case, name, FACTORS) if name else []
    limits = np.array([_limit(variant, method) for variant in variants])
    drawn = limits[(limits > 0) & np.isfinite(limits)]
    if len(drawn) < 2:
        return []
    steps = np.geomspace(drawn.min() / 2.5, drawn.max() * 2, STEPS)
    stable = _stable(case, method, name, variants, steps)
    values = np.array([variant.parameters[name] for variant in variants])
    dt, value = np.meshgrid(steps, values)
    curves = [
        series(f"{method.name}: stable", dt[stable], value[stable], "marks"),
        series("unstable", dt[~stable], value[~stable], "marks"),
        series("predicted limit", np.where(limits > 0, limits, np.nan), values, "reference"),
    ]
    units = case.file.units
    x_label, y_label = (
        f"{text} ({units[key]})" if units.get(key) else text
        for key, text in (("t", "step dt"), (name, name))
    )
    caption = (
        f"Stability of {method.name} over dt and {name}. Each point is judged by the growth of a "
        "disturbance in one step, measured from runs. The line is predicted from the coefficients."
    )
    panel = Panel(x_label, y_label, curves, log_x=True, log_y=bool(values[0] > 0))
    beyond = dt / Theory.agreement > limits[:, None]
    within = Theory.agreement * dt < limits[:, None]
    # Past its first limit a method may turn stable again, which the prediction does not deny.
    wrong = int((within & ~stable).sum() + (beyond & np.minimum.accumulate(stable, axis=1)).sum())
    said = f"{wrong} of {dt.size} points contradict" if wrong else f"All {dt.size} points bear out"
    finding = check(f"Stability map ({method.name})", f"{said} the predicted limit.", not wrong)
    return [Chart(caption, [panel]), finding]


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

    partitioned, stable = isinstance(method.rule, Splitting), []
    for modes, by_step in zip(map(modes_of, variants), matrices, strict=True):
        growths = (
            matrix_growth(step, modes.jacobians[0], dt, modes.fastest, modes.leeway, partitioned)
            for step, dt in zip(by_step, steps, strict=True)
        )
        stable.append([growth.margin <= 1 for growth in growths])
    return np.array(stable)
