"""The second-order scheme of Negi and Ramachandran (arXiv 2107.11859), with mirrored walls.

Gradients are exact for linear fields, and a Laplacian is the gradient taken twice. A wall
particle takes the reflection of a linear fit to the fluid at its mirror point.
"""

import math

from testbench.base.jit import compiled
from testbench.sph.compiled.layout import BLOCK, DIFFUSION, FAST, POWER, TORQUE, VISCOUS, Records
from testbench.sph.compiled.pairs import gravity, kernel, pair

SHIFT = 0.5
"""In smoothing lengths."""


@compiled(fastmath=FAST, forceinline=True)
def _inverse(xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    """Of a symmetric matrix; zero if the neighbours behind it lie nearly on one line."""
    determinant = xx * yy - xy * xy
    if determinant > 1e-3 * (xx + yy) ** 2:
        return yy / determinant, -xy / determinant, xx / determinant
    return 0.0, 0.0, 0.0


@compiled(fastmath=FAST)
def volumes(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records
) -> None:
    k = constants[0]
    own, _ = kernel(k.kernel, 0.0, k.support)
    for i in range(first, last):
        total = own
        for n in range(counts[i, 1]):
            total += pair(particles[i], particles[near[i, n]], k)[3]
        particles[i].volume = 1 / total


@compiled(fastmath=FAST)
def wall_states(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for row in range(first, last):
        i = k.fluid + k.solids + row
        ghost, mirror = particles[k.fluid + row], particles[i]
        wall, image = walls[row], walls[k.solids + row]
        total = x = y = xx = xy = yy = 0.0
        for n in range(counts[i, 0]):
            dx, dy, _, w, _ = pair(mirror, particles[near[i, n]], k)
            total, x, y = total + w, x + w * dx, y + w * dy
            xx, xy, yy = xx + w * dx * dx, xy + w * dx * dy, yy + w * dy * dy
        # The fit is a weighted mean: the kernel's weights, tilted to put their centre on the point.
        x, y = x / total, y / total
        lxx, lxy, lyy = _inverse(xx - total * x * x, xy - total * x * y, yy - total * y * y)
        tilt_x, tilt_y = lxx * x + lxy * y, lxy * x + lyy * y
        u = v = rho = 0.0
        for n in range(counts[i, 0] if total > 0 else 0):
            b = particles[near[i, n]]
            dx, dy, _, w, _ = pair(mirror, b, k)
            w *= 1 / total - tilt_x * (dx - x) - tilt_y * (dy - y)
            u, v, rho = u + w * (b.u - mirror.u), v + w * (b.v - mirror.v), rho + w * b.rho
        rho = rho if total > 0 else k.density

        nx, ny = wall.arm_x - image.arm_x, wall.arm_y - image.arm_y
        if wall.slip:  # only the normal part is reversed
            normal = 2 * (u * nx + v * ny) / (nx * nx + ny * ny)
            u, v = normal * nx - u, normal * ny - v
        # The mirror point moves with the solid, so its velocity gives the ghost's own.
        wall.ghost_u, wall.ghost_v = ghost.u - u, ghost.v - v
        gx, gy = gravity(ghost, k)
        head = (gx - (wall.ax + image.ax) / 2) * nx + (gy - (wall.ay + image.ay) / 2) * ny
        ghost.rho = rho * (1 + head / k.stiffness)
        ghost.p = k.stiffness * (ghost.rho - k.density)


@compiled(fastmath=FAST)
def gradients(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, slopes: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for i in range(first, last):
        a, slope = particles[i], slopes[i]
        u, v = a.u, a.v
        if i >= k.fluid:
            u, v = walls[i - k.fluid].ghost_u, walls[i - k.fluid].ghost_v
        xx = xy = yy = ux = uy = vx = vy = rhox = rhoy = 0.0
        for n in range(counts[i, 1]):
            j = near[i, n]
            b = particles[j]
            dx, dy, _, _, f = pair(a, b, k)
            wx, wy = b.volume * f * dx, b.volume * f * dy
            du, dv, drho = b.u - u, b.v - v, b.rho - a.rho
            if n >= counts[i, 0]:
                du, dv = walls[j - k.fluid].ghost_u - u, walls[j - k.fluid].ghost_v - v
            xx, xy, yy = xx - wx * dx, xy - wx * dy, yy - wy * dy
            ux, uy, vx, vy = ux + du * wx, uy + du * wy, vx + dv * wx, vy + dv * wy
            rhox, rhoy = rhox + drho * wx, rhoy + drho * wy
        lxx, lxy, lyy = _inverse(xx, xy, yy)
        slope.lxx, slope.lxy, slope.lyy = lxx, lxy, lyy
        slope.ux, slope.uy = lxx * ux + lxy * uy, lxy * ux + lyy * uy
        slope.vx, slope.vy = lxx * vx + lxy * vy, lxy * vx + lyy * vy
        slope.rhox, slope.rhoy = lxx * rhox + lxy * rhoy, lxy * rhox + lyy * rhoy


@compiled(fastmath=FAST)
def forces(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    walls: Records, slopes: Records, rates: Records, ledger: Records,
) -> None:  # fmt: skip
    k = constants[0]
    for i in range(first, last):
        a, s, block = particles[i], slopes[i], i // BLOCK
        curve_u = curve_v = curve_rho = 0.0
        for n in range(counts[i, 1]):
            t = slopes[near[i, n]]
            b = particles[near[i, n]]
            dx, dy, _, _, f = pair(a, b, k)
            f *= b.volume
            wx, wy = f * (s.lxx * dx + s.lxy * dy), f * (s.lxy * dx + s.lyy * dy)
            curve_u += (t.ux - s.ux) * wx + (t.uy - s.uy) * wy
            curve_v += (t.vx - s.vx) * wx + (t.vy - s.vy) * wy
            curve_rho += (t.rhox - s.rhox) * wx + (t.rhoy - s.rhoy) * wy
            if n >= counts[i, 0] and walls[near[i, n] - k.fluid].driven:
                # The load on a solid is the flux of momentum across its surface, pair by pair.
                wall, p = walls[near[i, n] - k.fluid], a.p + b.p
                xx, yy = 2 * k.viscosity * (s.ux + t.ux) - p, 2 * k.viscosity * (s.vy + t.vy) - p
                xy = k.viscosity * (s.uy + s.vx + t.uy + t.vx)
                fx, fy = a.volume * (xx * wx + xy * wy), a.volume * (xy * wx + yy * wy)
                mirror = k.solids + near[i, n] - k.fluid
                arm_x, arm_y = (
                    (wall.arm_x + walls[mirror].arm_x) / 2,
                    (wall.arm_y + walls[mirror].arm_y) / 2,
                )
                m = particles[k.fluid + mirror]
                ledger[block, POWER] += (fx * (b.u + m.u) + fy * (b.v + m.v)) / 2
                ledger[block, TORQUE] += arm_x * fy - arm_y * fx
        gx, gy = gravity(a, k)
        rates[i].u = gx + (k.viscosity * curve_u - k.stiffness * s.rhox) / a.rho
        rates[i].v = gy + (k.viscosity * curve_v - k.stiffness * s.rhoy) / a.rho
        rates[i].rho = k.diffusion * curve_rho - a.rho * (s.ux + s.vy)
        straining = 2 * s.ux**2 + 2 * s.vy**2 + (s.uy + s.vx) ** 2
        ledger[block, VISCOUS] += a.volume * k.viscosity * straining
        ledger[block, DIFFUSION] -= a.volume * a.p / a.rho * k.diffusion * curve_rho


@compiled(fastmath=FAST)
def shifts(
    first: int, last: int, particles: Records, constants: Records, near: Records, counts: Records,
    moves: Records,
) -> None:  # fmt: skip
    """How far to move each particle, away from where its neighbours crowd it."""
    k = constants[0]
    for i in range(first, last):
        x = y = 0.0
        for n in range(counts[i, 1]):
            b = particles[near[i, n]]
            dx, dy, r2, w, _ = pair(particles[i], b, k)
            w *= b.mass / math.sqrt(r2 + 1e-12 * k.h**2)
            x, y = x + w * dx, y + w * dy
        moves[i, 0], moves[i, 1] = SHIFT * k.h / k.density * x, SHIFT * k.h / k.density * y


@compiled()
def carry(
    first: int, last: int, particles: Records, constants: Records, slopes: Records, moves: Records
) -> None:
    """Shift the particles, and take their fields along so that the flow stays as it was."""
    k = constants[0]
    for i in range(first, last):
        a, s, dx, dy = particles[i], slopes[i], moves[i, 0], moves[i, 1]
        a.x, a.y = a.x + dx, a.y + dy
        a.u, a.v = a.u + s.ux * dx + s.uy * dy, a.v + s.vx * dx + s.vy * dy
        a.rho += s.rhox * dx + s.rhoy * dy
        a.p = k.stiffness * (a.rho - k.density)
