"""Finite-element codes with faults to plant, in scikit-fem, on regions that are no box."""

from dataclasses import dataclass, replace

import numpy as np
import skfem
from scipy.spatial import Delaunay
from skfem.helpers import dot, grad

import testbench as tb
from testbench.problems.field.case import build_field_case

CASE = build_field_case(
    "region",
    {
        "domain": {"x": [-1, 1], "y": [-1, 1]},
        "equations": {"u": "-(d(u, x, x) + d(u, y, y)) + 1.5*d(u, x) + 2*u"},
    },
)
HOLE_RADIUS = 0.4


def disc(n):
    return skfem.MeshTri.init_circle(round(np.log2(n)) - 1)


def l_shape(n):
    return skfem.MeshTri.init_lshaped().refined(round(np.log2(n)) - 1)


def plate(n):
    """A square with a round hole, in triangles that are no refinement of those of another n."""
    h, random = 2 / n, np.random.default_rng(n)
    lattice = np.mgrid[-1 : 1 : (n + 1) * 1j, -1 : 1 : (n + 1) * 1j].reshape(2, -1)
    lattice += random.uniform(-h / 5, h / 5, lattice.shape) * (np.abs(lattice) < 1)
    angles = np.linspace(0, 2 * np.pi, 3 * n // 2, endpoint=False)
    rim = HOLE_RADIUS * np.array([np.cos(angles), np.sin(angles)])
    points = np.hstack([rim, lattice[:, np.hypot(*lattice) > HOLE_RADIUS + h / 2]])
    cells = Delaunay(points.T).simplices
    cells = cells[(cells >= len(angles)).any(axis=1)]
    return skfem.MeshTri(np.ascontiguousarray(points), np.ascontiguousarray(cells.T))


REGIONS = {"disc": disc, "L": l_shape, "plate": plate}
WALLS = {
    ("disc", "outer wall"): lambda x: np.full(x.shape[1], True),
    ("L", "wall x = 0"): lambda x: x[0] == 0,
    ("L", "face y = -1"): lambda x: x[1] == -1,
    ("plate", "inner wall of the hole at (x = 0, y = 0)"): lambda x: np.hypot(*x) < 0.5,
    ("plate", "face x = 1"): lambda x: x[0] == 1,
}
"""For a region and the name of one of its walls, whether points of the boundary are on it."""


@dataclass(frozen=True)
class Code:
    """A code for `CASE`. With its defaults it is correct."""

    region: str
    degree: int = 1
    gives_cells: bool = True
    wall: str | None = None
    has_flux: bool = False
    """Whether `wall` is given the flux, and not the value."""
    wall_shift: float = 0
    """The condition on `wall` is taken this many cells away from it."""
    source_shift: float = 0
    speed: float = 1.5
    reaction: float = 2

    def solve(self, n):
        mms, mesh = tb.mms(CASE), REGIONS[self.region](n)
        element = skfem.ElementTriP1() if self.degree == 1 else skfem.ElementTriP2()
        basis, h = skfem.Basis(mesh, element, intorder=2 * self.degree + 1), 2 / n
        # A shift of h² is as much a fault at third order as one of h is at second.
        step = h**self.degree * np.array([0.8, 0.6])

        def shifted(x, cells):
            return x[0] + cells * step[0], x[1] + cells * step[1]

        @skfem.BilinearForm
        def operator(u, v, _):
            return dot(grad(u), grad(v)) + (self.speed * grad(u)[0] + self.reaction * u) * v

        @skfem.LinearForm
        def source(v, w):
            return mms.source_u(*shifted(w.x, self.source_shift)) * v

        @skfem.LinearForm
        def flux(v, w):
            at = shifted(w.x, self.wall_shift)
            return (mms.exact_u_x(*at) * w.n[0] + mms.exact_u_y(*at) * w.n[1]) * v

        load, given = source.assemble(basis), mms.exact_u(*basis.doflocs)
        fixed = mesh.boundary_facets()
        if self.wall:
            facets = mesh.facets_satisfying(WALLS[self.region, self.wall], boundaries_only=True)
            if self.has_flux:
                load += flux.assemble(skfem.FacetBasis(mesh, element, facets=facets, intorder=5))
                fixed = np.setdiff1d(fixed, facets)
            else:
                on_wall = basis.get_dofs(facets).all()
                given[on_wall] = mms.exact_u(*shifted(basis.doflocs[:, on_wall], self.wall_shift))
        system = skfem.condense(operator.assemble(basis), load, given, D=basis.get_dofs(fixed))
        output = {"points": basis.doflocs.T, "u": skfem.solve(*system)}
        if self.gives_cells:
            output["cells"] = {
                "triangle" if self.degree == 1 else "triangle6": basis.element_dofs.T
            }
        return output


def planted_codes():
    """Yield each code, with the place and the term that a right diagnosis gives if it is faulty."""
    for degree, gives_cells in ((1, True), (2, True), (1, False)):
        for region in REGIONS:
            code = Code(region, degree, gives_cells)
            yield code, None
            yield replace(code, source_shift=2), ("throughout", None)
            yield replace(code, speed=1.2), ("throughout", "1.5*d(u, x)")
            yield replace(code, reaction=0), ("throughout", "2*u")
        for region, wall in WALLS:
            code = Code(region, degree, gives_cells, wall)
            yield replace(code, has_flux=True), None
            yield replace(code, wall_shift=1), (wall, None)
            yield replace(code, wall_shift=1, has_flux=True), (wall, None)
