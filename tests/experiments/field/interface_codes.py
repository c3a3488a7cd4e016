"""Codes for conduction through several materials, right and wrong."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

import testbench as tb


def harmonic(a, b):
    return 2 * a * b / (a + b)


def arithmetic(a, b):
    return (a + b) / 2


def finite_volumes(case, k, mean=harmonic, dimensions=1, wall=2, reaction=0, radial=False):
    """Return solve(n) for -div(k grad T) + reaction·T in a unit box, with T given on its faces.

    A `wall` of 1 puts the last value along the first axis a whole cell away, and not half.
    """
    mms, axes = tb.mms(case), ["r", "z"] if radial else ["x", "y"]

    def solve(n):
        h = 1 / n
        points = np.array(np.meshgrid(*[(np.arange(n) + 0.5) * h] * dimensions, indexing="ij"))
        index = np.arange(n**dimensions).reshape(points[0].shape)
        kc, points = k(*points).ravel(), points.reshape(dimensions, -1)
        radius = points[0] if radial else np.ones(index.size)
        right = mms.source_T(*points) * radius * h**2
        matrix = sparse.diags(reaction * radius * h**2).tocsr()
        for axis in range(dimensions):
            rows = np.moveaxis(index, axis, 0)
            a, b = rows[:-1].ravel(), rows[1:].ravel()
            g = mean(kc[a], kc[b]) * (radius[a] + radius[b]) / 2
            entries = np.r_[g, g, -g, -g], (np.r_[a, b, a, b], np.r_[a, b, b, a])
            matrix += sparse.coo_matrix(entries, matrix.shape)
            for end in (0, 1):
                cells = np.ravel(rows[-end])
                face = points[:, cells].copy()
                face[axis] = end
                g = (wall if end and not axis else 2) * kc[cells] * (face[0] if radial else 1)
                matrix += sparse.coo_matrix((g, (cells, cells)), matrix.shape)
                right[cells] += g * mms.exact_T(*face)
        return {**dict(zip(axes, points, strict=False)), "T": spsolve(matrix, right)}

    return solve
