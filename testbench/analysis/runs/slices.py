"""Cuts a profile, or a plane, out of each run's field."""

from collections.abc import Mapping, Sequence

import numpy as np

from testbench.analysis.runs.cloud import Cloud
from testbench.analysis.runs.lattice import SPLINE_DEGREE, Lattice, interpolate
from testbench.analysis.runs.layouts import Layouts, on_nodes
from testbench.analysis.runs.records import Sampled
from testbench.base.arrays import Floats
from testbench.base.errors import InputError, suggest

MAX_CANDIDATES = 20_000
"""Of scattered points, so many of those nearest to the cut are looked at."""
NEAR_CUT_FRACTION = 0.3
"""A point is beside the cut if it is within this fraction of the reach of its neighbours."""
MIN_CUT_POINTS = 5
"""A cut that passes fewer points than this misses the domain."""


def cut(runs: Sequence[Sampled], layouts: Layouts, along: Mapping[str, float]) -> list[Sampled]:
    """Return each run, finest first, where the coordinates named in `along` have those values."""
    axes = list(runs[0].axes)
    for name in along:
        if name not in axes:
            raise InputError(f"along: the runs do not vary along '{name}'. {suggest(name, axes)}")
    free = [axis for axis in axes if axis not in along]
    if not free:
        raise InputError(
            "along: fixes every coordinate. Leave one free, for the profile to follow."
        )
    fixed = {axes.index(name): value for name, value in along.items()}
    finest = layouts[0]
    target = _points_on_cut(finest, fixed) if isinstance(finest, Cloud) else None
    cuts = []
    for run, layout in zip(runs, layouts, strict=True):
        values = on_nodes(layout, run.values)
        if isinstance(layout, Lattice):
            points, values, error = _cut_lattice(layout, values, fixed, axes)
        else:
            assert target
            points = np.delete(target.points, list(fixed), axis=0)
            values, error = layout.transfer(values, target)
        known = np.isfinite(values + error)
        if known.sum() < min(MIN_CUT_POINTS, len(known)) or not known.any():
            raise _misses_domain()
        cuts.append(Sampled(free, points[:, known], values[known], run.rounding, error[known]))
    return cuts


def _misses_domain() -> InputError:
    return InputError("along: the line passes through too few points. Give one inside the domain.")


def _cut_lattice(
    lattice: Lattice, values: Floats, fixed: Mapping[int, float], axes: Sequence[str]
) -> tuple[Floats, Floats, Floats]:
    """Return the points of a cut, the values there, and their error."""
    for axis, at in fixed.items():
        low, high = lattice.box[axis]
        slack = np.diff(lattice.lines[axis])[[0, -1]].min() / 10
        if not low - slack <= at <= high + slack:
            raise InputError(
                f"along: {axes[axis]} = {at:g} is outside the domain. Give a value from {low:.6g} "
                f"to {high:.6g}."
            )
    fits = []
    for degree in (SPLINE_DEGREE, SPLINE_DEGREE - 2):
        fit = values.reshape(lattice.shape)
        for axis, at in fixed.items():
            fit = interpolate(lattice.lines[axis], fit, np.array([at]), axis, degree)
        fits.append(fit.ravel())
    lines = [line for axis, line in enumerate(lattice.lines) if axis not in fixed]
    points = np.array(np.meshgrid(*lines, indexing="ij")).reshape(len(lines), -1)
    return points, fits[0], np.abs(fits[0] - fits[1])


def _points_on_cut(cloud: Cloud, fixed: Mapping[int, float]) -> Cloud:
    """Return the points beside a cut, moved onto it, so that it is as fine as the mesh is there."""
    axes, at = list(fixed), np.array(list(fixed.values()))[:, None]
    distances = np.linalg.norm(cloud.points[axes] - at, axis=0)
    candidates = np.argsort(distances, kind="stable")[:MAX_CANDIDATES]
    reach = NEAR_CUT_FRACTION * len(axes) * cloud.spacing_at(candidates)
    points = cloud.points[:, candidates[distances[candidates] <= reach]]
    points[axes] = at
    points = np.unique(points, axis=1)
    if points.shape[1] < MIN_CUT_POINTS:
        raise _misses_domain()
    return Cloud(points, np.arange(points.shape[1]))
