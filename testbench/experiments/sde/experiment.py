"""One stochastic solver on one case, and the experiments that a request asks for."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import get_args

import numpy as np

from testbench.analysis.judge import decide
from testbench.analysis.judge.thresholds import MAX_USABLE_ERROR
from testbench.base.errors import InputError, suggest
from testbench.base.names import unique
from testbench.base.orders import UNNAMED
from testbench.base.time_limit import DEFAULT_TIMEOUT
from testbench.contracts import (
    Axis,
    Choices,
    Claim,
    Evidence,
    Experiment,
    Judgement,
    MeasureOnly,
    Note,
    Obstacle,
    OrderClaim,
    Request,
    Sample,
    Sampling,
    Setting,
    Subject,
)
from testbench.experiments.sde.errors import (
    REFERENCE_REFINEMENT,
    PathsRun,
    measure,
    run_on_shared_paths,
)
from testbench.experiments.sde.loops import divides_step
from testbench.problems.sde.case import SdeCase
from testbench.results.records import Sense
from testbench.sentences import stochastic as sentences
from testbench.solvers.sde.built_in import EULER_MARUYAMA, MILSTEIN, SOLVERS, BuiltInSolver
from testbench.solvers.sde.paths import checked_seed
from testbench.solvers.sde.run import SdeRun, solve
from testbench.solvers.sde.solver import StochasticSolver
from testbench.usercode.loading import is_python, load_object
from testbench.usercode.stochastic.solver import UserSolver, read_solver

PATH_STEPS_PER_CALL = 2**19
"""A ladder may cost this many calls of a solver that takes one path, which is several seconds."""
CALLS_PER_STEP = 3
"""A step on one path that calls the case's functions more often than this counts as more steps."""
MAX_BATCH_GAIN = 32
"""Taking all paths at once makes a solver in NumPy at least this many times as fast."""
STACKING_GAIN = 16
"""Taking some paths at once, as one large system, makes it about this many times as fast."""
MAX_EXTRA_REFINEMENT = 64
"""However small a case's own step is, it makes the ladders at most this many times finer."""


@dataclass(frozen=True, eq=False, kw_only=True)
class SdeExperiment(Experiment):
    """A stochastic solver, which has an axis for its strong error and one for its weak error."""

    problem: SdeCase
    solver: StochasticSolver
    claims: Mapping[Sense, Claim]
    """The claim on each error that is to be measured."""
    seed: int = 0
    is_known_smooth: bool = False
    """Whether every sound solver is known to show its order on this case, as on the battery."""
    _runs: dict[tuple[object, ...], dict[int, PathsRun]] = field(default_factory=dict, init=False)

    def axes(self) -> list[Axis]:
        return [
            Axis("dt", claim, self._ladder(sense), norm=sense, measure=partial(self._error, sense))
            for sense, claim in self.claims.items()
        ]

    def _ladder(self, sense: Sense) -> Sampling:
        """Return the first runs. A weak error needs large steps to stand out from its noise."""
        is_batched = self.solver.paths_per_call(self.problem) != 1
        if sense == "strong":
            steps, runs, paths = (32, 6, 512) if is_batched else (8, 6, 64)
        elif self.solver.draws_own_noise:
            steps, runs, paths = (2, 5, 65536) if is_batched else (2, 5, 4096)
        else:
            steps, runs, paths = (2, 7, 2048) if is_batched else (2, 6, 256)
        # A case whose own step is under a hundredth of its span needs finer runs throughout.
        own_steps = self.problem.duration / (self.problem.deterministic.dt or math.inf)
        steps *= min(MAX_EXTRA_REFINEMENT, 2 ** round(math.log2(max(1, own_steps / 100))))
        return Sampling([self.problem.duration / (steps << i) for i in range(runs)], paths)

    def run(self, setting: Setting) -> PathsRun:
        case = self.problem
        dt = setting.dt or case.duration / 64
        steps = [round(case.duration / h) for h in setting.shared_steps or [dt]]
        key = *steps, setting.paths
        if key not in self._runs:
            self._runs.clear()
            count = setting.paths or 256
            self._runs[key] = run_on_shared_paths(case, self.solver, steps, count, self.seed)
        return self._runs[key][round(case.duration / dt)]

    def measure(self, run: PathsRun, h: float) -> Sample:
        return self._error(next(iter(self.claims)), run, h)

    def _error(self, sense: Sense, run: PathsRun, h: float) -> Sample:
        return measure(self.problem, self.solver, sense, run)

    def work(self, run: PathsRun, setting: Setting) -> float:
        gain = {None: MAX_BATCH_GAIN, 1: 1}.get(
            self.solver.paths_per_call(self.problem), STACKING_GAIN
        )
        path_steps = 2.0 * run.steps * run.ends.shape[1]  # The coarser runs add as many again.
        if gain == 1:
            path_steps *= max(1, run.calls / (CALLS_PER_STEP * run.steps))
        for_reference = 0 if self.problem.exact else REFERENCE_REFINEMENT / (8 * MAX_BATCH_GAIN)
        return path_steps * (1 / gain + for_reference) / PATH_STEPS_PER_CALL

    def diagnose(
        self, axis: Axis, runs: Mapping[float, PathsRun], judgement: Judgement
    ) -> Sequence[Evidence]:
        finest = runs[min(runs)]
        count = finest.ends.shape[1]
        facts = {"paths": count, "calculus": self.solver.calculus, "reading": self.solver.reading}
        evidence: list[Evidence] = [Note(facts=facts)]
        if judgement.more_samples:
            needed = sentences.paths_needed(count, judgement.more_samples * count)
            evidence.append(Note(needed, only_if="undecided"))
        if self.solver.paths_per_call(self.problem) == 1:
            evidence.append(Note(sentences.one_path_at_a_time(), only_if="undecided"))
        if not np.isfinite(finest.reference).all():
            evidence.append(Obstacle("no-reference", sentences.reference_not_finite()))
        elif judgement.outcome in ("fail", "undecided") and (divided := self._divided_steps(runs)):
            evidence = [
                Note(facts=facts),
                Obstacle("too-coarse", sentences.divides_step(min(divided))),
            ]
        elif judgement.outcome == "fail" and not self.is_known_smooth:
            evidence += self._excuses(axis, runs, judgement)
        return evidence

    def _divided_steps(self, steps: Iterable[float]) -> list[float]:
        """Return the steps that the solver divides, among which its error need not fall."""
        solver = self.solver
        return [h for h in steps if isinstance(solver, UserSolver) and divides_step(solver, h)]

    def _excuses(
        self, axis: Axis, runs: Mapping[float, PathsRun], judgement: Judgement
    ) -> list[Obstacle]:
        """Return an obstacle if a sound solver fails too, at the same steps on the same paths."""
        sense: Sense = "strong" if axis.norm == "strong" else "weak"
        order = min(1, judgement.expected_order or 0.5)
        peers = [MILSTEIN if sense == "strong" and order > 0.5 else EULER_MARUYAMA]
        peers += [self.solver] if isinstance(self.solver, BuiltInSolver) else []
        steps, count = [run.steps for run in runs.values()], runs[min(runs)].ends.shape[1]
        for peer in peers:
            theirs = run_on_shared_paths(self.problem, peer, steps, count, self.seed)
            samples = [measure(self.problem, peer, sense, run) for run in theirs.values()]
            if not samples[-1].error < MAX_USABLE_ERROR:
                return [Obstacle("too-coarse", sentences.peer_too_coarse(peer.name), "failure")]
            if not decide(samples, OrderClaim(order)).passed:
                message = sentences.peer_falls_short(peer.name, order)
                return [Obstacle("case-limits-order", message, "failure")]
        return []


def claims_on(
    case: SdeCase, solver: StochasticSolver, choices: Choices, is_named_alone: bool = False
) -> dict[Sense, Claim]:
    """Return the claim on each error. An order with no sense is on the first that is measured."""
    senses: tuple[Sense, ...] = ("weak",) if solver.draws_own_noise else get_args(Sense)
    given = {sense: None if is_named_alone else choices.claim(sense) for sense in senses}
    unnamed = None if is_named_alone else choices.claim(UNNAMED)
    given[senses[0]] = choices.claim(solver.name) or given[senses[0]] or unnamed
    if solver.draws_own_noise and choices.claim("strong") and not given["weak"]:
        raise InputError(
            f"order: {solver.name} draws its own noise, so its strong order can't be measured. "
            "Claim its weak order, or let it take the increments as dW."
        )
    if isinstance(solver, BuiltInSolver):
        strong = 1 if case.is_additive else solver.strong_order
        given["strong"] = given["strong"] or OrderClaim(strong, "catalogue")
        given["weak"] = given["weak"] or OrderClaim(1, "catalogue")
    is_capped = not case.commutes and not solver.takes_areas
    if is_capped and (claim := given.get("strong")) and claim.order > 0.5:
        given["strong"] = OrderClaim(0.5, "theory", sentences.needs_areas())
    # Once anything is claimed, the rest is only measured.
    otherwise = MeasureOnly() if any(given.values()) else None
    return {sense: claim or otherwise for sense, claim in given.items()}


def resolve_solver(
    case: SdeCase, given: object, form: str | None = None, timeout: float = DEFAULT_TIMEOUT
) -> StochasticSolver:
    """Return a built-in solver or a user's. None gives the case's own."""
    if is_python(given):
        return read_solver(*load_object(given, timeout), form, None, timeout)
    name = os.fspath(given) if isinstance(given, os.PathLike) else given
    name = str(name or case.deterministic.method or EULER_MARUYAMA.name).lower()
    if name not in SOLVERS:
        raise InputError(
            f"{case.name} has noise, and '{name}' is no stochastic method. {suggest(name, SOLVERS)}"
        )
    return SOLVERS[name]


def checked_solver(given: object, request: Request | None) -> object:
    """Return what a user gave, if the subject of a request on a stochastic case can resolve it."""
    assert request is not None and isinstance(request.case, SdeCase)
    resolve_solver(request.case, given, request.choices.form, request.timeout)
    return given


def solve_with_noise(
    case: SdeCase,
    method: object,
    form: str | None,
    dt: float | None,
    paths: int | None,
    seed: int | None,
) -> SdeRun:
    """Solve a case with a built-in solver or a user's, on one path unless more are asked for."""
    solver = resolve_solver(case, method, form)
    if limit := solver.cannot_take(case):
        raise InputError(
            f"{solver.name} does not suit {case.name}: {sentences.cannot_take(limit)}."
        )
    return solve(case, solver, dt, 1 if paths is None else paths, checked_seed(seed))


def sde_experiment(
    case: SdeCase, solver: StochasticSolver, claims: Mapping[Sense, Claim], seed: int
) -> SdeExperiment:
    """Return the experiment on a solver, with the studies that it declines."""
    return SdeExperiment(
        problem=case,
        name=solver.name,
        family="stochastic" if isinstance(solver, BuiltInSolver) else "user",
        solver=solver,
        claims=claims,
        seed=seed,
        declined_studies={
            "stability": sentences.no_stability(case.name),
            "energy": sentences.no_energy(case.name),
            "cost": sentences.no_cost(),
        },
    )


def sde_subject(case: SdeCase, request: Request) -> Subject:
    """Return an experiment for each solver that is named, or else for each built-in one."""
    choices = request.choices
    if request.program or request.tables:
        raise InputError(
            f"{case.name} has noise, so a solver must be given its paths. Give one in Python, or "
            "give your own errors and their standard errors to `testbench gci`."
        )
    for key in ("steps", "within", "skip", "averages"):
        if getattr(choices, key):
            raise InputError(f"{key}: does not apply to {case.name}, which has noise. Remove it.")
    named = request.methods or choices.methods or list(SOLVERS)
    solvers = [resolve_solver(case, each, choices.form, request.timeout) for each in named]
    has_user_solver = not all(isinstance(solver, BuiltInSolver) for solver in solvers)
    experiments: dict[str, Experiment] = {}
    unsuitable = {}
    for solver in solvers:
        name = request.name if request.name and len(solvers) == 1 else solver.name
        solver = replace(solver, name=unique(name, experiments))
        if limit := solver.cannot_take(case):
            unsuitable[solver.name] = sentences.cannot_take(limit)
            continue
        # An order without a method's name is for the user's own solvers, if there are any.
        is_named_alone = has_user_solver and isinstance(solver, BuiltInSolver)
        claims = claims_on(case, solver, choices, is_named_alone)
        experiments[solver.name] = sde_experiment(case, solver, claims, choices.seed)
    studies = dict.fromkeys(experiments.values(), choices.chosen_studies)
    return Subject(case, studies, unsuitable, parts=get_args(Sense))
