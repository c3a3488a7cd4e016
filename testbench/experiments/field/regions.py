"""Checks that a ladder's grids cover one region, and finds where in it an order is lost."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from testbench.analysis.judge.thresholds import ORDER_GAP
from testbench.analysis.local_fit import LocalFit, depths_in, points_by_volume
from testbench.analysis.mesh import Mesh
from testbench.analysis.region import spread_sample
from testbench.analysis.surface import fit_surface
from testbench.base.arrays import Floats
from testbench.base.errors import InputError
from testbench.diagnosis.interfaces import locate_at_interface
from testbench.diagnosis.places import Place, Remainder, locate_by_inflow, locate_peak
from testbench.diagnosis.walls import locate_inflow_at_walls, locate_peak_in_region
from testbench.experiments.field.constant_error import richardson_remainder
from testbench.experiments.field.errors import FieldError
from testbench.experiments.field.norms import SEMINORM, last_nodal_rate
from testbench.experiments.field.reference import FieldReference
from testbench.sentences import regions as region_sentences

MAX_COMPARED_POINTS = 4000
"""So many of a grid's points are looked for in the region of the next."""
MAX_CELLS_OUTSIDE = {True: 1.0, False: 2.5}
"""How many cells a grid may reach beyond another's region, by whether that is known from cells.

A polygon or a staircase is within a cell of its wall. Points may lie a cell further in.
"""
TERM_SAMPLE = 600
"""The residual of an equation is evaluated at the deeper ones of so many points."""
MIN_DEPTH_FRACTION = 0.4
"""Those are at least this much as far from the walls as the deepest. Walls may have layers."""


def require_same_region(errors: Sequence[FieldError], axes: Sequence[str]) -> None:
    """Refuse grids that cover different regions, or that are not measured in the same way."""
    for coarse, fine in pairwise(errors):
        for one, other in ((coarse, fine), (fine, coarse)):
            cells, other_cells = one.mesh.elements, other.mesh.elements
            if cells and not other_cells:
                raise InputError(
                    f"{one.source} has cells to integrate over and {other.source} has none, so "
                    "their norms differ. Give cells for every grid, or for none."
                )
            if cells and other_cells and cells.degree > other_cells.degree:
                raise InputError(
                    f"{one.source} has quadratic cells and {other.source} has linear ones, so "
                    "they show no one order. Use cells of one degree on every grid."
                )
            stray = _point_outside(one.mesh, other.mesh)
            if stray is not None:
                place = ", ".join(f"{axis} = {x:.4g}" for axis, x in zip(axes, stray, strict=True))
                raise InputError(
                    f"the grids do not cover the same region: {one.source} has a point at {place}, "
                    f"which is outside {other.source}. The first has {_extent(one.mesh, axes)}. "
                    f"The second has {_extent(other.mesh, axes)}. Mesh one region on every grid."
                )


def _point_outside(mesh: Mesh, other: Mesh) -> Floats | None:
    """Return the point of a mesh that is furthest outside another's region, if any is well out."""
    if not (region := other.region):
        return None
    points = mesh.points[:, spread_sample(len(mesh.weights), MAX_COMPARED_POINTS)]
    depths, facets = region.depths(points)
    cell_sizes = np.maximum(region.cell_sizes[facets], mesh.h)
    if mesh.region:  # a chord of a hole cuts into it by a part of its own length
        cell_sizes = np.maximum(cell_sizes, mesh.region.cell_sizes[mesh.region.depths(points)[1]])
    allowed = MAX_CELLS_OUTSIDE[region.from_cells] * cell_sizes
    suspects = np.flatnonzero(-depths > allowed)
    if not len(suspects):
        return None
    from scipy.spatial import KDTree  # slow to import

    # The nearest facets can mislead at a sharp corner, so the points must confirm it.
    distances, _ = KDTree(other.points.T).query(points.T[suspects])
    excess = distances - allowed[suspects]
    return points[:, suspects[excess.argmax()]] if excess.max() > 0 else None


def _extent(mesh: Mesh, axes: Sequence[str]) -> str:
    volume = mesh.region.volume if mesh.region else float(np.diff(mesh.box).prod())
    rows = zip(axes, mesh.points, strict=True)
    ranges = ", ".join(f"{axis} from {row.min():.4g} to {row.max():.4g}" for axis, row in rows)
    return f"{region_sentences.extent(volume, len(axes))}, with {ranges}"


def locate_in_space(
    reference: FieldReference,
    name: str,
    norm: str,
    errors: Sequence[FieldError],
    order: float,
    by_inflow: bool,
) -> Place | None:
    """Return where the order is lost, from the errors on two grids. `order` is for the values."""
    coarse, fine = errors
    sizes = [error.peaks for error in errors]
    gradients = [error.gradient for error in errors if error.gradient is not None]
    if norm == SEMINORM and len(gradients) == len(errors):
        sizes = [np.linalg.norm(gradient, axis=0) for gradient in gradients]
        rate = last_nodal_rate(errors)
        # Values that have their order say nothing of where their given gradient loses its own.
        by_inflow = by_inflow and rate is not None and rate < order - 1 - ORDER_GAP
    place = _locate_peak([(coarse.mesh, sizes[0]), (fine.mesh, sizes[1])], reference.axes)
    case = reference.equations
    if case and by_inflow:
        place = locate_at_interface(case, name, fine.mesh, fine.values, fine.t) or place
    if place or not (case and by_inflow):
        return place
    if region := fine.mesh.region:
        remainder = local_remainder(coarse, fine, order)
        return locate_inflow_at_walls(case, name, fine.mesh, region, remainder, fine.t)
    return locate_by_inflow(case, name, richardson_remainder(coarse, fine, order), fine.t)


def locate_in_time(reference: FieldReference, name: str, change: FieldError) -> Place | None:
    """Return where the order in time is lost, from the change when the step is halved."""
    mesh, case = change.mesh, reference.equations
    place = _locate_peak([(mesh, np.abs(change.values))], reference.axes)
    if place or not case:
        return place
    if mesh.region:
        fit = LocalFit(mesh, change.values)
        return locate_inflow_at_walls(case, name, mesh, mesh.region, fit, change.t)
    return locate_by_inflow(case, name, fit_surface(mesh, change.values), change.t)


def _locate_peak(fields: Sequence[tuple[Mesh, Floats]], axes: Sequence[str]) -> Place | None:
    mesh, size = fields[-1]
    if mesh.region:
        return locate_peak_in_region(mesh.region, fields, axes)
    return locate_peak(mesh, size, axes)


def local_remainder(
    coarse: FieldError, fine: FieldError, order: float, scale: float = 1
) -> Remainder[LocalFit]:
    """Return what `richardson_remainder` does, for meshes of any shape."""
    first, second = (LocalFit(error.mesh, scale * error.values) for error in (coarse, fine))
    return Remainder(first, second, (coarse.mesh.h / fine.mesh.h) ** order)


def deep_points(mesh: Mesh) -> Floats:
    """Return some points of a mesh that are well away from its walls."""
    points = points_by_volume(mesh, TERM_SAMPLE)
    depths = depths_in(mesh, points)
    return points[:, depths >= min(depths.max(), MIN_DEPTH_FRACTION * depths.max())]
