"""Measures the verdicts themselves, against answers that were found without the testbench.

    python benchmarks/verdicts.py [PART ...] [HOW_MANY]

The parts are in `PARTS`. A faulty tableau's true order comes from the rooted-tree conditions, which
the verdicts on it do not use.
"""

import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice, product
from pathlib import Path

import numpy as np
from corpus import adaptive, grid_studies, loops, planted, problems, programs

import testbench as tb
from testbench.contracts import Choices, Request
from testbench.experiments.ode.choice import resolve_method
from testbench.methods.catalogue import METHODS, why_unsuitable
from testbench.methods.rules import Method, Tableau
from testbench.methods.trees import attained_order
from testbench.studies.convergence import convergence
from testbench.studies.subjects import build_subject

CASES = (
    tb.load("forced-spring"),
    tb.load("pendulum"),
    tb.load("kepler"),
    tb.load("prothero-robinson").with_parameters({"lambda": -20}),
)
"""A wrong stage time shows only under forcing, and some only if that is slow beside the decay."""
PARENTS = ("midpoint", "heun", "ssprk3", "rk4", "bs3", "dopri5", "tsit5", "trapezoid", "gauss4")
FIXED_STEPS = ("Runge–Kutta", "multistep", "splitting")
FAULTS = ("coefficient", "weight", "two weights", "stage time", "dropped stage")


def broken(parent: str, fault: str, size: float, rng: np.random.Generator) -> Method:
    """The parent with one fault, still claiming its order."""
    rule = METHODS[parent].rule
    a, b, c = rule.a.copy(), rule.b.copy(), rule.c.copy()
    stage, other = rng.permutation(len(b))[:2]
    if fault == "coefficient":
        entries = np.argwhere(a)
        a[tuple(entries[rng.integers(len(entries))])] += size
    elif fault == "weight":
        b[stage] += size
    elif fault == "two weights":  # they still add up to 1
        b[stage] += size
        b[other] -= size
    elif fault == "stage time":
        c[stage] += size
    else:  # whatever used the stage uses another
        b[other] += b[stage]
        a[stage + 1 :, other if other < stage else 0] += a[stage + 1 :, stage] * (stage > 0)
        b[stage], a[stage + 1 :, stage] = 0, a[stage + 1 :, stage] * (stage == 0)
    tableau = Tableau(a.tolist(), b.tolist(), c.tolist())
    return Method(f"{parent}, {fault} {size:.1e}", "user", METHODS[parent].order, tableau)


def true_order(method: Method) -> int:
    return attained_order(method.rule.a, method.rule.b, method.rule.c, tolerance=1e-14)


def faulty_methods(seed: int, low: float = 1e-4, high: float = 1e-1) -> Iterator[Method]:
    """Without end. Changes that happen to keep the order are no faults, and are passed over."""
    rng = np.random.default_rng(seed)
    while True:
        size = rng.choice([-1, 1]) * np.exp(rng.uniform(np.log(low), np.log(high)))
        method = broken(rng.choice(PARENTS), rng.choice(FAULTS), size, rng)
        if true_order(method) < method.order:
            yield method


def converge(case, method):
    """As `tb.converge`, without the timings."""
    (experiment,) = build_subject(Request(case, Choices(), [method])).experiments
    return next(convergence(experiment))[0]


def first_failure(method: Method) -> str | None:
    """The verdict on the first case that does not pass it; None if all do."""
    results = (converge(case, method) for case in CASES)
    return next((result.verdict for result in results if not result.passed), None)


def orders(count: int = 400) -> None:
    verdicts = Counter(
        first_failure(each) or "CONFIRMED" for each in islice(faulty_methods(0), count)
    )
    print(f"{count} faulty methods, with faults of 1e-4 to 1e-1: {dict(verdicts)}")
    for size in 10.0 ** -np.arange(5, 11):
        methods = (each for each in faulty_methods(1, size, size) if "dropped" not in each.name)
        caught = sum(first_failure(each) is not None for each in islice(methods, count // 10))
        print(f"faults of {size:.0e}: {caught} of {count // 10} caught", flush=True)


def cases(seed: int, standard: bool = True) -> Iterator[tuple[problems.Problem, object]]:
    with tempfile.TemporaryDirectory() as folder:
        for problem in chain(problems.detest() if standard else (), problems.generated(seed)):
            yield problem, tb.load(problem.saved(Path(folder)))


def stability(seed: int = 0, standard: bool = True) -> Iterator[tuple[str, str]]:
    """A limit is unsafe if any of 100 steps up to 99% of it is not bounded. `never` has none."""
    rng = np.random.default_rng(seed)
    for problem, case in cases(seed, standard):
        for step in loops.steps_for(problem) * bool(problem.size < 1e3):  # offsets hide growth
            found = tb.stability(case, step.__name__)[0]
            if found.verdict == "never":
                continue
            limit = min(found.critical_dt or np.inf, problem.end)
            below = 0.99 * limit * np.append(8 ** -rng.random(99), 1)
            above = np.minimum(limit * np.geomspace(1, 2, 100), problem.end)
            first = loops.first_unbounded(problem, step, np.append(below, above))
            result = "unsafe" if first <= 0.99 * limit else "within a factor of 2"
            if first == np.inf and 2 * limit < problem.end:
                result = "safe but further off"
            said = f"{problem.name}, {step.__name__}: {found.message} Unbounded at {first:.3g}."
            yield result if found.passed else found.outcome, said


def drift(seed: int = 0, standard: bool = True) -> Iterator[tuple[str, str]]:
    rng = np.random.default_rng(seed)
    for problem, case in cases(seed, standard):
        for step in loops.steps_for(problem) * bool(problem.invariant):
            dt = problem.end / rng.choice([500, 1000, 2000])
            found = tb.energy(case, step.__name__, dt=dt)[0]
            true = loops.drift_verdicts(problem, step, dt)
            result = "right" if found.verdict in true else "wrong"
            if result == "right" and "bounded" in true and len(true) > 1:
                result += " (of several that are)"
            said = f"{problem.name}, {step.__name__} at {dt:g}: {true}, not {found.verdict}."
            said += f" {found.message}"
            yield result if found.passed else found.outcome, said


def controls(seed: int = 0) -> Iterator[tuple[str, str]]:
    """Each gets the battery, unless its first problem is enough."""
    first = tb.load(Path(__file__).parents[1] / "cases/battery/general/forced.toml")
    for solver in adaptive.faulty_solvers(seed):
        found = converge(first, resolve_method(solver))
        found = tb.verify(solver)[0] if found.passed else found
        yield "PASSED" if found.passed else found.outcome, f"{solver.__name__}: {found.message}"


def judged(specimen: planted.Specimen, found) -> tuple[str, str]:
    result = "PASSED" if found.passed and specimen.wrong else found.outcome
    if specimen.wrong and not found.passed:
        # Named, and alone: a list of differences that happens to hold it does not count.
        said = re.findall(
            r"((?:the \w+'s )?\S+(?: \d)?) \([^()]*\) is \S+ and should be", found.message
        )
        result += (
            ", named"
            if [x.replace("but ", "") for x in said[:1]] == [specimen.wrong] and len(said) == 1
            else ""
        )
    return f"{result} ({specimen.family})", f"{specimen.label}: {found.message}"


def in_python(specimens: Iterator[planted.Specimen]) -> Iterator[tuple[str, str]]:
    for each in specimens:
        try:
            yield judged(each, tb.verify(each.solver, order=each.order)[0])
        except tb.InputError as error:
            yield "refused", f"{each.label}: {error}"


def in_c(specimens: Iterator[planted.Specimen]) -> Iterator[tuple[str, str]]:
    for each in specimens:
        with tempfile.TemporaryDirectory() as folder:
            case, command = programs.built(each, Path(folder))
            yield judged(each, tb.verify(case, command=command, order=each.order)[0])


def faulty_programs(seed: int = 0) -> Iterator[tuple[str, str]]:
    return in_c(planted.faulty_solvers(seed, FIXED_STEPS))


def sound_solvers() -> Iterator[tuple[str, str]]:
    """Each method in each form, and once as a program."""
    yield from in_python(planted.correct_solvers())
    methods = {x.label.partition(" as ")[0]: x for x in planted.correct_solvers()}
    yield from in_c(x for x in methods.values() if x.family in FIXED_STEPS)


def correct(seed: int = 0, standard: bool = True) -> Iterator[tuple[str, str]]:
    """The order of eight built-in methods, drawn at random, on each problem."""
    rng = np.random.default_rng(seed)
    for problem, case in cases(seed, standard):
        suitable = [method for method in METHODS.values() if not why_unsuitable(method, case)]
        for method in rng.choice(suitable, 8, replace=False):
            found = converge(case, method)
            yield found.outcome, f"{problem.name}, {method.name}: {found.reason}. {found.message}"


def grids(count: int = 1000) -> None:
    """The bands of `gci`, each as a multiple of the finest grid's true error."""
    for kind, claimed in product((grid_studies.smooth, *grid_studies.ROUGH), (False, True)):
        ratios = [x.band_over_error(claimed) for x in islice(grid_studies.studies(kind, 0), count)]
        given = np.array([*filter(None, ratios)])
        print(
            f"{kind.__name__}{', order claimed' * claimed}: {len(given) / count:.0%} get a band, "
            f"{np.mean(given >= 1):.1%} hold, least {given.min():.2f}, "
            f"median {np.median(given):.1f}"
        )


def states(many: int = 300) -> None:
    """The time of `stability` on a rod with cubic cooling that it has not met before."""
    rng = np.random.default_rng()

    def seconds(n: int, method: str) -> float:
        rod = problems.linear(
            "rod", np.eye(n, k=-1) - 2 * np.eye(n) + np.eye(n, k=1), rng.random(n)
        )
        cooled = [f"{x} - y{i}**3" for i, x in enumerate(rod.derivatives, 1)]
        with tempfile.TemporaryDirectory() as folder:
            case = tb.load(replace(rod, derivatives=cooled, end=10).saved(Path(folder)))
        tb.solve(case, method, dt=0.1, until=0.1)  # compiling is not counted
        started = time.perf_counter()
        tb.stability(case, method)
        return time.perf_counter() - started

    for method in ("rk4", "radau5"):
        _, small, large = (seconds(n, method) for n in (20, many // 10, many))
        print(f"{method}: {large:.1f} s for {many} states, {large / small:.0f} times a tenth's")


def tally(results: Iterator[tuple[str, str]], count: int, *expected: str) -> None:
    totals = Counter()
    for result, said in islice(results, count):
        totals[result] += 1
        if not result.startswith(expected):
            print(f"  {result}: {said}", flush=True)
    print(dict(totals))


PARTS = {
    "orders": orders,
    "stability": lambda count=200: tally(stability(), count, "within"),
    "drift": lambda count=200: tally(drift(), count, "right"),
    "adaptive": lambda count=200: tally(controls(), count, "fail"),
    "forms": lambda count=320: tally(in_python(planted.faulty_solvers(0)), count, "fail, named"),
    "programs": lambda count=80: tally(faulty_programs(), count, "fail, named"),
    "sound": lambda count=200: tally(sound_solvers(), count, "pass"),
    "correct": lambda count=400: tally(correct(), count, "pass"),
    "grids": grids,
    "states": states,
}

if __name__ == "__main__":
    for name in [word for word in sys.argv[1:] if not word.isdigit()] or PARTS:
        print(name, flush=True)
        PARTS[name](*(int(word) for word in sys.argv[1:] if word.isdigit()))
