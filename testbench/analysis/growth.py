"""From the growth of small disturbances in one step to the largest stable step.

Nothing here depends on how long a run is, or on how large a number counts as having blown up. A
margin is growth in units of what round-off could explain, so a step is unstable if its margin is
over 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from testbench.base.arrays import Bools, Complexes, Floats
from testbench.results.records import StabilityVerdict

RESOLUTION = 1e-12
"""Growth in a step below this can't be told from round-off."""
NEGLIGIBLE = 1e-6
"""An eigenvalue, or its real part, below this fraction of the largest is taken as zero."""
SLOW_GROWTH = 0.2
"""A mode whose real part is below this fraction of its size oscillates more than it grows."""
SCAN = np.concatenate(
    [np.geomspace(1e-7, 0.03, 12)[:-1], np.geomspace(0.03, 30, 50), np.geomspace(30, 1e3, 5)[1:]]
)
"""The values of |λ|·dt that are tried, before the first unstable one is narrowed down."""


@dataclass(frozen=True)
class Growth:
    margin: float
    factor: float
    """The most that a disturbance which should not grow is multiplied by."""


@dataclass(frozen=True)
class Limit:
    verdict: StabilityVerdict
    dt: float
    """Where growth is first seen; inf if nowhere."""
    factors: Floats
    """At each step of the scan."""


def find_limit(
    growth_at: Callable[[float], Growth], fastest: float, partitioned: bool = False
) -> Limit:
    """`fastest` is the largest |λ|, which sets the range of steps to try."""
    steps = SCAN / fastest
    scan = [growth_at(step) for step in steps]
    factors = np.array([growth.factor for growth in scan])
    first = next((i for i, growth in enumerate(scan) if not growth.margin <= 1), None)
    if first is None:
        return Limit("always", np.inf, factors)
    if first == 0:
        return Limit("never", steps[0], factors)
    # Below that there may be a narrow unstable band, above all for a composition of steps.
    ratio, stable, unstable = 1.005 if partitioned else 1.04, steps[first - 1], steps[first]
    low, high = np.log([steps[SCAN > 0.3][0], min(unstable, 30 / fastest)])
    for step in np.exp(np.arange(low, high, np.log(ratio)))[1:]:
        if not growth_at(step).margin <= 1:
            stable, unstable = step / ratio, step
            break
    while unstable - stable > 1e-7 * unstable:
        middle = (stable + unstable) / 2
        stable, unstable = (middle, unstable) if growth_at(middle).margin <= 1 else (stable, middle)
    # Past a true limit growth sets in at once. Growth that is there at every step only rises out
    # of the round-off, like a power of dt.
    faded = unstable * fastest < 1 and growth_at(1.25 * unstable).margin < 100
    return Limit("never" if faded else "conditional", float(unstable), factors)


def constrains(eigenvalues: Complexes, fastest: float) -> Bools:
    """Which modes a stable method must not let grow: those that truly decay or oscillate.

    An oscillation that grows slowly counts, though only growth well beyond its own does.
    """
    size = np.abs(eigenvalues)
    return (eigenvalues.real <= SLOW_GROWTH * size) & (size > NEGLIGIBLE * fastest)


def modal_growth(
    factors: Floats, eigenvalues: Complexes, dt: float, leeway: float, noise: Floats | float = 0
) -> tuple[Growth, int]:
    """The worst of some modes, each multiplied by its factor in a step, and which one that is.

    An oscillation that decays here but grows elsewhere on the path passes through neutral, where
    a frozen Jacobian says nothing. It may grow at the rate `leeway`, as the true solution does.
    """
    if not len(factors):
        return Growth(0, np.nan), 0
    size = NEGLIGIBLE * np.abs(eigenvalues)
    spiralling = (np.abs(eigenvalues.real) > size) & (np.abs(eigenvalues.imag) > size)
    true_rate = np.maximum(spiralling * leeway, 2 * eigenvalues.real)
    with np.errstate(over="ignore"):
        margins = (factors - np.exp(np.minimum(dt * true_rate, 700))) / (RESOLUTION + noise)
    worst = int(np.nan_to_num(margins, nan=np.inf).argmax())
    return Growth(float(margins[worst]), float(factors.max())), worst


def matrix_growth(
    step: Floats, jacobian: Floats, dt: float, fastest: float, leeway: float, partitioned: bool
) -> Growth:
    """The growth of the linear map `step`, leaving out what y' = jacobian·y has itself.

    The map of a multistep method acts on several states, the newest first.
    """
    if not np.isfinite(step).all():
        # An implicit step that is too ill-conditioned to solve is no evidence of growth.
        return Growth(0, np.nan) if dt * fastest > 30 else Growth(np.inf, np.inf)
    n = len(jacobian)
    jacobian, (scale, _) = scipy.linalg.matrix_balance(jacobian, permute=False, separate=True)
    scale = np.tile(scale, len(step) // n)
    step = step * scale / scale[:, None]
    roots, left, right = scipy.linalg.eig(step, left=True)
    with np.errstate(all="ignore"):
        sensitivity = np.minimum(1 / np.abs((left.conj() * right).sum(axis=0)), 1e9)
        noise = 30 * np.finfo(float).eps * max(1, np.abs(step).max()) * sensitivity
        noise *= 1 + (dt * fastest) ** 2  # an implicit step's equations grow ill-conditioned
        if partitioned:
            true = scipy.linalg.eigvals(jacobian)
            kept = _beyond_true_growth(roots, true, fastest)
            rates = np.full(len(roots), true[constrains(true, fastest)].real.max(initial=0) + 0j)
        else:
            shapes = right[:n]
            rates = (shapes.conj() * (jacobian @ shapes)).sum(axis=0) / (abs(shapes) ** 2).sum(
                axis=0
            )
            kept = np.flatnonzero(constrains(rates, fastest))
    return modal_growth(np.abs(roots[kept]), rates[kept], dt, leeway, noise[kept])[0]


def _beyond_true_growth(roots: Complexes, eigenvalues: Complexes, fastest: float) -> np.ndarray:
    """A partitioned method mixes the modes, so they can only be discounted by counting."""
    idle = np.abs(eigenvalues) <= NEGLIGIBLE * fastest
    growing = ~idle & ~constrains(eigenvalues, fastest)
    moving = np.argsort(np.abs(roots - 1))[idle.sum() :]
    return moving[np.argsort(-np.abs(roots[moving]))][growing.sum() :]
