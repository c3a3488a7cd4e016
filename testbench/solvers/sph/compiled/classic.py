"""The lecture's scheme: density by summation, no tension, and walls of fixed fluid particles."""

from testbench.solvers.sph.compiled.layout import BLOCK, POWER, TORQUE, VISCOUS, Records
from testbench.solvers.sph.compiled.pairs import (
    KERNEL,
    for_each_kernel,
    gravity,
    inlined,
    kernel,
    pair,
)


@for_each_kernel
def densities(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records
) -> None:
    k = constants[0]
    own, _ = kernel(KERNEL, 0.0, k.support)
    for i in range(first, last):
        a = particles[i]
        rho = a.mass * own
        for n in range(counts[i, 1]):
            b = particles[near[i, n]]
            rho += b.mass * pair(KERNEL, a, b, k)[3]
        a.rho, a.p, a.volume = rho, max(k.stiffness * (rho - k.density), 0.0), a.mass / rho


@inlined
def _pair_forces(kind: int, a: Records, b: Records, k: Records) -> tuple[float, float, float]:
    """a's acceleration by pressure, and by viscosity for each unit of its velocity past b."""
    dx, dy, r2, _, f = pair(kind, a, b, k)
    push = -b.mass * (a.p / a.rho**2 + b.p / b.rho**2) * f
    return push * dx, push * dy, 2 * k.viscosity * b.volume / a.rho * f * r2 / (r2 + 0.01 * k.h**2)


@for_each_kernel
def forces(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, rates: Records, ledger: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for i in range(first, last):
        a = particles[i]
        ax = ay = heat = power = torque = 0.0
        for n in range(counts[i, 0]):
            b = particles[near[i, n]]
            px, py, drag = _pair_forces(KERNEL, a, b, k)
            du, dv = a.u - b.u, a.v - b.v
            ax, ay = ax + px + drag * du, ay + py + drag * dv
            heat -= drag * (du * du + dv * dv) / 2  # the other half is counted at b
        for n in range(counts[i, 0], counts[i, 1]):
            b, wall = particles[near[i, n]], walls[near[i, n] - k.fluid]
            px, py, drag = _pair_forces(KERNEL, a, b, k)
            du, dv = (0.0, 0.0) if wall.slip else (a.u - wall.skin_u, a.v - wall.skin_v)
            ax, ay = ax + px + drag * du, ay + py + drag * dv
            heat -= drag * (du * du + dv * dv)
            if wall.driven:
                power += px * b.u + py * b.v + drag * (du * wall.skin_u + dv * wall.skin_v)
                torque += wall.arm_x * (py + drag * dv) - wall.arm_y * (px + drag * du)
        gx, gy = gravity(a, k)
        rates[i].u, rates[i].v = ax + gx, ay + gy
        ledger[i // BLOCK, VISCOUS] += a.mass * heat
        ledger[i // BLOCK, POWER] += a.mass * power
        ledger[i // BLOCK, TORQUE] += a.mass * torque
