"""Which of the battery's problems a solver is meant for.

A problem is left out if the solver can't be given it, refuses it, or is shown to be a method for
positions and velocities. It is never left out because the solver gets it wrong.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.splittings import KicksAndDrifts
from testbench.methods.catalogue import why_unsuitable
from testbench.methods.rules import Method, SolverRequirements
from testbench.methods.user_rules import StepFunction
from testbench.problems.catalogue import data_folder, load
from testbench.problems.ode.case import OdeCase
from testbench.sentences import conditions as sentences
from testbench.solvers.ode.user_code import Rhs, StepFailed, guarding_user_code

GENERAL = ("autonomous", "forced", "nonlinear", "coupled", "coupled-forced")
MECHANICAL = ("spring", "forced", "nonlinear", "damped")
"""For a stepper that takes y to be a position and its velocity."""
SHORT_STEP = 1e-4


@dataclass(frozen=True)
class ChosenProblems:
    """The problems that a solver is tried on."""

    cases: list[OdeCase]
    needs: SolverRequirements
    """What all of the problems have in common."""
    limits: dict[str, str]
    """The same in words, by the code of what is not covered."""


def problems(kind: str, names: tuple[str, ...]) -> list[OdeCase]:
    cases = (load(data_folder("cases") / "battery" / kind / f"{name}.toml") for name in names)
    return [case for case in cases if isinstance(case, OdeCase)]


def problems_for(method: Method) -> ChosenProblems:
    """Choose the problems for a solver, and note what they leave uncovered."""
    general, mechanical = (
        [case for case in problems(*kind) if not why_unsuitable(method, case)]
        for kind in (("general", GENERAL), ("mechanical", MECHANICAL))
    )
    rule, needs, refused = method.rule, method.rule.needs, []
    if isinstance(rule, StepFunction):
        with guarding_user_code(method.name, rule.timeout):
            splitting = _is_splitting(rule)
            paired = needs.mechanical or (
                not needs.scalar and _takes_y_for_a_pair(rule, mechanical[0], general)
            )
            refused = [] if paired else [x for x in general if _short_step(rule, x) is None]
        needs = replace(needs, mechanical=paired, undamped=needs.undamped or (paired and splitting))
    cases = mechanical if needs.mechanical else general
    if needs.undamped:
        cases = [case for case in cases if not case.equations.velocities_in_forces]
    # If it refuses a size that it also accepts, or all of them, then the runs must say why.
    accepted_sizes = {len(case.states) for case in cases if case not in refused}
    left_out = [x for x in refused if accepted_sizes and len(x.states) not in accepted_sizes]
    limits = {}
    if needs.mechanical:
        limits["general-systems"] = sentences.UNTRIED["general-systems"]
    if needs.scalar:
        limits["system-size"] = sentences.only_plain_numbers(needs.mechanical)
    elif left_out:
        limits["system-size"] = sentences.only_sizes(sorted(accepted_sizes))
    if needs.autonomous:
        limits["forcing"] = sentences.UNTRIED["forcing"]
    if needs.undamped:
        limits["damping"] = sentences.UNTRIED["damping"]
    return ChosenProblems([case for case in cases if case not in left_out], needs, limits)


def _is_splitting(rule: StepFunction) -> bool:
    found, meant = rule.recovered, rule.coefficients
    return isinstance(found, KicksAndDrifts) and (
        found.rule.is_splitting or bool(meant and meant.partitioned)
    )


def _takes_y_for_a_pair(rule: StepFunction, spring: OdeCase, general: list[OdeCase]) -> bool:
    """Whether a solver that is given y whole takes it to be a position and its velocity."""
    if not _follows(rule, spring):
        return False
    f = partial(spring.values, spring.equations.derivatives)
    without_velocity = _short_step(rule, spring, lambda t, y: f(t, y) * [0, 1])
    if np.all(without_velocity == _short_step(rule, spring)):
        return True  # it reads the velocity from y, and not from f
    # A splitting of order 1 may be written so that it serves for any system.
    above_first = bool(rule.recovered and rule.recovered.order > 1)
    return _is_splitting(rule) and (above_first or not all(_follows(rule, x) for x in general))


def _short_step(rule: StepFunction, case: OdeCase, f: Rhs | None = None) -> Floats | None:
    """Return the state after one short step, or None if the solver refuses the case."""
    f = f or partial(case.values, case.equations.derivatives)
    try:
        return rule.independent_step(f, case.span[0], case.initial, SHORT_STEP)
    except (InputError, StepFailed):
        return None


def _follows(rule: StepFunction, case: OdeCase) -> bool:
    """Whether a short step goes the way that the equations point, but for its own error."""
    if (new := _short_step(rule, case)) is None:
        return False
    slope = case.values(case.equations.derivatives, case.span[0], case.initial)
    return bool(np.abs((new - case.initial) / SHORT_STEP - slope).max() < 200 * SHORT_STEP)
