"""This module finds where formulas switch from one branch to another, and what jumps there."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from testbench.base.arrays import Bools, Floats, Ints
from testbench.expressions.evaluate import evaluate
from testbench.expressions.graph import ZERO, Expr, apply, dependents, number
from testbench.expressions.operations import COMPARISONS, SWITCHES
from testbench.expressions.parser import fill

MAX_SWITCHES = 64
"""Of more switches than this, as in a table written as a `piecewise`, only so many are followed."""
LINES_PER_AXIS = 64
"""A surface is looked for along this many lines through the box, parallel to each axis."""
POINTS_PER_LINE = 1024
"""A line is sampled at this many points, so one switch's crossings are seen if further apart."""
BISECTIONS = 44
"""This many bisections take a crossing from one sample's width down to round-off."""
SIDE_OFFSET = 1e-11
"""The two sides of a crossing are this fraction of the box from it."""

Ranges = Mapping[str, tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Crossings:
    """Points at which lines along the axes cross the surface where a formula is zero."""

    level: Expr
    at: Mapping[str, Floats]
    """The coordinates and the time of each point, with the case's parameters."""
    offsets: Mapping[str, Floats]
    """A tiny step along each point's line."""
    along: Ints
    """The axis to which each point's line is parallel."""
    lines: int
    """The number of lines that were laid along each axis."""

    def values(self, roots: Sequence[Expr], steps: float = 0) -> Floats:
        """Return a row for each formula, this many tiny steps past the crossings."""
        moved = {axis: self.at[axis] + steps * offset for axis, offset in self.offsets.items()}
        return evaluate(roots, {**self.at, **moved})

    def jumps(self, roots: Sequence[Expr]) -> Floats:
        """Return each formula's jump. A steep change, as of a square root at 0, counts as none."""
        with np.errstate(all="ignore"):
            near, far = (self.values(roots, n) - self.values(roots, -n) for n in (1, 100))
            return np.where(np.abs(far - near) < 0.1 * np.abs(near), near, 0.0)

    def subset(self, kept: Bools) -> "Crossings":
        """Return the points where `kept` is true."""
        at = {name: values[kept] for name, values in self.at.items()}
        offsets = {name: values[kept] for name, values in self.offsets.items()}
        return Crossings(self.level, at, offsets, self.along[kept], self.lines)


def switch_levels(roots: Sequence[Expr], axes: Collection[str]) -> list[Expr]:
    """Return formulas that change sign wherever one of the roots may jump or bend in space."""
    levels: list[Expr] = []
    for node in dependents(roots, axes):
        if node.op in COMPARISONS:
            levels += _smooth_factors(*node.args)
        elif node.op in SWITCHES:
            levels.append(fill(SWITCHES[node.op], *node.args))
    levels = list(dict.fromkeys(levels))
    return levels[:: len(levels) // (MAX_SWITCHES + 1) + 1]


def _smooth_factors(a: Expr, b: Expr) -> Iterator[Expr]:
    """Yield smooth formulas whose zeros include all the points at which a = b.

    The usual ways to write a layer, a square or a circle have a ridge or a cone inside the shape.
    """
    pending = [(a, b)]
    for _ in range(4 * MAX_SWITCHES):
        if not pending:
            return
        a, b = pending.pop()
        if _has_ridge(b) and not _has_ridge(a):
            a, b = b, a
        if not _has_ridge(a):
            yield a if b is ZERO else apply("-", a, b)
        elif a.op in ("min", "max"):
            pending += [(arg, b) for arg in a.args]
        elif a.op == "abs":
            pending += [(a.args[0], b), (a.args[0], apply("negate", b))]
        elif a.op in ("+", "-"):
            first, second = a.args
            if _has_ridge(first):
                pending.append((first, apply("-" if a.op == "+" else "+", b, second)))
            else:
                pending.append((second, fill("b - a" if a.op == "+" else "a - b", first, b)))
        else:
            square = fill("a^2 + b^2", *a.args) if a.op == "hypot" else a.args[0]
            pending.append((square, apply("^", b, number(2))))


def _has_ridge(node: Expr) -> bool:
    """Return whether a formula, or one of its two terms, is a root, a modulus, a min or a max."""
    parts = node.args if node.op in ("+", "-") else (node,)
    return any(
        part.op in ("min", "max", "abs", "sqrt", "hypot")
        or (part.op == "^" and part.args[1] is number(0.5))
        for part in parts
    )


def find_crossings(
    roots: Sequence[Expr], box: Ranges, constants: Mapping[str, float], span: Ranges | None = None
) -> list[Crossings]:
    """Return the crossings of each switch in the roots that has any inside the box.

    `span` gives t a range. Otherwise t is among the `constants`, if the roots need it.
    """
    found = (cross(level, box, constants, span or {}) for level in switch_levels(roots, box))
    return [crossings for crossings in found if len(crossings.along)]


def cross(level: Expr, box: Ranges, constants: Mapping[str, float], span: Ranges) -> Crossings:
    """Return the points at which lines through the box cross the zeros of a formula."""
    ranges = {**box, **span}
    lines = LINES_PER_AXIS if len(ranges) > 1 else 1
    low, high = np.array(list(ranges.values())).T[:, :, None]
    # This is a Latin hypercube, so the lines of each axis spread evenly.
    random = np.random.default_rng(0)
    starts = np.hstack([[random.permutation(lines) + 0.47 for _ in ranges] for _ in box]) / lines
    along = np.repeat(np.arange(len(box)), lines)
    directions = (np.arange(len(ranges))[:, None] == along) * (high - low)
    starts = np.where(directions, low, low + starts * (high - low))

    def is_positive(points: Floats) -> Bools:
        return evaluate([level], {**constants, **dict(zip(ranges, points, strict=True))})[0] > 0

    # A switch on a face of the box is no interface, so the faces themselves are left out.
    fractions = np.linspace(1e-8, 1 - 1e-8, POINTS_PER_LINE)
    signs = is_positive(starts[:, :, None] + directions[:, :, None] * fractions)
    line, sample = np.nonzero(signs[:, 1:] != signs[:, :-1])
    starts, directions = starts[:, line], directions[:, line]
    before, after = fractions[sample], fractions[sample + 1]
    for _ in range(BISECTIONS if len(line) else 0):
        middle = (before + after) / 2
        is_before = is_positive(starts + directions * middle) == signs[line, sample]
        before, after = np.where(is_before, middle, before), np.where(is_before, after, middle)
    points = starts + directions * after
    steps = np.maximum(SIDE_OFFSET * directions, 16 * np.spacing(np.abs(points)) * (directions > 0))
    at = {name: np.full(len(line), value) for name, value in constants.items()}
    at |= dict(zip(ranges, points, strict=True))
    return Crossings(level, at, dict(zip(box, steps, strict=False)), along[line], lines)
