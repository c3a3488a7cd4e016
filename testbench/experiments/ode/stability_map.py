"""Stability over the step and one parameter, from an ensemble of runs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from testbench.analysis.growth import LinearSystem
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.contracts import Defect, Evidence, Note, Theory
from testbench.experiments.ode.linear import modes_of, predicted_limit
from testbench.expressions.graph import symbols
from testbench.methods.rules import Method, Splitting, Tableau
from testbench.problems.ode.case import OdeCase
from testbench.problems.ode.formulas import FormulaCase
from testbench.sentences import linear_theory as theory_sentences
from testbench.solvers.ode.ensemble import solve_many

PARAMETER_FACTORS = np.geomspace(1 / 16, 16, 9)
"""The parameter's values on the map, as multiples of the case's own."""
MAP_COLUMNS = 36
"""The number of step sizes on the map."""
MAX_MAPPED_STATES = 20
"""A case with more states has no map. Each point takes one run more than there are states."""
DISTURBANCE = 2.0**30
"""A linear case allows a disturbance of any size, and a large one drowns out the forcing."""


@dataclass(frozen=True, eq=False)
class StabilityMap:
    """Whether a method is stable, at each of some values of a parameter and some steps."""

    parameter: str
    values: Floats
    steps: Floats
    stable: Bools
    """A row for each value of the parameter, and a column for each step."""
    limits: Floats
    """The predicted limit for each value, which is 0 if no step is stable."""

    def evidence(self) -> list[Evidence]:
        """Return a defect if any point contradicts the predicted limit, and otherwise a note."""
        above_limit = self.steps / Theory.agreement > self.limits[:, None]
        below_limit = Theory.agreement * self.steps < self.limits[:, None]
        # Past its first limit a method may turn stable again, which the prediction does not deny.
        stable_too_long = above_limit & np.minimum.accumulate(self.stable, axis=1)
        wrong = int((below_limit & ~self.stable).sum() + stable_too_long.sum())
        if wrong:
            message = theory_sentences.map_contradicts(wrong, self.stable.size, self.parameter)
            return [Defect("against-prediction", message)]
        return [Note(theory_sentences.map_agrees(self.stable.size, self.parameter))]


def stability_map(case: OdeCase, method: Method) -> StabilityMap | None:
    """Return the map, or None if the case has none or the method has no limit to draw on it."""
    if not (isinstance(case, FormulaCase) and _step_is_linear_map(case, method)):
        return None
    name = _most_influential_parameter(case)
    if name is None:
        return None
    variants = _variants(case, name, PARAMETER_FACTORS)
    limits = np.array([_largest_stable_step(variant, method) for variant in variants])
    drawn = limits[(limits > 0) & np.isfinite(limits)]
    if len(drawn) < 2:
        return None
    steps = np.geomspace(drawn.min() / 2.5, drawn.max() * 2, MAP_COLUMNS)
    values = np.array([variant.parameters[name] for variant in variants])
    stable = _measure_stability(case, method, name, variants, steps)
    return StabilityMap(name, values, steps, stable, limits)


def _step_is_linear_map(case: FormulaCase, method: Method) -> bool:
    """Return whether one step is a constant linear map of the state, which a parameter changes."""
    used = symbols(case.equations.linearised)
    return (
        isinstance(method.rule, Tableau | Splitting)
        and not (method.control or case.equations.events or case.breaks or case.max_step)
        and not used & {"t", *case.states}
        and any(case.parameters.get(name) for name in used)
        and len(case.states) <= MAX_MAPPED_STATES
    )


def _most_influential_parameter(case: FormulaCase) -> str | None:
    """Return the parameter whose doubling moves the fastest mode most.

    A tie goes to the one that speeds the mode up: of a stiffness and a mass, the stiffness.
    """
    used, fastest = symbols(case.equations.linearised), modes_of(case).fastest
    if not fastest:
        return None
    changes = {}
    for name in case.parameters:
        if name not in used:
            continue
        for doubled in _variants(case, name, [2]):
            change = round(float(np.log(modes_of(doubled).fastest / fastest)), 6)
            if change:
                changes[name] = change
    return max(changes, key=lambda name: (abs(changes[name]), changes[name]), default=None)


def _variants(case: FormulaCase, name: str, factors: Iterable[float]) -> list[FormulaCase]:
    """Return the case with a parameter scaled by each factor, if it has a stability limit then."""
    variants = []
    for factor in factors:
        with suppress(InputError):  # the case can't be run with this value
            variant = case.with_parameters({name: factor * case.parameters[name]})
            if modes_of(variant).fastest:
                variants.append(variant)
    return variants


def _largest_stable_step(case: OdeCase, method: Method) -> float:
    limit = predicted_limit(case, method)
    assert limit  # the case has modes, and the method has coefficients
    return 0.0 if limit.verdict == "never" else limit.dt


def _measure_stability(
    case: FormulaCase, method: Method, name: str, variants: list[FormulaCase], steps: Floats
) -> Bools:
    """Return whether the method is stable, with a row for each variant and a column for each step.

    Each member of the ensemble takes one step from zero, or from a disturbance in one state. The
    differences between their ends are the columns of the step's matrix.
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

    partitioned = method.rule.partitioned
    stable = []
    for modes, row_matrices in zip(map(modes_of, variants), matrices, strict=True):
        system = LinearSystem(
            modes.jacobians[0], modes.fastest, modes.true_growth_rate, partitioned
        )
        growths = map(system.growth, row_matrices, steps)
        stable.append([growth.margin <= 1 for growth in growths])
    return np.array(stable)
