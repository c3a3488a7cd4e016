"""`delta`'s solids, after Adami, Hu and Adams (2012).

A wall particle takes the pressure of the fluid beside it. Four things are added:

- Its velocity continues the fluid's in a straight line through the surface (Morris, Fox and Zhu,
  1997), so the fluid sticks there and not half a particle further in.
- It acts only once it is wet. Else water would be stopped a kernel short of a dry solid.
- What squeezes it is handed back to the fluid that its pressure came from, without which a wall
  makes or destroys energy.
- A short spring stops a drop, which wets nothing, from creeping between wall particles.
"""

import math

from testbench.solvers.sph.compiled.layout import (
    BLOCK,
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

SUCTION = 1e-3
"""In ρc². Air gets behind water that a wall would pull, so it lets go over this much tension."""
WET = (0.1, 0.6)
"""Of a wall particle's exposure. Just under a waterline it has 0.7; a spacing off water, 0.2."""
CLEARANCE = 0.25
"""In spacings. Fluid nearer a surface counts as this far, which bounds the shear that it feels."""
CONTACT_RANGE = 0.8
"""In spacings. Fluid at rest lies a whole spacing from a wall's particles."""
CONTACT_STIFFNESS = 0.5
"""In (c/dx)², for each unit of mass: as stiff as it can be without shortening the step."""


@inlined
def _continued(
    wall: Records, x: float, y: float, u: float, v: float, k: Records
) -> tuple[float, float]:
    """The velocity at a wall particle, if the fluid's is (u, v) at the offset (x, y) from it."""
    u, v = u - wall.skin_u + wall.spin * y, v - wall.skin_v - wall.spin * x
    clear = (x * wall.normal_x + y * wall.normal_y - wall.depth) / k.spacing
    clear = CLEARANCE + (clear - CLEARANCE) * ramp(clear, 0.0, 2 * CLEARANCE)
    lever = wall.depth / (clear * k.spacing)
    if wall.slip:
        across = (1 + lever) * (u * wall.normal_x + v * wall.normal_y)
        return wall.skin_u + u - across * wall.normal_x, wall.skin_v + v - across * wall.normal_y
    return wall.skin_u - lever * u, wall.skin_v - lever * v


@for_each_kernel
def states(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, ghosts: Records, ledger: Records,
) -> None:  # fmt: skip
    """Make each wall particle's ghost. Its volume is as much of the particle's as is wet."""
    k = constants[0]
    for row in range(first, last):
        i = k.fluid + row
        a, wall, ghost = particles[i], walls[row], ghosts[i]
        gx, gy = gravity(a, k)
        weight = cover = p = head = x = y = u = v = squeeze = 0.0
        for n in range(counts[i, 0]):
            b = particles[near[i, n]]
            dx, dy, _, w, f = pair(KERNEL, a, b, k)
            weight, cover, p = weight + w, cover + w * b.volume, p + w * b.p
            head += w * b.rho * ((gx - wall.ax) * dx + (gy - wall.ay) * dy)
            x, y, u, v = x - w * dx, y - w * dy, u + w * b.u, v + w * b.v
            squeeze += b.volume * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)
        a.p = wall.squeeze = ghost.volume = 0.0
        if weight > 0:
            p, grip, wet = (p + head) / weight, 1.0, 1.0
            if k.free_surface:
                grip = ramp(p, -SUCTION * k.density * k.stiffness, 0.0)
                wet = ramp(cover / wall.exposure, *WET)
            ghost.x, ghost.y, ghost.volume = a.x, a.y, wet * a.volume
            ghost.u, ghost.v = _continued(wall, x / weight, y / weight, u / weight, v / weight, k)
            ghost.rho = k.density + p / k.stiffness
            a.p, wall.squeeze = grip * p, grip * k.renormaliser * ghost.volume * squeeze / weight
            ledger[row // BLOCK, WALL_LOSS] += head * wall.squeeze


@for_each_kernel
def forces(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, ghosts: Records, ledger: Records, slopes: Records, rates: Records,
) -> None:  # fmt: skip
    """Add to the fluid's rates what the solids do to it."""
    k = constants[0]
    touch, spring = CONTACT_RANGE * k.spacing, CONTACT_STIFFNESS * k.stiffness / k.spacing**2
    for i in range(first, last):
        if counts[i, 0] == counts[i, 1]:
            continue
        a, s, rate, block = particles[i], slopes[i], rates[i], i // BLOCK
        fx = fy = compression = handed_back = heat = power = torque = 0.0
        for n in range(counts[i, 0], counts[i, 1]):
            j = near[i, n]
            b, ghost, wall = particles[j], ghosts[j], walls[j - k.fluid]
            dx, dy, r2, w, f = pair(KERNEL, a, b, k)
            f *= ghost.volume
            push = -k.renormaliser * f * (a.p + b.p)  # a particle's own L would tilt the wall
            if r2 < touch * touch:
                r = math.sqrt(r2 + 1e-6 * k.h**2)
                contact = spring * (touch - r) / r
                push += a.rho * contact
                ledger[block, CONTACT] += a.mass * spring * (touch - r) ** 2 / 2
                ledger[block, SHIFTING] += a.mass * contact * (rate.x * dx + rate.y * dy)
            drag_x = 2 * f * (k.viscosity * (a.u - ghost.u) + s.xx * dx + s.xy * dy)
            drag_y = 2 * f * (k.viscosity * (a.v - ghost.v) + s.yx * dx + s.yy * dy)
            if wall.slip:
                across = drag_x * wall.normal_x + drag_y * wall.normal_y
                drag_x, drag_y = across * wall.normal_x, across * wall.normal_y
            fx, fy = fx + push * dx + drag_x, fy + push * dy + drag_y
            compression += k.renormaliser * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)
            handed_back += w * wall.squeeze
            # Drag acts on the surface, at (x, y) from the wall particle.
            x, y = wall.depth * wall.normal_x, wall.depth * wall.normal_y
            dragging = drag_x * (wall.skin_u - wall.spin * y) + drag_y * (
                wall.skin_v + wall.spin * x
            )
            heat += dragging - drag_x * a.u - drag_y * a.v
            if wall.driven:
                power += push * (dx * b.u + dy * b.v) + dragging
                torque += push * (wall.arm_x * dy - wall.arm_y * dx)
                torque += (wall.arm_x + x) * drag_y - (wall.arm_y + y) * drag_x
        rate.u += fx / a.rho
        rate.v += fy / a.rho
        rate.rho += a.rho * (compression + handed_back / a.volume)
        ledger[block, VISCOUS] += a.volume * heat
        ledger[block, POWER] += a.volume * power
        ledger[block, TORQUE] += a.volume * torque
