"""Moving particles: the fluid by a stage of a stepper, and the solids to their poses."""

import math

from testbench.base.jit import compiled
from testbench.solvers.sph.compiled.layout import Records


@compiled()
def runge_kutta_stage(
    first: int, last: int, particles: Records, constants: Records, rates: Records,
    history: Records, weight: float, reach: float, opening: bool,
) -> None:  # fmt: skip
    """Add `weight` times the rates to the step, and go `reach` along them from its start.

    A `reach` of 0 closes the step.
    """
    k = constants[0]
    for i in range(first, last):
        a, rate, old = particles[i], rates[i], history[i]
        if opening:
            old.x, old.y, old.u, old.v, old.rho = a.x, a.y, a.u, a.v, a.rho
            old.dx = old.dy = old.du = old.dv = old.drho = 0.0
        u, v = a.u + rate.x, a.v + rate.y
        old.dx += weight * u
        old.dy += weight * v
        old.du += weight * rate.u
        old.dv += weight * rate.v
        old.drho += weight * rate.rho
        if reach:
            a.x, a.y = old.x + reach * u, old.y + reach * v
            a.u, a.v = old.u + reach * rate.u, old.v + reach * rate.v
            a.rho = old.rho + reach * rate.rho
        else:
            a.x, a.y = old.x + old.dx, old.y + old.dy
            a.u, a.v, a.rho = old.u + old.du, old.v + old.dv, old.rho + old.drho
        a.p, a.volume = k.stiffness * (a.rho - k.density), a.mass / a.rho


@compiled()
def leapfrog(
    first: int, last: int, particles: Records, rates: Records, half: Records, kick: float, dt: float
) -> None:
    """`half` holds the velocity half a step behind; the particle's own is brought level with x."""
    for i in range(first, last):
        a, rate, behind = particles[i], rates[i], half[i]
        behind.u += rate.u * kick
        behind.v += rate.v * kick
        a.x += behind.u * dt
        a.y += behind.v * dt
        a.u, a.v = behind.u + rate.u * dt / 2, behind.v + rate.v * dt / 2


@compiled()
def survey(
    first: int, last: int, particles: Records, constants: Records, anchors: Records
) -> tuple[float, float, float, bool]:
    """Of the fluid: the most that any has moved from its anchor, the top speed (infinite if a
    value is not finite), the largest relative change of density, and whether any is out of bounds.
    """
    k = constants[0]
    moved = speed = strain = total = 0.0
    outside = False
    for i in range(first, last):
        a = particles[i]
        moved = max(moved, (a.x - anchors[i, 0]) ** 2 + (a.y - anchors[i, 1]) ** 2)
        speed = max(speed, a.u * a.u + a.v * a.v)
        strain = max(strain, abs(a.rho - k.density))
        total += a.x + a.y + a.u + a.v + a.rho
        outside |= (a.x < k.left) | (a.x > k.right) | (a.y < k.bottom) | (a.y > k.top)
    speed = math.sqrt(speed) if math.isfinite(total) else math.inf
    return math.sqrt(moved), speed, strain / k.density, outside


@compiled()
def place_solids(
    particles: Records, constants: Records, walls: Records, poses: Records, anchors: Records
) -> float:
    """Put the solids in their `poses`, and return the most that any has moved from its anchor."""
    fluid, solid, moved = constants[0].fluid, -1, 0.0
    cos = sin = 0.0
    for i in range(len(walls)):
        a, wall = particles[fluid + i], walls[i]
        if wall.solid != solid:
            solid = wall.solid
            cos, sin = math.cos(poses[solid, 2]), math.sin(poses[solid, 2])
        omega, alpha = poses[solid, 5], poses[solid, 8]
        x, y = cos * wall.rest_x - sin * wall.rest_y, sin * wall.rest_x + cos * wall.rest_y
        wall.arm_x, wall.arm_y = x, y
        a.x, a.y = poses[solid, 0] + x, poses[solid, 1] + y
        a.u, a.v = poses[solid, 3] - omega * y, poses[solid, 4] + omega * x
        wall.skin_u = a.u + cos * wall.slide_x - sin * wall.slide_y
        wall.skin_v = a.v + sin * wall.slide_x + cos * wall.slide_y
        wall.normal_x = cos * wall.facing_x - sin * wall.facing_y
        wall.normal_y = sin * wall.facing_x + cos * wall.facing_y
        wall.spin = omega
        wall.ax = poses[solid, 6] - alpha * y - omega**2 * x
        wall.ay = poses[solid, 7] + alpha * x - omega**2 * y
        away = (a.x - anchors[fluid + i, 0]) ** 2 + (a.y - anchors[fluid + i, 1]) ** 2
        moved = max(moved, away)
    return math.sqrt(moved)
