"""`taylor` beside heyoka, at an error that is no larger than heyoka's."""

import time
from functools import partial

import heyoka as hy
import numpy as np
from odes import BALL, SPRING, arenstorf, lorenz, spring
from race import error_of, race

import testbench as tb

ROUND_OFF = 1e-13
"""Errors below this are equal."""


def kepler(dy, t, y, p):
    pull = (y[0] ** 2 + y[1] ** 2) ** -1.5
    dy[:] = y[2], y[3], -y[0] * pull, -y[1] * pull


def system(equations, n, rho=None):
    """The equations for heyoka, from the function that the other peers get."""
    y, dy = [hy.expression(f"y{i}") for i in range(n)], [None] * n
    equations(dy, hy.time, y, [rho])
    return list(zip(y, dy, strict=True))


def restarted(theirs, start, end):
    theirs.time, theirs.state[:] = 0.0, start
    theirs.propagate_until(end)
    return theirs.state.copy()


def match(title, ours, theirs, tolerance, expected):
    """`ours(tolerance)` starts at heyoka's, which is tightened until the error is no larger."""
    allowed = max(error_of(theirs(), expected), ROUND_OFF)
    while error_of(ours(tolerance), expected) > allowed:
        tolerance /= 2
    contenders = {
        f"testbench taylor at {tolerance:.2g}": partial(ours, tolerance),
        "heyoka": theirs,
    }
    race(title, contenders, expected)


def one_run(case, equations, tolerance, expected=None, order=slice(None), **options):
    """heyoka has the states in `order`. With no known end, it finds that in long double."""
    start, end = case.initial[order], case.span[1]
    if expected is None:
        close = hy.taylor_adaptive(
            equations, start.astype(np.longdouble), fp_type=np.longdouble, compact_mode=True
        )
        close.propagate_until(np.longdouble(end))
        expected = close.state.astype(float)
    theirs = hy.taylor_adaptive(equations, start, tol=tolerance, **options)
    match(
        f"{case.name} to t = {end:.6g}, heyoka at {tolerance:g}",
        lambda rtol: tb.solve(case, "taylor", rtol=rtol, atol=rtol).y[order, -1],
        partial(restarted, theirs, start, end),
        tolerance,
        np.array(expected),
    )


def ball():
    def bounce(theirs, sign):
        theirs.state[1] *= -0.9
        return True

    y, v = hy.make_vars("y", "v")
    event = hy.t_event(y, callback=bounce, direction=hy.event_direction.negative)
    falling = [(y, v), (v, hy.expression(-9.8))]
    one_run(tb.load("bouncing-ball"), falling, 1e-8, BALL, t_events=[event])


def planets():
    case = tb.load("outer-solar-system")
    masses = [1.00000597682, 9.54786104043e-4, 2.85583733151e-4, 4.37273164546e-5, 5.17759138449e-5]
    bodies = hy.model.nbody(6, masses=[*masses, 1 / 1.3e8], Gconst=case.parameters["G"])
    one_run(case, bodies, 1e-10, order=np.arange(36).reshape(2, 6, 3).transpose(1, 0, 2).ravel())


def ensemble(members=10_000):
    rho, width = np.linspace(0, 21, members), hy.recommended_simd_size()

    def theirs(tolerance):
        equations = system(lorenz, 3, hy.par[0])
        batch = hy.taylor_adaptive_batch(equations, np.ones((3, width)), tol=tolerance)

        def run():
            final = np.empty((members, 3))
            for i in range(0, members, width):
                batch.set_time(0.0)
                batch.state[:], batch.pars[0] = 1, rho[i : i + width]
                batch.propagate_until(10.0)
                final[i : i + width] = batch.state.T
            return final

        return run

    def ours(tolerance):
        settings = {"rtol": tolerance, "atol": tolerance, "threads": 1}
        return tb.solve_many("lorenz", "taylor", parameters={"rho": rho}, **settings).final

    title = f"{members:,} Lorenz members on one thread, heyoka's batches of {width} at 1e-8"
    match(title, ours, theirs(1e-8), 1e-8, theirs(1e-16)())


def pythons_share():
    case, shares = tb.load("hanging-spring"), {}
    for name, changes in [("the same run", None), ("a new stiffness each time", {"k": 100.0})]:
        shares[name] = np.inf
        for i in range(2000):
            parameters = changes and {"k": 100 + i / 2000}
            started = time.perf_counter()
            run = tb.solve(case, "taylor", parameters=parameters)
            shares[name] = min(shares[name], time.perf_counter() - started - run.seconds)
    print("\nPython's share of a solve")
    for name, seconds in shares.items():
        print(f"  {name:32}{seconds * 1e6:11.1f} µs")


def main():
    one_run(tb.load("arenstorf"), system(arenstorf, 4), 1e-10)
    orbits = tb.load("kepler").ending_at(200 * np.pi)
    one_run(orbits, system(kepler, 4), 1e-10, orbits.initial)
    one_run(tb.load("lorenz"), system(lorenz, 3, 28.0), 1e-10)
    planets()
    one_run(tb.load("hanging-spring"), system(spring, 2), 1e-8, SPRING)
    ball()
    ensemble()
    pythons_share()
