"""These are the loops of `classic`, the lecture's scheme.

It has density by summation, no tension, and walls of fixed fluid particles.
"""

from testbench.solvers.sph.compiled.layout import BLOCK_ROWS, POWER, TORQUE, VISCOUS, Records
from testbench.solvers.sph.compiled.pairs import (
    KERNEL,
    for_each_kernel,
    gravity,
    inlined,
    kernel,
    pair,
)


@for_each_kernel
def compute_densities(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
) -> None:
    """Set ρ_a = Σ m_b·W and p = max(c²(ρ − ρ₀), 0)."""
    const = constants[0]
    self_w, _ = kernel(KERNEL, 0.0, const.support)
    for i in range(first, last):
        a = particles[i]
        rho = a.mass * self_w
        for n in range(counts[i, 1]):
            b = particles[neighbours[i, n]]
            rho += b.mass * pair(KERNEL, a, b, const)[3]
        a.rho, a.p, a.volume = rho, max(const.stiffness * (rho - const.density), 0.0), a.mass / rho


@inlined
def _pair_forces(kind: int, a: Records, b: Records, const: Records) -> tuple[float, float, float]:
    """Return a's acceleration by b's pressure, and the drag for each unit of u_a − u_b.

    The first is −m_b(p_a/ρ_a² + p_b/ρ_b²)∇W, and the second is 2μ·V_b·F·r²/(ρ_a(r² + 0.01h²)).
    """
    dx, dy, r2, _, f = pair(kind, a, b, const)
    pressure_term = -b.mass * (a.p / a.rho**2 + b.p / b.rho**2) * f
    return (
        pressure_term * dx,
        pressure_term * dy,
        2 * const.viscosity * b.volume / a.rho * f * r2 / (r2 + 0.01 * const.h**2),
    )


@for_each_kernel
def compute_forces(
    first: int,
    last: int,
    particles: Records,
    constants: Records,
    neighbours: Records,
    counts: Records,
    walls: Records,
    rates: Records,
    block_sums: Records,
) -> None:
    """Set each fluid particle's acceleration, and add to the viscous loss, power and torque."""
    const = constants[0]
    for i in range(first, last):
        a = particles[i]
        ax = ay = dissipation = power = torque = 0.0
        for n in range(counts[i, 0]):
            b = particles[neighbours[i, n]]
            px, py, drag = _pair_forces(KERNEL, a, b, const)
            du, dv = a.u - b.u, a.v - b.v
            ax, ay = ax + px + drag * du, ay + py + drag * dv
            dissipation -= drag * (du * du + dv * dv) / 2  # the other half is counted at b
        for n in range(counts[i, 0], counts[i, 1]):
            b, wall = particles[neighbours[i, n]], walls[neighbours[i, n] - const.n_fluid]
            px, py, drag = _pair_forces(KERNEL, a, b, const)
            du, dv = (0.0, 0.0) if wall.slip else (a.u - wall.surface_u, a.v - wall.surface_v)
            ax, ay = ax + px + drag * du, ay + py + drag * dv
            dissipation -= drag * (du * du + dv * dv)
            if wall.driven:
                power += px * b.u + py * b.v + drag * (du * wall.surface_u + dv * wall.surface_v)
                torque += wall.arm_x * (py + drag * dv) - wall.arm_y * (px + drag * du)
        gx, gy = gravity(a, const)
        rates[i].u, rates[i].v = ax + gx, ay + gy
        block_sums[i // BLOCK_ROWS, VISCOUS] += a.mass * dissipation
        block_sums[i // BLOCK_ROWS, POWER] += a.mass * power
        block_sums[i // BLOCK_ROWS, TORQUE] += a.mass * torque
