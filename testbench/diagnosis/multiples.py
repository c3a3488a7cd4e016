"""Whether an error is a multiple of the exact solution, as after a wrong factor or unit."""

import math
from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats

UNEXPLAINED = 0.1
"""The most of an error that the multiple may leave."""
STEADY = 0.1
"""Of its distance from 1. A factor that changes by more from run to run is still converging."""


def as_multiple(name: str, runs: Sequence[tuple[Floats, Floats]]) -> str:
    """A sentence that gives the factor; empty if there is none.

    Each run is its error and the exact solution at the same points, and the finest comes last. The
    finest suggests the multiple, and the run before it must bear that out.
    """
    factors = [_factor(error, exact) for error, exact in runs[-2:]]
    if len(factors) < 2 or factors[0] is None or factors[1] is None:
        return ""
    coarse, fine = factors[0], factors[1]
    decimals = max(2, 1 - math.floor(math.log10(abs(fine - 1))))
    said = f"The error is a multiple of the exact solution: {name} is {fine:.{decimals}f} times"
    if abs(coarse - fine) <= STEADY * abs(fine - 1):
        return f"{said} the exact {name}."
    return (
        f"{said} the exact {name} in the finest run, and {coarse:.{decimals}f} in the one before."
    )


def _factor(error: Floats, exact: Floats) -> float | None:
    size = float(exact @ exact)
    if not (size and np.isfinite(error).all() and error.any()):
        return None
    share = float(error @ exact) / size
    left = np.linalg.norm(error - share * exact) / np.linalg.norm(error)
    return 1 + share if left <= UNEXPLAINED and 1 + share != 1 else None
