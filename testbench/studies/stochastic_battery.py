"""A user's stochastic solver on problems with exact paths: one verdict for each of its orders."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import cast, get_args

from testbench.analysis.judge import AllOf, decide
from testbench.analysis.judge.thresholds import ORDER_GAP
from testbench.base.errors import InputError, suggest
from testbench.base.orders import orders_by_name, require_known_orders
from testbench.base.progress import Progress
from testbench.contracts import (
    Choices,
    Evidence,
    MeasureOnly,
    Note,
    Obstacle,
    OrderClaim,
    Subject,
)
from testbench.experiments.sde.conditions import CONDITIONS, try_conditions
from testbench.experiments.sde.experiment import claims_on, sde_experiment
from testbench.experiments.sde.faults import find_faults
from testbench.experiments.sde.one_step import SYSTEMS, check_one_step
from testbench.problems.catalogue import data_folder, load
from testbench.problems.sde.case import SdeCase
from testbench.results.exhibits import METHOD
from testbench.results.records import CaseResult, Convergence, Sense
from testbench.sentences import battery as battery_sentences
from testbench.sentences import stochastic as sentences
from testbench.sentences.phrases import paragraph
from testbench.solvers.sde.run import solve
from testbench.studies.convergence import to_finding, to_judgement
from testbench.studies.execute import UNCACHED_WORKERS
from testbench.studies.harness import run_studies
from testbench.usercode.stochastic.signature import looks_stochastic
from testbench.usercode.stochastic.solver import SplitStepper, UserSolver, read_solver

PROBLEMS = {
    "multiplicative": ("multiplicative-noise",),
    "nonlinear": ("multiplicative-noise",),
    "time-dependent": ("multiplicative-noise", "forcing"),
    "curved": ("multiplicative-noise", "forcing"),
    "additive": ("forcing",),
    "one-noise": ("multiplicative-noise", "system-size", "commuting-noise"),
    "diagonal": ("multiplicative-noise", "system-size", "diagonal-noise"),
    "commuting": ("multiplicative-noise", "system-size", "commuting-noise"),
    "non-commuting": ("multiplicative-noise", "system-size", "non-commuting-noise"),
}
"""Each problem, with the codes by which a user may leave it out."""
SKIPPABLE = (*dict.fromkeys(chain(*PROBLEMS.values())), *CONDITIONS, "extreme-values")


@cache
def problem(name: str) -> SdeCase:
    """Return one of the battery's problems."""
    return cast(SdeCase, load(data_folder("cases") / "battery" / "stochastic" / f"{name}.toml"))


def read_if_stochastic(
    loaded: tuple[str, object], form: str | None, choices: Choices, timeout: float
) -> UserSolver | None:
    """Return a loaded solver as a stochastic one, if its parameters or the claims show it to be."""
    name, function = loaded
    is_claimed = bool(choices.calculus or choices.order.keys() & {*get_args(Sense)})
    if callable(function) and not isinstance(function, type):
        if is_claimed or looks_stochastic(function, form):
            try:
                return read_solver(name, function, form, choices.calculus, timeout)
            except SplitStepper:
                if is_claimed:
                    raise
    elif is_claimed:
        raise InputError(f"{name}: give a stochastic solver as a function, or a bound method.")
    return None


def verify_stochastic(
    solver: UserSolver, choices: Choices, progress: Progress, illustrated: bool
) -> list[CaseResult]:
    """Return the result on the battery as a whole, followed by the result on each problem."""
    require_known_orders(orders_by_name(choices.order), [solver.name, *get_args(Sense)])
    if choices.within:
        raise InputError("within: does not apply to a stochastic solver. Leave it out.")
    for code in choices.skip:
        if code not in SKIPPABLE:
            raise InputError(f"skip: unknown condition '{code}'. {suggest(code, SKIPPABLE)}")
    limits, subjects, refusals = list(choices.skip), [], []
    for name, codes in PROBLEMS.items():
        case = problem(name)
        claims = claims_on(case, solver, choices)
        if not case.commutes:  # Its first two moments have no error to speak of.
            claims.pop("weak")
        if limit := solver.cannot_take(case):
            limits.append(limit)
        elif claims and not {*codes} & {*choices.skip}:
            if refusal := _refusal(solver, case):
                limits.append(codes[-1])
                refusals.append(Note(sentences.refused(name, refusal)))
                continue
            experiment = sde_experiment(case, solver, claims, choices.seed)
            subjects.append(
                Subject(case, {replace(experiment, is_known_smooth=True): ["convergence"]})
            )
    if not subjects:
        raise InputError(f"skip: leaves no problem that {solver.name} can be given. Skip less.")
    if solver.draws_own_noise:
        limits += ["non-commuting-noise", "strong-order"]
    results = run_studies(subjects, UNCACHED_WORKERS, progress, illustrated)

    findings = [finding for result in results for finding in result.convergence]
    has_failed = any(finding.outcome == "fail" for finding in findings)
    faults = {}
    if "multiplicative-noise" not in choices.skip:
        strong_claim = findings[0].expected_order if findings[0].sense == "strong" else None
        faults = find_faults(solver, problem("nonlinear"), strong_claim, has_failed)
    of_steps = check_steps(solver, choices, limits)
    defects, unmet = try_conditions(
        solver, problem("nonlinear"), _claimed_orders(solver, choices), choices.skip
    )
    limits += unmet
    remarks: list[Evidence] = [*refusals]
    if solver.shares_noise and not {"diagonal-noise", "system-size"} & {*choices.skip}:
        remarks.append(Obstacle("shared-noise", sentences.shares_noise(), "pass"))
    overall = []
    for sense in get_args(Sense):
        if parts := [finding for finding in findings if finding.sense == sense]:
            named = faults.get(sense) or of_steps.get(sense, [])
            evidence = [*named, *defects.get(sense, []), *remarks]
            overall.append(_judge_battery(solver, parts, limits, evidence))
    summary = CaseResult(
        "battery",
        battery_sentences.title(solver.name),
        "external",
        description=paragraph([battery_sentences.description(len(results)), sentences.ERRORS]),
        convergence=overall,
        title_template=battery_sentences.title(METHOD),
    )
    return [summary, *(replace(result, method="", dt=None, solution=[]) for result in results)]


def check_steps(
    solver: UserSolver, choices: Choices, limits: Sequence[str]
) -> dict[Sense, list[Evidence]]:
    """Compare single steps with their expansion, for each kind of noise that the solver takes."""
    skipped = {*choices.skip} - {"multiplicative-noise"}  # The systems then get additive noise.
    systems = [
        name
        for name in SYSTEMS
        if not solver.cannot_take(problem(name)) and not skipped & {*PROBLEMS[name]}
    ]
    return check_one_step(solver, _claimed_orders(solver, choices), systems, limits)


def _claimed_orders(solver: UserSolver, choices: Choices) -> dict[Sense, float | None]:
    """Return each order that is judged, which is None if the error need only fall."""
    return {
        sense: claim.order if isinstance(claim, OrderClaim) else None
        for sense, claim in claims_on(problem("nonlinear"), solver, choices).items()
        if not isinstance(claim, MeasureOnly)
    }


def _refusal(solver: UserSolver, case: SdeCase) -> str | None:
    """Return what the solver raises on a system. On one equation, that is an error of input."""
    try:
        solve(case, solver, case.duration / 8, 1, 0)
    except InputError as error:
        if len(case.states) == 1:
            raise
        return str(error)
    return None


def _judge_battery(
    solver: UserSolver, findings: Sequence[Convergence], limits: list[str], evidence: list[Evidence]
) -> Convergence:
    """Return the finding on one order, in which the worst problem speaks for all.

    Noise hides a weak error that is small, so such a problem is named and left out if others give
    the order. So is the order ½ that noises which do not commute force on a solver.
    """
    sense = findings[0].norm
    hidden = [x for x in findings if x.norm == "weak" and _is_hidden_by_noise(x)]
    if hidden and 2 * len(hidden) <= len(findings):
        findings = [finding for finding in findings if finding not in hidden]
        evidence.append(Note(sentences.hidden_by_noise([finding.case for finding in hidden])))
    count = len(findings)
    last = findings[-1]
    is_capped = last.case == "non-commuting" and last.passed and not solver.takes_areas
    if is_capped and all((finding.order or 1) > 1.5 * ORDER_GAP for finding in findings[:-1]):
        findings, limits = findings[:-1], [*limits, "non-commuting-noise"]
        evidence.append(Note(sentences.needs_areas()))
    if limits := list(dict.fromkeys(limits)):
        evidence.append(Note(facts={"limits": limits}))
        evidence.append(Note(sentences.not_covered(limits), only_if="pass"))

    parts = [to_judgement(finding) for finding in findings]
    worst = decide(parts, AllOf(resolution=ORDER_GAP))
    summary = sentences.on_problem(findings[parts.index(worst)].case, sense, worst.message)
    if all(finding.passed and (finding.order or 1) > ORDER_GAP / 2 for finding in findings):
        summary = paragraph([summary, sentences.holds_throughout(sense, count, solver.calculus)])
    return to_finding(decide(parts, AllOf(summary, ORDER_GAP), evidence), "battery", solver.name)


def _is_hidden_by_noise(finding: Convergence) -> bool:
    """Return whether the errors sink into the sampling noise before they give an order."""
    has_order = finding.verdict != "unresolved"
    return not has_order and finding.levels[-1].code == "sampling-noise"
