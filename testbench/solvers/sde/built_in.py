"""Euler–Maruyama, Milstein and stochastic Heun, compiled for a case to take many paths at once."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from testbench.expressions.code import INTEGER, WIDTH, Code, Value
from testbench.expressions.graph import ZERO, Expr
from testbench.expressions.native import array_loaders, emit_values
from testbench.problems.sde.case import SdeCase
from testbench.solvers.sde.paths import Paths
from testbench.solvers.sde.solver import Solved, StochasticSolver

GENERATED = ctypes.CFUNCTYPE(None, ctypes.c_double, *[ctypes.c_void_p] * 3)
"""The type of every function that is generated from formulas: f(t, y, p, out)."""

Evaluate = Callable[[Sequence[Expr], Value, Sequence[Value]], list[Value]]
"""Emits the code for some formulas at a time and a state."""


@dataclass(frozen=True)
class _Step:
    """The values from which the code of one step is written."""

    case: SdeCase
    evaluate: Evaluate
    t: Value
    h: Value
    y: list[Value]
    dw: list[Value]

    def add(self, base: list[Value], formulas: Sequence[Expr], factor: Value) -> list[Value]:
        """Return base + factor·formulas, with the formulas taken at the start of the step."""
        values = self.evaluate(formulas, self.t, self.y)
        terms = zip(base, formulas, values, strict=True)
        return [old if formula is ZERO else old + value * factor for old, formula, value in terms]

    def euler(self, base: list[Value], drift: Sequence[Expr]) -> list[Value]:
        """Return base + f·h + G·dW."""
        base = self.add(base, drift, self.h)
        for column, dw in zip(self.case.columns, self.dw, strict=True):
            base = self.add(base, column, dw)
        return base


def _euler_maruyama(step: _Step) -> list[Value]:
    return step.euler(step.y, step.case.drift("ito"))


def _milstein(step: _Step) -> list[Value]:
    """Return Milstein's step without Lévy areas, which only noises that don't commute need."""
    new = _euler_maruyama(step)
    for j, first in enumerate(step.dw):
        for k, second in enumerate(step.dw):
            product = first * second - step.h if j == k else first * second
            new = step.add(new, step.case.along(j, step.case.columns[k]), 0.5 * product)
    return new


def _heun(step: _Step) -> list[Value]:
    drift = step.case.drift("stratonovich")
    predicted = step.euler(step.y, drift)
    at_end = _Step(step.case, step.evaluate, step.t + step.h, step.h, predicted, step.dw)
    corrected = at_end.euler(step.y, drift)
    return [0.5 * (first + second) for first, second in zip(predicted, corrected, strict=True)]


@lru_cache(maxsize=64)
def _compile(scheme: Callable[[_Step], list[Value]], case: SdeCase) -> Callable[..., None]:
    """Return `step(t, y, p, dW)`, which advances y in place. p is h, the paths and constants."""
    code = Code()
    h, count = code.p.load(0), code.p.load(1).to(INTEGER)
    constants = array_loaders(code.p.after(2), list(case.constants))

    def evaluate(formulas: Sequence[Expr], t: Value, y: Sequence[Value]) -> list[Value]:
        values = {name: load() for name, load in constants.items()} | {"t": t}
        values |= zip(case.states, y, strict=True)
        loaders = {name: partial(y[0].like, value) for name, value in values.items()}
        return emit_values(formulas, code, loaders, WIDTH)

    def advance(vector: Value) -> None:
        rows = [count * i + vector * WIDTH for i in range(max(len(case.states), len(case.noises)))]
        y = [code.y.load(row, WIDTH) for row in rows[: len(case.states)]]
        dw = [code.out.load(row, WIDTH) for row in rows[: len(case.noises)]]
        for row, new in zip(rows, scheme(_Step(case, evaluate, code.t, h, y, dw)), strict=False):
            code.y.store(row, new)

    code.loop((count / WIDTH).to(INTEGER), advance)
    return GENERATED(code.address())


@dataclass(frozen=True, eq=False, kw_only=True)
class BuiltInSolver(StochasticSolver):
    """A compiled scheme. Its weak order is 1, and so is its strong order with additive noise."""

    scheme: Callable[[_Step], list[Value]]
    strong_order: float
    """The strong order with multiplicative noises that commute."""
    stages: int
    summary: str

    def solve(self, case: SdeCase, paths: Paths) -> Solved:
        step, increments = _compile(self.scheme, case), paths.increments
        if padding := -paths.count % WIDTH:
            increments = np.pad(increments, [(0, 0), (0, 0), (0, padding)])
        increments = np.ascontiguousarray(increments, float)
        y = np.repeat(case.deterministic.initial[:, None], increments.shape[-1], axis=1)
        p = np.array([paths.h, increments.shape[-1], *case.constants.values()])
        first_path = np.empty((paths.steps + 1, len(y)))
        first_path[0] = first = y[:, 0]
        start, stride = case.span[0], increments[0].nbytes
        at_y, at_p, at_dw = y.ctypes.data, p.ctypes.data, increments.ctypes.data
        for n in range(paths.steps):
            step(start + n * paths.h, at_y, at_p, at_dw + n * stride)
            first_path[n + 1] = first
        return Solved(y[:, : paths.count], first_path.T, self.stages * paths.steps)


EULER_MARUYAMA = BuiltInSolver(
    name="euler-maruyama", calculus="ito", scheme=_euler_maruyama, strong_order=0.5, stages=1,
    summary="Euler's step with the noise taken at its start",
)  # fmt: skip
MILSTEIN = BuiltInSolver(
    name="milstein", calculus="ito", scheme=_milstein, strong_order=1, stages=1,
    summary="adds the derivative of the noise, without Lévy areas",
)  # fmt: skip
HEUN = BuiltInSolver(
    name="stochastic-heun", calculus="stratonovich", scheme=_heun, strong_order=1, stages=2,
    summary="a predictor and a trapezoidal corrector, on the Stratonovich form",
)  # fmt: skip
SOLVERS = {solver.name: solver for solver in (EULER_MARUYAMA, MILSTEIN, HEUN)}
