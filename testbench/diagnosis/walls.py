"""Finding where a code makes an error of too low an order, in a region of any shape.

The two ways are those of `places`: a narrow peak, and the walls through which the error's energy
flows in. Here the integrals are taken over the facets of the region's walls.
"""

from collections.abc import Sequence

import numpy as np

from testbench.analysis.local_fit import LocalFit, points_by_volume
from testbench.analysis.mesh import Mesh
from testbench.analysis.region import Region, spread_sample
from testbench.base.arrays import Floats
from testbench.diagnosis import places
from testbench.diagnosis.places import Place, Remainder
from testbench.diagnosis.wall_names import MIN_KEPT_BLAME, name_walls, point_place
from testbench.problems.field.case import FieldCase

MAX_PEAK_SAMPLE = 4000
"""The distance from the walls is measured for up to so many points of a peak."""
MAX_LAYER_FRACTION = 0.3
"""A peak that takes up more of the volume is no layer at a wall, however coarse the mesh."""
CORNER_SEARCH_CELLS = 6
"""A corner is looked for within so many cells of the largest error."""
CORNER_NORMALS = (0.25, 0.93)
"""The mean of the unit normals has a length between these at a corner. It is 1 on a smooth wall,
0.71 at a right angle, and 0 round a hole."""
INTERIOR_SAMPLE = 800
"""The energy in the region is the mean over so many points."""
MAX_WALL_SAMPLE = 1200
"""The flux is worked out at up to so many facets."""
ZERO_AT_WALL_CELLS = 1.0
"""A fitted error that would reach zero within so many cells of a wall may be zero on it."""


def locate_peak_in_region(
    region: Region, fields: Sequence[tuple[Mesh, Floats]], axes: Sequence[str]
) -> Place | None:
    """Return the place of the error's peak, or None unless it is narrow.

    `fields` has the size of the error on the finest mesh, whose region this is, and before that on
    any coarser one.
    """
    mesh, size = fields[-1]
    in_peak = np.flatnonzero(size >= places.PEAK_FRACTION * size.max())
    if len(axes) > 1 and _peaks_at_a_point(fields):
        place = _corner_or_point(region, axes, mesh.points[:, size.argmax()])
        if place:
            return place
    if mesh.weights[in_peak].sum() > MAX_LAYER_FRACTION:
        return None
    sample = in_peak[spread_sample(len(in_peak), MAX_PEAK_SAMPLE)]
    depths, facets = region.depths(mesh.points[:, sample])
    if (depths > places.MAX_PEAK_CELLS * region.cell_sizes[facets]).any():
        return None
    blame = np.bincount(facets, size[sample], len(region.areas)).astype(float)
    return name_walls(region, mesh.box, axes, blame)


def _peaks_at_a_point(fields: Sequence[tuple[Mesh, Floats]]) -> bool:
    """Return whether the peak is a few cells across, or is small and shrinks with the cells."""
    widths = [
        np.ptp(mesh.points[:, size >= places.PEAK_FRACTION * size.max()], axis=1).max()
        for mesh, size in fields
    ]
    coarse, fine = fields[0][0], fields[-1][0]
    if widths[-1] > places.MAX_PEAK_WIDTH * np.ptp(fine.points, axis=1).max():
        return False
    shrinks = widths[-1] < widths[0] * (fine.h / coarse.h) ** 0.5
    return bool(shrinks or widths[-1] <= 2 * places.MAX_PEAK_CELLS * fine.h)


def _corner_or_point(region: Region, axes: Sequence[str], worst: Floats) -> Place | None:
    """Return the corner that is near the largest error, or its own place; or None at a hole."""
    near = region.tree.query_ball_point(worst, CORNER_SEARCH_CELLS * region.spacing)
    if not near:
        return point_place("point", region, axes, worst)
    normals, areas = region.normals[:, near], region.areas[near]
    straightness = np.linalg.norm(np.average(normals, axis=1, weights=areas))
    if straightness < CORNER_NORMALS[0]:
        return None
    if straightness > CORNER_NORMALS[1]:
        return point_place("point", region, axes, worst)
    # The corner is where the facets' planes meet. Along an edge, it is level with the worst point.
    heights = ((region.centres[:, near] - worst[:, None]) * normals).sum(axis=0)
    offset = np.linalg.lstsq(normals.T, heights, rcond=0.05)[0]
    return point_place("corner", region, axes, worst + offset)


def locate_inflow_at_walls(
    case: FieldCase,
    field: str,
    mesh: Mesh,
    region: Region,
    error: Remainder | LocalFit,
    t: float | None,
) -> Place | None:
    """Return the walls that bring in the error's energy, or "throughout" if they bring in little.

    Return None if the field's own equation neither diffuses nor advects it, as with a pressure.
    """
    interior = list(points_by_volume(mesh, INTERIOR_SAMPLE))
    diffusion, advection = places.transport_coefficients(case, field, interior, t)
    if not (diffusion.any() or advection.any()):
        return None
    axes = range(len(interior))
    inside = sum((diffusion[i] * error.at(interior, [i]) ** 2).mean() for i in axes)
    if case.span and t is not None:  # some of the energy is still there at the end
        inside += (error.at(interior) ** 2).mean() / 2 / (t - case.span[0])

    facets = spread_sample(len(region.areas), MAX_WALL_SAMPLE)
    on_walls, normals = list(region.centres[:, facets]), region.normals[:, facets]
    areas = region.areas[facets] * len(region.areas) / len(facets) / region.volume
    a, b = places.transport_coefficients(case, field, on_walls, t)
    value = error.at(on_walls)
    gradient = np.array([error.at(on_walls, [i]) for i in axes])
    diffused = areas * value * (a * normals * gradient).sum(axis=0)
    carried = -areas * (b * normals).sum(axis=0) * value**2 / 2
    side = np.ptp(mesh.points, axis=1).max()
    is_diffusive = np.abs(b).mean() * side < places.MAX_DIFFUSIVE_PECLET * a.mean()
    blameless = np.maximum(carried, 0) if is_diffusive else np.zeros_like(carried)
    net_flux = diffused + carried - blameless
    inflow = np.maximum(net_flux, 0)
    to_explain = inside - blameless.sum() + np.maximum(-net_flux, 0).sum()

    is_only_advected = len(case.fields) == 1 and not diffusion.any()
    fraction = (
        places.MIN_ADVECTED_INFLOW_FRACTION if is_only_advected else places.MIN_INFLOW_FRACTION
    )
    if inflow.sum() <= fraction * max(to_explain, inside / 2):
        return Place("throughout")
    # Where a steep error falls to zero at a wall, the fit's own error there looks like an inflow.
    change = np.abs((normals * gradient).sum(axis=0)) * region.cell_sizes[facets]
    certain = inflow * (np.abs(value) > ZERO_AT_WALL_CELLS * change)
    if certain.sum() > MIN_KEPT_BLAME * inflow.sum():
        inflow = certain
    blame = np.bincount(facets, inflow, len(region.areas)).astype(float)
    return name_walls(region, mesh.box, list(case.box), blame)
