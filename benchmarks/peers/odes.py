"""The same ODE work in the testbench, SciPy, CyRK and C."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numba
import numpy as np
from CyRK import nb_diffeq_addr, nbsolve2_ivp, pysolve_ivp
from race import race
from scipy.integrate import solve_ivp

import testbench as tb

MU = 0.012277471
SPRING, BALL = [8.13032498807788, 58.76317777241382], [1.739999571582825, 3.798953442580815]
"""The end states, from their formulas."""


def spring(dy, t, y, p):
    dy[0] = y[1]
    dy[1] = 9.80665 - 100 * y[0]


def arenstorf(dy, t, y, p):
    d1 = (y[0] + MU) ** 2 + y[1] ** 2
    d2 = (y[0] - 1 + MU) ** 2 + y[1] ** 2
    earth, moon = (1 - MU) / (d1 * d1**0.5), MU / (d2 * d2**0.5)
    dy[0] = y[2]
    dy[1] = y[3]
    dy[2] = y[0] + 2 * y[3] - earth * (y[0] + MU) - moon * (y[0] - 1 + MU)
    dy[3] = y[1] - 2 * y[2] - earth * y[1] - moon * y[1]


def hires(dy, t, y, p):
    dy[0] = -1.71 * y[0] + 0.43 * y[1] + 8.32 * y[2] + 0.0007
    dy[1] = 1.71 * y[0] - 8.75 * y[1]
    dy[2] = -10.03 * y[2] + 0.43 * y[3] + 0.035 * y[4]
    dy[3] = 8.32 * y[1] + 1.71 * y[2] - 1.12 * y[3]
    dy[4] = -1.745 * y[4] + 0.43 * y[5] + 0.43 * y[6]
    dy[5] = -280 * y[5] * y[7] + 0.69 * y[3] + 1.71 * y[4] - 0.43 * y[5] + 0.69 * y[6]
    dy[6] = 280 * y[5] * y[7] - 1.81 * y[6]
    dy[7] = 1.81 * y[6] - 280 * y[5] * y[7]


def lorenz(dy, t, y, p):
    dy[0] = 10 * (y[1] - y[0])
    dy[1] = y[0] * (p[0] - y[2]) - y[1]
    dy[2] = y[0] * y[1] - 8 / 3 * y[2]


def one_run(name, equations, method, theirs, rtol, atol, expected):
    case = tb.load(name)
    start, address = case.initial, nb_diffeq_addr(equations)

    def returning(t, y):
        dy = [0.0] * len(y)
        equations(dy, t, y.tolist(), None)
        return dy

    @numba.njit
    def cyrk(span, start):
        solution = nbsolve2_ivp(address, span, start, theirs, rtol=rtol, atol=atol)
        end = solution.y[:, -1].copy()
        solution.free()
        return end

    contenders = {
        f"testbench {method}": lambda: tb.solve(case, method, rtol=rtol, atol=atol).y[:, -1],
        f"SciPy {theirs}": lambda: solve_ivp(
            returning, case.span, start, theirs, rtol=rtol, atol=atol
        ).y[:, -1],
        f"CyRK {theirs}, numba": lambda: cyrk(case.span, start),
    }
    race(f"{name} at rtol {rtol:g}", contenders, expected)


def ball():
    case = tb.load("bouncing-ball")

    def floor(t, y):
        return y[0]

    floor.terminal, floor.direction = True, -1

    def with_restarts(solve):
        t, y = 0.0, np.array([2.0, 10.0])
        while t < 10:
            done = solve(
                lambda t, y: np.array([y[1], -9.8]),
                (t, 10.0),
                y,
                events=(floor,),
                rtol=1e-8,
                atol=1e-8,
            )
            t, y = done.t[-1], done.y[:, -1].copy()
            y = y if t >= 10 else np.array([0.0, -0.9 * y[1]])
        return y

    contenders = {
        "testbench dopri5": lambda: tb.solve(case, "dopri5").y[:, -1],
        "SciPy RK45": lambda: with_restarts(solve_ivp),
        "CyRK RK45": lambda: with_restarts(pysolve_ivp),
    }
    race("bouncing-ball", contenders, BALL)


def long_runs(steps=30_000_000, dt=1e-3):
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "loops.so"), Path(__file__).with_name("loops.c")
        subprocess.run(
            ["cc", "-O3", "-march=native", "-shared", "-fPIC", source, "-o", library], check=True
        )
        loops = ctypes.CDLL(library)
    for method in ("symplectic-euler", "rk4"):

        def in_c(method=method):
            y = (ctypes.c_double * 2)(10, 10)
            loops[method.replace("-", "_")](y, ctypes.c_double(dt), ctypes.c_long(steps))
            return np.array(y)

        def ours(method=method):
            return tb.solve("hanging-spring", method, dt=dt, until=steps * dt).y[:, -1]

        race(f"{steps:,} steps of {method} (error: from C)", {"testbench": ours, "C": in_c}, in_c())


def ensemble(members=10_000):
    rho, address, start = np.linspace(0, 21, members), nb_diffeq_addr(lorenz), np.ones(3)

    def ours(threads=None, tolerance=1e-8):
        settings = {"rtol": tolerance, "atol": tolerance, "threads": threads}
        return tb.solve_many("lorenz", "dop853", parameters={"rho": rho}, **settings).final

    @numba.njit
    def cyrk(rho, start):
        final = np.empty((len(rho), 3))
        for i in range(len(rho)):
            run = nbsolve2_ivp(
                address, (0.0, 10.0), start, "DOP853", args=rho[i : i + 1], rtol=1e-8, atol=1e-8
            )
            final[i] = run.y[:, -1]
            run.free()
        return final

    contenders = {
        "testbench dop853, 1 thread": lambda: ours(1),
        "testbench dop853, all threads": ours,
        "CyRK DOP853, numba, 1 thread": lambda: cyrk(rho, start),
    }
    race(f"{members:,} Lorenz members at 1e-8", contenders, ours(tolerance=1e-13))


def main():
    published = {
        name: np.array([*tb.load(name).file.published.final.values()])
        for name in ("arenstorf", "hires")
    }
    one_run("hanging-spring", spring, "dopri5", "RK45", 1e-8, 1e-8, SPRING)
    one_run("arenstorf", arenstorf, "dopri5", "RK45", 1e-10, 1e-10, published["arenstorf"])
    ball()
    one_run("hires", hires, "radau5", "Radau", 1e-8, 1e-10, published["hires"])
    long_runs()
    ensemble()
