"""The difference between each run and the next finer, with the floor under it.

The finer run is brought to the points of the coarser. That errs far less than the other way round,
and it is the way in which cell averages can be conserved.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from testbench.analysis.floor import ROUND_OFF_MARGIN, round_off
from testbench.analysis.runs.cloud import FIT_DEGREES, Cloud
from testbench.analysis.runs.lattice import SPLINE_DEGREE, Lattice
from testbench.analysis.runs.layouts import Layouts, on_nodes
from testbench.analysis.runs.records import Sampled
from testbench.base.arrays import Bools, Floats
from testbench.base.errors import InputError
from testbench.sentences import grid_runs as run_sentences

MIN_DIFFERENCE_OVER_FLOOR = 2
"""A difference says something about the order only if it is this many times its floor."""
ROUGH_FIT_FRACTION = 0.2
"""A fit whose error is over this fraction of the difference is tried again at a higher degree."""

OUTLIER_FACTOR = 4
"""Normal noise is seldom this many times its mean size."""
FITTED_NOISE_VARIANCE = 0.5
"""A local fit keeps about this fraction of the variance of the finer run's noise."""

Layout = Any
"""A `Lattice` or a `Cloud`. All of a study's are of one class, whose methods take each other."""


@dataclass(frozen=True, eq=False)
class Difference:
    """A run less the next finer one, at the coarser run's points."""

    layout: Layout
    values: Floats
    """The difference, which is 0 where the runs could not be compared."""
    weights: Floats
    """Each point's weight in a norm, which is 0 where the runs could not be compared."""
    compared: Bools
    """Whether the runs could be compared at each point."""
    interpolation_error: Floats
    rounding: float
    """The most that printing and round-off can have changed it."""
    method: str
    """How the finer run was brought to these points, as a phrase."""

    def mean(self, values: Floats) -> float:
        return float(self.weights @ values / self.weights.sum())

    @cached_property
    def norm(self) -> float:
        """The mean size of the difference."""
        return self.mean(np.abs(self.values))

    @cached_property
    def floor(self) -> float:
        """The mean size of what is not the runs' own difference."""
        return self.mean(self.interpolation_error) + self.rounding

    @cached_property
    def roughness(self) -> float:
        """The fraction of its mean square that is noise from an irregular mesh."""
        if not isinstance(self.layout, Cloud) or not self.norm:
            return 0.0
        # The few largest values are cut down, so that a singular point does not decide it.
        values = self.values.clip(-OUTLIER_FACTOR * self.norm, OUTLIER_FACTOR * self.norm)
        shared = self.mean(values * self.layout.mean_around(values)) / self.mean(values**2)
        return 1 - min(1.0, max(0.0, shared))

    @property
    def at_floor(self) -> bool:
        return self.norm <= MIN_DIFFERENCE_OVER_FLOOR * self.floor

    @cached_property
    def sizes(self) -> Floats:
        """The difference at each point, with its floor. A gap takes its neighbours' size."""
        sizes = np.hypot(self.values, self.interpolation_error) + self.rounding
        if self.compared.all():
            return sizes
        nearby = self.layout.running_max(sizes * self.compared)
        return np.where(self.compared, sizes, np.where(nearby > 0, nearby, sizes.max()))


def smooth_equivalents(
    h: Floats, pairs: Sequence[Difference], order: float, noise_margin: float = 1
) -> Floats:
    """Return the factor that makes each difference that of two errors which are alike in shape.

    Smooth errors subtract, as Richardson assumes, but the noise of an irregular mesh adds in
    quadrature. That noise is multiplied by `noise_margin`.
    """
    growths = (h[1:] / h[:-1])[: len(pairs)] ** order
    roughness = np.mean([pair.roughness for pair in pairs[:2]])
    of_noise = noise_margin * (growths - 1) / np.sqrt(growths**2 + FITTED_NOISE_VARIANCE)
    return np.sqrt(1 - roughness + roughness * of_noise**2)


def differences(runs: Sequence[Sampled], layouts: Layouts, averages: bool) -> list[Difference]:
    """Return the difference of each successive pair of runs, which are finest first."""
    values = [on_nodes(layout, run.values) for run, layout in zip(runs, layouts, strict=True)]
    found = []
    for fine in range(len(runs) - 1):
        coarse = fine + 1
        source: Layout = layouts[fine]
        target: Layout = layouts[coarse]
        if isinstance(target, Lattice):
            kept: Any = slice(None)
            brought, error = source.transfer(values[fine], target, averages)
            weights = target.weights
            method = run_sentences.by_splines(SPLINE_DEGREE, averages, np.nanmax(error) == 0)
        else:
            target = target.thinned
            kept = target.node_of_point
            brought, error, degree = _best_fit(source, values[fine], target, values[coarse][kept])
            # Each point counts for the finest run's points near it, so all norms are alike.
            finest: Layout = layouts[0]
            owners = target.nearest(finest.thinned)
            weights = np.bincount(owners, minlength=target.count).astype(float)
            method = run_sentences.by_local_fits(degree, averages)
        if (own_error := runs[coarse].interpolation_error) is not None:
            error = error + on_nodes(layouts[coarse], own_error)[kept]
        if (own_error := runs[fine].interpolation_error) is not None:
            error = error + on_nodes(source, own_error)[source.nearest(target)]

        compared = np.isfinite(brought + error)
        if not (weights * compared).any():
            raise InputError(
                "the runs' points do not fill their domain, so one can't be interpolated to "
                "another's. Give a surface in coordinates of its own, such as an arc length."
            )
        operations = math.ceil(len(values[fine]) ** (1 / len(runs[0].axes)))
        size = float(max(np.abs(values[i]).max() for i in (fine, coarse)))
        likely_round_off = size * round_off(operations) / ROUND_OFF_MARGIN
        rounding = runs[fine].rounding + runs[coarse].rounding + likely_round_off
        difference = np.where(compared, values[coarse][kept] - brought, 0)
        error = np.where(compared, error, 0)
        found.append(
            Difference(target, difference, weights * compared, compared, error, rounding, method)
        )
    return found


def _best_fit(
    source: Cloud, values: Floats, target: Cloud, own_values: Floats
) -> tuple[Floats, Floats, int]:
    """Return the values at the target's points, their error, and the degree that was needed."""
    fits = []
    for degree in FIT_DEGREES:
        brought, error = source.transfer(values, target, degree)
        known = np.isfinite(error)
        fits.append((np.mean(error[known]) if known.any() else np.inf, brought, error, degree))
        difference = np.abs(own_values - brought)[known].sum()
        if error[known].sum() <= ROUGH_FIT_FRACTION * difference:
            break
    return min(fits, key=lambda fit: fit[0])[1:]
