"""How well a kernel's plain sums give a known function, its gradient and its Laplacian."""

import math

import numpy as np

from testbench.solvers.sph.kernels import Kernel

OPERATORS = ("interpolation", "gradient", "Laplacian")
PLACES = 256


def kernel_errors(
    kernel: Kernel, spacing: float, smoothing: float, disorder: float
) -> dict[str, float]:
    """Relative RMS errors on sin(2πx)·sin(2πy), by operator.

    The particles lie on a lattice, each moved by up to `disorder` spacings along each axis. The
    lattice has no edge: every place at which the sums are tested gets a patch of its own.
    """
    random, wave = np.random.default_rng(0), 2 * math.pi
    reach = math.ceil(kernel.reach * smoothing + 2 * disorder)
    cells = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, 1, -1)
    centre = random.uniform(0, 1, (2, PLACES, 1))
    jitter = random.uniform(-disorder, disorder, (2, PLACES, cells.size // 2))
    offsets = spacing * (cells + jitter - jitter[..., cells.size // 4, None])

    sin, cos = np.sin(wave * centre[..., 0]), np.cos(wave * centre[..., 0])
    here, there = sin.prod(axis=0), np.sin(wave * (centre + offsets)).prod(axis=0)
    w, f = (spacing**2 * each for each in kernel.evaluate(np.hypot(*offsets), smoothing * spacing))
    change = f * (here[:, None] - there)
    computed = (w * there).sum(axis=-1), (change * offsets).sum(axis=-1), 2 * change.sum(axis=-1)
    exact = here, wave * cos * sin[::-1], -2 * wave**2 * here
    return {
        name: float(np.linalg.norm(a - b) / np.linalg.norm(b))
        for name, a, b in zip(OPERATORS, computed, exact, strict=True)
    }
