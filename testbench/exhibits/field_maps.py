"""Maps of a field's error and of its local order. They hold only values that were measured."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from testbench.analysis.mesh import Mesh
from testbench.analysis.outline import outline
from testbench.analysis.region import spread_sample
from testbench.analysis.surface import largest_in_bins
from testbench.base.arrays import Floats
from testbench.diagnosis.places import Place
from testbench.diagnosis.wall_names import facets_of_walls
from testbench.exhibits.field_mesh import spacing_title
from testbench.experiments.field.errors import FieldError
from testbench.results.exhibits import Chart, Exhibit, Panel, Particles, Snapshot, series
from testbench.results.records import Convergence
from testbench.sentences.phrases import axes_note

MAX_ERROR_BINS = 33
"""The most bins a side in a map of the error."""
MAX_ORDER_BINS = {1: 32, 2: 16, 3: 8}
"""The same for a map of the local order, by the number of dimensions."""
COLOUR_DECADES = 2
"""How far under a grid's largest error its colours go, so that a zero crossing can't take them."""
SMALL_ERROR_FRACTION = 0.25
"""Under this fraction of the largest error, terms of two orders may be cancelling each other."""
MAX_ORDER_CHANGE = 0.1
"""Such a small error gives an order only if the next coarser grids give the same to within this."""
MAX_MARKS = 200
"""So many dots along a wall run together into a line."""


def error_map(caption: str, errors: Mapping[str, FieldError], axes: Sequence[str]) -> list[Exhibit]:
    """Return a figure of each error, by its title, all on one logarithmic scale."""
    errors = {title: error for title, error in errors.items() if error.is_above_floor}
    if not errors:
        return []
    caption += " An error that is too small to measure is left out."
    if len(axes) == 1:
        curves = []
        for title, error in errors.items():
            order = np.argsort(error.mesh.points[0], kind="stable")
            sizes = _above_floor(error, error.peaks[order])
            curves.append(outline(title, error.mesh.points[0, order], sizes))
        return [Chart(caption, [Panel(axes[0], "error", curves, log_y=True)])]

    snapshots, lowest, highest = [], math.inf, -math.inf
    for title, error in errors.items():
        logs = np.log10(_largest_by_bin(error, min(MAX_ERROR_BINS, _bins_a_side(error))))
        snapshots.append(_patches(title, error.mesh, logs))
        lowest = min(lowest, max(np.nanmin(logs), np.nanmax(logs) - COLOUR_DECADES))
        highest = max(highest, np.nanmax(logs))
    finest = min(snapshot.spacing for snapshot in snapshots)
    snapshots = [replace(snapshot, spacing=finest) for snapshot in snapshots]
    limits = [float(lowest), float(highest)]
    return [Particles(caption + _orientation(axes), "log₁₀ of the error", snapshots, limits=limits)]


def local_order_map(
    finding: Convergence,
    place: Place | None,
    label: str,
    errors: Mapping[float, FieldError],
    axes: Sequence[str],
) -> list[Exhibit]:
    """Return a figure of the order in each patch, given the errors by h from the coarsest.

    `place` is where the order is lost.
    """
    if len(errors) < 2:
        return []
    *_, coarse, fine = errors.values()
    orders = _local_orders(
        errors, max(2, min(MAX_ORDER_BINS[len(axes)], _bins_a_side(coarse) // 2))
    )
    if (region := fine.mesh.region) and len(axes) == 2:
        # A patch that only clips a wall has too few points for an order.
        centres = np.meshgrid(*_centres(fine.mesh, len(orders)), indexing="ij")
        is_outside = region.depths(np.reshape(centres, (2, -1)))[0] < 0
        orders.flat[np.flatnonzero(is_outside & ~is_outside.all())] = np.nan
    if np.isnan(orders).all():
        return []

    spacings = " and ".join(spacing_title(h) for h in list(errors)[-2:])
    caption = (
        f"The local order of {label}, from the largest error in each patch at {spacings}. "
        "A patch is left out if its error is too small to give a steady order."
    )
    expected = finding.expected_order
    if place:
        caption += f" The order is lost at the {place}, and the error may spread from there."
    if len(axes) == 1:
        return [Chart(caption, [_order_panel(fine.mesh, axes[0], orders, expected, place)])]

    snapshot = _patches("", fine.mesh, orders)
    x, y = _marks(place, fine.mesh, axes, snapshot.spacing) if place else np.empty((2, 0))
    if len(x):
        caption += " Grey marks outside the region point to that place."
    quantity = f"local order ({expected:g} is expected)" if expected else "local order"
    highest = 1.0 + round(max(expected or 0, finding.order or 0, 1))
    snapshot = replace(snapshot, solid_x=x.tolist(), solid_y=y.tolist())
    return [Particles(caption + _orientation(axes), quantity, [snapshot], limits=[0.0, highest])]


def _local_orders(errors: Mapping[float, FieldError], bins: int) -> Floats:
    """Return the order in each bin between the two finest grids, or NaN where it means nothing."""
    sizes = {h: _largest_by_bin(errors[h], bins) for h in list(errors)[-3:]}
    *earlier, orders = (
        np.log(sizes[coarse] / sizes[fine]) / math.log(coarse / fine)
        for coarse, fine in pairwise(sizes)
    )
    finest = sizes[min(sizes)]
    is_meaningful = finest >= SMALL_ERROR_FRACTION * np.nanmax(finest)
    if earlier:
        is_meaningful |= np.abs(orders - earlier[0]) <= MAX_ORDER_CHANGE
    return np.where(is_meaningful, orders, np.nan)


def _order_panel(
    mesh: Mesh, axis: str, orders: Floats, expected: float | None, place: Place | None
) -> Panel:
    """Return the local order along a line, with the expected order and the place that loses it."""
    curves = [
        series("local order", _centres(mesh, len(orders))[0], orders),
        # Without this line the axis would magnify the second decimal of a correct order.
        series("no convergence", mesh.box[0], [0, 0], "reference"),
    ]
    if expected:
        curves.append(series("expected order", mesh.box[0], [expected] * 2, "reference"))
    if place and (positions := [position[axis] for position in place.positions]):
        heights = [min(0, np.nanmin(orders)), max(expected or 0, np.nanmax(orders)) + 0.5, np.nan]
        uprights = np.repeat(positions, 3), np.tile(heights, len(positions))
        curves.append(series(f"lost at the {place}", *uprights, "reference"))
    return Panel(axis, "local order", curves)


def _marks(place: Place, mesh: Mesh, axes: Sequence[str], width: float) -> Floats:
    """Return the x and y of dots that point out a place.

    The dots are `width` across, and lie just outside the region so that they hide no patch. A
    face or a wall has them all along it. A point or an interface has them level with it.
    """
    if mesh.region and place.kind == "wall":
        if len(axes) == 3:  # seen along the third axis, a wall is behind the patches
            return np.empty((2, 0))
        is_named = np.zeros(len(mesh.region.areas), bool)
        for name, facets in facets_of_walls(mesh.region, mesh.box, axes).items():
            if name in place.names:
                is_named |= facets
        dots = (mesh.region.centres + mesh.region.normals * width / 2)[:, is_named]
        return dots[:, spread_sample(dots.shape[1], MAX_MARKS)]

    box = mesh.box[:2]
    if place.kind == "corner":
        corners = np.array([[point[axis] for point in place.positions] for axis in axes[:2]])
        if np.isin(corners[0], box[0]).all() and np.isin(corners[1], box[1]).all():
            return corners + np.sign(corners - box.mean(axis=1, keepdims=True)) * width / 2
    outside = box + np.array([-width, width]) / 2
    dots = np.empty((2, 0))
    for name, position in (item for each in place.positions for item in each.items()):
        if name not in axes[:2]:
            continue
        axis = axes.index(name)
        if place.kind == "face":
            position = outside[axis, np.abs(box[axis] - position).argmin()]
            low, high = box[1 - axis]
            along = np.linspace(low, high, MAX_MARKS)
        else:
            along = outside[1 - axis]
        line = np.array([np.full(len(along), position), along])
        dots = np.hstack([dots, line if axis == 0 else line[::-1]])
    return dots


def _bins_a_side(error: FieldError) -> int:
    """Return the most bins a side that leave few of them without a point."""
    mesh = error.mesh
    if not mesh.grid:
        return max(2, int(len(error.values) ** (1 / len(mesh.box)) / 1.5))
    if mesh.even:
        return min(map(len, mesh.grid.lines))
    widest = max(
        np.diff(line).max(initial=0) / np.ptp(ends)
        for line, ends in zip(mesh.grid.lines, mesh.box, strict=True)
    )
    return max(2, int(1 / (widest or 1) + 1e-6))


def _above_floor(error: FieldError, sizes: Floats) -> Floats:
    return np.where(sizes > error.floor, sizes, np.nan)


def _largest_by_bin(error: FieldError, bins: int) -> Floats:
    """Return the largest error in each bin, and in three dimensions the largest along z."""
    largest = largest_in_bins(error.mesh, error.peaks, bins)
    if largest.ndim == 3:
        largest = np.fmax.reduce(largest, axis=2)
    return _above_floor(error, largest)


def _centres(mesh: Mesh, bins: int) -> list[Floats]:
    """Return the centres of the bins along each of the first two axes."""
    fractions = (np.arange(bins) + 0.5) / bins
    return [low + fractions * (high - low) for low, high in mesh.box[:2]]


def _patches(title: str, mesh: Mesh, values: Floats) -> Snapshot:
    """Return a patch for each bin of the mesh's box that has a value."""
    has_value = np.isfinite(values)
    centres = np.meshgrid(*_centres(mesh, len(values)), indexing="ij")
    x, y = (grid[has_value].tolist() for grid in centres)
    cell = (np.diff(mesh.box[:2])[:, 0] / len(values)).tolist()
    return Snapshot(title, max(cell), x, y, values[has_value].round(3).tolist(), cell=cell)


def _orientation(axes: Sequence[str]) -> str:
    """Return the sentences of a caption that say how a map's axes lie, if that is not plain."""
    words = f" Each patch has the largest error along {axes[2]}." if len(axes) == 3 else ""
    return words + axes_note(axes)
