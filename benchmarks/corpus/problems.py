"""The DETEST problems, and generated ones. Their formulas are both Python and case-file text.

DETEST is from Hull, Enright, Fellen and Sedgwick, SIAM J. Numer. Anal. 9 (1972) 603.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp


@dataclass(frozen=True, eq=False)
class Problem:
    name: str
    derivatives: list[str]
    """In t, y1, y2 and so on. A mechanical problem has its positions first."""
    initial: list[float]
    end: float = 20
    invariant: str = ""
    mechanical: bool = False

    @cached_property
    def _code(self):
        formulas = ", ".join([*self.derivatives, self.invariant or "0"])
        return compile(f"({formulas})", self.name, "eval")

    def _values(self, t, y):
        return eval(self._code, vars(np), {"t": t, **{f"y{i}": x for i, x in enumerate(y, 1)}})

    def f(self, t, y):
        return np.array([x + 0 * y[0] for x in self._values(t, y)[:-1]])

    def energy(self, y):
        return self._values(0, y)[-1]

    @cached_property
    def size(self) -> float:
        true = solve_ivp(self.f, (0, self.end), self.initial, "DOP853", rtol=1e-9, atol=1e-9)
        return np.abs(true.y).max()

    def saved(self, folder: Path) -> Path:
        lines = [f"span = [0, {self.end}]", "[derivatives]"]
        lines += [f'y{i} = "{x}"' for i, x in enumerate(self.derivatives, 1)]
        lines += ["[initial]", *(f"y{i} = {float(x)!r}" for i, x in enumerate(self.initial, 1))]
        lines += ["[invariants]", f'E = "{self.invariant}"'] * bool(self.invariant)
        (path := folder / f"{self.name}.toml").write_text("\n".join(lines))
        return path


def linear(name: str, matrix: np.ndarray, initial, end: float = 20) -> Problem:
    rows = [[f"({x:.6g})*y{j}" for j, x in enumerate(row, 1) if x] for row in matrix]
    return Problem(name, [" + ".join(row) for row in rows], list(initial), end)


def mechanics(name: str, forces: list[str], potential: str, initial, end: float = 20) -> Problem:
    velocities = [f"y{len(forces) + i + 1}" for i in range(len(forces))]
    energy = f"({' + '.join(f'{v}**2' for v in velocities)})/2 + {potential}" * bool(potential)
    return Problem(name, velocities + forces, list(initial), end, energy, mechanical=True)


def detest() -> Iterator[Problem]:
    """All but C5, the outer planets, which is a built-in case."""
    class_a = ["-y1", "-y1**3/2", "y1*cos(t)", "y1/4*(1 - y1/20)", "(y1 - t)/(y1 + t)"]
    for i, derivative in enumerate(class_a, 1):
        yield Problem(f"A{i}", [derivative], [4 if i == 5 else 1])
    volterra = "y1 - log(y1) + 2*(y2 - log(y2))"
    yield Problem("B1", ["2*(y1 - y1*y2)", "-(y2 - y1*y2)"], [1, 3], invariant=volterra)
    yield Problem("B2", ["-y1 + y2", "y1 - 2*y2 + y3", "y2 - y3"], [2, 0, 1])
    yield Problem("B3", ["-y1", "y1 - y2**2", "y2**2"], [1, 0, 0])
    r = "sqrt(y1**2 + y2**2)"
    yield Problem("B4", [f"-y2 - y1*y3/{r}", f"y1 - y2*y3/{r}", f"y1/{r}"], [3, 0, 0])
    yield Problem("B5", ["y2*y3", "-y1*y3", "-0.51*y1*y2"], [0, 1, 1], invariant="y1**2 + y2**2")
    for name, rates in ("C1", np.ones(9)), ("C2", np.arange(1.0, 10)):
        yield linear(name, np.diag(rates, -1) - np.diag([*rates, 0]), np.eye(10)[0])
    for name, n in ("C3", 10), ("C4", 51):
        yield linear(name, np.eye(n, k=-1) - 2 * np.eye(n) + np.eye(n, k=1), np.eye(n)[0])
    for i, e in enumerate([0.1, 0.3, 0.5, 0.7, 0.9], 1):
        start = [1 - e, 0, 0, ((1 + e) / (1 - e)) ** 0.5]
        yield mechanics(f"D{i}", [f"-y1/{r}**3", f"-y2/{r}**3"], f"(-1/{r})", start)
    bessel = "-(y2/(t + 1) + (1 - 0.25/(t + 1)**2)*y1)"
    yield Problem("E1", ["y2", bessel], [0.6713967071418030, 0.09540051444747446])
    yield Problem("E2", ["y2", "(1 - y1**2)*y2 - y1"], [2, 0])
    yield mechanics("E3", ["y1**3/6 - y1 + 2*sin(2.78535*t)"], "", [0, 0])
    yield Problem("E4", ["y2", "0.032 - 0.4*y2**2"], [30, 0])
    yield Problem("E5", ["y2", "sqrt(1 + y2**2)/(25 - t)"], [0, 0])


def generated(seed: int) -> Iterator[Problem]:
    """Without end: linear, non-normal, time-varying, nonlinear and chaotic in turn."""
    rng = np.random.default_rng(seed)
    for i in range(10**6):
        a, b, c = rng.uniform(0.5, 2, 3).round(3).tolist()
        n = int(rng.integers(3, 7))
        skew, spread = rng.normal(size=(2, n, n))
        yield linear(f"linear{i}", skew - skew.T - spread @ spread.T / n, rng.normal(size=n), 60)
        upwind = a * (np.eye(8 * n, k=-1) - np.eye(8 * n))
        yield linear(f"upwind{i}", upwind, np.arange(8 * n) < n, round(16 * n / a))
        coupled = np.triu(3 * rng.normal(size=(n, n)), 1) - np.diag(rng.uniform(1, 2, n))
        yield linear(f"triangular{i}", coupled, rng.normal(size=n), 60)
        yield mechanics(f"mathieu{i}", [f"-(1 + {a / 4}*cos({3 + 2 * b}*t))*y1"], "", [1, 0], 300)
        brusselator = [f"1 + y1**2*y2 - {2 + a}*y1", f"{1 + a}*y1 - y1**2*y2"]
        yield Problem(f"brusselator{i}", brusselator, [b, c])
        yield mechanics(f"pendulum{i}", [f"-{b}*sin(y1)"], f"{b}*(1 - cos(y1))", [1.4 * a, 0], 40)
        well = f"{a}*y1**2/2 + {b}*y1**4/4"
        yield mechanics(f"duffing{i}", [f"-{a}*y1 - {b}*y1**3"], well, [c, 0], 40)
        yield mechanics(
            f"henon{i}",
            ["-y1 - 2*y1*y2", "-y2 - y1**2 + y2**2"],
            "(y1**2 + y2**2)/2 + y1**2*y2 - y2**3/3",
            [0, 0.1, 0.3 + a / 9, 0],
            100,
        )
        far = 10 ** (n + 2)
        yield mechanics(f"offset{i}", [f"{far} - y1"], f"(y1 - {far})**2/2", [far + a, 0])
        inertia, sine = "(3 - cos(2*y1 - 2*y2))", "sin(y1 - y2)"
        upper = f"-30*sin(y1) - 10*sin(y1 - 2*y2) - 2*{sine}*(y4**2 + y3**2*cos(y1 - y2))"
        lower = f"2*{sine}*(2*y3**2 + 20*cos(y1) + y4**2*cos(y1 - y2))"
        yield Problem(
            f"double{i}",
            ["y3", "y4", f"({upper})/{inertia}", f"{lower}/{inertia}"],
            [1 + a / 2, 1 + b / 2, 0, 0],
            10,
            "y3**2 + y4**2/2 + y3*y4*cos(y1 - y2) - 20*cos(y1) - 10*cos(y2) + 30",
        )
