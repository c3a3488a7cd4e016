"""Finite differences, volumes and elements for one equation on the unit square:

    du/dt + a du/dx + b du/dy - kappa (d2u/dx2 + d2u/dy2) + c u = source

Each gives `mass du/dt + stiffness u = source(t) + the sum of boundary[face](t)`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

FACES = {"x = 0": (0, 0), "x = 1": (0, 1), "y = 0": (1, 0), "y = 1": (1, 1)}
END = 0.5


@dataclass(frozen=True)
class Code:
    mms: Any
    coefficients: dict[str, float]
    """a, b, kx, ky, c, and s for the source, as the code has them."""
    method: str
    steady: bool
    neumann: tuple[str, ...] = ()
    stretch: float = 0
    faults: dict[str, Any] = field(default_factory=dict)

    def at(self, name: str, x, y, t):
        return getattr(self.mms, name)(x, y, *[t] * (not self.steady))

    def source(self, x, y, t, h):
        shift = h / 2 * ("source-off-centre" in self.faults)
        return self.coefficients["s"] * self.at("source_u", x + shift, y, t)

    def given(self, face: str, x, y, h) -> Callable:
        """The value on a face, or on a Neumann face the outward derivative."""
        axis, end = FACES[face]
        inward = (1 - 2 * end) * h / 2 * (self.faults.get("face-misplaced") == face)
        x, y = x + inward * (axis == 0), y + inward * (axis == 1)
        name, factor = "exact_u", 1.0
        if face in self.neumann:
            name, factor = f"exact_u_{'xy'[axis]}", 2 * end - 1
        factor *= -1 if self.faults.get("flux-reversed") == face else 1
        factor *= 1.02 if self.faults.get("value-wrong") == face else 1
        return lambda t: factor * self.at(name, x, y, t)

    def nodes(self, n: int):
        even = np.linspace(0, 1, n + 1)
        return even + self.stretch * even * (1 - even)

    def solve(self, n: int, steps: int = 0):
        x, y, mass, stiffness, source, boundary = METHODS[self.method](self, n)
        if self.steady:
            u = splu(stiffness.tocsc()).solve(
                source(0) + sum(each(0) for each in boundary.values())
            )
        else:
            u = self._march(self.at("exact_u", x, y, 0), mass, stiffness, source, boundary, steps)
        if corner := self.faults.get("corner-copied"):  # from its neighbour, as if never set
            i, j = np.argsort(np.hypot(x - corner[0], y - corner[1]), kind="stable")[:2]
            u[i] = u[j]
        return {"x": x, "y": y, "u": u}

    def _march(self, u, mass, stiffness, source, boundary, steps):
        """Crank–Nicolson. A row with no mass is a boundary condition, held at the new time."""
        dt, held = END / steps, abs(mass).sum(axis=1).A1 == 0
        theta = np.where(held, 1, self.faults.get("theta", 0.5))
        new = splu((mass / dt + sparse.diags(theta) @ stiffness).tocsc())
        old = (mass / dt - sparse.diags(1 - theta) @ stiffness).tocsr()
        lagged, when = self.faults.get("lagged", ()), self.faults.get("source-at", 0.5)

        def faces(t):
            return sum(each(t - dt * (face in lagged)) for face, each in boundary.items())

        before = faces(0)
        for t in dt * np.arange(steps):
            after = faces(t + dt)
            u = new.solve(old @ u + source(t + when * dt) + theta * after + (1 - theta) * before)
            before = after
        return u


def _placed(size: int, rows, values: Callable, weights=1.0) -> Callable:
    def vector(t):
        whole = np.zeros(size)
        whole[rows] = weights * values(t)
        return whole

    return vector


def _weights(nodes, i: int, around, order: int):
    """Of the derivative at node i, from the nodes `around` it."""
    powers = np.vander(nodes[around] - nodes[i], increasing=True).T
    return np.linalg.solve(powers, order * (np.arange(len(around)) == order))


def differences(code: Code, n: int):
    nodes, k = code.nodes(n), code.coefficients
    x, y = (each.ravel() for each in np.meshgrid(nodes, nodes, indexing="ij"))

    def along(axis: int, rows: dict):
        line, one = sparse.lil_matrix((n + 1, n + 1)), sparse.eye(n + 1)
        for i, (around, order) in rows.items():
            line[i, around] = _weights(nodes, i, around, order)
        return sparse.kron(one, line) if axis else sparse.kron(line, one)

    operator = k["c"] * sparse.eye(len(x))
    for axis, (speed, kappa) in enumerate([(k["a"], k["kx"]), (k["b"], k["ky"])]):
        reach = 1 if code.faults.get("upwind") == axis else 2
        operator += speed * along(axis, {i: ([*range(i - 1, i + reach)], 1) for i in range(1, n)})
        operator -= kappa * along(axis, {i: ([i - 1, i, i + 1], 2) for i in range(1, n)})
    inner, stiffness, boundary = np.ones(len(x), bool), 0, {}
    for face in sorted(FACES, key=code.neumann.__contains__):
        axis, end = FACES[face]
        rows = inner & np.isclose((x, y)[axis], end)
        inner &= ~rows
        condition = sparse.eye(len(x))
        if face in code.neumann:
            around = np.abs(end * n - np.arange(2 if code.faults.get("two-point") == face else 3))
            condition = (2 * end - 1) * along(axis, {end * n: (around, 1)})
        stiffness += sparse.diags(rows * 1.0) @ condition
        boundary[face] = _placed(len(x), rows, code.given(face, x[rows], y[rows], 1 / n))
    mass = sparse.diags(inner * 1.0).tocsr()
    return (
        x,
        y,
        mass,
        stiffness + mass @ operator,
        lambda t: inner * code.source(x, y, t, 1 / n),
        boundary,
    )


def volumes(code: Code, n: int):
    edges, k = code.nodes(n), code.coefficients
    centres, widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    x, y = (each.ravel() for each in np.meshgrid(centres, centres, indexing="ij"))
    stiffness, boundary = k["c"] * sparse.eye(n * n), {}
    for axis, (speed, kappa) in enumerate([(k["a"], k["kx"]), (k["b"], k["ky"])]):
        flux = sparse.lil_matrix((n + 1, n))  # through each face, from the cells
        for i in range(1, n):
            gap = centres[i] - centres[i - 1]
            share = 0 if code.faults.get("upwind") == axis else (edges[i] - centres[i - 1]) / gap
            flux[i, [i - 1, i]] = speed * (1 - share) + kappa / gap, speed * share - kappa / gap
        for face in (face for face in FACES if FACES[face][0] == axis):
            end = FACES[face][1]
            cell, out = end * (n - 1), 2 * end - 1
            half = widths[cell] / (1 if code.faults.get("whole-cell") == face else 2)
            own, given = out * kappa / half, speed - out * kappa / half
            if face in code.neumann:
                own, given = speed, speed * half - out * kappa
            flux[end * n, cell] = own
            rows = (x, y)[axis] == centres[cell]
            on = [np.full(n, float(end)), centres][:: 1 - 2 * axis]
            weight = -out * given / widths[cell]
            boundary[face] = _placed(n * n, rows, code.given(face, *on, 1 / n), weight)
        line = sparse.diags(1 / widths) @ (flux.tocsr()[1:] - flux.tocsr()[:-1])
        stiffness += sparse.kron(sparse.eye(n), line) if axis else sparse.kron(line, sparse.eye(n))
    return (
        x,
        y,
        sparse.eye(n * n).tocsr(),
        stiffness,
        lambda t: code.source(x, y, t, 1 / n),
        boundary,
    )


def elements(code: Code, n: int):
    """scikit-fem's linear triangles. If `stretch` is given, the mesh is unstructured."""
    import skfem
    from scipy.spatial import Delaunay

    mesh, k = skfem.MeshTri.init_tensor(*[np.linspace(0, 1, n + 1)] * 2), code.coefficients
    if code.stretch:
        shaken = np.random.default_rng(n).uniform(-1, 1, mesh.p.shape) * abs(code.stretch) / n
        points = mesh.p + shaken * (mesh.p % 1 > 0)
        mesh = skfem.MeshTri(points, np.ascontiguousarray(Delaunay(points.T).simplices.T))
    basis, (x, y) = skfem.Basis(mesh, skfem.ElementTriP1()), mesh.p

    @skfem.BilinearForm
    def operator(u, v, _):
        diffusion = k["kx"] * u.grad[0] * v.grad[0] + k["ky"] * u.grad[1] * v.grad[1]
        return diffusion + (k["a"] * u.grad[0] + k["b"] * u.grad[1] + k["c"] * u) * v

    product = skfem.BilinearForm(lambda u, v, _: u * v)
    free, boundary = np.ones(len(x), bool), {}
    for face in sorted(FACES, key=code.neumann.__contains__):
        axis, end = FACES[face]
        on = np.isclose(mesh.p[axis], end)
        rows = on if face in code.neumann else on & free
        values = _placed(len(x), rows, code.given(face, x[rows], y[rows], 1 / n))
        if face in code.neumann:
            facets = np.flatnonzero(on[mesh.facets].all(axis=0))
            load = k[("kx", "ky")[axis]] * product.assemble(basis.boundary(facets))
            load = sparse.diags(free * 1.0) @ load
            boundary[face] = lambda t, load=load, values=values: load @ values(t)
        else:
            boundary[face] = values
            free &= ~on
    mass = (sparse.diags(free * 1.0) @ product.assemble(basis)).tocsr()
    stiffness = sparse.diags(free * 1.0) @ operator.assemble(basis) + sparse.diags(~free * 1.0)
    return x, y, mass, stiffness, lambda t: mass @ code.source(x, y, t, 1 / n), boundary


METHODS = {"differences": differences, "volumes": volumes, "elements": elements}
