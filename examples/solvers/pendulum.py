"""The pendulum case with velocity Verlet, written to a file.

testbench verify pendulum --command "python examples/solvers/pendulum.py {steps} {until} {out}"
"""

import sys
from math import sin
from pathlib import Path

steps, until, out = int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])
h, theta, omega = until / steps, 2.0, 0.0

with out.open("w") as table:
    print("t theta omega", file=table)
    for n in range(steps + 1):
        print(n * h, theta, omega, file=table)
        omega -= h / 2 * 9.80665 * sin(theta)
        theta += h * omega
        omega -= h / 2 * 9.80665 * sin(theta)
