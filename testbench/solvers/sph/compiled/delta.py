"""δ-SPH: weakly compressible, with density diffusion and pairwise-conservative forces.

Walls follow Adami, Hu and Adams (2012), with two additions. What squeezes a wall particle is
handed back to the fluid that its pressure came from, without which a wall makes or destroys
energy. And a short spring stops a drop with no pressure from creeping between wall particles.
"""

import math

from numba import carray

from testbench.solvers.sph.compiled.layout import (
    BLOCK,
    CONTACT,
    DIFFUSION,
    POWER,
    TORQUE,
    VISCOUS,
    WALL_LOSS,
    Records,
)
from testbench.solvers.sph.compiled.pairs import (
    KERNEL,
    for_each_kernel,
    gravity,
    kernel,
    pair,
    wrapped,
)
from testbench.solvers.sph.compiled.simd import (
    LANES,
    RHO,
    ROOM,
    VOLUME,
    U,
    V,
    X,
    Y,
    lay_out,
    table_on_stack,
)

SHEAR = 8
"""2·(dimensions + 2), in Monaghan and Gingold's viscosity, which conserves angular momentum."""
SUCTION = 1e-3
"""In ρc². A wall lets go smoothly over this much tension: a jump would spoil the order in dt."""
CONTACT_RANGE = 0.8
"""In spacings. Fluid at rest lies a whole spacing from a wall's particles."""
CONTACT_STIFFNESS = 0.5
"""In (c/dx)², for each unit of mass: as stiff as it can be without shortening the step."""


@for_each_kernel
def wall_states(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, ledger: Records,
) -> None:  # fmt: skip
    """Give each wall particle the pressure and the mirrored velocity of the fluid beside it."""
    k = constants[0]
    for row in range(first, last):
        i = k.fluid + row
        a, wall = particles[i], walls[row]
        gx, gy = gravity(a, k)
        weight = p = head = u = v = squeeze = 0.0
        for n in range(counts[i, 0]):
            b = particles[near[i, n]]
            dx, dy, _, w, f = pair(KERNEL, a, b, k)
            weight += w
            p += w * b.p
            head += w * b.rho * ((gx - wall.ax) * dx + (gy - wall.ay) * dy)
            u += w * b.u
            v += w * b.v
            squeeze += a.volume * b.volume * f * ((a.u - b.u) * dx + (a.v - b.v) * dy)
        a.p, wall.squeeze, wall.ghost_u, wall.ghost_v = 0.0, 0.0, a.u, a.v
        if weight > 0:
            wall.ghost_u, wall.ghost_v = 2 * wall.skin_u - u / weight, 2 * wall.skin_v - v / weight
            a.p, grip = (p + head) / weight, 1.0
            if a.p < 0 and k.free_surface:  # air gets behind water that a wall would pull
                s = max(1 + a.p / (SUCTION * k.density * k.stiffness), 0.0)
                grip = s**3 * (10 - 15 * s + 6 * s**2)
            a.p, wall.squeeze = grip * a.p, grip * squeeze / weight
            ledger[row // BLOCK, WALL_LOSS] += head * wall.squeeze


@for_each_kernel
def forces(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, rates: Records, ledger: Records,
) -> None:  # fmt: skip
    k = constants[0]
    shear, softening = SHEAR * k.viscosity, 1e-6 * k.h**2
    touch, spring = CONTACT_RANGE * k.spacing, CONTACT_STIFFNESS * k.stiffness / k.spacing**2
    table = carray(table_on_stack(), LANES * ROOM)
    for i in range(first, last):
        a, block = particles[i], i // BLOCK
        gx, gy = gravity(a, k)
        # The gradient of density at rest is left out of the diffusion, so still water stays still.
        settled = a.rho / k.stiffness
        fx = fy = compression = spread = heat = 0.0
        listed = int(counts[i, 0])
        for start in range(0, listed, ROOM):
            filled = lay_out(particles, near, i, start, min(start + ROOM, listed), table)
            for place in range(filled):
                dx, dy = wrapped(a.x - table[X + place], a.y - table[Y + place], k)
                r2, rho = dx * dx + dy * dy, table[RHO + place]
                f = kernel(KERNEL, r2, k.support)[1] * table[VOLUME + place]
                parting = (a.u - table[U + place]) * dx + (a.v - table[V + place]) * dy
                stress = shear * parting / (r2 + softening)
                # The neighbour's pressure is worked out again, which is quicker than fetching it.
                push = f * (stress - a.p - k.stiffness * (rho - k.density))
                fx += push * dx
                fy += push * dy
                heat -= f * stress * parting
                compression += f * parting
                spread += f * (a.rho - rho - settled * (gx * dx + gy * dy + k.attraction * r2 / 2))
        heat /= 2  # the other half is counted at b

        for n in range(counts[i, 0], counts[i, 1]):
            b, wall = particles[near[i, n]], walls[near[i, n] - k.fluid]
            dx, dy, r2, w, f = pair(KERNEL, a, b, k)
            f *= b.volume
            parting = (a.u - b.u) * dx + (a.v - b.v) * dy
            slipping = (a.u - wall.ghost_u) * dx + (a.v - wall.ghost_v) * dy
            stress = 0.0 if wall.slip else shear * slipping / (r2 + softening)
            push = f * (stress - a.p - b.p)
            if r2 < touch * touch:
                r = math.sqrt(r2 + softening)
                push += a.rho * spring * (touch - r) / r
                ledger[block, CONTACT] += a.mass * spring * (touch - r) ** 2 / 2
            fx += push * dx
            fy += push * dy
            sliding = (wall.skin_u - b.u) * dx + (wall.skin_v - b.v) * dy
            heat -= f * stress * (parting - sliding)
            compression += f * parting + w * wall.squeeze / a.volume
            if wall.driven:
                ledger[block, POWER] += a.volume * (
                    push * (dx * b.u + dy * b.v) + f * stress * sliding
                )
                ledger[block, TORQUE] += a.volume * push * (wall.arm_x * dy - wall.arm_y * dx)

        spread *= 2 * k.diffusion
        rates[i].u, rates[i].v = fx / a.rho + gx, fy / a.rho + gy
        rates[i].rho = a.rho * compression + spread
        ledger[block, VISCOUS] += a.volume * heat
        ledger[block, DIFFUSION] -= a.volume * a.p / a.rho * spread
