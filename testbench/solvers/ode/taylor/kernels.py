"""The two halves of a Taylor step as machine code, on the buffer of `compiled/taylor.py`.

`expand` gives the coefficients and the size of step that they allow; `evaluate` sums the series.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from testbench.expressions.code import INTEGER, REAL, WIDTH, Array, Code, Index, Value, fma
from testbench.expressions.graph import Expr
from testbench.expressions.native import SymbolLoaders, array_loaders, emit_values
from testbench.expressions.series import Expansion
from testbench.solvers.ode.compiled.taylor import (
    ATOL,
    CARRY,
    COEFFICIENTS,
    ESTIMATE,
    F_NEW,
    HEADER,
    NEW_CARRY,
    ORDER,
    ROWS,
    RTOL,
    SIZE,
    SLOPE,
    T_NEW,
    UNIT,
    Y_NEW,
    H,
    T,
)
from testbench.solvers.ode.native import NativeEquations
from testbench.solvers.ode.taylor.coefficients import Coefficients, blocks_of, storage_size

SAFETY_FACTOR = 0.82
"""The step is this fraction of what the series allow.

The logarithm that is read from a number's bits accounts for up to 0.06 of the margin.
"""
MAX_STEEP_CHANGE = 3
"""The argument of a steep function may change in one step by this, and by half of its size."""


def pitch_of(states: int) -> int:
    """Return the distance from one row of the buffer to the next."""
    return WIDTH * math.ceil(states / WIDTH)


@dataclass(frozen=True, eq=False)
class Kernels:
    """One form of a case's Taylor code. Each half is compiled when first asked for."""

    native: NativeEquations
    expansion: Expansion
    order: int | None = None
    """The order to write the recurrences out to; None for loops that take any order."""
    width: int = WIDTH
    """How many like operations are taken side by side."""
    members: int = 1
    """How many runs are taken side by side. Each cell of the buffer has an entry for each."""

    @property
    def cells(self) -> int:
        """How many cells the buffer needs."""
        loops = 0 if self.order else storage_size(self.expansion, self.width)
        return HEADER + (COEFFICIENTS + ROWS) * pitch_of(len(self.expansion.states)) + loops

    @cached_property
    def expand(self) -> int:
        return self._compiled(_Writer.expand)

    @cached_property
    def evaluate(self) -> int:
        return self._compiled(_Writer.evaluate)

    def _compiled(self, write: Callable[["_Writer"], None]) -> int:
        code = Code()
        if self.members == 1:
            write(_Writer(self, code, 0))
        else:
            code.loop(self.members // WIDTH, lambda i: write(_Writer(self, code, i * WIDTH)))
        return code.address()


class _Writer:
    """Generates either half of a step, for one run or for a vector of runs from `member` on."""

    def __init__(self, kernels: Kernels, code: Code, member: Index) -> None:
        self.kernels, self.code, self.expansion = kernels, code, kernels.expansion
        self.buffer, self.p = code.y.after(member), code.p.after(member)
        self.lanes = WIDTH if kernels.members > 1 else 1
        self.pitch = pitch_of(len(self.expansion.states))
        self.blocks = [block.members for block in blocks_of(self.expansion.states, kernels.width)]
        self.order: Index = kernels.order or self.cell(ORDER).to(INTEGER)
        self.unit = self.cell(UNIT)

    def cell(self, i: int) -> Value:
        return self.buffer.load(i * self.kernels.members, self.lanes)

    def row(self, row: Index, block: int = 0) -> Array:
        first = HEADER + block * len(self.blocks[0])
        return self.buffer.after((row * self.pitch + first) * self.kernels.members)

    def load(self, row: Index, block: int) -> Value:
        return self.row(row, block).load(0, len(self.blocks[0]) * self.lanes)

    def values(self, time: int, row: int, roots: Sequence[Expr]) -> list[Value]:
        """Return the formulas' values, at the time in cell `time` and the states in `row`."""
        native, layout = self.kernels.native, (self.kernels.members, self.lanes)
        places: SymbolLoaders = {
            "t": partial(self.cell, time),
            **array_loaders(self.row(row), native.equations.states, *layout),
            **array_loaders(self.p, native.parameters, *layout),
        }
        return emit_values(roots, self.code, places, self.lanes)

    def expand(self) -> None:
        """Generate the coefficients, and the step size that their last two orders allow."""
        storage = None if self.kernels.order else self.row(COEFFICIENTS + ROWS)
        start = partial(self.values, T, COEFFICIENTS)
        series = Coefficients(self.expansion, start, self.unit, self.kernels.width, storage)
        rtol = self.cell(RTOL)
        allowed = [
            fma(rtol, abs(self._start(b)), self.load(ATOL, b)) for b in range(len(self.blocks))
        ]

        def keep(k: Index) -> None:
            for b, states in enumerate(self.blocks):
                self.row(COEFFICIENTS + k, b).store(0, series.gathered(states, k))

        def extend(i: Index) -> None:
            series.extend(i + 1)
            keep(i + 2)

        keep(1)
        self.code.repeat(self.order - 1, extend)
        limits = [
            self._log_overshoot(
                [series.gathered(members, k) for members in self.blocks], allowed, k
            )
            for k in (self.order - 1, self.order)
        ]
        # In the flat tail of a pulse, the states' series know nothing of what is coming.
        if steep := self.expansion.steep:
            blocks = [block.members for block in blocks_of(steep, self.kernels.width)]
            changes = [
                fma(0.5, abs(series.at_start(members)), MAX_STEEP_CHANGE) for members in blocks
            ]
            limits += [
                self._log_overshoot([series.total(members, k) for members in blocks], changes, k)
                for k in (1, 2)
            ]
        size = (SAFETY_FACTOR * self.unit).bits_as(INTEGER) - reduce(_larger, limits).to(INTEGER)
        self.buffer.store(SIZE * self.kernels.members, size.bits_as(REAL))

    def _start(self, block: int) -> Value:
        """Return a block's starting states.

        A single run loads them one by one, as they were stored: a wider load would wait for the
        stores.
        """
        if self.lanes > 1:
            return self.load(COEFFICIENTS, block)
        row = self.row(COEFFICIENTS, block)
        return self.code.vector([row.load(i) for i in range(len(self.blocks[0]))])

    def _log_overshoot(self, terms: list[Value], allowed: list[Value], k: Index) -> Value:
        """Return the log of the factor by which a step of one unit is too long for these terms.

        A positive number's bits are its logarithm, to the few digits that a step size needs, and
        those of NaN are the largest of all.
        """
        pairs = zip(terms, allowed, strict=True)
        worst = reduce(_larger, (abs(a).bits_as(INTEGER) - b.bits_as(INTEGER) for a, b in pairs))
        while worst.width > self.lanes:
            half = worst.width // 2
            halves = [
                worst.shuffled(range(i, i + half)) if half > 1 else worst.lane(i) for i in (0, half)
            ]
            worst = _larger(*halves)
        return worst * (1 / k)

    def evaluate(self) -> None:
        """Generate the new state and the series' slope there."""
        h = self.cell(H)
        x = h * (1 / self.unit)
        for b in range(len(self.blocks)):
            self._sum(b, x)
        if self.lanes > 1:  # a single run calls the case's own function for this
            slopes = self.values(T_NEW, Y_NEW, self.kernels.native.flow)
            for i, slope in enumerate(slopes):
                self.row(F_NEW, i).store(0, slope)
                self.row(ESTIMATE, i).store(0, h * slope - self.load(SLOPE, i))

    def _sum(self, b: int, x: Value) -> None:
        """Sum block b's series and its derivative at x, by Horner's rule on even and odd powers."""
        y, first, x_squared = self._start(b), self.load(COEFFICIENTS + 1, b), x * x

        def pair(i: Index, even: Value, odd: Value, *rates: Value) -> list[Value]:
            row = COEFFICIENTS + 2 * ((self.order >> 1) - i)
            terms = self.load(row, b), self.load(row + 1, b), even, odd
            return [
                fma(total, x_squared, term)
                for total, term in zip((even, odd, *rates), terms, strict=True)
            ]

        even, odd, *rates = self.code.repeat(self.order >> 1, pair, *[y.like(0)] * 4)
        higher_terms = fma(x, odd, even)
        # Compensated summation: what the last step lost in rounding goes into this one.
        change = fma(x, first, fma(x_squared, higher_terms, self.load(CARRY, b)))
        higher_slope = fma(2, fma(x_squared, fma(x, rates[1], rates[0]), higher_terms), x * odd)
        self.row(Y_NEW, b).store(0, y + change)
        self.row(NEW_CARRY, b).store(0, (y - (y + change)) + change)
        self.row(SLOPE, b).store(0, fma(x_squared, higher_slope, x * first))


def _larger(a: Value, b: Value) -> Value:
    return a.test(">", b).choose(a, b)
