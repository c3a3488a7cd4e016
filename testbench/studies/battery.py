"""A user's stepper on problems that each expose their own faults: one verdict, and its cause."""

from dataclasses import replace

from testbench.analysis.judge import AllOf, decide
from testbench.analysis.judge.thresholds import TOO_COARSE
from testbench.base.errors import InputError, suggest
from testbench.base.orders import UNNAMED
from testbench.base.progress import Progress
from testbench.contracts import Choices, Defect, Evidence, Note, Request
from testbench.diagnosis import battery
from testbench.diagnosis.conditions.evidence import try_conditions
from testbench.diagnosis.habits import habits, mistimes_stages
from testbench.diagnosis.probing import malformations
from testbench.diagnosis.splittings import misscaled
from testbench.methods.catalogue import objection
from testbench.methods.rules import (
    Method,
    ScipySolver,
    StepFunction,
    UserCode,
)
from testbench.problems.ode.case import OdeCase
from testbench.results.records import CONDITIONS, CaseResult, Convergence
from testbench.solvers.ode.user_code import SteppedSolver, contained
from testbench.studies.battery_problems import ChosenProblems, problems, problems_for
from testbench.studies.convergence import finding_of, judgement_of
from testbench.studies.execute import AFRESH
from testbench.studies.harness import run_studies
from testbench.studies.subjects import subjects_of

WHOLE = "battery"
FEW_STEPS, LOOSE = [5 * 2**halvings for halvings in range(9)], [1e-2, 5e-3, 2e-3, 1e-3]
"""Ladders for where the coefficients have settled the verdict and the runs only show it."""


def verify_stepper(
    method: Method, choices: Choices, progress: Progress, illustrated: bool
) -> list[CaseResult]:
    """The first result is the verdict on the whole battery; the rest are its problems."""
    for code in choices.skip:
        if code not in CONDITIONS:
            raise InputError(f"skip: unknown condition '{code}'. {suggest(code, CONDITIONS)}")
    rule, chosen, skip = method.rule, problems_for(method), choices.skip
    cases, choices = chosen.cases, choices.model_copy(update={"skip": []})
    claim, estimate = choices.claim(method.name, "time", UNNAMED), choices.claim("estimate")
    expected, wanted = claim.order if claim else method.order, estimate.order if estimate else None
    low = rule.recovered and rule.recovered.order < (expected or 1)
    if low or (rule.whole_span and battery.estimate_is_low(rule.embedded_pair, wanted)):
        ladders = {"steps": [cases[0].duration / n for n in FEW_STEPS], "tolerances": LOOSE}
        choices = choices.model_copy(update=ladders)
    cases, results = _studied(method, cases, choices, progress, illustrated)

    evidence: list[Evidence] = []
    if rule.recovered:
        evidence += battery.of_coefficients(rule.recovered, expected)
    elif method.summary and isinstance(rule, UserCode):
        evidence.append(Note(f"Its steps are those of {method.summary}."))
    if isinstance(rule, UserCode) and rule.pair and not low:
        evidence.append(battery.of_estimate(rule.pair, wanted))
    evidence.append(Note(facts={"reading": rule.reading}))
    found = [result.convergence[0] for result in results]
    whole = _on_all(method, replace(chosen, cases=cases), found, evidence, expected, skip)
    if low:  # runs with tolerances expect the power 1, which is not what the coefficients miss
        whole = replace(whole, expected_order=expected)

    about = f"Its order is confirmed only if it holds on each of the {len(cases)} problems."
    summary = CaseResult(
        WHOLE,
        f"{method.name} on the whole battery",
        "external",
        description=f"{about} The runs shown here are those of the problem that it did worst on.",
        convergence=[whole],
        exhibits=[rule.recovered.table(expected or 0)] if rule.recovered else [],
    )
    return [summary, *(replace(x, method="", dt=None, solution=[]) for x in results)]


def _on_all(
    method: Method,
    chosen: ChosenProblems,
    found: list[Convergence],
    evidence: list[Evidence],
    claimed: float | None,
    skip: list[str],
) -> Convergence:
    """The worst of the findings speaks for them all."""
    rule, parts = method.rule, [judgement_of(each) for each in found]
    index = parts.index(decide(parts, AllOf()))
    pattern = battery.Pattern(
        chosen.cases, found, replace(found[index], message=parts[index].message)
    )
    stepper = rule if isinstance(rule, StepFunction) else None

    def cause_with_forcing() -> str:
        mistimed = stepper and mistimes_stages(stepper, pattern.order)
        return "check the stage times" if mistimed else ""

    with contained(method.name, rule.timeout):
        claim = AllOf(pattern.summary(cause_with_forcing))
        evidence = pattern.evidence(claim.summary) + evidence
        so_far = decide(parts, claim, evidence)
        if stepper and not so_far.passed:
            evidence += [*map(Note, _slips(stepper))]
            stepper.reset()
    failed = so_far.outcome == "fail"
    order = pattern.order if pattern.worst.refined == "dt" else claimed
    coverage = try_conditions(rule, chosen.needs, order, skip, failed)
    evidence += coverage.evidence(claim.summary, failed)
    evidence += coverage.limits(chosen.limits, skip)
    return finding_of(decide(parts, claim, evidence), WHOLE, method.name)


def _slips(rule: StepFunction) -> list[str]:
    if rule.recovered:
        return habits(rule)
    if rule.needs.mechanical:
        return misscaled(rule.afresh)[:3] + habits(rule)
    return malformations(rule.afresh, rule.needs)[:3] + habits(rule)


def _studied(
    method: Method, cases: list[OdeCase], choices: Choices, progress: Progress, illustrated: bool
) -> tuple[list[OdeCase], list[CaseResult]]:
    """The problems, with one more for an adaptive solver, and the result on each."""
    rule = method.rule
    if isinstance(rule, UserCode):  # what was found out about it is said once
        pair = rule.pair and replace(rule.pair, errors=())
        plain = replace(rule, recovered=None, pair=pair, reading="")
        method = replace(method, rule=plain, summary="")
    requests = [Request(case, choices, [method]) for case in cases]
    (sudden,) = problems("general", ("sudden",))
    if isinstance(rule, SteppedSolver):  # fixed steps show no high order there
        method = replace(method, rule=ScipySolver(rule.solver, method.implicit, rule.timeout))
    if method.adaptive and not objection(method, sudden):
        cases, requests = [*cases, sudden], [*requests, Request(sudden, choices, [method])]
    results = run_studies(subjects_of(requests), AFRESH, progress, illustrated)
    for result in results:
        result.convergence[0] = _on_an_easy_problem(result.convergence[0])
    return cases, results


def _on_an_easy_problem(found: Convergence) -> Convergence:
    """These problems are easy, so thousands of steps leave no excuse for a large error."""
    if found.outcome != "undecided" or found.reason == "keeps-state":
        return found
    # An adaptive solver may give up at a tolerance too tight for it, so all its runs must be bad.
    errors = [x.error for x in (found.levels[-1:] if found.refined == "dt" else found.levels)]
    if any(error is not None and error <= TOO_COARSE for error in errors):
        return found
    part = judgement_of(found)
    defect = Defect("error-grows" if errors[-1] is None else "error-stalls", part.message)
    return finding_of(decide([part], AllOf(), [defect]), found.case, found.method)
