"""This module tests a kernel's uncorrected sums on a known function and its derivatives."""

import math

import numpy as np

from testbench.solvers.sph.kernels import Kernel

OPERATORS = ("interpolation", "gradient", "Laplacian")
"""These are the names of the sums, in the order in which their errors are returned."""
TEST_POINTS = 256
"""The errors are averaged over this many random points of the unit square."""


def kernel_errors(
    kernel: Kernel, spacing: float, smoothing: float, disorder: float
) -> dict[str, float]:
    """Return the relative RMS error of each of `OPERATORS` on g = sin(2πx)·sin(2πy).

    With F = (dW/dr)/r, the sums are Σ V·W·g_b, Σ V·F·(g_a − g_b)(x_b − x_a) and 2Σ V·F·(g_a − g_b).
    The particles lie on a lattice, each moved by up to `disorder` spacings along each axis. The
    lattice has no edge: every point at which the sums are tested gets a patch of its own.
    """
    rng = np.random.default_rng(0)
    wavenumber = 2 * math.pi
    reach = math.ceil(kernel.reach * smoothing + 2 * disorder)
    cells = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, 1, -1)
    cell_count = cells.shape[-1]
    centres = rng.uniform(0, 1, (2, TEST_POINTS, 1))
    jitter = rng.uniform(-disorder, disorder, (2, TEST_POINTS, cell_count))
    # The middle particle of each patch is the test point.
    offsets = spacing * (cells + jitter - jitter[..., cell_count // 2, None])

    sin, cos = np.sin(wavenumber * centres[..., 0]), np.cos(wavenumber * centres[..., 0])
    at_centre = sin.prod(axis=0)
    at_neighbours = np.sin(wavenumber * (centres + offsets)).prod(axis=0)
    w, f = kernel.evaluate(np.hypot(*offsets), smoothing * spacing)
    volume = spacing**2
    differences = volume * f * (at_centre[:, None] - at_neighbours)
    sums = (
        (volume * w * at_neighbours).sum(axis=-1),
        (differences * offsets).sum(axis=-1),
        2 * differences.sum(axis=-1),
    )
    exact_values = at_centre, wavenumber * cos * sin[::-1], -2 * wavenumber**2 * at_centre
    return {
        name: float(np.linalg.norm(computed - exact) / np.linalg.norm(exact))
        for name, computed, exact in zip(OPERATORS, sums, exact_values, strict=True)
    }
