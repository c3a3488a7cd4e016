"""Shock-capturing schemes for the tests, right and wrong, written apart from the testbench."""

from dataclasses import dataclass, replace

import numpy as np

TINY = 1e-12


@dataclass(frozen=True)
class Tube:
    """A Riemann problem on [0, 1]. The number of values in a state tells the system."""

    left: tuple
    right: tuple
    until: float
    constant: float = 1.4
    at: float = 0.5

    @property
    def names(self):
        return [("u",), ("h", "u"), ("rho", "u", "p")][len(self.left) - 1]

    def case_text(self):
        system, constant = [("burgers", ""), ("shallow-water", "g"), ("euler", "gamma")][
            len(self.left) - 1
        ]
        left, right = (
            ", ".join(f"{name} = {value}" for name, value in zip(self.names, side, strict=True))
            for side in (self.left, self.right)
        )
        line = f"{constant} = {self.constant}\n" if constant else ""
        return (
            f'span = [0, {self.until}]\n[domain]\nx = [0, 1]\n[riemann]\nsystem = "{system}"\n'
            f"{line}at = {self.at}\nleft = {{ {left} }}\nright = {{ {right} }}\n"
        )

    def conserved(self, w):
        if len(w) == 1:
            return w
        energy = [w[2] / (self.constant - 1) + w[0] * w[1] ** 2 / 2] if len(w) == 3 else []
        return np.array([w[0], w[0] * w[1], *energy])

    def primitive(self, q):
        if len(q) == 1:
            return q
        u = np.where(q[0] > TINY, q[1] / np.maximum(q[0], TINY), 0)
        pressure = [(self.constant - 1) * (q[2] - q[1] * u / 2)] if len(q) == 3 else []
        return np.array([q[0], u, *pressure])

    def flux(self, w):
        if len(w) == 1:
            return w**2 / 2
        q = self.conserved(w)
        p = w[2] if len(w) == 3 else self.constant * w[0] ** 2 / 2
        return np.array([q[1], q[1] * w[1] + p, *((q[2:] + p) * w[1])])

    def speeds(self, w):
        """Return u and the speed of sound."""
        if len(w) == 1:
            return w[0], 0 * w[0]
        squared = w[2] / np.maximum(w[0], TINY) if len(w) == 3 else w[0]
        return w[1], np.sqrt(self.constant * np.maximum(squared, 0))


TUBES = {
    "sod": Tube((1, 0, 1), (0.125, 0, 0.1), 0.2),
    "stoker": Tube((1, 0), (0.1, 0), 0.1, 9.81),
    "ritter": Tube((1, 0), (0, 0), 0.05, 9.81),
    "burgers-shock": Tube((1,), (0,), 0.5),
    "sonic": Tube((1, 0.75, 1), (0.125, 0, 0.1), 0.2, at=0.3),
    "near-vacuum": Tube((1, -2, 0.4), (1, 2, 0.4), 0.15),
    "vacuum": Tube((1, -4, 0.4), (1, 4, 0.4), 0.1),
    "blast": Tube((1, 0, 1000), (1, 0, 0.01), 0.012),
    "lax": Tube((0.445, 0.698, 3.528), (0.5, 0, 0.571), 0.13),
    "contact": Tube((1.4, 0.5, 1), (1, 0.5, 1), 0.37, at=0.3),
    "bores": Tube((1, 2), (1, -1), 0.11, 9.81),
    "burgers-inside": Tube((2,), (-0.5,), 0.3137, at=1 / 3),
    "burgers-weak": Tube((1,), (0.9,), 0.3),
    "burgers-fan": Tube((-0.5,), (1,), 0.3),
}


def rusanov(tube, a, b, ratio):
    speed = np.maximum(*(abs(u) + c for u, c in map(tube.speeds, (a, b))))
    return (tube.flux(a) + tube.flux(b) - speed * (tube.conserved(b) - tube.conserved(a))) / 2


def lax_friedrichs(tube, a, b, ratio):
    return (tube.flux(a) + tube.flux(b) - (tube.conserved(b) - tube.conserved(a)) / ratio) / 2


def lax_wendroff(tube, a, b, ratio):
    """Richtmyer's two steps, with a viscosity in proportion to the change in speed."""
    qa, qb = tube.conserved(a), tube.conserved(b)
    middle = (qa + qb - ratio * (tube.flux(b) - tube.flux(a))) / 2
    (ua, ca), (ub, cb) = tube.speeds(a), tube.speeds(b)
    return tube.flux(tube.primitive(middle)) - 0.3 * (abs(ub - ua) + abs(cb - ca)) * (qb - qa)


def _outer_speeds(tube, a, b):
    (ua, ca), (ub, cb) = tube.speeds(a), tube.speeds(b)
    return np.minimum(ua - ca, ub - cb) - TINY, np.maximum(ua + ca, ub + cb) + TINY


def hll(tube, a, b, ratio):
    low, high = _outer_speeds(tube, a, b)
    low, high = np.minimum(low, 0), np.maximum(high, 0)
    jump = tube.conserved(b) - tube.conserved(a)
    return (high * tube.flux(a) - low * tube.flux(b) + low * high * jump) / (high - low)


def hllc(tube, a, b, ratio):
    low, high = _outer_speeds(tube, a, b)
    ma, mb = a[0] * (low - a[1]), b[0] * (high - b[1])
    star = (b[2] - a[2] + ma * a[1] - mb * b[1]) / (ma - mb)
    w, speed = np.where(star > 0, a, b), np.where(star > 0, low, high)
    q, mass = tube.conserved(w), w[0] * (speed - w[1])
    energy = q[2] / w[0] + (star - w[1]) * (star + w[2] / mass)
    inner = mass / (speed - star) * np.array([1 + 0 * star, star, energy])
    return tube.flux(w) + np.where(speed * star < 0 + (star == 0), speed, 0) * (inner - q)


def roe(tube, a, b, ratio, fix=0.25):
    """Roe's flux, with Harten's entropy fix over this fraction of the fastest speed."""
    jump = tube.conserved(b) - tube.conserved(a)
    if len(a) == 1:
        speeds, waves = [(a[0] + b[0]) / 2], [jump]
    else:
        share = np.sqrt(a[0]) / (np.sqrt(a[0]) + np.sqrt(b[0]))
        u = share * a[1] + (1 - share) * b[1]
        one = np.ones_like(u)
    if len(a) == 2:
        c = np.sqrt(tube.constant * (a[0] + b[0]) / 2)
        speeds = [u - c, u + c]
        right = (jump[1] - (u - c) * jump[0]) / (2 * c)
        waves = [(jump[0] - right) * np.array([one, u - c]), right * np.array([one, u + c])]
    if len(a) == 3:
        ha, hb = ((tube.conserved(w)[2] + w[2]) / w[0] for w in (a, b))
        total = share * ha + (1 - share) * hb
        c = np.sqrt((tube.constant - 1) * (total - u**2 / 2))
        dp, du = (b[2] - a[2]) / c**2, np.sqrt(a[0] * b[0]) * (b[1] - a[1]) / c
        speeds = [u - c, u, u + c]
        waves = [
            (dp - du) / 2 * np.array([one, u - c, total - u * c]),
            (jump[0] - dp) * np.array([one, u, u**2 / 2]),
            (dp + du) / 2 * np.array([one, u + c, total + u * c]),
        ]
    width = fix * np.abs(speeds).max() + TINY
    sizes = [np.where(abs(s) < width, (s**2 + width**2) / (2 * width), abs(s)) for s in speeds]
    return (tube.flux(a) + tube.flux(b) - sum(map(np.multiply, sizes, waves))) / 2


def roe_without_fix(tube, a, b, ratio):
    return roe(tube, a, b, ratio, fix=0)


def godunov(tube, a, b, ratio):
    """Godunov's flux, with Newton's method for the state between the waves."""
    if len(a) == 1:
        return np.maximum(np.maximum(a, 0) ** 2, np.minimum(b, 0) ** 2) / 2
    g = tube.constant if len(a) == 3 else 2
    pa, pb = (w[2] if len(w) == 3 else tube.constant * w[0] ** 2 / 2 for w in (a, b))

    def behind(rho, ahead, p):
        """Return the density behind a wave, and the velocity that it takes off."""
        r = p / ahead
        shocked = (r * (g + 1) + g - 1) / (r * (g - 1) + g + 1) if len(a) == 3 else np.sqrt(r)
        density = rho * np.where(r > 1, shocked, r ** (1 / g))
        in_fan = 2 * np.sqrt(g * ahead / rho) / (g - 1) * (r ** ((g - 1) / (2 * g)) - 1)
        return density, np.where(r > 1, np.sqrt(abs((p - ahead) * (1 / rho - 1 / density))), in_fan)

    def gap(p):
        return behind(a[0], pa, p)[1] + behind(b[0], pb, p)[1] + b[1] - a[1]

    p = (pa + pb) / 2
    for _ in range(5):
        p = p * np.exp(np.clip(1e-6 * gap(p) / (gap(p) - gap(p * (1 + 1e-6))), -3, 3))
    u = (a[1] + b[1] + behind(b[0], pb, p)[1] - behind(a[0], pa, p)[1]) / 2
    sign = np.where(u > 0, 1, -1)
    rho0, u0, p0 = np.where(u > 0, [a[0], a[1], pa], [b[0], -b[1], pb])
    c0, rho = np.sqrt(g * p0 / rho0), behind(rho0, p0, p)[0]
    c = (2 * c0 + (g - 1) * u0).clip(0) / (g + 1)
    sonic = [rho0 * (c / c0) ** (2 / (g - 1)), c, p0 * (c / c0) ** (2 * g / (g - 1))]
    is_ahead = np.where(p > p0 * (1 + 1e-9), rho * sign * u > rho0 * u0, u0 > c0)
    is_sonic = (p < p0) & (sign * u > np.sqrt(g * p / rho))
    w = np.where(is_ahead, [rho0, u0, p0], np.where(is_sonic, sonic, [rho, sign * u, p]))
    w[1] *= sign
    return tube.flux(w[: len(a)])


LIMITERS = {
    "minmod": lambda a, b: np.minimum(a, b),
    "mc": lambda a, b: np.minimum(2 * np.minimum(a, b), (a + b) / 2),
    "van-leer": lambda a, b: 2 * a * b / (a + b + 1e-300),
    "superbee": lambda a, b: np.maximum(np.minimum(2 * a, b), np.minimum(a, 2 * b)),
}


def _weno(a, b, c, d, e):
    roughness = [
        13 / 12 * (a - 2 * b + c) ** 2 + (a - 4 * b + 3 * c) ** 2 / 4,
        13 / 12 * (b - 2 * c + d) ** 2 + (b - d) ** 2 / 4,
        13 / 12 * (c - 2 * d + e) ** 2 + (3 * c - 4 * d + e) ** 2 / 4,
    ]
    weights = [share / (1e-6 + r) ** 2 for share, r in zip((1, 6, 3), roughness, strict=True)]
    values = [2 * a - 7 * b + 11 * c, -b + 5 * c + 2 * d, 2 * c + 5 * d - e]
    return sum(map(np.multiply, weights, values)) / (6 * sum(weights))


def _face_states(w, reconstruction):
    """Return the states before and after each face, given three ghost cells at each end."""
    if reconstruction is None:
        return w[:, 2:-3], w[:, 3:-2]
    if reconstruction == "weno":
        rows = [w[:, i : w.shape[1] - 5 + i] for i in range(6)]
        return _weno(*rows[:5]), _weno(*rows[:0:-1])
    a, b = np.diff(w)[:, 1:-2], np.diff(w)[:, 2:-1]
    slopes = (np.sign(a) + np.sign(b)) / 2 * LIMITERS[reconstruction](abs(a), abs(b))
    return (w[:, 2:-2] + slopes / 2)[:, :-1], (w[:, 2:-2] - slopes / 2)[:, 1:]


def _primitive_rate(tube, w, h):
    """The equations as w_t + A(w)·w_x = 0, with Rusanov's viscosity, which does not conserve."""
    w = w[:, 2:-2]
    u, c = tube.speeds(w)
    speed = np.maximum((abs(u) + c)[1:], (abs(u) + c)[:-1])
    slope, inner = (w[:, 2:] - w[:, :-2]) / (2 * h), w[:, 1:-1]
    if len(w) == 1:
        return -inner * np.where(inner > 0, np.diff(w)[:, :-1], np.diff(w)[:, 1:]) / h
    force = slope[2] / inner[0] if len(w) == 3 else tube.constant * slope[0]
    terms = [inner[0] * slope[1], force, *(tube.constant * inner[2:] * slope[1])]
    return np.diff(speed * np.diff(w)) / (2 * h) - inner[1] * slope - np.array(terms)


def scheme(tube, flux=rusanov, reconstruction=None, courant=0.45, **options):
    """Return solve(n). A `flux` of None updates the primitive variables in place of the conserved.

    The options are `conserved` for the output, `nodes` for the grid, `ends` for the ghost cells'
    mode, and any of the tube's own fields, to plant a fault.
    """
    conserved, nodes = options.pop("conserved", False), options.pop("nodes", False)
    ends = options.pop("ends", "edge")
    tube = replace(tube, **options)

    def solve(n):
        h = 1 / n
        x = np.linspace(0, 1, n + 1) if nodes else (np.arange(n) + 0.5) * h
        left, right = (np.array(side, float)[:, None] for side in (tube.left, tube.right))
        q = tube.conserved(np.where(x < tube.at, left, right))

        def advance(q, dt):
            w = np.pad(tube.primitive(q), ((0, 0), (3, 3)), ends)
            if flux is None:
                return tube.conserved(w[:, 3:-3] + dt * _primitive_rate(tube, w, h))
            return q - dt / h * np.diff(flux(tube, *_face_states(w, reconstruction), dt / h))

        t = 0.0
        while t < tube.until * (1 - 1e-12):
            u, c = tube.speeds(tube.primitive(q))
            dt = min(courant * h / (abs(u) + c).max(), tube.until - t)
            if not dt > 1e-4 * h * tube.until and t + dt < tube.until * (1 - 1e-9):
                raise FloatingPointError("the step has collapsed")
            first = advance(q, dt)
            if reconstruction == "weno":
                first = (q + 2 * advance((3 * q + advance(first, dt)) / 4, dt)) / 3
            elif reconstruction:
                first = (q + advance(first, dt)) / 2
            q, t = first, t + dt
        if conserved:
            names = [("u",), ("h", "hu"), ("rho", "m", "E")][len(q) - 1]
            return {"x": x, **dict(zip(names, q, strict=True))}
        return {"x": x, **dict(zip(tube.names, tube.primitive(q), strict=True))}

    return solve
