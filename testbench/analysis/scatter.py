"""Estimates how much an error would differ on other irregular meshes, or particles, as fine.

A smooth error does not depend on just where the points lie. A rough one does, so its norms scatter
about their trend from one mesh to the next.
"""

from itertools import product

import numpy as np

from testbench.base.arrays import Floats

MAX_NORM_SCATTER = {"L1": 0.08, "L2": 0.08, "Linf": 0.15, "H1": 0.08}
"""Each norm scatters by up to this fraction. Linf is the error of one point, so scatters most."""
FULL_SCATTER_ROUGHNESS = 0.05
"""An error has the full scatter if local polynomials miss it by this fraction or more."""
MAX_LOCAL_FITS = 60
"""A polynomial is fitted to the error around up to this many points."""
LOCAL_FIT_DEGREE = 3
"""This is the total degree of each polynomial."""


def irregularity(points: Floats, h: float, errors: Floats) -> float:
    """Return the fraction of `MAX_NORM_SCATTER` that these errors have.

    `points` has a row for each axis, and `h` is their spacing.
    """
    from scipy.spatial import KDTree  # slow to import

    scaled = points.T / h
    exponents = product(range(LOCAL_FIT_DEGREE + 1), repeat=len(points))
    monomials = np.array([powers for powers in exponents if sum(powers) <= LOCAL_FIT_DEGREE])
    neighbours_per_fit = 2 * len(monomials)
    if not errors.any():
        return 0.0
    if len(scaled) < neighbours_per_fit:
        return 1.0
    centres = scaled[:: len(scaled) // MAX_LOCAL_FITS + 1]
    _, neighbourhoods = KDTree(scaled).query(centres, neighbours_per_fit)
    residuals = []
    for centre, near in zip(centres, neighbourhoods, strict=True):
        terms = ((scaled[near] - centre)[:, None] ** monomials).prod(axis=2)
        residuals.append(errors[near] - terms @ np.linalg.lstsq(terms, errors[near])[0])
    roughness = np.sqrt(np.mean(np.square(residuals)) / np.mean(errors**2))
    return min(1.0, float(roughness) / FULL_SCATTER_ROUGHNESS)
