"""What theory says one step does to y' = J·y, from a method's coefficients alone."""

import contourpy
import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.methods.rules import Multistep, Splitting, Tableau


def amplification(rule: Tableau | Multistep, z: Complexes) -> Floats:
    """The most that a mode with λ·dt = z is multiplied by in one step."""
    with np.errstate(all="ignore"):
        if isinstance(rule, Multistep):
            return _largest_root(rule, z)
        if rule.implicit:
            system = np.eye(len(rule.b)) - z[:, None, None] * rule.a
            return np.abs(np.linalg.det(system + z[:, None, None] * rule.b) / np.linalg.det(system))
        powers = [np.linalg.matrix_power(rule.a, k) for k in range(len(rule.b))]
        return np.abs(np.polynomial.polynomial.polyval(z, [1, *(rule.b @ powers).sum(axis=1)]))


def _largest_root(rule: Multistep, z: Complexes) -> Floats:
    z, alpha = z[:, None], np.array(rule.alpha)
    recurrence = alpha + z * rule.beta
    if rule.predictor:
        recurrence += z * rule.gamma * (alpha + z * rule.predictor)
    else:
        recurrence /= 1 - z * rule.gamma
    companion = np.tile(np.eye(len(alpha), k=-1, dtype=complex), (len(z), 1, 1))
    companion[:, 0] = np.nan_to_num(recurrence)
    return np.abs(np.linalg.eigvals(companion)).max(axis=1)


def splitting_matrix(rule: Splitting, jacobian: Floats, positions: list[int], dt: float) -> Floats:
    """The product of a step's kicks and drifts."""
    drift = np.zeros_like(jacobian)
    drift[positions] = jacobian[positions]
    step = np.eye(len(jacobian))
    for kicked, drifted in zip(rule.kicks, rule.drifts, strict=True):
        step = step + kicked * dt * (jacobian - drift) @ step
        step = step + drifted * dt * drift @ step
    return step


def region_boundary(rule: Tableau | Multistep) -> Complexes:
    """The edge of the stability region near the origin, with NaN between its pieces."""
    reach = 7.5 if rule.implicit else max(4.0, 0.65 * len(getattr(rule, "weights", ())))
    x, y = np.linspace(-reach, reach, 160), np.linspace(0, reach, 81)
    upper = amplification(rule, (x + 1j * y[:, None]).ravel()).reshape(len(y), len(x))
    heights = np.log(np.clip(np.vstack([upper[:0:-1], upper]), 1e-9, 1e9))
    contours = contourpy.contour_generator(
        x, np.append(-y[:0:-1], y), heights, line_type="Separate"
    )
    pieces = [np.append(np.asarray(line) @ [1, 1j], np.nan) for line in contours.lines(0)]
    return np.concatenate([*pieces, []])[:-1]
