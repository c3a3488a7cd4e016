"""Stability regions as polygons, to be filled by the even-odd rule."""

from functools import cache

import contourpy
import numpy as np

from testbench.methods.amplification import amplification, splitting_matrix
from testbench.methods.rules import Multistep, Splitting, Tableau

MAX_REGION_EXTENT = 4.4
"""Regions are found for Re and Im of λ·dt up to this magnitude, which is more than a page shows."""

Polygon = list[list[float]]
"""A closed ring of points, each [x, y]."""


@cache
def stability_region(rule: Tableau | Splitting | Multistep) -> list[Polygon]:
    """Return the rings that bound the set of z = λ·dt at which the method is stable.

    A splitting has no such region in general, so it gets that for a single damped oscillator.
    """
    half_cells = 40 if rule and rule.partitioned else 60
    # The shift puts a column just left of the imaginary axis, which is where many regions end.
    x = np.linspace(-MAX_REGION_EXTENT, MAX_REGION_EXTENT, 2 * half_cells + 1) - 1e-4
    y = np.linspace(0, MAX_REGION_EXTENT, half_cells + 1)
    z = (x + 1j * y[:, None]).ravel()
    if isinstance(rule, Splitting):
        instability = np.array([_oscillator_instability(rule, point) for point in z])
    else:
        instability = np.log(np.clip(np.nan_to_num(amplification(rule, z), nan=9), 1e-9, 1e9))
    # A region is symmetric about the real axis, so the lower half is a mirror image.
    upper = instability.reshape(len(y), len(x))
    contours = contourpy.contour_generator(
        x, np.append(-y[:0:-1], y), np.vstack([upper[:0:-1], upper]), fill_type="OuterOffset"
    )
    pieces, offsets = contours.filled(-np.inf, 0)[:2]
    return [
        ring.round(3).tolist()
        for piece, starts in zip(pieces, offsets, strict=True)
        for ring in np.split(np.asarray(piece), np.asarray(starts)[1:-1])
    ]


def _oscillator_instability(rule: Splitting, z: complex) -> float:
    """Return a value that is negative where the step is stable, and smooth at the region's edge.

    The oscillator's eigenvalues are z and its conjugate. By Jury's test, both eigenvalues of the
    step's matrix are inside the unit circle if det < 1 and |trace| < 1 + det.
    """
    jacobian = np.array([[0, 1], [-(abs(z) ** 2), 2 * z.real]])
    (a, b), (c, d) = splitting_matrix(rule, jacobian, [0], 1.0)
    trace = a + d
    determinant = a * d - b * c
    # This condition is scaled, or it would vanish at the origin.
    root_above_one = (trace - 1 - determinant) / abs(z) ** 2
    root_below_minus_one = -trace - 1 - determinant
    return max(determinant - 1, root_below_minus_one, root_above_one)
