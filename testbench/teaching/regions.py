"""Stability regions as polygons, to be filled by the even-odd rule."""

from functools import cache

import contourpy
import numpy as np

from testbench.methods.amplification import amplification, splitting_matrix
from testbench.methods.rules import Multistep, Splitting, Tableau

REACH = 4.4
"""Of the plane of λ·dt, which is more than a page shows."""


@cache
def region(rule: Tableau | Splitting | Multistep) -> list[list[list[float]]]:
    """A splitting has none in general; this is the one for a single damped oscillator."""
    half = 40 if rule and rule.partitioned else 60
    # A column just left of the imaginary axis, which is where many regions end.
    x, y = np.linspace(-REACH, REACH, 2 * half + 1) - 1e-4, np.linspace(0, REACH, half + 1)
    z = (x + 1j * y[:, None]).ravel()
    if isinstance(rule, Splitting):
        excess = np.array([_oscillator_excess(rule, each) for each in z])
    else:
        excess = np.log(np.clip(np.nan_to_num(amplification(rule, z), nan=9), 1e-9, 1e9))
    upper = excess.reshape(len(y), len(x))
    contours = contourpy.contour_generator(
        x, np.append(-y[:0:-1], y), np.vstack([upper[:0:-1], upper]), fill_type="OuterOffset"
    )
    pieces, offsets = contours.filled(-np.inf, 0)[:2]
    return [
        ring.round(3).tolist()
        for piece, starts in zip(pieces, offsets, strict=True)
        for ring in np.split(np.asarray(piece), np.asarray(starts)[1:-1])
    ]


def _oscillator_excess(rule: Splitting, z: complex) -> float:
    """Negative where both roots are in the unit circle (Jury's test), and smooth at the edge."""
    jacobian = np.array([[0, 1], [-(abs(z) ** 2), 2 * z.real]])
    (a, b), (c, d) = splitting_matrix(rule, jacobian, [0], 1.0)
    determinant = a * d - b * c
    at_one = (a + d - 1 - determinant) / abs(z) ** 2  # scaled, or it would vanish at the origin
    return max(determinant - 1, -(a + d) - 1 - determinant, at_one)
