"""How often the judge is right about sequences of errors from real methods.

    python benchmarks/sequences.py

The errors come from Runge–Kutta and multistep runs, quadrature rules and finite differences, all
written here from their definitions. Each sequence has 3 to 14 rows, refined by 1.5 or by 2.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

import testbench as tb

RATIOS = (1.5, 2)
MOST_STEPS = 2**14
CLEAR = 1e-10
"""Errors above this are far from round-off, except in a difference."""

TABLEAUS = {
    "euler": (1, [[]], [1]),
    "midpoint": (2, [[], [1 / 2]], [0, 1]),
    "heun": (2, [[], [1]], [1 / 2, 1 / 2]),
    "kutta3": (3, [[], [1 / 2], [-1, 2]], [1 / 6, 2 / 3, 1 / 6]),
    "ssprk3": (3, [[], [1], [1 / 4, 1 / 4]], [1 / 6, 1 / 6, 2 / 3]),
    "rk4": (4, [[], [1 / 2], [0, 1 / 2], [0, 0, 1]], [1 / 6, 1 / 3, 1 / 3, 1 / 6]),
    "three-eighths": (4, [[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8]),
    "butcher5": (
        5,
        [
            [],
            [1 / 4],
            [1 / 8, 1 / 8],
            [0, -1 / 2, 1],
            [3 / 16, 0, 0, 9 / 16],
            [-3 / 7, 2 / 7, 12 / 7, -12 / 7, 8 / 7],
        ],
        [7 / 90, 0, 32 / 90, 12 / 90, 32 / 90, 7 / 90],
    ),
}
# A right-hand side, the end of the span, and the exact solution. A complex state is two real ones.
ODES = {
    "decay": (lambda t, y: -y, 2, lambda t: math.exp(-t)),
    "growth": (lambda t, y: y, 4, math.exp),
    "logistic": (lambda t, y: y * (1 - y), 5, lambda t: 1 / (1 + 9 * math.exp(-t))),
    "riccati": (lambda t, y: -2 * t * y * y, 2, lambda t: 1 / (1 + t * t)),
    "forced": (lambda t, y: y * math.cos(t), 6, lambda t: math.exp(math.sin(t))),
    "tangent": (lambda t, y: 1 + y * y, 1, math.tan),
    "oscillator": (lambda t, y: 1j * y, 5, lambda t: complex(math.cos(t), math.sin(t))),
    "pendulum-like": (
        lambda t, y: 1j * y * abs(y) ** 2,
        3,
        lambda t: complex(math.cos(t), math.sin(t)),
    ),
}
# A function, its integral over [0, 1], and its first two derivatives at 0.7.
FUNCTIONS = {
    "exp": (np.exp, math.e - 1, math.exp(0.7), math.exp(0.7)),
    "sine": (
        lambda x: np.sin(5 * x),
        (1 - math.cos(5)) / 5,
        5 * math.cos(3.5),
        -25 * math.sin(3.5),
    ),
    "log": (np.log1p, 2 * math.log(2) - 1, 1 / 1.7, -1 / 1.7**2),
    "runge": (
        lambda x: 1 / (1 + 4 * x * x),
        math.atan(2) / 2,
        -5.6 / 2.96**2,
        (96 * 0.49 - 8) / 2.96**3,
    ),
}
# The order, and the nodes and weights on one panel from 0 to 1.
QUADRATURES = {
    "rectangle": (1, [0], [1]),
    "trapezoid": (2, [0, 1], [1 / 2, 1 / 2]),
    "midpoint": (2, [1 / 2], [1]),
    "radau": (3, [0, 2 / 3], [1 / 4, 3 / 4]),
    "simpson": (4, [0, 1 / 2, 1], [1 / 6, 2 / 3, 1 / 6]),
    "gauss": (4, [1 / 2 - 3**0.5 / 6, 1 / 2 + 3**0.5 / 6], [1 / 2, 1 / 2]),
}
# The order, the derivative, and the weight at each offset.
DIFFERENCES = {
    "forward": (1, 1, {0: -1, 1: 1}),
    "central": (2, 1, {-1: -1 / 2, 1: 1 / 2}),
    "one-sided": (2, 1, {0: -3 / 2, 1: 2, 2: -1 / 2}),
    "upwind": (3, 1, {-2: 1 / 6, -1: -1, 0: 1 / 2, 1: 1 / 3}),
    "five-point": (4, 1, {-2: 1 / 12, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12}),
    "second": (2, 2, {-1: 1, 0: -2, 1: 1}),
}


class Source(NamedTuple):
    name: str
    order: int
    error: Callable[[int], complex]
    """With so many steps, and with its sign."""
    noise: Callable[[int], float]
    """About how much of that is round-off."""
    most_steps: int


class Sequence(NamedTuple):
    kind: str
    name: str
    claim: int
    h: list[float]
    errors: list[float]


def runge_kutta(method: str, problem: str, n: int) -> complex:
    (_, rows, weights), (f, end, exact) = TABLEAUS[method], ODES[problem]
    y, h = exact(0), end / n
    for step in range(n):
        slopes: list[complex] = []
        for row in rows:
            stage = y + h * sum(a * k for a, k in zip(row, slopes, strict=True))
            slopes.append(f((step + sum(row)) * h, stage))
        y += h * sum(b * k for b, k in zip(weights, slopes, strict=True))
    return (y - exact(end)) / abs(exact(end))


def adams_bashforth(problem: str, n: int) -> complex:
    f, end, exact = ODES[problem]
    h = end / n
    y, before = exact(h), f(0, exact(0))
    for step in range(1, n):
        slope = f(step * h, y)
        y, before = y + h * (1.5 * slope - 0.5 * before), slope
    return (y - exact(end)) / abs(exact(end))


def quadrature(rule: str, function: str, n: int) -> float:
    (_, nodes, weights), (f, integral, *_) = QUADRATURES[rule], FUNCTIONS[function]
    return float((f((np.arange(n)[:, None] + nodes) / n) @ weights).sum() / n - integral)


def difference(stencil: str, function: str, n: int) -> float:
    (_, derivative, weights), (f, _, *exact) = DIFFERENCES[stencil], FUNCTIONS[function]
    total = sum(weight * f(0.7 + offset / n) for offset, weight in weights.items())
    return float(total * n**derivative - exact[derivative - 1])


def sources() -> Iterator[Source]:
    def of(error: Callable[..., complex], *names: str) -> Callable[[int], complex]:
        return cache(lambda n: error(*names, n))

    def summed(n: int) -> float:
        return 1e-16 * n**0.5

    for method, problem in product(TABLEAUS, ODES):
        error = of(runge_kutta, method, problem)
        yield Source(f"{method} on {problem}", TABLEAUS[method][0], error, summed, MOST_STEPS)
    for problem in ODES:
        yield Source(f"ab2 on {problem}", 2, of(adams_bashforth, problem), summed, MOST_STEPS)
    for rule, function in product(QUADRATURES, FUNCTIONS):
        error = of(quadrature, rule, function)
        yield Source(f"{rule} of {function}", QUADRATURES[rule][0], error, summed, 2**17)
    for stencil, function in product(DIFFERENCES, FUNCTIONS):
        order, derivative, _ = DIFFERENCES[stencil]
        error, name = of(difference, stencil, function), f"{stencil} difference of {function}"
        yield Source(name, order, error, lambda n, d=derivative: 4e-16 * n**d, 2**40)


def ladders(source: Source, first: int, ratio: float) -> list[int]:
    steps = (round(first * ratio**i) for i in range(14))
    return [n for n in steps if n <= source.most_steps]


def sequences_of(source: Source) -> Iterator[Sequence]:
    def sequence(kind: str, claim: int, steps: list[int], offset: float = 0) -> Sequence:
        errors = [abs(source.error(n) + offset) for n in steps]
        name = f"{source.name}, {steps[0]} to {steps[-1]} steps"
        return Sequence(kind, name, claim, [1 / n for n in steps], errors)

    def is_clear(n: int) -> bool:
        return abs(source.error(n)) > max(CLEAR, 1e3 * source.noise(n))

    order = source.order
    for ratio in RATIOS:
        for kind, first in ("coarse", 8), ("fine", 64 if order < 4 else 32):
            clear = [n for n in ladders(source, first, ratio)[:6] if is_clear(n)]
            for rows in range(3, len(clear) + 1):
                yield sequence(f"correct, {kind}", order, clear[:rows])
                yield sequence(f"an order too low, {kind}", order + 1, clear[:rows])
        for first in (8, 64, 2**12, 2**18):
            steps = ladders(source, first, ratio)
            if len(steps) > 3 and all(map(is_clear, steps[:3])):
                drowned = [n for n in steps if abs(source.error(n)) < 10 * source.noise(n)]
                if drowned:
                    yield sequence("correct, into round-off", order, steps)
                    yield sequence("an order too low, into round-off", order + 1, steps)
        # The method solves a slightly different problem, which shows two to four rows from the end.
        steps = [n for n in ladders(source, 16, ratio)[:8] if is_clear(n)]
        for back, sign in product((2, 3, 4), (1, -1)):
            if len(steps) > back + 1 and abs(offset := 1.3 * source.error(steps[-back])) > 1e-9:
                yield sequence("stalling", order, steps, sign * offset)


def outcome(sequence: Sequence) -> str:
    return tb.gci({"h": sequence.h, "error": sequence.errors}, order=sequence.claim).outcome


def tally(sequences: list[Sequence]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for each in sequences:
        counts[each.kind][outcome(each)] += 1
    return dict(sorted(counts.items()))


def main() -> None:
    print("| sequences | count | pass | undecided | fail |\n|---|---|---|---|---|")
    for kind, counts in tally([x for each in sources() for x in sequences_of(each)]).items():
        cells = (
            f"{counts[x]} ({counts[x] / counts.total():.0%})" for x in ("pass", "undecided", "fail")
        )
        print(f"| {kind} | {counts.total()} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
