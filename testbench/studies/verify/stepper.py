"""A user's stepper on the battery: one verdict, with a diagnosis, and the evidence for it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from testbench.adapters.steppers.calling import Stepper
from testbench.analysis.order import TOO_COARSE, OrderFit, Sample
from testbench.base.errors import InputError
from testbench.base.progress import Progress
from testbench.diagnosis import tableaus as diagnosis
from testbench.diagnosis.probing import malformations, recognise, recover_tableau
from testbench.methods.known import Known
from testbench.methods.rules import Splitting, Tableau
from testbench.results.exhibits import Exhibit, Table, finite
from testbench.results.records import CaseResult, Convergence, Level
from testbench.solvers.ode.user_code import StepFailed, contained
from testbench.studies.verify.battery import GENERAL, MECHANICAL, SPAN, Problem
from testbench.studies.verify.climb import climb, judge, record
from testbench.studies.verify.pattern import overall

FIRST_STEPS, ROUTINE_STEPS, MOST_STEPS = 3, 3000, 7000
NORM = (
    "the largest of any state over the whole path, as a fraction of that state's largest size, "
    "against the exact solution"
)


def verify_stepper(stepper: Stepper, claimed: float | None, progress: Progress) -> list[CaseResult]:
    """The first result is the verdict on the whole battery; the rest are its problems."""
    with contained():
        tableau = recover_tableau(stepper)
        known = None if tableau else recognise(stepper)
        problems, notes = _choose_problems(stepper, known)
        meant = diagnosis.intended_order(tableau) if tableau else known.order if known else None
        aim = claimed or meant
        ladders = []
        for i, problem in enumerate(problems):
            progress(problem.name, i / len(problems))
            measure = partial(_measure, stepper, problem)
            ladders.append(
                climb(measure, aim, FIRST_STEPS, ROUTINE_STEPS, lambda steps: steps <= MOST_STEPS)
            )
        expected = aim or _apparent_order(ladders)
        found = [
            record(problem.name, stepper.name, _judged(samples, expected), expected, NORM)
            for problem, samples in zip(problems, ladders, strict=True)
        ]
        whole = overall(problems, found, expected, claimed is not None, diagnosed=bool(tableau))
        if tableau:
            whole = _held_to_theory(whole, tableau, expected)
        elif known:
            notes.insert(0, f"Its steps are those of {known.title}. {known.remark}".strip())
        if not whole.passed:
            notes += [] if tableau else malformations(stepper)[:3]
            notes += _habits(stepper, problems[0])

    whole = replace(whole, message=" ".join([whole.message, *notes]))
    about = f"Its order is confirmed only if it holds on each of the {len(problems)} problems."
    summary = CaseResult(
        whole.case,
        f"{stepper.name} on the whole battery",
        "external",
        description=f"{about} The runs shown here are those of the problem that it did worst on.",
        convergence=[whole],
        exhibits=[_butcher(tableau)] if tableau else [],
    )
    return [summary, *map(_result, problems, found)]


def _choose_problems(stepper: Stepper, known: Known | None) -> tuple[list[Problem], list[str]]:
    splitting = known is not None and isinstance(known.rule, Splitting)
    if not _follows(stepper, MECHANICAL[0]) or (
        all(_follows(stepper, each) for each in GENERAL)
        and not (known and splitting and known.order > 1)
    ):
        return GENERAL, []
    note = "It takes y to be a position and its velocity, so it was tried only on such problems"
    if not splitting:
        return MECHANICAL, [f"{note}."]
    return [x for x in MECHANICAL if not x.damped], [f"{note}, with no damping."]


def _follows(stepper: Stepper, problem: Problem) -> bool:
    """Whether a short step goes the way that the equations point."""
    t, h = 1.0, 1e-4
    y = problem.exact(t)
    try:
        return bool(np.abs((stepper(problem.f, t, y, h) - y) / h - problem.f(t, y)).max() < 0.02)
    except (InputError, StepFailed):
        return False


def _measure(stepper: Stepper, problem: Problem, steps: int) -> Sample:
    times, h = np.linspace(*SPAN, steps + 1), (SPAN[1] - SPAN[0]) / steps
    exact, evaluations = problem.exact(times), 0

    def f(t: float, y: np.ndarray) -> np.ndarray:
        nonlocal evaluations
        evaluations += 1
        return problem.f(t, y)

    path = [exact[:, 0]]
    try:
        for t in times[:-1].tolist():
            path.append(stepper(f, t, path[-1], h))
            if not math.isfinite(path[-1].sum()):
                raise StepFailed(f"y is not finite at t = {t + h:.6g}")
    except StepFailed as failure:
        return Sample(Level(h, None, steps=len(path)), unusable=f"the run failed: {failure}")
    size = np.abs(problem.exact(np.linspace(*SPAN, 200))).max(axis=1)
    error = (np.abs(np.transpose(path) - exact).max(axis=1) / size).max()
    level = Level(h, finite(error), steps=steps, evaluations=evaluations)
    if _single(np.array(path[1:])):
        floor = float(np.finfo(np.float32).eps) * (10 + 3 * math.sqrt(steps))
        return Sample(level, floor, "at the round-off floor of single precision")
    return Sample(level, float(np.finfo(float).eps) * (300 + 30 * math.sqrt(steps)))


def _single(values: np.ndarray) -> bool:
    return bool((values.astype(np.float32) == values).all())


def _judged(samples: Sequence[Sample], expected: float) -> OrderFit:
    """These problems are easy, so thousands of steps leave no excuse for a large error."""
    fit = judge(samples, expected)
    astray = fit.verdict == "unresolved" and (fit.levels[-1].error or 0) > TOO_COARSE
    return replace(fit, verdict="stalled") if astray else fit


def _apparent_order(ladders: Sequence[Sequence[Sample]]) -> int:
    """What it attains on the easiest problem, the first, is what it is held to on the others."""
    orders = [max(1, round(judge(samples, None).order or 0)) for samples in ladders]
    # The leading error of a high-order method may all but vanish on a linear problem.
    return min(orders) if min(orders) >= max(4, orders[0] - 1) else orders[0]


def _held_to_theory(whole: Convergence, tableau: Tableau, expected: float) -> Convergence:
    """Coefficients can be wrong by less than the runs are able to show."""
    order = diagnosis.order_of(tableau)
    if order < expected and whole.verdict not in ("lower", "stalled", "diverged"):
        message = f"Its coefficients give it order {order}, below the {expected:g} expected."
        whole = replace(whole, verdict="lower", message=message, order=order, uncertainty=None)
    return replace(whole, message=f"{whole.message} {diagnosis.explain(tableau, expected)}")


def _habits(stepper: Stepper, problem: Problem) -> list[str]:
    y = problem.exact(1.0)
    try:
        first, second = (stepper(problem.f, 1.0, y, 0.01) for _ in range(2))
        stepper.function(problem.f, 1.0, given := y.copy(), 0.01)
    except Exception:  # the runs have told of it
        return []
    if not np.array_equal(first, second, equal_nan=True):
        return ["The same call gave two results: it must not keep anything from step to step."]
    if np.array_equal(first, y):
        return ["It returns y unchanged: return the new y."]
    if np.array_equal(first, np.round(first)):
        return ["It returns whole numbers: see that its arrays hold floats."]
    if not (np.array_equal(given, y) or np.array_equal(given, first)):
        return ["It changes y on the way: `z = y` makes no copy, so `z += …` changes both."]
    return []


def _butcher(tableau: Tableau) -> Exhibit:
    stages = range(len(tableau.b))
    rows: list[list[str | int | float | None]] = []
    for i in stages:
        shares = [diagnosis.spelt(tableau.a[i, j]) if j < i else "" for j in stages]
        rows.append([f"k{i + 1}", diagnosis.spelt(tableau.c[i]), *shares])
    rows.append(["weights b", "", *map(diagnosis.spelt, tableau.b)])
    columns = ["stage", "time c", *(f"share of k{j + 1}" for j in stages)]
    return Table("The Butcher tableau, recovered from how the stepper calls f.", columns, rows)


def _result(problem: Problem, found: Convergence) -> CaseResult:
    return CaseResult(
        problem.name,
        f"The {problem.name} problem",
        "external",
        description=f"{problem.equations}, from t = {SPAN[0]} to {SPAN[1]}.",
        reference="The exact solution.",
        convergence=[found],
    )
