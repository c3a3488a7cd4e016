"""The lecture's scheme: density by summation, no tension, and walls of fixed fluid particles."""

from testbench.base.jit import compiled
from testbench.sph.compiled.layout import BLOCK, FAST, POWER, TORQUE, VISCOUS, Records
from testbench.sph.compiled.pairs import gravity, kernel, pair


@compiled(fastmath=FAST)
def densities(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records
) -> None:
    k = constants[0]
    own, _ = kernel(k.kernel, 0.0, k.support)
    for i in range(first, last):
        a = particles[i]
        rho = a.mass * own
        for n in range(counts[i, 1]):
            b = particles[near[i, n]]
            rho += b.mass * pair(a, b, k)[3]
        a.rho, a.p, a.volume = rho, max(k.stiffness * (rho - k.density), 0.0), a.mass / rho


@compiled(fastmath=FAST)
def forces(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, rates: Records, ledger: Records,
) -> None:  # fmt: skip
    k = constants[0]
    softening = 0.01 * k.h**2
    for i in range(first, last):
        a = particles[i]
        ax = ay = heat = power = torque = 0.0
        for n in range(counts[i, 1]):
            b = particles[near[i, n]]
            dx, dy, r2, _, f = pair(a, b, k)
            du, dv = a.u - b.u, a.v - b.v
            push = -b.mass * (a.p / a.rho**2 + b.p / b.rho**2) * f
            drag = 2 * k.viscosity * b.volume / a.rho * f * r2 / (r2 + softening)
            if n < counts[i, 0]:
                heat -= drag * (du * du + dv * dv) / 2  # the other half is counted at b
            else:
                wall = walls[near[i, n] - k.fluid]
                drag = 0.0 if wall.slip else drag
                heat -= drag * (du * du + dv * dv)
                if wall.driven:
                    fx, fy = push * dx + drag * du, push * dy + drag * dv
                    power += fx * b.u + fy * b.v
                    torque += wall.arm_x * fy - wall.arm_y * fx
            ax += push * dx + drag * du
            ay += push * dy + drag * dv
        gx, gy = gravity(a, k)
        rates[i].u, rates[i].v = ax + gx, ay + gy
        ledger[i // BLOCK, VISCOUS] += a.mass * heat
        ledger[i // BLOCK, POWER] += a.mass * power
        ledger[i // BLOCK, TORQUE] += a.mass * torque
