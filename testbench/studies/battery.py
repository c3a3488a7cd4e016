"""A user's stepper on problems that each expose their own faults: one verdict, and its cause."""

from dataclasses import replace
from functools import partial

import numpy as np

from testbench.adapters.request import Choices, Request
from testbench.adapters.subjects import subjects_of
from testbench.analysis.order import TOO_COARSE
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.diagnosis import battery, tableaus
from testbench.diagnosis.probing import habits, malformations
from testbench.methods.rules import Method, ScipySolver, Splitting, StepFunction, Tableau
from testbench.problems.catalogue import load, shipped
from testbench.problems.ode.case import OdeCase
from testbench.results.records import CaseResult, Convergence
from testbench.solvers.ode.user_code import StepFailed, contained
from testbench.studies.execute import AFRESH
from testbench.studies.harness import run_studies

GENERAL = ("autonomous", "forced", "nonlinear", "coupled", "coupled-forced")
MECHANICAL = ("spring", "forced", "nonlinear", "damped")
"""For a stepper that takes y to be a position and its velocity."""


def problems(kind: str, names: tuple[str, ...]) -> list[OdeCase]:
    cases = (load(shipped("cases") / "battery" / kind / f"{name}.toml") for name in names)
    return [case for case in cases if isinstance(case, OdeCase)]


def verify_stepper(
    method: Method, choices: Choices, progress: Progress, illustrated: bool
) -> list[CaseResult]:
    """The first result is the verdict on the whole battery; the rest are its problems."""
    rule = method.rule
    if not isinstance(rule, StepFunction):  # it chooses its own steps, so there is none to probe
        cases = problems("general", GENERAL)
        return _verified(method, cases, choices, progress, illustrated)
    with contained():
        cases, notes = _choose_problems(method, rule)
    undiagnosed = replace(method, rule=replace(rule, tableau=None), summary="")  # that is done once
    summary, *results = _verified(undiagnosed, cases, choices, progress, illustrated, rule.tableau)
    (whole,) = summary.convergence
    if rule.meant and not rule.tableau:
        notes.insert(0, f"Its steps are those of {method.summary}.")
    if not whole.passed:
        with contained():
            notes += [] if rule.tableau else malformations(rule.afresh)[:3]
            notes += habits(rule.afresh, getattr(rule.step, "function", rule.step))
            rule.reset()
    summary.convergence[0] = replace(whole, message=" ".join([whole.message, *notes]))
    return [summary, *results]


def _verified(
    method: Method,
    cases: list[OdeCase],
    choices: Choices,
    progress: Progress,
    illustrated: bool,
    tableau: Tableau | None = None,
) -> list[CaseResult]:
    requests = [Request(case, choices, [method]) for case in cases]
    solver = getattr(method.rule, "solver", None)
    if solver:  # with tolerances alone: fixed steps show no high order there
        adaptive = replace(method, rule=ScipySolver(solver, method.implicit))
        (sudden,) = problems("general", ("sudden",))
        cases, requests = [*cases, sudden], [*requests, Request(sudden, choices, [adaptive])]
    results = run_studies(subjects_of(requests), AFRESH, progress, illustrated)
    for result in results:
        result.convergence[0] = _without_excuse(result.convergence[0])
    whole = battery.overall(cases, [each.convergence[0] for each in results], bool(tableau))
    about = f"Its order is confirmed only if it holds on each of the {len(cases)} problems."
    summary = CaseResult(
        whole.case,
        f"{method.name} on the whole battery",
        "external",
        description=f"{about} The runs shown here are those of the problem that it did worst on.",
        convergence=[battery.held_to_coefficients(whole, tableau) if tableau else whole],
        exhibits=[tableaus.butcher_table(tableau, whole.expected_order or 0)] if tableau else [],
    )
    return [summary, *(replace(x, method="", dt=None, solution=[]) for x in results)]


def _choose_problems(method: Method, rule: StepFunction) -> tuple[list[OdeCase], list[str]]:
    general, mechanical = problems("general", GENERAL), problems("mechanical", MECHANICAL)
    splitting = isinstance(rule.meant, Splitting)
    if not _follows(rule, mechanical[0]) or (
        all(_follows(rule, case) for case in general) and not (splitting and method.order != 1)
    ):
        return general, []
    note = "It takes y to be a position and its velocity, so it was tried only on such problems"
    if not splitting:
        return mechanical, [f"{note}."]
    undamped = [case for case in mechanical if not case.equations.velocities_in_forces]
    return undamped, [f"{note}, with no damping."]


def _follows(rule: StepFunction, case: OdeCase) -> bool:
    """Whether a short step goes the way that the equations point, but for its own error."""
    f, t, y, h = partial(case.values, case.equations.derivatives), case.span[0], case.initial, 1e-4
    try:
        return bool(np.abs((rule.afresh(f, t, y, h) - y) / h - f(t, y)).max() < 200 * h)
    except (InputError, StepFailed):
        return False


def _without_excuse(found: Convergence) -> Convergence:
    """These problems are easy, so thousands of steps leave no excuse for a large error."""
    error = found.levels[-1].error
    if found.verdict != "unresolved" or found.reason == "keeps-state":
        return found
    if error is None:
        return replace(found, verdict="diverged", reason="error-grows")
    return replace(found, verdict="stalled", reason="error-stalls") if error > TOO_COARSE else found
