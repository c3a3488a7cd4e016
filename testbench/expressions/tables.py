"""Measured samples as a function in formulas: a polynomial from each sample to the next.

In the graph it is the operation "table", of an argument, the table's key and which derivative.
"""

import hashlib
import math
from dataclasses import dataclass
from typing import Any, Literal
from weakref import WeakValueDictionary

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.expressions.graph import ZERO, Expr, apply, number

Between = Literal["linear", "hold", "cubic"]
PARITY = -1
"""In place of a derivative: 1 and -1 in turn from sample to sample, which marks their kinks."""
POSITION = -2
"""In place of a derivative: the number of samples passed, with the fraction to the next."""
SLACK = 1e-12
"""Of its ends' size. An argument this far past one is there but for round-off."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    between: Between
    knots: Floats
    """Rising."""
    coefficients: Floats
    """A row for each knot: of the powers of the distance from it, the lowest first."""
    key: float

    def __reduce__(self) -> tuple[Any, ...]:
        return table_of, (self.name, self.between, self.knots, self.coefficients[:, 0].copy())

    @property
    def reach(self) -> tuple[float, float]:
        first, last = self.knots[[0, -1]].tolist()
        slack = SLACK * max(abs(first), abs(last))
        return first - slack, last + slack

    def refusal(self, x: float) -> str:
        first, last = self.knots[[0, -1]].tolist()
        word, end = ("starts", first) if x < first else ("ends", last)
        asked = "beyond that" if f"{x:.9g}" == f"{end:.9g}" else f"at {x:.9g}"
        return f"the table '{self.name}' {word} at {end:.12g}, and is asked for a value {asked}"

    def of(self, argument: Expr) -> Expr:
        return apply("table", argument, number(self.key), ZERO)

    def cells(self, x: Floats) -> Ints:
        """The last knot at or before each."""
        return np.maximum(np.searchsorted(self.knots, x, "right") - 1, 0)

    def packed(self) -> Floats:
        """As `look_up_packed` reads it."""
        shape = self.coefficients.shape
        return np.concatenate([shape, self.reach, self.knots, self.coefficients.ravel()])


_tables: WeakValueDictionary[float, Table] = WeakValueDictionary()


def table_of(name: str, between: Between, knots: Floats, values: Floats) -> Table:
    """Its key is a digest of all this. Whoever uses it in a formula must keep it."""
    content = hashlib.sha256(f"{name} {between}".encode() + knots.tobytes() + values.tobytes())
    key = float(int.from_bytes(content.digest()[:6]))
    if between == "cubic":
        from scipy.interpolate import CubicSpline

        spline = CubicSpline(knots, values)
        rates = [spline(knots, k) / math.factorial(k) for k in (1, 2, 3)]
    else:
        slopes = np.diff(values) / np.diff(knots)
        rates = [np.append(slopes, slopes[-1])] * (between == "linear")
    return _tables.setdefault(key, Table(name, between, knots, np.c_[values, *rates], key))


def table_in(node: Expr) -> Table:
    return _tables[node.args[1].value]


def slot(key: float) -> str:
    """The parameter that says where in p a table lies. No user's name can be the same."""
    return f"#table {key:.0f}"


def look_up(x: Floats, key: Any, derivative: Any) -> Floats:
    """NaN past the table's ends."""
    table, order = _tables[float(key)], int(derivative)
    cells, (low, high) = table.cells(x), table.reach
    if order == PARITY:
        return np.where(cells % 2, -1.0, 1.0)
    if order == POSITION:
        return np.interp(x, table.knots, np.arange(len(table.knots)))
    distance, total = x - table.knots[cells], np.zeros(np.shape(x))
    for k in range(table.coefficients.shape[1] - 1, order - 1, -1):
        total = total * distance + math.perm(k, order) * table.coefficients[cells, k]
    return np.where((low <= x) & (x <= high), total, np.nan)


def look_up_packed(x: float, table: Any, _: Any, out: Any) -> None:
    """The same for numba, on `Table.packed`. `out` comes with the derivative that is wanted."""
    count, terms, knots, order = int(table[0]), int(table[1]), 4, int(out[0])
    if not table[2] <= x <= table[3]:
        out[0] = np.nan
        return
    # Most tables are evenly spaced, and then the first guess is right.
    first, last = table[knots], table[knots + count - 1]
    cell = min(max(int((x - first) / (last - first) * (count - 1)), 0), count - 2)
    if not table[knots + cell] <= x < table[knots + cell + 1]:
        cell, above = 0, count
        while above - cell > 1:
            middle = (cell + above) // 2
            cell, above = (middle, above) if table[knots + middle] <= x else (cell, middle)
    if order == POSITION:
        left, right = table[knots + cell], table[knots + min(cell + 1, count - 1)]
        position = cell + (x - left) / (right - left) if right > left else cell
        out[0] = min(position, (cell + 1) * (1 - 1e-15))  # rounded up, it would be the next cell's
        return
    total = 0.0
    for k in range(terms - 1, order - 1, -1):
        term = table[knots + count + cell * terms + k]
        for j in range(order):
            term *= k - j
        total = total * (x - table[knots + cell]) + term
    out[0] = total
