"""A table makes measured samples into a piecewise polynomial that formulas can call.

In the graph it is the operation "table", whose arguments are x, the table's key, and the order of
the derivative.
"""

import hashlib
import math
from dataclasses import dataclass
from typing import Literal, SupportsFloat, SupportsInt
from weakref import WeakValueDictionary

import numpy as np

from testbench.base.arrays import Floats, Ints
from testbench.expressions.graph import ZERO, Expr, apply, number

Between = Literal["linear", "hold", "cubic"]
PARITY = -1
"""As a derivative's order, this asks for 1 and -1 in alternate intervals, which marks the kinks."""
POSITION = -2
"""As a derivative's order, this asks for the interval's index plus the fraction of it passed."""
END_TOLERANCE = 1e-12
"""An argument may pass an end of a table by this fraction of the ends' size, for round-off."""
_HEADER_LENGTH = 4
"""A packed table starts with the two numbers of its shape, and the two ends of its domain."""


@dataclass(frozen=True, eq=False)
class Table:
    """A piecewise polynomial, with a piece from each knot to the next."""

    name: str
    between: Between
    knots: Floats
    """The arguments of the samples, in increasing order."""
    coefficients: Floats
    """Row i has the coefficients of the powers of x − knots[i], the lowest power first."""
    key: float
    """The number that identifies the table in a graph."""

    def __reduce__(self) -> tuple[object, ...]:
        return make_table, (self.name, self.between, self.knots, self.coefficients[:, 0].copy())

    @property
    def domain(self) -> tuple[float, float]:
        """The least and the greatest argument at which the table has a value."""
        first, last = self.knots[[0, -1]].tolist()
        margin = END_TOLERANCE * max(abs(first), abs(last))
        return first - margin, last + margin

    def describe_out_of_range(self, x: float) -> str:
        """Return a clause that says that x is outside the table."""
        first, last = self.knots[[0, -1]].tolist()
        verb, end = ("starts", first) if x < first else ("ends", last)
        asked = "beyond that" if f"{x:.9g}" == f"{end:.9g}" else f"at {x:.9g}"
        return f"the table '{self.name}' {verb} at {end:.12g}, and is asked for a value {asked}"

    def called_with(self, argument: Expr) -> Expr:
        """Return the node for the table's value at `argument`."""
        return apply("table", argument, number(self.key), ZERO)

    def intervals(self, x: Floats) -> Ints:
        """Return the index of the last knot at or before each x, or 0 if there is none."""
        return np.maximum(np.searchsorted(self.knots, x, "right") - 1, 0)

    def packed(self) -> Floats:
        """Return the table as one array, for `look_up_packed`: a header, knots and coefficients."""
        shape = self.coefficients.shape
        return np.concatenate([shape, self.domain, self.knots, self.coefficients.ravel()])


_tables: WeakValueDictionary[float, Table] = WeakValueDictionary()


def make_table(name: str, between: Between, knots: Floats, values: Floats) -> Table:
    """Return the table through these samples, whose key is a digest of the arguments.

    A graph holds only the key, so whoever uses the table in a formula must keep a reference to it.
    """
    content = hashlib.sha256(f"{name} {between}".encode() + knots.tobytes() + values.tobytes())
    key = float(int.from_bytes(content.digest()[:6]))
    if between == "cubic":
        from scipy.interpolate import CubicSpline

        spline = CubicSpline(knots, values)
        higher_coefficients = [spline(knots, k) / math.factorial(k) for k in (1, 2, 3)]
    elif between == "linear":
        slopes = np.diff(values) / np.diff(knots)
        higher_coefficients = [np.append(slopes, slopes[-1])]
    else:
        higher_coefficients = []
    coefficients = np.c_[values, *higher_coefficients]
    return _tables.setdefault(key, Table(name, between, knots, coefficients, key))


def table_in(node: Expr) -> Table:
    """Return the table that a "table" node looks up."""
    return _tables[node.args[1].value]


def table_offset_name(key: float) -> str:
    """Return the name of the parameter that holds a table's offset in p. No user can type it."""
    return f"#table {key:.0f}"


def look_up(x: Floats, key: SupportsFloat, derivative: SupportsInt) -> Floats:
    """Return a table's value or one of its derivatives at each x, with NaN past its ends."""
    table = _tables[float(key)]
    order = int(derivative)
    intervals = table.intervals(x)
    if order == PARITY:
        return np.where(intervals % 2, -1.0, 1.0)
    if order == POSITION:
        return np.interp(x, table.knots, np.arange(len(table.knots)))
    distance = x - table.knots[intervals]
    total = np.zeros(np.shape(x))
    for k in range(table.coefficients.shape[1] - 1, order - 1, -1):
        total = total * distance + math.perm(k, order) * table.coefficients[intervals, k]
    low, high = table.domain
    return np.where((low <= x) & (x <= high), total, np.nan)


def look_up_packed(x: float, table: Floats, _: Floats, out: Floats) -> None:
    """Do as `look_up` does, on the array from `Table.packed`, in a form that numba compiles.

    `out[0]` holds the order of the derivative on entry, and the result on return.
    """
    knot_count = int(table[0])
    term_count = int(table[1])
    order = int(out[0])
    knots_start = _HEADER_LENGTH
    if not table[2] <= x <= table[3]:
        out[0] = np.nan
        return

    # Most tables are evenly spaced, and then the first guess is right. Otherwise this bisects.
    first, last = table[knots_start], table[knots_start + knot_count - 1]
    interval = min(max(int((x - first) / (last - first) * (knot_count - 1)), 0), knot_count - 2)
    if not table[knots_start + interval] <= x < table[knots_start + interval + 1]:
        interval, above = 0, knot_count
        while above - interval > 1:
            middle = (interval + above) // 2
            if table[knots_start + middle] <= x:
                interval = middle
            else:
                above = middle
    left = table[knots_start + interval]

    if order == POSITION:
        right = table[knots_start + min(interval + 1, knot_count - 1)]
        position = interval + (x - left) / (right - left) if right > left else interval
        # If the position were rounded up, it would belong to the next interval.
        out[0] = min(position, (interval + 1) * (1 - 1e-15))
        return
    row_start = knots_start + knot_count + interval * term_count
    total = 0.0
    for k in range(term_count - 1, order - 1, -1):
        term = table[row_start + k]
        for j in range(order):
            term *= k - j
        total = total * (x - left) + term
    out[0] = total
