"""How much an error would differ on other irregular meshes, or particles, of the same spacing.

An error that is smooth does not depend on just where the points lie. One that is rough does, so its
norms scatter about their trend from one mesh to the next.
"""

from itertools import product

import numpy as np

from testbench.base.arrays import Floats

MOST_SCATTER = {"L1": 0.08, "L2": 0.08, "Linf": 0.15}
"""As a fraction of the error. The largest error is that of one point, so it scatters most."""
ROUGH = 0.05
"""An error that is this rough, or more, has that much scatter."""
PROBES, DEGREE = 60, 3
"""At so many points, a polynomial of this degree is fitted to the error at their neighbours."""


def irregularity(points: Floats, h: float, errors: Floats) -> float:
    """The share of `MOST_SCATTER` that these errors have. `points` has a row for each axis."""
    from scipy.spatial import KDTree  # slow to import

    scaled, exponents = points.T / h, product(range(DEGREE + 1), repeat=len(points))
    powers = np.array([each for each in exponents if sum(each) <= DEGREE])
    if len(scaled) < 2 * len(powers) or not errors.any():
        return float(errors.any())
    centres, misses = scaled[:: len(scaled) // PROBES + 1], []
    for centre, near in zip(
        centres, KDTree(scaled).query(centres, 2 * len(powers))[1], strict=True
    ):
        terms = ((scaled[near] - centre)[:, None] ** powers).prod(axis=2)
        misses.append(errors[near] - terms @ np.linalg.lstsq(terms, errors[near])[0])
    roughness = np.sqrt(np.mean(np.square(misses)) / np.mean(errors**2))
    return min(1.0, float(roughness) / ROUGH)
