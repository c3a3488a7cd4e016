"""A user's stepper on problems that each expose their own faults: one verdict, and its cause."""

from dataclasses import replace
from functools import partial

import numpy as np

from testbench.adapters.request import UNNAMED, Choices, Request
from testbench.adapters.subjects import subjects_of
from testbench.analysis.order import TOO_COARSE
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.diagnosis import battery
from testbench.diagnosis.habits import habits
from testbench.diagnosis.probing import malformations
from testbench.diagnosis.splittings import KicksAndDrifts, misscaled
from testbench.methods.catalogue import objection
from testbench.methods.rules import (
    AdaptiveLoop,
    Method,
    ScipySolver,
    Splitting,
    StepFunction,
    UserCode,
)
from testbench.problems.catalogue import load, shipped
from testbench.problems.ode.case import OdeCase
from testbench.results.records import CaseResult, Convergence
from testbench.solvers.ode.user_code import StepFailed, contained
from testbench.studies.execute import AFRESH
from testbench.studies.harness import run_studies

GENERAL = ("autonomous", "forced", "nonlinear", "coupled", "coupled-forced")
MECHANICAL = ("spring", "forced", "nonlinear", "damped")
"""For a stepper that takes y to be a position and its velocity."""
FEW_STEPS, LOOSE = [5 * 2**halvings for halvings in range(9)], [1e-2, 5e-3, 2e-3, 1e-3]
"""Ladders for where the coefficients have settled the verdict and the runs only show it."""


def problems(kind: str, names: tuple[str, ...]) -> list[OdeCase]:
    cases = (load(shipped("cases") / "battery" / kind / f"{name}.toml") for name in names)
    return [case for case in cases if isinstance(case, OdeCase)]


def problems_for(method: Method) -> tuple[list[OdeCase], list[str]]:
    """Those that a stepper can be tried on, and a note on any that it can't."""
    rule = method.rule
    if not isinstance(rule, UserCode):
        return problems("general", GENERAL), []
    with contained(method.name, rule.timeout):
        return _choose_problems(method, rule)


def verify_stepper(
    method: Method, choices: Choices, progress: Progress, illustrated: bool
) -> list[CaseResult]:
    """The first result is the verdict on the whole battery; the rest are its problems."""
    rule, (cases, notes) = method.rule, problems_for(method)
    if not isinstance(rule, UserCode):  # it chooses its own steps, and can't be looked into
        return _verified(method, cases, choices, progress, illustrated)
    claim, estimate = choices.claim(method.name, "time", UNNAMED), choices.claim("estimate")
    wanted = estimate.order if estimate else None
    expected = claim.order if claim else method.order
    low = rule.recovered and rule.recovered.order < (expected or 1)
    if low or (isinstance(rule, AdaptiveLoop) and battery.estimate_is_low(rule.pair, wanted)):
        ladders = {"steps": [cases[0].duration / n for n in FEW_STEPS], "tolerances": LOOSE}
        choices = choices.model_copy(update=ladders)
    summary, *results = _verified(method, cases, choices, progress, illustrated)
    (whole,) = summary.convergence
    if rule.recovered:
        whole = battery.held_to_coefficients(whole, rule.recovered, expected)
        summary.exhibits.append(rule.recovered.table(expected or 0))
    elif method.summary:
        notes.insert(0, f"Its steps are those of {method.summary}.")
    if rule.pair and not low:
        whole = battery.held_to_estimate(whole, rule.pair, wanted)
    if not whole.passed and isinstance(rule, StepFunction):
        with contained(method.name, rule.timeout):
            notes += _slips(rule)
            rule.reset()
    message = " ".join([whole.message, *notes])
    summary.convergence[0] = replace(whole, message=message, reading=rule.reading)
    return [summary, *results]


def _slips(rule: StepFunction) -> list[str]:
    found = habits(rule)
    if rule.recovered:
        return found
    scaled = (
        misscaled(rule.afresh) if rule.needs.mechanical else malformations(rule.afresh, rule.needs)
    )
    if rule.remembers and not found:
        found = ["A step in a run is not what it is alone: check what is carried to the next."]
    return scaled[:3] + found


def _verified(
    method: Method, cases: list[OdeCase], choices: Choices, progress: Progress, illustrated: bool
) -> list[CaseResult]:
    rule, diagnosed = method.rule, getattr(method.rule, "recovered", None)
    if isinstance(rule, UserCode):  # what was found out about it is said once
        pair = rule.pair and replace(rule.pair, errors=())
        plain = replace(rule, recovered=None, pair=pair, reading="")
        method = replace(method, rule=plain, summary="")
    requests = [Request(case, choices, [method]) for case in cases]
    (sudden,) = problems("general", ("sudden",))
    if solver := getattr(rule, "solver", None):  # fixed steps show no high order there
        method = replace(method, rule=ScipySolver(solver, method.implicit, rule.timeout))  # type: ignore[union-attr]
    if method.adaptive and not objection(method, sudden):
        cases, requests = [*cases, sudden], [*requests, Request(sudden, choices, [method])]
    results = run_studies(subjects_of(requests), AFRESH, progress, illustrated)
    for result in results:
        result.convergence[0] = _without_excuse(result.convergence[0])
    whole = battery.overall(cases, [each.convergence[0] for each in results], bool(diagnosed))
    about = f"Its order is confirmed only if it holds on each of the {len(cases)} problems."
    summary = CaseResult(
        whole.case,
        f"{method.name} on the whole battery",
        "external",
        description=f"{about} The runs shown here are those of the problem that it did worst on.",
        convergence=[whole],
    )
    return [summary, *(replace(x, method="", dt=None, solution=[]) for x in results)]


def _choose_problems(method: Method, rule: UserCode) -> tuple[list[OdeCase], list[str]]:
    general, mechanical = (
        [case for case in problems(*kind) if not objection(method, case)]
        for kind in (("general", GENERAL), ("mechanical", MECHANICAL))
    )
    needs, found = rule.needs, rule.recovered
    splitting = isinstance(found, KicksAndDrifts) and (
        found.rule.splits or isinstance(getattr(rule, "meant", None), Splitting)
    )
    lacks = {
        "one equation (it takes plain numbers)": needs.scalar and not needs.mechanical,
        "no forcing (it gives f no time)": needs.autonomous,
    }
    # One that takes y whole may still take it to be a position and its velocity.
    paired = needs.mechanical or (
        isinstance(rule, StepFunction)
        and not needs.scalar
        and _follows(rule, mechanical[0])
        and (not all(_follows(rule, case) for case in general) or (splitting and found.order > 1))  # type: ignore[union-attr]
    )
    cases = mechanical if paired else general
    if paired and (splitting or needs.undamped):
        cases = [case for case in cases if not case.equations.velocities_in_forces]
        lacks["no damping"] = True
    limits = ["a position and its velocity"] * paired + [x for x, holds in lacks.items() if holds]
    return cases, [f"It was tried only on problems with {', '.join(limits)}."] * bool(limits)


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
