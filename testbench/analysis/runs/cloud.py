"""Scattered points, on which local polynomials carry values from one run to another.

Each polynomial is fitted by weighted least squares to the nearest points. That needs no cells, so
it serves any mesh, and particles too.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING

import numpy as np

from testbench.base.arrays import Floats, Ints

if TYPE_CHECKING:
    from scipy.spatial import KDTree

FIT_DEGREES = (4, 6)
"""The second is tried if the first is too rough. The fit of one degree less shows the error."""
NEIGHBOURS_PER_TERM = 2
"""A fit takes this many points for each of its coefficients."""
WIDER_SEARCHES = (1, 4, 16)
"""Where the nearest points lie along a line, as in a boundary layer, so many more are taken."""
WEIGHT_DECAY = 6
"""The furthest point of a fit has the weight exp(−this), so that the fit nearly interpolates."""
RIDGE = 1e-13
"""This fraction is added to the diagonal of the normal equations, so that none is singular."""
MAX_VARIANCE = 300
"""A fit that multiplies the variance of its data by more is not fixed by them, and is not used."""
SAME_POINT_FRACTION = 1e-7
"""A point this near a node, as a fraction of the fit's radius, takes the node's own value."""
MAX_COMPARED_POINTS = 2**15
"""Runs are compared at up to this many of their points, which bounds the time for the fits."""
MAX_BATCH_NUMBERS = 2**19
"""Fits are made in batches whose matrices hold this many numbers, so that they stay in cache."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """Distinct points that form no tensor-product grid."""

    points: Floats
    """The coordinates, with a row for each axis."""
    node_of_point: Ints
    """Which of these each of the run's own points is."""
    moments: Floats | None = None
    """For cell averages, each cell's mean of (x − centre)², indexed by two axes and the cell."""
    _nearest: dict["Cloud", Ints] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.points.shape[1]

    @cached_property
    def tree(self) -> "KDTree":
        from scipy.spatial import KDTree  # slow to import

        return KDTree(self.points.T, balanced_tree=False, compact_nodes=False)

    @cached_property
    def thinned(self) -> "Cloud":
        """The points at which this run is compared. Its `node_of_point` says which they are."""
        kept = np.arange(self.count)
        if self.count > MAX_COMPARED_POINTS:
            kept = np.sort(np.random.default_rng(0).choice(kept, MAX_COMPARED_POINTS, False))
        moments = None if self.moments is None else self.moments[..., kept]
        return Cloud(self.points[:, kept], kept, moments)

    @cached_property
    def _neighbours(self) -> Ints:
        """Each point with those around it, about as many as on a lattice."""
        return self.tree.query(self.points.T, min(self.count, 3 ** len(self.points)))[1]

    def spacing_at(self, nodes: Ints) -> Floats:
        """Return the distance from each of these nodes to the furthest of those around it."""
        count = min(self.count, 3 ** len(self.points))
        return self.tree.query(self.points[:, nodes].T, [count])[0][:, 0]

    def nearest(self, target: "Cloud") -> Ints:
        """Return, for each point of `target`, the nearest of these points."""
        if target not in self._nearest:
            self._nearest[target] = self.tree.query(target.points.T)[1]
        return self._nearest[target]

    def running_max(self, values: Floats) -> Floats:
        """Return the largest of each point's value and its neighbours'."""
        return values[self._neighbours].max(axis=1)

    def running_rms(self, values: Floats) -> Floats:
        """Return the root mean square of each point's value and its neighbours'."""
        return np.sqrt((values**2)[self._neighbours].mean(axis=1))

    def mean_around(self, values: Floats) -> Floats:
        """Return the mean of the values at each point's neighbours."""
        return values[self._neighbours[:, 1:]].mean(axis=1)

    def transfer(
        self, values: Floats, target: "Cloud", degree: int = FIT_DEGREES[0]
    ) -> tuple[Floats, Floats]:
        """Return the values at other points, and their error. Both are NaN where no fit is sound.

        If both clouds have `moments`, each polynomial is fitted to the means over these cells, and
        averaged over the target's cell.
        """
        while degree > 1 and NEIGHBOURS_PER_TERM * len(self._terms(degree)) > self.count:
            degree -= 1
        terms = len(self._terms(degree))
        fitted = np.full((2, target.count), np.nan)
        for factor in WIDER_SEARCHES:
            missing = np.flatnonzero(np.isnan(fitted[0]))
            neighbours = min(self.count, factor * NEIGHBOURS_PER_TERM * terms)
            batch = max(1, MAX_BATCH_NUMBERS // (neighbours * terms))
            for start in range(0, len(missing), batch):
                rows = missing[start : start + batch]
                fitted[:, rows] = self._fit(values, target, rows, degree, neighbours)
        return fitted[0], np.abs(fitted[0] - fitted[1])

    def _terms(self, degree: int) -> list[tuple[int, ...]]:
        """Return the monomials by rising degree, each as the axes that it multiplies."""
        axes = range(len(self.points))
        return [term for n in range(degree + 1) for term in combinations_with_replacement(axes, n)]

    def _fit(
        self, values: Floats, target: "Cloud", rows: Ints, degree: int, neighbours: int
    ) -> Floats:
        """Return the fits of this degree and of one less, at some of the target's points."""
        centres = target.points[:, rows]
        distances, near = self.tree.query(centres.T, neighbours)
        offsets = self.points[:, near] - centres[..., None]
        scales = np.abs(offsets).max(axis=2, keepdims=True).clip(np.finfo(float).tiny ** 0.25)
        offsets /= scales
        radii = (offsets**2).sum(axis=0)
        root_weights = np.exp(-WEIGHT_DECAY / 2 * radii / radii.max(axis=1, keepdims=True))

        terms = self._terms(degree)
        design = np.empty((len(terms), len(rows), neighbours))
        design[0] = root_weights
        for i, term in enumerate(terms[1:], 1):
            np.multiply(design[terms.index(term[:-1])], offsets[term[-1]], out=design[i])
        wanted = np.zeros((len(rows), len(terms), 1))
        wanted[:, 0] = 1
        if self.moments is not None and target.moments is not None:
            for i, term in enumerate(terms):
                if len(term) == 2:
                    area = scales[term[0]] * scales[term[1]]
                    design[i] += root_weights * self.moments[term][near] / area
                    wanted[:, i] = target.moments[term][rows, None] / area

        design = design.transpose(1, 0, 2)
        normal = design @ design.transpose(0, 2, 1) + RIDGE * neighbours * np.eye(len(terms))
        nearest_value = values[near[:, 0]]
        projected = design @ (root_weights * (values[near] - nearest_value[:, None]))[..., None]
        fits = []
        for size in (len(terms), len(self._terms(degree - 1))):
            dual = np.linalg.solve(normal[:, :size, :size], wanted[:, :size])
            fit = nearest_value + (dual * projected[:, :size]).sum(axis=(1, 2))
            fits.append(np.where(np.abs(dual[:, 0, 0]) <= MAX_VARIANCE, fit, np.nan))
        coincides = distances[:, 0] <= SAME_POINT_FRACTION * distances[:, -1]
        return np.where(coincides & (self.moments is None), nearest_value, fits)
