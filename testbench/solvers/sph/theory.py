"""This module finds the largest stable step in theory, by von Neumann analysis.

The scheme is linearised about an infinite square lattice at rest.
"""

import math
from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats
from testbench.solvers.sph.settings import Settings

WAVENUMBERS_PER_AXIS = 25
"""This many wavenumbers are tried along each axis, from 0 to the lattice's highest, π/dx."""
MAX_GROWTH = 1.001
"""A step may multiply a wave by this: slower growth does not show in a run of ordinary length."""
BISECTIONS = 14
"""These find the limit to 2⁻¹⁴ of the first bracket."""


def stable_dt(settings: Settings, *, sound: bool = True, viscosity: bool = True) -> float:
    """Return the largest step at which no wave grows by more than `MAX_GROWTH`.

    Switch off `sound` or `viscosity` to get the other's limit. The result is infinite if what is
    left sets no limit.
    """
    gradient, diffusion, viscous = _fourier_symbols(settings)
    sound_speed = math.sqrt(settings.stiffness) if sound else 0.0
    diffusivity = settings.diffusion if sound else 0.0
    mu = settings.viscosity if viscosity else 0.0
    acoustic = gradient * sound_speed
    viscous = viscous * mu / settings.case.fluid.density
    # The unknowns are (ρ·c/ρ₀, u, v), with the velocity a quarter wave out of phase so all is real.
    system = np.zeros((len(acoustic), 3, 3))
    system[:, 0, 0] = -diffusivity * diffusion
    system[:, 0, 1:] = -acoustic
    system[:, 1:, 0] = acoustic
    system[:, 1:, 1:] = -viscous
    eigenvalues = np.linalg.eigvals(system)
    spectral_radius = float(np.abs(eigenvalues).max())
    if not spectral_radius:
        return math.inf

    def runge_kutta_growth(dt: float) -> float:
        """Return the largest |R(λ·dt)|, for the method's stability function R."""
        # With as many stages as the order, R is the exponential's Taylor series.
        terms = range(settings.stepper.order + 1)
        return float(np.abs(sum((eigenvalues * dt) ** n / math.factorial(n) for n in terms)).max())

    def leapfrog_growth(dt: float) -> float:
        """Return the largest spectral radius of one step's amplification matrix."""
        # The state is (x/dt, the half-step velocity, the velocity level with x).
        spring = (acoustic**2).sum(axis=1) * dt**2
        drag = np.linalg.eigvalsh(viscous)[:, -1] * dt
        kick = np.stack([-spring, np.zeros_like(drag), -drag], axis=1)
        without_forces = np.array([[1, 1, 0], [0, 1, 0], [0, 1, 0]])
        amplification = kick[:, None] * np.array([[1], [1], [1.5]]) + without_forces
        return float(np.abs(np.linalg.eigvals(amplification)).max())

    growth = runge_kutta_growth if settings.stepper.weights else leapfrog_growth
    return _largest_stable_step(growth, 4 / spectral_radius)


def _largest_stable_step(growth: Callable[[float], float], unstable: float) -> float:
    """Return the step at which `growth` passes `MAX_GROWTH`, by bisection below `unstable`."""
    stable = 0.0
    for _ in range(BISECTIONS):
        middle = (stable + unstable) / 2
        if growth(middle) <= MAX_GROWTH:
            stable = middle
        else:
            unstable = middle
    return stable


def _fourier_symbols(settings: Settings) -> tuple[Floats, Floats, Floats]:
    """Return, for each wave, what the scheme has in place of k, k² and the viscous matrix."""
    dx = settings.spacing
    reach = math.ceil(settings.support / settings.spacing)
    offsets = dx * np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T
    offsets = offsets[offsets.any(axis=1)]
    r2 = (offsets**2).sum(axis=1)
    weight = -settings.kernel.evaluate(np.sqrt(r2), settings.h)[1] * dx**2
    count = WAVENUMBERS_PER_AXIS
    wavevectors = np.mgrid[:count, :count].reshape(2, -1).T * math.pi / (count - 1) / dx
    phase = wavevectors @ offsets.T
    gradient = (weight * np.sin(phase)) @ offsets
    laplacian = 2 * (weight * (1 - np.cos(phase))).sum(axis=1)
    if settings.scheme.name != "classic":  # the gradient is renormalised
        uncorrected = gradient
        gradient = uncorrected / (weight @ r2 / 2)
        laplacian += (gradient * (gradient - uncorrected)).sum(axis=1)
    viscous = laplacian[:, None, None] * np.eye(2)
    if settings.scheme.name == "delta":
        transposed = gradient[:, :, None] * gradient[:, None]
        return gradient, laplacian - (gradient**2).sum(axis=1), viscous + transposed
    return gradient, laplacian, viscous
