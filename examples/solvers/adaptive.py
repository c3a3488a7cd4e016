"""The pendulum by SciPy's RK45, as a program that takes a tolerance.

testbench verify pendulum --command "python examples/solvers/adaptive.py {tol}"
"""

import math
import sys

from scipy.integrate import solve_ivp


def pendulum(t, y):
    return [y[1], -9.80665 * math.sin(y[0])]


tolerance = float(sys.argv[1])
run = solve_ivp(pendulum, (0, 10), [2, 0], rtol=tolerance, atol=tolerance)
for row in zip(run.t, *run.y, strict=True):
    print(*(f"{x:.17g}" for x in row))
