"""The temperature of a square plate with a warm spot, by finite volumes. It has no exact solution.

testbench gci examples/solvers/plate.py:solve --order 2
testbench gci --command "python examples/solvers/plate.py {n}" --order 2
"""

import sys

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


def solve(n):
    centres = (np.arange(n) + 0.5) / n
    x, y = (each.ravel() for each in np.meshgrid(centres, centres))
    diagonal = np.r_[3, np.full(n - 2, 2), 3]  # The edges are held at 0, half a cell away.
    line = n**2 * sparse.diags([-1.0, diagonal, -1.0], [-1, 0, 1], (n, n))
    heating = 100 * np.exp(-20 * ((x - 0.4) ** 2 + (y - 0.6) ** 2))
    return {"x": x, "y": y, "T": spsolve(sparse.kronsum(line, line).tocsc(), heating)}


if __name__ == "__main__":
    run = solve(int(sys.argv[1]))
    np.savetxt(sys.stdout, np.column_stack(list(run.values())), header="x y T")
