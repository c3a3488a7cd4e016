"""Linear stability theory predicts what one step does to y' = J·y, from the coefficients alone."""

from functools import lru_cache

import contourpy
import numpy as np

from testbench.base.arrays import Complexes, Floats
from testbench.methods.rules import Multistep, Splitting, Tableau


def amplification(rule: Tableau | Multistep, z: Complexes) -> Floats:
    """Return the largest factor by which one step multiplies a mode with λ·dt = z.

    For a Runge–Kutta method this is |R(z)|, with R(z) = det(I − z·A + z·1·bᵀ)/det(I − z·A). If the
    method is explicit, that is the polynomial 1 + Σ z^(k+1)·bᵀ·A^k·1.
    """
    with np.errstate(all="ignore"):
        if isinstance(rule, Multistep):
            return _largest_root(rule, z)
        if rule.implicit:
            system = np.eye(len(rule.b)) - z[:, None, None] * rule.a
            return np.abs(np.linalg.det(system + z[:, None, None] * rule.b) / np.linalg.det(system))
        return np.abs(np.polynomial.polynomial.polyval(z, _stability_polynomial(rule)))


@lru_cache(maxsize=64)
def _stability_polynomial(rule: Tableau) -> Floats:
    """Return the coefficients of an explicit method's R(z), from the constant term up."""
    powers = [np.linalg.matrix_power(rule.a, k) for k in range(len(rule.b))]
    return np.append(1, (rule.b @ powers).sum(axis=1))


def _largest_root(rule: Multistep, z: Complexes) -> Floats:
    """Return the largest modulus of the roots of the characteristic polynomial, at each z."""
    z = z[:, None]
    alpha = np.array(rule.alpha)
    recurrence = alpha + z * rule.beta
    if rule.predictor:
        recurrence += z * rule.gamma * (alpha + z * rule.predictor)
    else:
        recurrence /= 1 - z * rule.gamma
    companion = np.tile(np.eye(len(alpha), k=-1, dtype=complex), (len(z), 1, 1))
    companion[:, 0] = np.nan_to_num(recurrence)
    return np.abs(np.linalg.eigvals(companion)).max(axis=1)


def splitting_matrix(rule: Splitting, jacobian: Floats, positions: list[int], dt: float) -> Floats:
    """Return the matrix of one step of a splitting: the product of its kicks and drifts."""
    position_rows = np.zeros_like(jacobian)
    position_rows[positions] = jacobian[positions]
    velocity_rows = jacobian - position_rows
    step = np.eye(len(jacobian))
    for kick, drift in zip(rule.kicks, rule.drifts, strict=True):
        step = step + kick * dt * velocity_rows @ step
        step = step + drift * dt * position_rows @ step
    return step


def region_boundary(rule: Tableau | Multistep) -> Complexes:
    """Return the edge of the stability region near the origin, with NaN between its pieces."""
    stages = len(rule.weights) if isinstance(rule, Tableau) else 0
    half_width = 7.5 if rule.implicit else max(4.0, 0.65 * stages)
    x = np.linspace(-half_width, half_width, 160)
    y = np.linspace(0, half_width, 81)
    upper_half = amplification(rule, (x + 1j * y[:, None]).ravel()).reshape(len(y), len(x))
    # The coefficients are real, so the region is symmetric about the real axis.
    both_halves = np.vstack([upper_half[:0:-1], upper_half])
    log_amplification = np.log(np.clip(both_halves, 1e-9, 1e9))
    contours = contourpy.contour_generator(
        x, np.append(-y[:0:-1], y), log_amplification, line_type="Separate"
    )
    pieces = [np.append(np.asarray(line) @ [1, 1j], np.nan) for line in contours.lines(0)]
    return np.concatenate([*pieces, []])[:-1]
