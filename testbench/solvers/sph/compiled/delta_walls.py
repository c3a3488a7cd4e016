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

from testbench.solvers.sph.compiled.lanes import LANES, Lanes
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
from testbench.solvers.sph.compiled.simd import (
    align_stack,
    gather,
    local_copy,
    positive_mask,
    rows_at,
    rows_from,
    scatter,
    sum_lanes,
    where,
    zeros,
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
    wall: Records, x: Lanes, y: Lanes, u: Lanes, v: Lanes, const: Records
) -> tuple[Lanes, Lanes]:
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
    reflected = (1 + depth_ratio) * (u * wall.normal_x + v * wall.normal_y)
    return (
        wall.surface_u + where(wall.slip, u - reflected * wall.normal_x, -depth_ratio * u),
        wall.surface_v + where(wall.slip, v - reflected * wall.normal_y, -depth_ratio * v),
    )


@for_each_kernel
def compute_states(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    starts: Records,
    interleaved: Records,
    walls: Records,
    ghosts: Records,
    faces: Records,
    block_sums: Records,
) -> None:
    """Make each wall particle's ghost, whose volume is as much of the particle's as is wet.

    Its pressure is Σ W·[p_b + ρ_b(g − a_wall)·(x_a − x_b)] / Σ W, over the fluid.
    """
    align_stack()
    const = local_copy(constants)
    for group in range(first // LANES, -(-last // LANES)):
        i, slot = group * LANES, 2 * group
        if starts[slot] == starts[slot + 1]:
            continue  # no fluid lists these particles, so their ghosts are not read
        rows = rows_from(const.n_fluid + i, const.n_fluid + last)
        a, wall = gather(particles, rows), gather(walls, rows_from(i, last))
        gx, gy = gravity(a, const)
        sum_w = fluid_sum = p = hydrostatic = x = y = u = v = compression = zeros()
        for line in range(starts[slot], starts[slot + 1]):
            b = gather(particles, rows_at(interleaved, line))
            dx, dy, r2, w, f = pair(KERNEL, a, b, const)
            w = where(r2 > 0, w, 0.0)  # short lists are padded with the particle itself
            sum_w, fluid_sum, p = sum_w + w, fluid_sum + w * b.volume, p + w * b.p
            hydrostatic += w * b.rho * ((gx - wall.ax) * dx + (gy - wall.ay) * dy)
            x, y, u, v = x - w * dx, y - w * dy, u + w * b.u, v + w * b.v
            compression += b.volume * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)

        per_w, wet = where(sum_w > 0, 1 / sum_w, 0.0), sum_w > 0
        p, attachment = (p + hydrostatic) * per_w, wet
        if const.free_surface:
            attachment = ramp(p, -MAX_WALL_TENSION * const.density * const.stiffness, 0.0)
            wet = ramp(fluid_sum / wall.submerged_sum, *WETTING_RANGE)
        u, v = _extrapolated_velocity(wall, x * per_w, y * per_w, u * per_w, v * per_w, const)
        rho, volume = const.density + p / const.stiffness, wet * a.volume
        scatter(ghosts, rows, (a.x, a.y, u, v, rho, volume, attachment * p, a.mass))

        compression *= attachment * const.renormaliser * volume * per_w
        face_u = wall.surface_u - wall.omega * wall.depth * wall.normal_y
        face_v = wall.surface_v + wall.omega * wall.depth * wall.normal_x
        for_forces = wall.normal_x, wall.normal_y, wall.slip, compression, face_u, face_v
        for_work = a.u, a.v, wall.arm_x, wall.arm_y, wall.depth, wall.driven
        scatter(faces, rows, (*for_forces, *for_work))
        block_sums[i // BLOCK_ROWS, WALL_LOSS] += sum_lanes(hydrostatic * compression, last - i)


@for_each_kernel
def compute_forces(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    starts: Records,
    interleaved: Records,
    ghosts: Records,
    faces: Records,
    gradients: Records,
    rates: Records,
    block_sums: Records,
) -> None:
    """Add the solids' pressure, drag and contact springs to the fluid's rates."""
    align_stack()
    const = local_copy(constants)
    mu, contact_range = const.viscosity, CONTACT_RANGE * const.spacing
    spring = CONTACT_STIFFNESS * const.stiffness / (const.spacing * const.spacing)
    for group in range(first // LANES, -(-last // LANES)):
        i, slot = group * LANES, 2 * group
        if starts[slot + 1] == starts[slot + 2]:
            continue
        rows = rows_from(i, last)
        a, stress, rate = gather(particles, rows), gather(gradients, rows), gather(rates, rows)
        fx = fy = compression = handed_back = zeros()
        dissipation = power = torque = spring_energy = shift_power = zeros()
        for line in range(starts[slot + 1], starts[slot + 2]):
            others = rows_at(interleaved, line)
            ghost, b = gather(ghosts, others), gather(faces, others)
            dx, dy, r2, w, f = pair(KERNEL, a, ghost, const)
            f *= ghost.volume
            # The lattice's renormaliser is used, since a particle's own L would tilt the wall.
            pressure_term = -const.renormaliser * f * (a.p + ghost.p)
            # Short lists are padded with empty ghosts, which have no mass.
            touches = where(ghost.mass > 0, r2 < contact_range * contact_range, 0.0)
            if positive_mask(touches):
                r = math.sqrt(r2 + 1e-6 * const.h * const.h)
                squeeze = where(touches, contact_range - r, 0.0)
                contact = spring * squeeze / r
                pressure_term += a.rho * contact
                spring_energy += spring * squeeze**2 / 2
                shift_power += contact * (rate.x * dx + rate.y * dy)
            drag_x = 2 * f * (mu * (a.u - ghost.u) + stress.xx * dx + stress.xy * dy)
            drag_y = 2 * f * (mu * (a.v - ghost.v) + stress.yx * dx + stress.yy * dy)
            normal_part = drag_x * b.normal_x + drag_y * b.normal_y
            drag_x = where(b.slip, normal_part * b.normal_x, drag_x)
            drag_y = where(b.slip, normal_part * b.normal_y, drag_y)
            pair_x, pair_y = pressure_term * dx + drag_x, pressure_term * dy + drag_y
            fx, fy = fx + pair_x, fy + pair_y
            compression += const.renormaliser * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)
            handed_back += w * b.compression
            dissipation += drag_x * (b.face_u - a.u) + drag_y * (b.face_v - a.v)
            if positive_mask(b.driven):
                # Drag acts on the surface, which is `depth` from the wall particle.
                drag_power = drag_x * b.face_u + drag_y * b.face_v
                drag_moment = b.depth * (b.normal_x * drag_y - b.normal_y * drag_x)
                power += b.driven * (pressure_term * (dx * b.u + dy * b.v) + drag_power)
                torque += b.driven * (b.arm_x * pair_y - b.arm_y * pair_x + drag_moment)

        drho = a.rho * (compression + handed_back / a.volume)
        fields = rate.u + fx / a.rho, rate.v + fy / a.rho, rate.rho + drho
        scatter(rates, rows, (*fields, rate.x, rate.y, 0, 0, 0))
        block, count = i // BLOCK_ROWS, last - i
        block_sums[block, VISCOUS] += sum_lanes(a.volume * dissipation, count)
        block_sums[block, POWER] += sum_lanes(a.volume * power, count)
        block_sums[block, TORQUE] += sum_lanes(a.volume * torque, count)
        block_sums[block, CONTACT] += sum_lanes(a.mass * spring_energy, count)
        block_sums[block, SHIFTING] += sum_lanes(a.mass * shift_power, count)
