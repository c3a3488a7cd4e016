"""Points that fill a tensor-product grid, on which splines carry values from one run to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from testbench.base.arrays import Bools, Floats, Ints
from testbench.base.errors import InputError

SPLINE_DEGREE = 7
"""This is above the order of common schemes. The spline of two degrees less shows its error."""
SAME_POINT_FRACTION = 1e-9
"""Coordinates that differ by this fraction of the smallest cell, or less, are the same."""
CURVE_REACH_FRACTION = 0.01
"""A running maximum along a curve reaches this fraction of its points each way, however dense."""


@dataclass(frozen=True, eq=False)
class Lattice:
    """A tensor-product grid. Values on it are flat arrays, with the last axis running fastest."""

    lines: Sequence[Floats]
    """Along each axis, the distinct coordinates in rising order."""
    node_of_point: Ints
    """The node at which each of the run's own points lies."""
    box: Floats
    """The two ends of the domain, in a row for each axis."""
    cells: Sequence[float]
    """Along each axis, the number of cells that fill the domain."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.lines))

    @cached_property
    def weights(self) -> Floats:
        """The volume that each node stands for."""
        widths = [
            np.diff(np.concatenate([[low], (line[1:] + line[:-1]) / 2, [high]]).clip(low, high))
            for line, (low, high) in zip(self.lines, self.box, strict=True)
        ]
        return reduce(np.multiply.outer, widths).ravel()

    def nearest(self, target: "Lattice") -> Ints:
        """Return, for each node of `target`, the nearest node of this lattice."""
        indices = [
            np.searchsorted((line[1:] + line[:-1]) / 2, other)
            for line, other in zip(self.lines, target.lines, strict=True)
        ]
        return np.ravel_multi_index(np.ix_(*indices), self.shape).ravel()

    def running_max(self, values: Floats) -> Floats:
        """Return the largest of each node's value and its neighbours'."""
        from scipy.ndimage import maximum_filter  # slow to import

        reach = max(1, int(CURVE_REACH_FRACTION * len(values))) if len(self.lines) == 1 else 1
        return maximum_filter(values.reshape(self.shape), 2 * reach + 1, mode="nearest").ravel()

    def transfer(
        self, values: Floats, target: "Lattice", averages: bool = False
    ) -> tuple[Floats, Floats]:
        """Return the values on another lattice, and their error. Both are NaN outside the domain.

        With `averages`, the values are cell averages, and their integral is conserved.
        """
        best = self.resample(values, target, SPLINE_DEGREE, averages)
        return best, np.abs(best - self.resample(values, target, SPLINE_DEGREE - 2, averages))

    def resample(
        self, values: Floats, target: "Lattice", degree: int, averages: bool = False
    ) -> Floats:
        """Return the values on another lattice by splines of one degree, or NaN outside."""
        result = values.reshape(self.shape)
        # The last axis is the quickest to read, so it goes first, while the array is largest.
        for axis in reversed(range(len(self.lines))):
            if averages:
                result = _restrict(self._faces(axis), result, target._faces(axis), axis, degree)
            else:
                result = interpolate(self.lines[axis], result, target.lines[axis], axis, degree)
        return np.where(self._covers(target), result.ravel(), np.nan)

    def _covers(self, target: "Lattice") -> Bools:
        """Return whether each node of `target` is in the domain, to a tenth of a cell."""
        inside = []
        for line, other, (low, high) in zip(self.lines, target.lines, self.box, strict=True):
            first, last = np.diff(line)[[0, -1]] / 10
            low, high = max(low, line[0] - 5 * first), min(high, line[-1] + 5 * last)
            inside.append((other >= low - first) & (other <= high + last))
        return reduce(np.multiply.outer, inside).ravel()

    def _faces(self, axis: int) -> Floats:
        """Return the faces of the cells along an axis, of which the nodes are the centres."""
        line = self.lines[axis]
        # Each face is the mirror image of the last in the centre between them. That leaves one
        # face free, which is chosen so that the widths do not zigzag.
        signs = (-1.0) ** np.arange(len(line) + 1)
        faces = signs * np.append(0, -2 * np.cumsum(signs[:-1] * line))
        order = min(4, len(line))
        zigzag = np.diff(signs, order)
        faces -= signs * (np.diff(faces, order) @ zigzag) / (zigzag @ zigzag)
        if np.diff(faces).min() <= 0:
            raise InputError("averages: the points are not the centres of cells. Leave it out.")
        return faces


def interpolate(line: Floats, values: Floats, at: Floats, axis: int, degree: int) -> Floats:
    """Interpolate along one axis by a spline, unless every point wanted is one of the line's."""
    from scipy.interpolate import make_interp_spline  # slow to import

    nearest = np.searchsorted((line[1:] + line[:-1]) / 2, at)
    tolerance = SAME_POINT_FRACTION * np.diff(line).min() + 4 * np.spacing(np.abs(line).max())
    if np.abs(line[nearest] - at).max() <= tolerance:
        return values.take(nearest, axis)
    # On a short line, both degrees fall by as much, so that they still differ.
    degree = max(1, degree - max(0, SPLINE_DEGREE + 1 - len(line)))
    return make_interp_spline(line, values, degree, axis=axis, check_finite=False)(at)


def _restrict(faces: Floats, means: Floats, new_faces: Floats, axis: int, degree: int) -> Floats:
    """Return the means over other cells, by interpolating the integral from the first face."""
    means = np.moveaxis(means, axis, -1)
    level = means.mean(axis=-1, keepdims=True)  # A smaller integral loses less to round-off.
    integral = np.insert(np.cumsum((means - level) * np.diff(faces), axis=-1), 0, 0, axis=-1)
    at_new_faces = interpolate(faces, integral, new_faces, means.ndim - 1, degree)
    return np.moveaxis(level + np.diff(at_new_faces) / np.diff(new_faces), -1, axis)
