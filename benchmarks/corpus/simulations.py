"""Real solvers of random smooth problems, each with the true solution that `gci` is not told.

A family takes a random generator and returns a `Simulation`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft, sparse
from scipy.integrate import solve_ivp
from scipy.sparse.linalg import spsolve
from scipy.spatial import Delaunay


class Simulation(NamedTuple):
    solve: Callable[[int], dict]
    """Returns a run on n cells a side. Its quantity is u."""
    truth: Callable[[dict], np.ndarray]
    """Returns what u should be in a run."""
    order: int
    coarsest: int
    averages: bool = False


class Waves:
    """A sum of two plane waves, with its derivatives."""

    def __init__(self, random: np.random.Generator, dimensions: int) -> None:
        signs = random.choice([-1, 1], (2, dimensions))
        self.k, self.phase = signs * random.uniform(1, 6, (2, dimensions)), random.uniform(0, 6, 2)

    def __call__(self, x, axis: int = 0, derivative: int = 0):
        return sum(
            k[axis] ** derivative * np.sin(np.tensordot(k, x, 1) + phase + derivative * np.pi / 2)
            for k, phase in zip(self.k, self.phase, strict=True)
        )

    def laplacian(self, x):
        return sum(self(x, axis, 2) for axis in range(len(x)))


def _points(run: dict) -> np.ndarray:
    return np.array([run[axis] for axis in "xyz" if axis in run])


def _differences(random: np.random.Generator, dimensions: int, upwind: bool = False) -> Simulation:
    """Advection and diffusion on nodes or cell centres, which may be stretched."""
    exact, speed = Waves(random, dimensions), random.uniform(2, 6)
    stretch, centred = random.choice([0, 0.4]), random.random() < 0.5

    def solve(n: int) -> dict:
        even = np.r_[0, (np.arange(n) + 0.5) / n, 1] if centred else np.linspace(0, 1, n + 1)
        line = even + stretch * even * (1 - even)
        left, right = np.diff(line, prepend=-1), np.diff(line, append=2)
        lower, upper = -2 / (left * (left + right)), -2 / (right * (left + right))
        if upwind:
            lower -= speed / left
        else:
            lower, upper = lower - speed / (left + right), upper + speed / (left + right)
        matrix = along = sparse.diags([lower[1:], -lower - upper, upper[:-1]], [-1, 0, 1])
        for _ in range(dimensions - 1):
            matrix = sparse.kronsum(matrix, along)
        x = np.array(np.meshgrid(*[line] * dimensions, indexing="ij")).reshape(dimensions, -1)
        wall = ((x == 0) | (x == 1)).any(axis=0)
        source = speed * sum(exact(x, i, 1) for i in range(dimensions)) - exact.laplacian(x)
        matrix = sparse.diags(1.0 * ~wall) @ matrix + sparse.diags(1.0 * wall)
        u = spsolve(matrix.tocsc(), np.where(wall, exact(x), source))
        kept = ~wall if centred else slice(None)
        return dict(zip("xyz", x[:, kept], strict=False)) | {"u": u[kept]}

    return Simulation(
        solve, lambda run: exact(_points(run)), 1 if upwind else 2, 24 if upwind else 16
    )


def poisson_3d(random: np.random.Generator) -> Simulation:
    """The seven-point Laplacian in a cube, solved by sine transforms."""
    exact = Waves(random, 3)

    def solve(n: int) -> dict:
        x = np.indices((n + 1,) * 3) / n
        u, inner = exact(x), (slice(1, -1),) * 3
        u[inner] = 0
        walls = sum(np.roll(u, shift, axis) for shift in (-1, 1) for axis in range(3))
        mode = 2 * np.cos(np.pi * np.arange(1, n) / n) - 2
        source = fft.dstn((exact.laplacian(x) / n**2 - walls)[inner], 1)
        u[inner] = fft.idstn(source / np.add.outer(np.add.outer(mode, mode), mode), 1)
        return dict(zip("xyz", x.reshape(3, -1), strict=True)) | {"u": u.ravel()}

    return Simulation(solve, lambda run: exact(_points(run)), 2, 12)


def _runge_kutta(slope: Callable, y: np.ndarray, end: float, steps: int, order: int) -> np.ndarray:
    path, h = [y], end / steps
    for t in h * np.arange(steps):
        k1 = slope(t, y)
        k2 = slope(t + h / 2, y + h / 2 * k1)
        if order == 4:
            k3 = slope(t + h / 2, y + h / 2 * k2)
            y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(t + h, y + h * k3))
        else:
            y = y + h * (k2 if order == 2 else k1)
        path.append(y)
    return np.array(path)


def finite_volumes(random: np.random.Generator) -> Simulation:
    """Cell averages of a periodic wave, carried by a third-order upwind scheme."""
    phases, end = random.uniform(0, 6, 2), random.uniform(0.2, 0.7)

    def means(n: int, t: float) -> np.ndarray:
        faces = 2 * np.pi * (np.arange(n + 1) / n - t)
        return n * np.diff(np.sin(faces + phases[0]) + np.sin(2 * faces + phases[1]) / 4)

    def solve(n: int) -> dict:
        def slope(t, u):
            flux = (5 * u + 2 * np.roll(u, -1) - np.roll(u, 1)) / 6
            return -n * (flux - np.roll(flux, 1))

        u = _runge_kutta(slope, means(n, 0), end, n, 4)[-1]
        return {"x": (np.arange(n) + 0.5) / n, "u": u}

    return Simulation(solve, lambda run: means(len(run["x"]), end), 3, 24, averages=True)


def time_series(random: np.random.Generator) -> Simulation:
    """A forced and damped pendulum, by a method of order 1, 2 or 4."""
    order, (damping, force) = int(random.choice([1, 2, 4])), random.uniform(0.2, 0.6, 2)
    start = random.uniform(-1, 1, 2)

    def slope(t, y):
        return np.array([y[1], force * np.cos(1.3 * t) - damping * y[1] - np.sin(y[0])])

    def solve(n: int) -> dict:
        return {"t": np.linspace(0, 10, n + 1), "u": _runge_kutta(slope, start, 10, n, order)[:, 0]}

    def truth(run: dict) -> np.ndarray:
        return solve_ivp(slope, (0, 10), start, "DOP853", run["t"], rtol=1e-13, atol=1e-14).y[0]

    return Simulation(solve, truth, order, 200 if order == 1 else 50)


def triangles(random: np.random.Generator, n: int, disc: bool = False):
    """Return a Delaunay mesh of jittered points, in the unit square or in a disc."""
    import skfem

    if disc:
        rings = [np.zeros(1, complex)]
        for i in range(1, n // 2 + 1):
            jitter = random.uniform(-0.25, 0.25, (2, 6 * i))
            radius = (i + jitter[0] * (i < n // 2)) / (n // 2) / 2
            rings.append(radius * np.exp(2j * np.pi * (np.arange(6 * i) + jitter[1]) / (6 * i)))
        z = np.concatenate(rings)
        points = np.array([z.real, z.imag])
    else:
        points = np.indices((n + 1, n + 1)).reshape(2, -1) / n
        points += random.uniform(-0.3, 0.3, points.shape) / n * ((points > 0) & (points < 1))
    return skfem.MeshTri(points, np.ascontiguousarray(Delaunay(points.T).simplices.T))


def _elements(random: np.random.Generator, degree: int) -> Simulation:
    """Poisson's equation by scikit-fem, on meshes that share no points inside."""
    import skfem
    from skfem.models import laplace

    exact, disc = Waves(random, 2), random.random() < 0.4

    def solve(n: int) -> dict:
        element = skfem.ElementTriP1() if degree == 1 else skfem.ElementTriP2()
        basis = skfem.Basis(triangles(random, n, disc), element)
        load = skfem.LinearForm(lambda v, w: -exact.laplacian(np.array(w.x)) * v).assemble(basis)
        known = exact(basis.doflocs)
        u = skfem.solve(*skfem.condense(laplace.assemble(basis), load, known, D=basis.get_dofs()))
        return {"x": basis.doflocs[0], "y": basis.doflocs[1], "u": u}

    return Simulation(solve, lambda run: exact(_points(run)), degree + 1, 14 if degree == 1 else 8)


STRUCTURED = {
    "differences, 1D": lambda random: _differences(random, 1),
    "differences, 2D": lambda random: _differences(random, 2),
    "upwind, 2D": lambda random: _differences(random, 2, upwind=True),
    "differences, 3D": poisson_3d,
    "cell averages, 1D": finite_volumes,
    "time series": time_series,
}
UNSTRUCTURED = {
    "linear triangles": lambda random: _elements(random, 1),
    "quadratic triangles": lambda random: _elements(random, 2),
}
