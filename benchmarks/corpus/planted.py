"""Textbook solvers, written in each form that people use, with a fault in one coefficient.

The coefficients are typed here from the books. Whether a change lowers the order is decided by a
plain run in 60 digits, so nothing here comes from the testbench.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle
from types import SimpleNamespace

import mpmath
import numpy as np


def rows(*texts):
    return [[Fraction(x) for x in text.split()] for text in texts]


def tableau(order, *texts, embedded=""):
    *a, b = rows(*texts)
    found = {"a": [[], *a], "b": b, "c": [sum(row) for row in [[], *a]]}
    return order, found | ({"b̂": rows(embedded)[0]} if embedded else {})


FEHLBERG = (
    "1/4",
    "3/32 9/32",
    "1932/2197 -7200/2197 7296/2197",
    "439/216 -8 3680/513 -845/4104",
    "-8/27 2 -3544/2565 1859/4104 -11/40",
    "16/135 0 6656/12825 28561/56430 -9/50 2/55",
)
CASH_KARP = (
    "1/5",
    "3/40 9/40",
    "3/10 -9/10 6/5",
    "-11/54 5/2 -70/27 35/27",
    "1631/55296 175/512 575/13824 44275/110592 253/4096",
    "37/378 0 250/621 125/594 0 512/1771",
)
TABLEAUS = {
    "Heun": tableau(2, "1", "1/2 1/2"),
    "Kutta 3": tableau(3, "1/2", "-1 2", "1/6 2/3 1/6"),
    "RK4": tableau(4, "1/2", "0 1/2", "0 0 1", "1/6 1/3 1/3 1/6"),
    "3/8 rule": tableau(4, "1/3", "-1/3 1", "1 -1 1", "1/8 3/8 3/8 1/8"),
    "Fehlberg 5": tableau(5, *FEHLBERG),
}
PAIRS = {
    "Bogacki–Shampine": tableau(
        3, "1/2", "0 3/4", "2/9 1/3 4/9", "2/9 1/3 4/9 0", embedded="7/24 1/4 1/3 1/8"
    ),
    "Fehlberg": tableau(5, *FEHLBERG, embedded="25/216 0 1408/2565 2197/4104 -1/5 0"),
    "Cash–Karp": tableau(
        5, *CASH_KARP, embedded="2825/27648 0 18575/48384 13525/55296 277/14336 1/4"
    ),
}


def formulas(order, alpha, beta, *corrector):
    names = ["the predictor's α", "the predictor's β", "the corrector's α", "the corrector's β"]
    names = [*names, "the corrector's γ"] if corrector else ["α", "β"]
    return order, dict(zip(names, rows(alpha, beta, *corrector), strict=True))


AB4 = "55/24 -59/24 37/24 -9/24"
MULTISTEP = {
    "AB2": formulas(2, "1", "3/2 -1/2"),
    "AB3": formulas(3, "1", "23/12 -16/12 5/12"),
    "AB4": formulas(4, "1", AB4),
    "ABM3": formulas(3, "1", "23/12 -16/12 5/12", "1", "8/12 -1/12", "5/12"),
    "ABM4": formulas(4, "1", AB4, "1", "19/24 -5/24 1/24", "9/24"),
    "Hamming": formulas(4, "0 0 0 1", "8/3 -4/3 8/3", "9/8 0 -1/8", "3/4 -3/8", "3/8"),
}
with mpmath.workdps(60):
    W = Fraction(str(1 / (2 - mpmath.cbrt(2))))
HALF = Fraction(1, 2)
SPLITTINGS = {
    "velocity Verlet": (2, {"drift ": [0, 1, 0], "kick ": [HALF, HALF]}),
    "position Verlet": (2, {"drift ": [HALF, HALF], "kick ": [1]}),
    "Ruth 3": (
        3,
        dict(zip(["drift ", "kick "], rows("0 2/3 -2/3 1", "7/24 3/4 -1/24"), strict=True)),
    ),
    "Forest–Ruth": (
        4,
        {"drift ": [W / 2, (1 - W) / 2, (1 - W) / 2, W / 2], "kick ": [W, 1 - 2 * W, W]},
    ),
}


def runge_kutta(given, f, t, y, h, weights=("b",)):
    k = []
    for row, c in zip(given["a"], given["c"], strict=True):
        k.append(f(t + c * h, y + h * sum(x * slope for x, slope in zip(row, k, strict=True))))
    ends = [y + h * sum(x * slope for x, slope in zip(given[b], k, strict=True)) for b in weights]
    return ends if weights[1:] else ends[0]


def multistep(given, start):
    """A fresh step(f, t, y, h), which keeps its history."""
    alpha, beta, *corrector = given.values()
    ys, ks = [], []

    def combined(alpha, beta, h):
        past = sum(x * y for x, y in zip(alpha, ys, strict=False))
        return past + h * sum(x * k for x, k in zip(beta, ks, strict=False))

    def step(f, t, y, h):
        ys[:], ks[:] = [y, *ys[:3]], [f(t, y), *ks[:3]]
        if len(ys) < max(len(alpha), len(beta)):
            return start(f, t, y, h)
        new = combined(alpha, beta, h)
        return (
            combined(*corrector[:2], h) + h * corrector[2][0] * f(t + h, new) if corrector else new
        )

    return step


def split(given, force, x, v, h):
    for drift, kick in zip(given["drift "], given["kick "], strict=False):
        x = x + drift * h * v
        v = v + kick * h * force(x)
    return x + given["drift "][-1] * h * v, v


def converted(given, kind):
    if isinstance(given, dict):
        return {name: converted(x, kind) for name, x in given.items()}
    return [converted(x, kind) for x in given] if isinstance(given, list) else kind(given)


def stepper(given, kind=float):
    given, rk4 = converted(given, kind), converted(TABLEAUS["RK4"][1], kind)
    if "a" in given:
        return lambda f, t, y, h: runge_kutta(given, f, t, y, h)
    return multistep(given, lambda *step: runge_kutta(rk4, *step))


@mpmath.workdps(60)
def true_order(given) -> int:
    """From eight steps, so tiny that only the lowest power of h is left."""

    def exact(x):
        return mpmath.mpf(Fraction(x).numerator) / Fraction(x).denominator

    def f(t, y):
        if "kick " in given:
            return np.array([y[1], -mpmath.sin(y[0]) - y[0] ** 2])
        return np.array([mpmath.sin(y[1] + t) - y[0] ** 2, y[0] * y[1] + mpmath.cos(2 * t)])

    def kicks(f, t, y, h):
        return np.array(split(converted(given, exact), lambda x: f(t, [x, 0])[1], *y, h))

    def error(h):
        start = y = np.array([mpmath.mpf("0.8"), mpmath.mpf("-0.5")])
        step = kicks if "kick " in given else stepper(given, exact)
        for i in range(8):
            y = step(f, 1 + i * h, y, h)
        fine = stepper(TABLEAUS["Fehlberg 5"][1], exact)
        for i in range(24):
            start = fine(f, 1 + i * h / 3, start, h / 3)
        return max(abs(y - start))

    return max(0, round(mpmath.log(error(mpmath.mpf("1e-7")) / error(mpmath.mpf("1e-8")), 10)) - 1)


# Each form is made from something that gives a fresh step(f, t, y, h).


def step_function(fresh):
    one = fresh()

    def step(f, t, y, h):
        return one(f, t, y, h)

    return step


def state_first(fresh):
    one = fresh()

    def step(y, t, dt, derivs):
        return t + dt, one(lambda t, y: derivs(y, t), t, y, dt)

    return step


def factory(fresh):
    def make(rhs, dt):
        one = fresh()
        return lambda t, u: one(rhs, t, u, dt)

    return make


def holding_the_state(fresh):
    class Solver:
        def __init__(self, f, t0, y0):
            self.f, self.t, self.y, self.one = f, t0, y0, fresh()

        def step(self, h):
            self.t, self.y = self.t + h, self.one(self.f, self.t, self.y, h)

    return Solver


def marched(fresh, f, times, y):
    one, states = fresh(), [y]
    for t, h in zip(times, np.diff(times), strict=False):
        states.append(one(f, t, states[-1], h))
    return states


def counted_loop(fresh):
    def solve(f, y0, a, b, n):
        times = np.linspace(a, b, n + 1)
        return times, np.array(marched(fresh, lambda t, y: f(y, t), times, y0))

    return solve


def over_times(fresh):
    def solve(func, y0, t):
        return np.transpose(marched(fresh, func, t, y0))

    return solve


def with_numbers(fresh):
    def solve(f, x0, y0, h, steps):
        times = [x0 + i * h for i in range(steps + 1)]
        return [*zip(times, marched(fresh, f, times, float(y0)), strict=True)]

    return solve


def with_lists(fresh):
    def solve(f, t_span, y0, dt):
        times = np.arange(t_span[0], t_span[1] + dt / 2, dt)
        states = marched(fresh, lambda t, y: np.array(f(t, [*y])), times, np.array([*y0] + []))  # noqa: RUF005
        return SimpleNamespace(t=times, y=[*map(list, zip(*states, strict=True))])

    return solve


def last_state(fresh):
    def solve(f, t0, y0, t_end, n_steps):
        return marched(fresh, f, np.linspace(t0, t_end, n_steps + 1), y0)[-1]

    return solve


def returning_the_pair(given):
    def step(accel, x, v, dt):
        return split(given, accel, x, v, dt)

    return step


def changing_the_pair(given):
    def step(pos, vel, dt, force, mass):
        pos[:], vel[:] = split(given, lambda x: force(x) / mass, pos, vel, dt)

    return step


def loop_of_pairs(given):
    def solve(a, x0, v0, h, n):
        path = [(x0, v0)]
        for _ in range(n):
            path.append(split(given, a, *path[-1], h))
        return tuple(zip(*path, strict=True))

    return solve


def step_with_estimate(given):
    def step(f, t, y, h):
        new, other = runge_kutta(given, f, t, y, h, ("b", "b̂"))
        return new, np.abs(new - other).max()

    return step


def adaptive_loop(given):
    def solve(fun, t_span, y0, rtol=1e-3, atol=1e-6):
        (t, end), h, path = t_span, 1e-3, [(t_span[0], y0)]
        while t < end:
            y, h = path[-1][1], min(h, end - t)
            new, other = runge_kutta(given, fun, t, y, h, ("b", "b̂"))
            error = np.max(np.abs(new - other) / (atol + rtol * np.abs(y))) + 1e-10
            if error <= 1:
                path.append((t := t + h, new))
            h *= min(5, max(0.2, 0.9 * error ** (-1 / (len(given["b"]) - 1))))
        return SimpleNamespace(t=[x[0] for x in path], y=np.transpose([x[1] for x in path]))

    return solve


STEPS = (step_function, state_first, factory, holding_the_state)
LOOPS = (counted_loop, over_times, with_numbers, with_lists, last_state)
FAMILIES = {
    "Runge–Kutta": (TABLEAUS, STEPS + LOOPS),
    "multistep": (MULTISTEP, STEPS + LOOPS),
    "splitting": (SPLITTINGS, (returning_the_pair, changing_the_pair, loop_of_pairs)),
    "embedded pair": (PAIRS, (step_with_estimate, adaptive_loop)),
}


@dataclass(frozen=True)
class Specimen:
    family: str
    label: str
    order: int
    """That it is meant to have."""
    coefficients: dict
    solver: Callable
    wrong: str = ""
    """The name of the coefficient that was changed."""


def written(family, method, form, given, wrong="", note=""):
    ready = form(lambda: stepper(given)) if form in STEPS + LOOPS else form(converted(given, float))
    label = f"{method} as {form.__name__}{note}"
    return Specimen(family, label, FAMILIES[family][0][method][0], given, ready, wrong)


def correct_solvers() -> Iterator[Specimen]:
    for family, (methods, forms) in FAMILIES.items():
        for method, (_, given) in methods.items():
            yield from (written(family, method, form, given) for form in forms)


def mistyped(given, rng, keys=None):
    """With a sign lost, a term left out, a factor of two, or a digit wrong. Gives its name too."""
    changed = copy.deepcopy(given)
    places = [
        (f"a{i}{j + 1}", row, j)
        for i, row in enumerate(changed.get("a", []), 1)
        for j in range(len(row))
    ]
    for key in changed.keys() - {"a"}:
        first = int(key[-1] not in "αβ" and (key != "drift " or changed[key][0] != 0))
        names = (key if key[-1] == "γ" else f"{key}{j + first}" for j in range(9))
        places += [
            (name, changed[key], j)
            for j, name in zip(range(len(changed[key])), names, strict=False)
        ]
    places = sorted(
        (x for x in places if x[1][x[2]] and x[0].startswith(keys or "")), key=lambda x: x[0]
    )
    name, row, j = places[rng.integers(len(places))]
    digit = Fraction(int(rng.choice([-3, -1, 1, 2])), 10 ** int(rng.integers(1, 5)))
    row[j] = [-row[j], 0, 2 * row[j], Fraction(row[j]) / 2, row[j] + digit, row[j] + digit][
        rng.integers(6)
    ]
    return changed, name, f", with {name} = {float(row[j]):.6g}"


def faulty_solvers(seed: int, families=tuple(FAMILIES)) -> Iterator[Specimen]:
    """Without end. A change that happens to keep the order is no fault, and is passed over."""
    rng = np.random.default_rng(seed)
    for family in cycle(families):
        methods, forms = FAMILIES[family]
        while True:
            method, form = rng.choice(list(methods)), forms[rng.integers(len(forms))]
            order, given = methods[method]
            # Any one weight spoils an estimate, since the weights then don't add up.
            estimate = "b̂" in given and rng.random() < 0.7
            changed, name, note = mistyped(given, rng, "b̂" if estimate else None)
            if name.startswith("b̂") or true_order(changed) < order:
                yield written(family, method, form, changed, name, note)
                break
