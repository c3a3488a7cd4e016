"""A user's stepper on problems that each expose their own faults: one verdict, and its cause."""

from dataclasses import replace

from testbench.analysis.judge import AllOf, decide
from testbench.analysis.judge.thresholds import MAX_USABLE_ERROR
from testbench.base.errors import InputError, suggest
from testbench.base.orders import UNNAMED
from testbench.base.progress import Progress
from testbench.contracts import Choices, Defect, Evidence, Note, Request
from testbench.diagnosis import battery
from testbench.diagnosis.conditions.evidence import Coverage, try_conditions
from testbench.diagnosis.implicit.evidence import Diagnosis, diagnose, find_small_scale_cause
from testbench.diagnosis.probing import malformed_stages
from testbench.diagnosis.slips import has_wrong_stage_times, programming_slips
from testbench.diagnosis.splittings import wrong_powers_of_h
from testbench.methods.catalogue import why_unsuitable
from testbench.methods.rules import Method, ScipySolver
from testbench.methods.user_rules import StepFunction, UserCode
from testbench.problems.ode.case import OdeCase
from testbench.results.exhibits import METHOD
from testbench.results.records import CONDITIONS, CaseResult, Convergence
from testbench.sentences import battery as battery_sentences
from testbench.sentences import coefficients as coefficient_sentences
from testbench.sentences import implicit as implicit_sentences
from testbench.solvers.ode.user_code import SteppedSolver, guarding_user_code
from testbench.studies.battery_problems import ChosenProblems, problems, problems_for
from testbench.studies.convergence import to_finding, to_judgement
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.studies.subjects import build_subjects

BATTERY_CASE = "battery"
"""The result on the battery as a whole is filed under this name."""
SHORT_LADDER_STEPS = [5 * 2**halvings for halvings in range(9)]
"""These numbers of steps are enough once the coefficients have settled the verdict."""
SHORT_LADDER_TOLERANCES = [1e-2, 5e-3, 2e-3, 1e-3]
"""These tolerances are enough then too, since the runs only show the verdict."""
VAGUE_CAUSES = ("stage-times", "part")
"""A slip of programming, such as a clock that stands still, may lie behind these causes."""
MAX_MALFORMED_TERMS = 3
"""A message names at most this many malformed terms of a step."""


def verify_stepper(
    method: Method, choices: Choices, progress: Progress, illustrated: bool
) -> list[CaseResult]:
    """Return the result on the battery as a whole, followed by the result on each problem."""
    for condition in choices.skip:
        if condition not in CONDITIONS:
            hint = suggest(condition, CONDITIONS)
            raise InputError(f"skip: unknown condition '{condition}'. {hint}")
    rule = method.rule
    chosen = problems_for(method)
    skip = choices.skip
    choices = choices.model_copy(update={"skip": []})
    claim = choices.claim(method.name, "time", UNNAMED)
    expected_order = claim.order if claim else method.order
    estimate_claim = choices.claim("estimate")
    estimate_order = estimate_claim.order if estimate_claim else None

    order_is_low = bool(rule.recovered and rule.recovered.order < (expected_order or 1))
    if order_is_low or (
        rule.hides_steps and battery.estimate_is_low(rule.embedded_pair, estimate_order)
    ):
        steps = [chosen.cases[0].duration / count for count in SHORT_LADDER_STEPS]
        choices = choices.model_copy(update={"steps": steps, "tolerances": SHORT_LADDER_TOLERANCES})
    cases, results = _run_problems(method, chosen.cases, choices, progress, illustrated)

    evidence: list[Evidence] = []
    if isinstance(rule, UserCode) and rule.pair and not order_is_low:
        evidence.append(battery.estimate_evidence(rule.pair, estimate_order))
    evidence.append(Note(facts={"reading": rule.reading}))
    findings = [result.convergence[0] for result in results]
    chosen = replace(chosen, cases=cases)
    overall = _judge_battery(method, chosen, findings, evidence, expected_order, skip)
    if order_is_low:
        # Runs with tolerances expect the power 1, which is not what the coefficients miss.
        overall = replace(overall, expected_order=expected_order)

    summary = CaseResult(
        BATTERY_CASE,
        battery_sentences.title(method.name),
        "external",
        description=battery_sentences.description(len(cases)),
        convergence=[overall],
        exhibits=[rule.recovered.table(expected_order or 0).of(method.name)]
        if rule.recovered
        else [],
        title_template=battery_sentences.title(METHOD),
    )
    return [summary, *(replace(result, method="", dt=None, solution=[]) for result in results)]


def _judge_battery(
    method: Method,
    chosen: ChosenProblems,
    findings: list[Convergence],
    evidence: list[Evidence],
    claimed: float | None,
    skip: list[str],
) -> Convergence:
    """Return the finding on the battery as a whole, in which the worst problem speaks for all."""
    rule = method.rule
    parts = [to_judgement(finding) for finding in findings]
    worst_index = parts.index(decide(parts, AllOf()))
    worst = replace(findings[worst_index], message=parts[worst_index].message)
    pattern = battery.BatteryPattern(chosen.cases, findings, worst)
    stepper = rule if isinstance(rule, StepFunction) else None
    claim = AllOf(pattern.summary(stepper is not None and has_wrong_stage_times(stepper)))
    diagnosis = Diagnosis()
    with guarding_user_code(method.name, rule.timeout):
        if stepper and not (chosen.needs.mechanical or rule.obstacles) and worst.refined == "dt":
            has_order = not pattern.failing_cases
            diagnosis = diagnose(stepper, max(1, pattern.order), has_order, "stiff" not in skip)
        about_method = _evidence_on_method(method, claimed, diagnosis)
        evidence = pattern.evidence(claim.summary) + about_method + evidence
        before_conditions = decide(parts, claim, evidence)
        is_explained = diagnosis.cause and diagnosis.cause.code not in VAGUE_CAUSES
        if stepper and not (before_conditions.passed or is_explained):
            evidence += [Note(slip) for slip in _find_slips(stepper)]
            stepper.reset()
    failed = before_conditions.outcome == "fail"
    order = pattern.order if pattern.worst.refined == "dt" else claimed
    coverage = try_conditions(rule, chosen.needs, order, skip, failed)
    if stepper and "small-scale" in coverage.wrong and not (failed or diagnosis.cause):
        with guarding_user_code(method.name, rule.timeout):
            evidence += _explain_small_scale(stepper, max(1, pattern.order), coverage)
    if diagnosis.stiff_fault:
        coverage = replace(coverage, wrong={"stiff": diagnosis.stiff_fault, **coverage.wrong})
    elif diagnosis.stiff_limit:
        coverage.limited["stiff"] = diagnosis.stiff_limit
    evidence += coverage.evidence(claim.summary, failed)
    evidence += coverage.limits(chosen.limits, skip)
    return to_finding(decide(parts, claim, evidence), BATTERY_CASE, method.name)


def _explain_small_scale(rule: StepFunction, order: float, coverage: Coverage) -> list[Evidence]:
    """Return the cause of a failure on small solutions, if that is an iteration's tolerance.

    Where a parameter sets that tolerance the failure becomes a limit, since whoever has such a
    solution can scale it to match, as they would an `atol`.
    """
    cause = find_small_scale_cause(rule, order)
    if cause and rule.tolerance_parameters:
        report = coverage.wrong.pop("small-scale")
        coverage.limited["small-scale"] = implicit_sentences.needs_tighter_tolerance(
            report, rule.tolerance_parameters
        )
        return []
    return Diagnosis(cause).evidence(None)


def _evidence_on_method(
    method: Method, claimed: float | None, diagnosis: Diagnosis
) -> list[Evidence]:
    """Return which method the solver is, and which of its coefficients or parts is at fault."""
    rule, cause = method.rule, diagnosis.cause
    evidence: list[Evidence] = []
    if rule.recovered:
        evidence += battery.coefficient_evidence(rule.recovered, claimed)
        if rule.tableau and cause:  # its tableau is only that of an iteration that is cut short
            evidence = [item for item in evidence if isinstance(item, Defect)]
    elif method.summary and isinstance(rule, UserCode) and not cause:
        evidence.append(Note(coefficient_sentences.same_steps(method.summary)))
    return evidence + diagnosis.evidence(claimed)


def _find_slips(rule: StepFunction) -> list[str]:
    """Return sentences about faults that no wrong coefficient describes."""
    if rule.recovered or rule.parts:
        malformed = []
    elif rule.needs.mechanical:
        malformed = wrong_powers_of_h(rule.independent_step)
    else:
        malformed = malformed_stages(rule.independent_step, rule.needs)
    return malformed[:MAX_MALFORMED_TERMS] + programming_slips(rule)


def _run_problems(
    method: Method, cases: list[OdeCase], choices: Choices, progress: Progress, illustrated: bool
) -> tuple[list[OdeCase], list[CaseResult]]:
    """Return the problems, with one more for an adaptive solver, and the result on each."""
    rule = method.rule
    if isinstance(rule, UserCode):  # what is known of its code is said once, for the battery
        pair = rule.pair and replace(rule.pair, errors=())
        plain = replace(rule, recovered=None, pair=pair, reading="")
        method = replace(method, rule=plain, summary="")
    requests = [Request(case, choices, [method]) for case in cases]
    (sudden,) = problems("general", ("sudden",))
    if isinstance(rule, SteppedSolver):  # fixed steps show no high order across a sudden change
        method = replace(method, rule=ScipySolver(rule.solver, method.implicit, rule.timeout))
    if method.adaptive and not why_unsuitable(method, sudden):
        cases = [*cases, sudden]
        requests.append(Request(sudden, choices, [method]))
    results = run_studies(build_subjects(requests), UNCACHED_WORKERS, progress, illustrated)
    for result in results:
        result.convergence[0] = _fail_if_error_stays_large(result.convergence[0])
    return cases, results


def _fail_if_error_stays_large(finding: Convergence) -> Convergence:
    """Turn an undecided finding into a failure if its error is large to the end.

    These problems are easy, so thousands of steps leave no excuse for a large error.
    """
    if finding.outcome != "undecided" or finding.reason == "keeps-state":
        return finding
    # An adaptive solver may give up at a tolerance too tight for it, so all its runs must be bad.
    levels = finding.levels[-1:] if finding.refined == "dt" else finding.levels
    errors = [level.error for level in levels]
    if any(error is not None and error <= MAX_USABLE_ERROR for error in errors):
        return finding
    part = to_judgement(finding)
    defect = Defect("error-grows" if errors[-1] is None else "error-stalls", part.message)
    return to_finding(decide([part], AllOf(), [defect]), finding.case, finding.method)
