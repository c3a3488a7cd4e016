"""Finding whether an error is a multiple of the exact solution, as after a wrong factor or unit."""

from collections.abc import Sequence

import numpy as np

from testbench.base.arrays import Floats
from testbench.sentences import terms as term_sentences

MAX_UNEXPLAINED_FRACTION = 0.1
"""The multiple may leave at most this fraction of an error."""
MAX_FACTOR_CHANGE = 0.1
"""A factor that changes by more than this fraction of its distance from 1 is still converging."""


def describe_multiple(name: str, runs: Sequence[tuple[Floats, Floats]]) -> str:
    """Return a sentence that gives the factor, or an empty string if there is none.

    Each run is its error and the exact solution at the same points, and the finest comes last. The
    finest suggests the multiple, and the run before it must bear that out.
    """
    if len(runs) < 2:
        return ""
    coarse, fine = (_fit_factor(error, exact) for error, exact in runs[-2:])
    if coarse is None or fine is None:
        return ""
    if abs(coarse - fine) <= MAX_FACTOR_CHANGE * abs(fine - 1):
        return term_sentences.multiple_of_solution(name, fine)
    return term_sentences.multiple_of_solution(name, fine, earlier_factor=coarse)


def _fit_factor(error: Floats, exact: Floats) -> float | None:
    """Return the least-squares c in exact + error = c·exact, or None if no c but 1 fits."""
    squared_norm = float(exact @ exact)
    if not (squared_norm and np.isfinite(error).all() and error.any()):
        return None
    excess = float(error @ exact) / squared_norm
    unexplained = np.linalg.norm(error - excess * exact) / np.linalg.norm(error)
    factor = 1 + excess
    return factor if unexplained <= MAX_UNEXPLAINED_FRACTION and factor != 1 else None
