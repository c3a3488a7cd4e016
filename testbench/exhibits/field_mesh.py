"""Pictures of a field's meshes, and of the computed field beside the exact one."""

from collections.abc import Mapping, Sequence

import numpy as np

from testbench.analysis.local_fit import depths_in
from testbench.analysis.mesh import Mesh
from testbench.analysis.outline import outline
from testbench.analysis.region import spread_sample
from testbench.base.arrays import Floats, Ints
from testbench.experiments.field.errors import FieldError
from testbench.experiments.field.reference import FieldReference
from testbench.results.exhibits import (
    Chart,
    Exhibit,
    Panel,
    Particles,
    Role,
    Series,
    Snapshot,
    series,
)
from testbench.sentences.phrases import axes_note, listed

MAX_DRAWN_MESHES = 4
"""So many meshes fit in a row: the coarsest, whose cells can be seen, and the finest."""
MAX_DRAWN_EDGES = 3500
"""More edges than this would run together, so only the outline of such a mesh is drawn."""
MAX_DRAWN_POINTS = 1700
"""The same holds for the points of a mesh that has no cells."""
PIXELS = 56
"""A field is drawn on this many patches along the longer side of its mesh."""
MAX_PARTICLE_DISTANCE = 1.2
"""A patch with no particle within so many spacings is outside the fluid."""


def spacing_title(h: float) -> str:
    """Return a panel's title, with the digits that the table of runs gives h."""
    return f"h = {h:.4g}"


def mesh_figure(label: str, meshes: Mapping[float, Mesh], axes: Sequence[str]) -> list[Exhibit]:
    """Return a figure of the meshes, which are by their h from the coarsest, and of their walls."""
    if len(axes) == 1:
        return []
    spacings = list(meshes)
    if len(spacings) > MAX_DRAWN_MESHES:
        spacings = [*spacings[: MAX_DRAWN_MESHES - 1], spacings[-1]]
    panels, has_bare_outline = [], False
    for h in spacings:
        mesh = meshes[h]
        inside = _inside(mesh)
        has_bare_outline |= not inside
        curves = [*inside, *_walls(mesh)]
        panels.append(Panel(axes[0], axes[1], curves, spacing_title(h), equal_axes=True))
    caption = f"The mesh of {label}, with the walls of the region that it covers."
    if len(axes) == 3:
        caption = f"The mesh of {label}, seen along {axes[2]}."
    if has_bare_outline:
        caption += " A mesh that is too fine to draw has only its outline."
    if any(mesh.region for mesh in meshes.values()):
        volumes = [_volume(meshes[h]) for h in spacings]
        noun = "area" if len(axes) == 2 else "volume"
        caption += f" From left to right, the {noun} is {listed([f'{x:.4g}' for x in volumes])}."
    if any(mesh.region and not mesh.region.from_cells for mesh in meshes.values()):
        caption += " Without cells, the walls join the outermost points."
    return [Chart(caption, panels)]


def _volume(mesh: Mesh) -> float:
    return mesh.region.volume if mesh.region else float(np.diff(mesh.box).prod())


def _inside(mesh: Mesh) -> list[Series]:
    """Return the edges of a mesh's elements, or else its points; or nothing if they are many."""
    if not mesh.elements or len(mesh.box) == 3:
        drawn = np.unique(mesh.points[:2], axis=1) if mesh.grid else mesh.points[:2]
        if drawn.shape[1] > MAX_DRAWN_POINTS:
            return []
        x, y = _rounded(drawn, mesh)
        return [series("", x, y, "points")]
    if sum(mesh.elements.counts.values()) > MAX_DRAWN_EDGES:
        return []
    paths: list[Ints] = []
    for block in mesh.elements.blocks:
        shape = block.element.shape
        for number, (first, last) in enumerate(shape.edges):
            path = np.sort(block.nodes[[first, last]], axis=0)
            if mesh.elements.degree == 2:
                path = np.insert(path, 1, block.nodes[len(shape.corners) + number], axis=0)
            paths.append(path)
    edges = np.unique(np.hstack(paths), axis=1)
    if edges.shape[1] > MAX_DRAWN_EDGES:
        return []
    return [_polylines(mesh.points[:, edges].swapaxes(0, 1), mesh, "mesh")]


def _walls(mesh: Mesh) -> list[Series]:
    """Return the outline of a mesh's region. In three dimensions that is its upright walls."""
    region = mesh.region
    if not region:
        (left, right), (bottom, top) = mesh.box[:2]
        return [
            series(
                "", [left, right, right, left, left], [bottom, bottom, top, top, bottom], "walls"
            )
        ]
    corners = region.corners[:, :2]
    if len(mesh.box) == 3:
        upright = np.abs(region.normals[2]) < 0.2
        corners = corners[:, :, upright] if upright.any() else corners
    facets = spread_sample(corners.shape[2], MAX_DRAWN_EDGES)
    return [_polylines(corners[:, :, facets], mesh, "walls")]


def _polylines(corners: Floats, mesh: Mesh, role: Role) -> Series:
    """Return lines through `corners`, by corner, axis and line, with a gap after each."""
    gaps = np.full((1, *corners.shape[1:]), np.nan)
    rows = np.concatenate([corners, gaps]).transpose(1, 2, 0).reshape(2, -1)
    x, y = _rounded(rows, mesh)
    return series("", x, y, role)


def _rounded(coordinates: Floats, mesh: Mesh) -> Floats:
    """Return coordinates with only the digits that a figure can show, to keep results small."""
    return coordinates.round(4 - int(np.floor(np.log10(np.diff(mesh.box).min()))))


def solution_figure(
    name: str, label: str, error: FieldError, h: float, reference: FieldReference
) -> Exhibit:
    """Return a figure of a field on one grid, beside the exact one at the same points."""
    mesh, axes, size = error.mesh, reference.axes, reference.sizes[name].largest
    computed, exact = size * (error.exact + error.values), size * error.exact
    when = "" if error.t is None else f", at t = {error.t:g}"
    caption = f"The computed {label} at {spacing_title(h)}, and the exact {name}{when}."
    if name in reference.free:
        caption += " The mean is taken off each."
    if len(axes) == 1:
        order = np.argsort(mesh.points[0], kind="stable")
        x = mesh.points[0, order]
        curves = [
            outline("computed", x, computed[order]),
            outline("exact", x, exact[order], "reference"),
        ]
        return Chart(caption, [Panel(axes[0], name, curves)])

    patches, widths, nearest = _patches(mesh, reference.is_flow)
    x, y = _rounded(patches[:2], mesh).tolist()
    snapshots = [
        Snapshot(title, max(widths), x, y, _five_digits(values[nearest]), cell=widths)
        for title, values in (("computed", computed), ("exact", exact))
    ]
    caption += " Each patch has the value at the point nearest to it."
    if len(axes) == 3:
        caption += f" This is the slice at {axes[2]} = {patches[2, 0]:.3g}."
    return Particles(caption + axes_note(axes), name, snapshots)


def _five_digits(values: Floats) -> list[float | None]:
    return [float(f"{value:.5g}") for value in values]


def _patches(mesh: Mesh, has_particles: bool) -> tuple[Floats, list[float], Ints]:
    """Return the centres of the patches in a mesh's region, their sides, and the nearest points."""
    from scipy.spatial import KDTree  # slow to import

    sides = np.diff(mesh.box[:2])[:, 0]
    counts = np.ceil(PIXELS * sides / sides.max()).clip(PIXELS // 4).astype(int)
    widths = sides / counts
    lines = [
        low + (np.arange(count) + 0.5) * width
        for low, count, width in zip(mesh.box[:2, 0], counts, widths, strict=True)
    ]
    if len(mesh.box) == 3:
        lines.append(np.sort(mesh.points[2])[[len(mesh.weights) // 2]])
    patches = np.array(np.meshgrid(*lines, indexing="ij")).reshape(len(lines), -1)
    distances, nearest = KDTree(mesh.points.T).query(patches.T)
    if has_particles:
        is_inside = distances < MAX_PARTICLE_DISTANCE * mesh.h
    else:
        is_inside = depths_in(mesh, patches) >= 0
    is_inside[distances.argmin()] = True
    return patches[:, is_inside], widths.tolist(), nearest[is_inside]
