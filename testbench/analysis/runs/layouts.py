"""Works out from the runs' points how they are laid out, what they cover, and how fine they are."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import product

import numpy as np

from testbench.analysis.cells import cell_means
from testbench.analysis.mesh import build_mesh
from testbench.analysis.runs.cloud import Cloud
from testbench.analysis.runs.lattice import Lattice
from testbench.analysis.runs.records import Sampled
from testbench.base.arrays import Floats, Ints
from testbench.base.errors import InputError

Layouts = Sequence[Lattice | Cloud]
"""The layout of each run of a study. They are all of one class."""

MIN_POINTS_PER_AXIS = 3
"""With fewer points along an axis, no interpolation has an error that can be estimated."""
MAX_END_GAP_CELLS = 1.05
"""Two runs' last points may be this many cells apart, as where a boundary's node is left out."""
MAX_END_GAP_FRACTION = 0.3
"""However coarse the cells, the ends of one domain are no further apart than this much of it."""
END_TOLERANCE = 0.25
"""An even grid ends within this fraction of the finest cell from where the other runs imply."""
ON_FACE_FRACTION = 1e-6
"""A point this near a face of the box, as a fraction of its side, is on that face."""
UNIFORM_FRACTION = 1e-6
"""A field is uniform along an axis if it changes by under this fraction of its range."""
DOMAIN_SAMPLE = 1000
"""So many of a run's scattered points are looked for among another's."""
MAX_STRAY_FRACTION = 0.03
"""This fraction of them may be missing, as at a free surface, before the domains differ."""


def lay_out(runs: Sequence[Sampled], names: Sequence[str], averages: bool = False) -> Layouts:
    """Return each run's layout, or raise InputError if the runs cover different domains.

    They are lattices if every run's points form one. `names` are what messages call the runs.
    """
    found = [find_lines(run.points) for run in runs]
    grids = [grid for grid in found if grid]
    if len(grids) == len(runs):
        return _lattices(grids, runs[0].axes, names)
    clouds = [_cloud(run, name, averages) for run, name in zip(runs, names, strict=True)]
    _require_same_region(clouds, runs[0].axes, names)
    return clouds


def on_nodes(layout: Lattice | Cloud, values: Floats) -> Floats:
    """Return a run's values at the nodes of its layout, averaged where its points coincide."""
    return np.bincount(layout.node_of_point, values) / np.bincount(layout.node_of_point)


def find_lines(points: Floats) -> tuple[list[Floats], Ints] | None:
    """Return the lines of the tensor grid that the points fill, and each point's node; or None."""
    if len(points) == 1:
        line, nodes = np.unique(points[0], return_inverse=True)
        # Both sides of a face in a discontinuous method may differ by round-off.
        is_new = np.diff(line, prepend=-np.inf) > 8 * np.spacing(np.abs(line).max())
        return [line[is_new]], (np.cumsum(is_new) - 1)[nodes]
    grid = build_mesh(points, _bounds(points), 0.0, np.ones(points.shape[1])).grid
    if not grid:
        return None
    return grid.lines, np.ravel_multi_index(grid.places, tuple(map(len, grid.lines)))


def _bounds(points: Floats) -> Floats:
    return np.column_stack([points.min(axis=1), points.max(axis=1)])


def _lattices(
    grids: Sequence[tuple[list[Floats], Ints]], axes: Sequence[str], names: Sequence[str]
) -> list[Lattice]:
    boxes, cells = [], []
    for i, axis in enumerate(axes):
        lines = [grid[0][i] for grid in grids]
        for line, name in zip(lines, names, strict=True):
            if len(line) < MIN_POINTS_PER_AXIS:
                raise InputError(
                    f"{name}: has {len(line)} values of {axis}, and {MIN_POINTS_PER_AXIS} are "
                    "needed. Leave it out, or save more points."
                )
        ends, cells_beyond = _domain_along(lines, axis, names)
        boxes.append(ends)
        cells.append([len(line) - 1 + cells_beyond for line in lines])
    return [
        Lattice(lines, nodes, np.array(boxes), counts)
        for (lines, nodes), counts in zip(grids, zip(*cells, strict=True), strict=True)
    ]


def _domain_along(lines: Sequence[Floats], axis: str, names: Sequence[str]) -> tuple[Floats, float]:
    """Return the domain's ends along an axis, and how many cells lie beyond a run's points.

    At each end that is none for a node, a half for a cell's centre, and one if the boundary's node
    is left out. It shows in how the last point moves as the grid is refined.
    """
    ends = np.array([line[[0, -1]] for line in lines])
    widths = np.array([np.diff(line)[[0, -1]] for line in lines])
    by_count = np.argsort([len(line) for line in lines], kind="stable")
    coarse, fine = by_count[0], by_count[-1]
    outward = np.array([-1, 1])
    with np.errstate(all="ignore"):
        beyond = outward * (ends[fine] - ends[coarse]) / (widths[coarse] - widths[fine])
    beyond = np.round(2 * np.nan_to_num(beyond, posinf=0, neginf=0).clip(-1, 1)) / 2
    box = ends[fine] + outward * beyond * widths[fine]

    # Among irregular points, the last cell may be a short one by chance.
    widest = np.array([[np.diff(line[:4]).max(), np.diff(line[-4:]).max()] for line in lines])
    allowed = MAX_END_GAP_CELLS * np.maximum(widest, widest[fine])
    allowed = np.minimum(allowed, MAX_END_GAP_FRACTION * np.ptp(box))
    differs = np.abs(ends - ends[fine]) > allowed
    is_even = all(np.ptp(np.diff(line)) < 1e-3 * np.diff(line).min() for line in lines)
    if is_even and axis != "t":  # A loop in time may stop a part of a step early or late.
        differs |= np.abs(ends + outward * beyond * widths - box) > END_TOLERANCE * widths[fine]
    if differs.any():
        other = int(differs.any(axis=1).argmax())
        raise _different_domains(axis, ends[fine], names[fine], ends[other], names[other])
    return box, float(beyond.sum())


def _different_domains(
    axis: str, ends: Floats, name: str, other_ends: Floats, other_name: str
) -> InputError:
    if axis == "t":
        advice = "Give runs with the same start and end time, or for their means use --kind history"
    else:
        advice = "Give runs of the same domain"
    return InputError(
        f"{axis} runs from {ends[0]:.6g} to {ends[1]:.6g} in {name}, but from {other_ends[0]:.6g} "
        f"to {other_ends[1]:.6g} in {other_name}. {advice}."
    )


def _cloud(run: Sampled, name: str, averages: bool) -> Cloud:
    """Return a run's distinct points."""
    low, high = _bounds(run.points).T[..., None]
    bits = 60 // len(run.axes)
    digits = np.rint((run.points - low) / (high - low) * (2**bits - 1)).astype(np.int64)
    codes = np.ravel_multi_index(tuple(digits), (2**bits,) * len(digits))
    _, first, nodes = np.unique(codes, return_index=True, return_inverse=True)
    if len(first) < MIN_POINTS_PER_AXIS ** len(run.axes):
        raise InputError(f"{name}: has only {len(first)} points. Leave it out, or save more.")
    moments = _second_moments(run, name)[..., first] if averages else None
    return Cloud(run.points[:, first], nodes, moments)


def _second_moments(run: Sampled, name: str) -> Floats:
    cells = run.cells
    if cells is None:
        raise InputError(
            f"{name}: averages need a rectangular grid, or the cells' shapes. Save the field as "
            "cell data in a VTK file."
        )
    centres = run.points[:, cells.owners]
    axes = list(run.cell_axes)

    def moment(i: int, j: int) -> Floats:
        return cell_means(lambda x: (x[axes[i]] - centres[i]) * (x[axes[j]] - centres[j]), cells)

    moments = [moment(i, j) for i, j in product(range(len(axes)), repeat=2)]
    return np.reshape(moments, (len(axes), len(axes), -1))


def _require_same_region(
    clouds: Sequence[Cloud], axes: Sequence[str], names: Sequence[str]
) -> None:
    """Raise InputError if one run has points well away from all of another's."""
    fine = int(np.argmax([cloud.count for cloud in clouds]))
    for other in set(range(len(clouds))) - {fine}:
        for i, j in ((fine, other), (other, fine)):
            own, searched = clouds[i].thinned, clouds[j].thinned
            sample = np.linspace(0, own.count - 1, DOMAIN_SAMPLE).astype(int)
            distances, nearest = searched.tree.query(own.points[:, sample].T)
            is_stray = distances > searched.spacing_at(nearest)
            # In a boundary layer the nearest neighbours all lie across it, and say too little.
            sides = np.ptp(searched.points, axis=1)
            mean_spacing = (sides.prod() / min(own.count, searched.count)) ** (1 / len(sides))
            is_stray &= distances > np.maximum(own.spacing_at(sample), mean_spacing)
            if is_stray.mean() > MAX_STRAY_FRACTION:
                example = own.points[:, sample[np.argmax(distances * is_stray)]]
                place = ", ".join(f"{a} = {x:.6g}" for a, x in zip(axes, example, strict=True))
                raise InputError(
                    f"{is_stray.mean():.0%} of the points of {names[i]} are outside the domain of "
                    f"{names[j]}, such as {place}. Give runs of the same domain."
                )


def unrefined_axes(layouts: Layouts) -> list[int]:
    """Return the axes along which every run has as many cells."""
    counts = np.array([layout.cells for layout in layouts if isinstance(layout, Lattice)])
    return np.flatnonzero(np.ptp(counts, axis=0) == 0).tolist() if counts.size else []


def varies_along(run: Sampled, layout: Lattice | Cloud, axis: int) -> bool:
    """Return whether a quantity changes along an axis by more than its rounding."""
    if not isinstance(layout, Lattice):
        return True
    changes = np.ptp(on_nodes(layout, run.values).reshape(layout.shape), axis=axis)
    return bool(changes.max() > 2 * run.rounding + UNIFORM_FRACTION * np.ptp(run.values))


def grid_sizes(layouts: Layouts) -> Floats:
    """Return each run's h: the side of a cube with a cell's mean volume, over the axes refined."""
    clouds = [layout for layout in layouts if isinstance(layout, Cloud)]
    if clouds:
        return _cloud_sizes(clouds)
    lattices = [layout for layout in layouts if isinstance(layout, Lattice)]
    widths = np.array([np.ptp(lattice.box, axis=1) / lattice.cells for lattice in lattices])
    if len(unrefined := unrefined_axes(layouts)) < widths.shape[1]:
        widths = np.delete(widths, unrefined, axis=1)
    return widths.prod(axis=1) ** (1 / widths.shape[1])


def _cloud_sizes(clouds: Sequence[Cloud]) -> Floats:
    """Return the sizes of scattered meshes, in which a node on the boundary has half a cell."""
    from scipy.spatial import ConvexHull, QhullError  # slow to import

    finest = max(clouds, key=lambda cloud: cloud.count)
    box = _bounds(finest.points)
    sides = np.ptp(box, axis=1, keepdims=True)
    volume = math.prod(sides.ravel())
    with suppress(QhullError):
        volume = ConvexHull(finest.thinned.points.T).volume
    # A mesh's nodes reach the same boundary in every run. Its centres, and particles, do not.
    gaps = np.array([np.abs(_bounds(cloud.points) - box) / sides for cloud in clouds])
    are_nodes = (gaps.max(axis=0) <= ON_FACE_FRACTION).any()
    counts = []
    for cloud in clouds:
        shares = np.ones(cloud.count)
        if are_nodes:
            fractions = (cloud.points - box[:, :1]) / sides
            shares = 0.5 ** (np.abs(fractions - 0.5) > 0.5 - ON_FACE_FRACTION).sum(axis=0)
        if are_nodes and cloud.thinned.count == cloud.count:
            with suppress(QhullError):
                corners = ConvexHull(cloud.points.T).vertices
                shares[corners] = np.minimum(shares[corners], 0.5)
        counts.append(shares.sum())
    return (volume / np.array(counts)) ** (1 / len(box))
