"""These are the loops for `delta`'s solids, which follow Adami, Hu and Adams (2012).

A wall particle takes the pressure of the fluid beside it. Four things are added:

- Its velocity continues the fluid's in a straight line through the surface (Morris, Fox and Zhu,
  1997), so the fluid sticks there and not half a particle further in.
- It acts only once it is wet. Otherwise water would be stopped a kernel short of a dry solid.
- Its compression is handed back to the fluid that its pressure came from. Without that, a wall
  makes or destroys energy.
- A short spring stops a drop, which wets nothing, from creeping between wall particles.
"""

import math

from testbench.solvers.sph.compiled.layout import (
    BLOCK_ROWS,
    CONTACT,
    POWER,
    SHIFTING,
    TORQUE,
    VISCOUS,
    WALL_LOSS,
    Records,
)
from testbench.solvers.sph.compiled.pairs import (
    KERNEL,
    for_each_kernel,
    gravity,
    inlined,
    pair,
    ramp,
)

MAX_WALL_TENSION = 1e-3
"""A wall lets go of the water over this much tension, in ρc², as air would get behind it."""
WETTING_RANGE = (0.1, 0.6)
"""A wall particle turns from dry to wet between these fractions of its `submerged_sum`.

Just under a waterline it has 0.7, and a spacing away from water it has 0.2.
"""
MIN_CLEARANCE = 0.25
"""Fluid nearer to a surface, in spacings, counts as this far, which bounds its shear."""
CONTACT_RANGE = 0.8
"""The spring acts within this many spacings. Fluid at rest lies a whole spacing away."""
CONTACT_STIFFNESS = 0.5
"""The spring, in (c/dx)² for a unit of mass, is as stiff as it can be at the same step."""


@inlined
def _extrapolated_velocity(
    wall: Records, x: float, y: float, u: float, v: float, const: Records
) -> tuple[float, float]:
    """Return a wall particle's velocity, if the fluid's is (u, v) at the offset (x, y) from it.

    Relative to the wall it is −(depth/clearance) times the fluid's, which puts zero on the surface.
    For a free-slip wall, only the normal part is reflected.
    """
    u, v = u - wall.surface_u + wall.omega * y, v - wall.surface_v - wall.omega * x
    clearance = (x * wall.normal_x + y * wall.normal_y - wall.depth) / const.spacing
    clearance = MIN_CLEARANCE + (clearance - MIN_CLEARANCE) * ramp(
        clearance, 0.0, 2 * MIN_CLEARANCE
    )
    depth_ratio = wall.depth / (clearance * const.spacing)
    if wall.slip:
        normal_part = (1 + depth_ratio) * (u * wall.normal_x + v * wall.normal_y)
        return (
            wall.surface_u + u - normal_part * wall.normal_x,
            wall.surface_v + v - normal_part * wall.normal_y,
        )
    return wall.surface_u - depth_ratio * u, wall.surface_v - depth_ratio * v


@for_each_kernel
def compute_states(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    walls: Records,
    ghosts: Records,
    block_sums: Records,
) -> None:
    """Make each wall particle's ghost, whose volume is as much of the particle's as is wet.

    Its pressure is Σ W·[p_b + ρ_b(g − a_wall)·(x_a − x_b)] / Σ W, over the fluid.
    """
    const = constants[0]
    for row in range(first, last):
        i = const.n_fluid + row
        a, wall, ghost = particles[i], walls[row], ghosts[i]
        gx, gy = gravity(a, const)
        sum_w = fluid_sum = p = hydrostatic = x = y = u = v = compression = 0.0
        for n in range(counts[i, 0]):
            b = particles[neighbours[i, n]]
            dx, dy, _, w, f = pair(KERNEL, a, b, const)
            sum_w, fluid_sum, p = sum_w + w, fluid_sum + w * b.volume, p + w * b.p
            hydrostatic += w * b.rho * ((gx - wall.ax) * dx + (gy - wall.ay) * dy)
            x, y, u, v = x - w * dx, y - w * dy, u + w * b.u, v + w * b.v
            compression += b.volume * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)
        a.p = wall.compression = ghost.volume = 0.0
        if sum_w > 0:
            p, attachment, wet = (p + hydrostatic) / sum_w, 1.0, 1.0
            if const.free_surface:
                attachment = ramp(p, -MAX_WALL_TENSION * const.density * const.stiffness, 0.0)
                wet = ramp(fluid_sum / wall.submerged_sum, *WETTING_RANGE)
            ghost.x, ghost.y, ghost.volume = a.x, a.y, wet * a.volume
            ghost.u, ghost.v = _extrapolated_velocity(
                wall, x / sum_w, y / sum_w, u / sum_w, v / sum_w, const
            )
            ghost.rho = const.density + p / const.stiffness
            a.p, wall.compression = (
                attachment * p,
                attachment * const.renormaliser * ghost.volume * compression / sum_w,
            )
            block_sums[row // BLOCK_ROWS, WALL_LOSS] += hydrostatic * wall.compression


@for_each_kernel
def compute_forces(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    walls: Records,
    ghosts: Records,
    block_sums: Records,
    gradients: Records,
    rates: Records,
) -> None:
    """Add the solids' pressure, drag and contact springs to the fluid's rates."""
    const = constants[0]
    contact_range = CONTACT_RANGE * const.spacing
    spring = CONTACT_STIFFNESS * const.stiffness / const.spacing**2
    for i in range(first, last):
        if counts[i, 0] == counts[i, 1]:
            continue
        a, stress, rate, block = particles[i], gradients[i], rates[i], i // BLOCK_ROWS
        fx = fy = compression = handed_back = dissipation = power = torque = 0.0
        for n in range(counts[i, 0], counts[i, 1]):
            j = neighbours[i, n]
            b, ghost, wall = particles[j], ghosts[j], walls[j - const.n_fluid]
            dx, dy, r2, w, f = pair(KERNEL, a, b, const)
            f *= ghost.volume
            # The lattice's renormaliser is used, since a particle's own L would tilt the wall.
            pressure_term = -const.renormaliser * f * (a.p + b.p)
            if r2 < contact_range * contact_range:
                r = math.sqrt(r2 + 1e-6 * const.h**2)
                contact = spring * (contact_range - r) / r
                pressure_term += a.rho * contact
                block_sums[block, CONTACT] += a.mass * spring * (contact_range - r) ** 2 / 2
                block_sums[block, SHIFTING] += a.mass * contact * (rate.x * dx + rate.y * dy)
            drag_x = 2 * f * (const.viscosity * (a.u - ghost.u) + stress.xx * dx + stress.xy * dy)
            drag_y = 2 * f * (const.viscosity * (a.v - ghost.v) + stress.yx * dx + stress.yy * dy)
            if wall.slip:
                normal_part = drag_x * wall.normal_x + drag_y * wall.normal_y
                drag_x, drag_y = normal_part * wall.normal_x, normal_part * wall.normal_y
            fx, fy = fx + pressure_term * dx + drag_x, fy + pressure_term * dy + drag_y
            compression += const.renormaliser * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)
            handed_back += w * wall.compression
            # Drag acts on the surface, at (x, y) from the wall particle.
            x, y = wall.depth * wall.normal_x, wall.depth * wall.normal_y
            drag_power = drag_x * (wall.surface_u - wall.omega * y) + drag_y * (
                wall.surface_v + wall.omega * x
            )
            dissipation += drag_power - drag_x * a.u - drag_y * a.v
            if wall.driven:
                power += pressure_term * (dx * b.u + dy * b.v) + drag_power
                torque += pressure_term * (wall.arm_x * dy - wall.arm_y * dx)
                torque += (wall.arm_x + x) * drag_y - (wall.arm_y + y) * drag_x
        rate.u += fx / a.rho
        rate.v += fy / a.rho
        rate.rho += a.rho * (compression + handed_back / a.volume)
        block_sums[block, VISCOUS] += a.volume * dissipation
        block_sums[block, POWER] += a.volume * power
        block_sums[block, TORQUE] += a.volume * torque
