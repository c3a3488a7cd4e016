"""Measures the order verdicts themselves, on seeded faulty methods and on the correct ones.

    python benchmarks/verdicts.py [HOW_MANY]

A fault's true order comes from the rooted-tree conditions, which the verdicts do not use.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np

import testbench as tb
from testbench.adapters.request import Choices, Request
from testbench.adapters.subjects import subject_of
from testbench.methods.catalogue import METHODS, objection
from testbench.methods.rules import Method, Tableau
from testbench.methods.trees import attained_order
from testbench.studies.convergence import convergence

CASES = (
    tb.load("forced-spring"),
    tb.load("pendulum"),
    tb.load("kepler"),
    tb.load("prothero-robinson").with_parameters({"lambda": -20}),
)
"""A wrong stage time shows only under forcing, and some only if that is slow beside the decay."""
PARENTS = ("midpoint", "heun", "ssprk3", "rk4", "bs3", "dopri5", "tsit5", "trapezoid", "gauss4")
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
    (experiment,) = subject_of(Request(case, Choices(), [method])).experiments
    return next(convergence(experiment))[0]


def first_failure(method: Method) -> str | None:
    """The verdict on the first case that does not pass it; None if all do."""
    results = (converge(case, method) for case in CASES)
    return next((result.verdict for result in results if not result.passed), None)


def correct_methods_not_passed() -> list[tuple[str, str, str]]:
    pairs = [(case, method) for case in CASES for method in METHODS.values()]
    results = [converge(c, m) for c, m in pairs if m.compiled and not objection(m, c)]
    print(f"{len(results)} pairs of a correct method and a case")
    return [(each.case, each.method, each.verdict) for each in results if not each.passed]


def main(count: int) -> None:
    verdicts = Counter(
        first_failure(each) or "CONFIRMED" for each in islice(faulty_methods(0), count)
    )
    print(f"{count} faulty methods, with faults of 1e-4 to 1e-1: {dict(verdicts)}")
    print(f"not passed: {correct_methods_not_passed() or 'none'}")
    for size in 10.0 ** -np.arange(5, 11):
        methods = (each for each in faulty_methods(1, size, size) if "dropped" not in each.name)
        caught = sum(first_failure(each) is not None for each in islice(methods, 40))
        print(f"faults of {size:.0e}: {caught} of 40 caught", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
