"""The largest stable step in theory: from small waves on an endless square lattice at rest."""

import math
from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.settings import Settings

WAVES = 25
"""Wave numbers along each axis, from 0 to the shortest that the lattice has."""
GROWTH = 1.001
"""A step may multiply a wave by this: slower growth does not show in a run of ordinary length."""


def stable_dt(settings: Settings, *, sound: bool = True, viscosity: bool = True) -> float:
    """Switch off one effect for the other's limit. Infinite if what is left sets none."""
    gradient, smoothing, friction = _symbols(settings)
    wave = gradient * math.sqrt(settings.stiffness) * sound
    friction = friction * settings.viscosity / settings.case.fluid.density * viscosity
    # The rates of (ρ·c/ρ₀, u, v), with the velocity a quarter wave out of phase so all is real.
    system = np.zeros((len(wave), 3, 3))
    system[:, 0, 0] = -settings.diffusion * smoothing * sound
    system[:, 0, 1:], system[:, 1:, 0], system[:, 1:, 1:] = -wave, wave, -friction
    rates = np.linalg.eigvals(system)
    if not (fastest := float(np.abs(rates).max())):
        return math.inf

    def runge_kutta(dt: float) -> float:
        # With as many stages as its order, a method's growth is the exponential's Taylor series.
        terms = range(settings.stepper.order + 1)
        return float(np.abs(sum((rates * dt) ** n / math.factorial(n) for n in terms)).max())

    def leapfrog(dt: float) -> float:
        spring, drag = (wave**2).sum(axis=1) * dt**2, np.linalg.eigvalsh(friction)[:, -1] * dt
        kick = np.stack([-spring, np.zeros_like(drag), -drag], axis=1)  # from (x/dt, u, v)
        step = kick[:, None] * np.array([[1], [1], [1.5]]) + [[1, 1, 0], [0, 1, 0], [0, 1, 0]]
        return float(np.abs(np.linalg.eigvals(step)).max())

    return _edge(runge_kutta if settings.stepper.weights else leapfrog, 4 / fastest)


def _edge(growth: Callable[[float], float], unstable: float) -> float:
    stable = 0.0
    for _ in range(14):
        middle = (stable + unstable) / 2
        stable, unstable = (middle, unstable) if growth(middle) <= GROWTH else (stable, middle)
    return stable


def _symbols(settings: Settings) -> tuple[Floats, Floats, Floats]:
    """For each wave, what the scheme has in place of k, of k² and of the viscous matrix."""
    dx, reach = settings.spacing, math.ceil(settings.support / settings.spacing)
    offsets = dx * np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    offsets = offsets[offsets.any(axis=1)]
    r2 = (offsets**2).sum(axis=1)
    weight = -settings.kernel.evaluate(np.sqrt(r2), settings.h)[1] * dx**2
    waves = np.mgrid[:WAVES, :WAVES].reshape(2, -1).T * math.pi / (WAVES - 1) / dx
    phase = waves @ offsets.T
    gradient, spread = (weight * np.sin(phase)) @ offsets, weight * (1 - np.cos(phase))
    laplacian = 2 * spread.sum(axis=1)
    if settings.scheme.name != "classic":  # the gradient is renormalised
        plain, gradient = gradient, gradient / (weight @ r2 / 2)
        laplacian += (gradient * (gradient - plain)).sum(axis=1)
    friction = laplacian[:, None, None] * np.eye(2)
    if settings.scheme.name == "delta":
        transposed = gradient[:, :, None] * gradient[:, None]
        return gradient, laplacian - (gradient**2).sum(axis=1), friction + transposed
    return gradient, laplacian, friction
