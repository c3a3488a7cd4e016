"""These loops move the fluid by a stage of a stepper, and the solids to their poses.

Others here take stock of where the particles have got to.
"""

import math

from testbench.base.jit import compiled
from testbench.solvers.sph.compiled.layout import Records


@compiled()
def runge_kutta_stage(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    rates: Records,
    history: Records,
    weight: float,
    advance: float,
    is_first_stage: bool,
) -> None:
    """Add `weight` times the rates to the step's increment, and set the next stage's state.

    That state is the step's start plus `advance` times the rates. An `advance` of 0 closes the
    step, by adding the whole increment.
    """
    const = constants[0]
    for i in range(first, last):
        a, rate, start = particles[i], rates[i], history[i]
        if is_first_stage:
            start.x, start.y, start.u, start.v, start.rho = a.x, a.y, a.u, a.v, a.rho
            start.dx = start.dy = start.du = start.dv = start.drho = 0.0
        u, v = a.u + rate.x, a.v + rate.y
        start.dx += weight * u
        start.dy += weight * v
        start.du += weight * rate.u
        start.dv += weight * rate.v
        start.drho += weight * rate.rho
        if advance:
            a.x, a.y = start.x + advance * u, start.y + advance * v
            a.u, a.v = start.u + advance * rate.u, start.v + advance * rate.v
            a.rho = start.rho + advance * rate.rho
        else:
            a.x, a.y = start.x + start.dx, start.y + start.dy
            a.u, a.v, a.rho = start.u + start.du, start.v + start.dv, start.rho + start.drho
        a.p, a.volume = const.stiffness * (a.rho - const.density), a.mass / a.rho


@compiled()
def leapfrog(
    first: int,
    last: int,
    particles: Records,
    rates: Records,
    half_step: Records,
    kick: float,
    dt: float,
) -> None:
    """Kick the velocity in `half_step` by a time of `kick`, and drift the positions by `dt`.

    `half_step` lags half a step behind. The particle's own velocity is brought level with x.
    """
    for i in range(first, last):
        a, rate, lagging = particles[i], rates[i], half_step[i]
        lagging.u += rate.u * kick
        lagging.v += rate.v * kick
        a.x += lagging.u * dt
        a.y += lagging.v * dt
        a.u, a.v = lagging.u + rate.u * dt / 2, lagging.v + rate.v * dt / 2


@compiled()
def fluid_extremes(
    first: int, last: int, particles: Records, constants: Records, anchors: Records
) -> tuple[float, float, float, bool]:
    """Return the fluid's largest displacement, speed and |ρ/ρ₀ − 1|, and whether any is outside.

    Displacements are from `anchors`. The speed is infinite if any value is not finite.
    """
    const = constants[0]
    moved = max_speed = density_change = checksum = 0.0
    outside = False
    for i in range(first, last):
        a = particles[i]
        dx, dy = a.x - anchors[i, 0], a.y - anchors[i, 1]
        moved = max(moved, dx * dx + dy * dy)
        max_speed = max(max_speed, a.u * a.u + a.v * a.v)
        density_change = max(density_change, abs(a.rho - const.density))
        checksum += a.x + a.y + a.u + a.v + a.rho
        outside |= (
            (a.x < const.left) | (a.x > const.right) | (a.y < const.bottom) | (a.y > const.top)
        )
    max_speed = math.sqrt(max_speed) if math.isfinite(checksum) else math.inf
    return math.sqrt(moved), max_speed, density_change / const.density, outside


@compiled()
def add_sums(block_sums: Records, weight: float, totals: Records) -> None:
    """Add `weight` times the sum over all blocks to `totals`."""
    for column in range(len(totals)):
        total = 0.0
        for block in range(len(block_sums)):
            total += block_sums[block, column]
        totals[column] += weight * total


@compiled()
def bound_depth(
    xs: Records, ys: Records, counts: Records, outlines: Records, poses: Records
) -> float:
    """Return the greatest distance behind a solid's surface of any fluid that lists a solid."""
    deepest = -math.inf
    for solid in range(len(outlines)):
        shape, cos, sin = outlines[solid], math.cos(poses[solid, 2]), math.sin(poses[solid, 2])
        for i in range(len(xs)):
            if counts[i, 1] > counts[i, 0]:
                x, y = xs[i] - poses[solid, 0], ys[i] - poses[solid, 1]
                beyond_x = abs(cos * x + sin * y - shape.x) - shape.half_width
                beyond_y = abs(cos * y - sin * x - shape.y) - shape.half_height
                x, y = max(beyond_x, 0.0), max(beyond_y, 0.0)
                distance = math.sqrt(x * x + y * y) + min(max(beyond_x, beyond_y), 0.0)
                deepest = max(deepest, shape.outward * (distance - shape.radius))
    return deepest


@compiled()
def place_solids(
    particles: Records, constants: Records, walls: Records, poses: Records, anchors: Records
) -> float:
    """Put the solids in their `poses`, and return the furthest that any is from its anchor.

    A pose has x, y and the angle, then their rates, and then their accelerations.
    """
    fluid, solid, moved = constants[0].n_fluid, -1, 0.0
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
        wall.surface_u = a.u + cos * wall.slide_x - sin * wall.slide_y
        wall.surface_v = a.v + sin * wall.slide_x + cos * wall.slide_y
        wall.normal_x = cos * wall.rest_normal_x - sin * wall.rest_normal_y
        wall.normal_y = sin * wall.rest_normal_x + cos * wall.rest_normal_y
        wall.omega = omega
        wall.ax = poses[solid, 6] - alpha * y - omega * omega * x
        wall.ay = poses[solid, 7] + alpha * x - omega * omega * y
        dx, dy = a.x - anchors[fluid + i, 0], a.y - anchors[fluid + i, 1]
        moved = max(moved, dx * dx + dy * dy)
    return math.sqrt(moved)
