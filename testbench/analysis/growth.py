"""From the growth of small disturbances in one step to the largest stable step.

Nothing here depends on how long a run is, or on how large a number counts as having blown up. A
margin is growth in units of what round-off could explain, so a step is unstable if its margin is
over 1.
"""

import math
from collections.abc import Callable

import numpy as np
import scipy.linalg

from testbench.base.arrays import Bools, Complexes, Floats
from testbench.contracts import Growth, Limit, Scan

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
AT_ONCE = 100
"""A quarter past a true limit, growth is at least this many times what can be resolved."""
CLEAR = 1.5
"""Steps must hold for this factor under the lowest failure, or the search goes on below."""
RAGGED = 1.3
"""A margin that falls by this factor as the step rises owes something to chance."""
START_UP = DEPTH = 5
"""A multistep method starts in another way, and then looks back, for up to this many steps."""
SIGNAL = 1e3
"""A change must be this many times the rounding to take part in a fit."""


def linear_scan(fastest: float, partitioned: bool) -> Scan:
    """`fastest` is the largest |λ|. A composition of steps has the narrowest unstable bands."""
    fine = 0.3 * np.exp(np.arange(0, math.log(100), 0.005 if partitioned else 0.04))
    return Scan(SCAN / fastest, fine=lambda top: (fine / fastest).tolist(), faint=1 / fastest)


def find_limit(growth_at: Callable[[float], Growth], scan: Scan) -> Limit:
    tried: dict[float, Growth] = {}

    def holds(dt: float) -> bool:
        if dt not in tried:
            tried[dt] = growth_at(dt)
        return tried[dt].margin <= 1

    steps = scan.steps.tolist()
    first = next((i for i in range(scan.start, -1, -1) if holds(steps[i])), None)
    if first is None:
        return Limit("never", steps[0], tried)
    unstable = next((dt for dt in steps[first:] if not holds(dt)), math.inf)
    while lower := [dt for dt in scan.fine(min(unstable, steps[-1])) if dt < unstable]:
        unstable = next((dt for dt in lower if not holds(dt)), unstable)
        # Bands come in families, so one that lies well below the last starts a new search.
        if unstable not in lower or unstable > max(CLEAR * lower[0], lower[-1] / CLEAR):
            break
        if unstable <= CLEAR * steps[0]:
            return Limit("never", unstable, tried)
    if unstable == math.inf:
        return Limit("always", math.inf, tried)
    stable = max(dt for dt in tried if dt < unstable)
    if wary := _under_ragged_margins(tried, unstable, scan.ragged_margin):
        return Limit("conditional", wary, tried)
    while unstable > (1 + scan.precision) * stable:
        middle = math.sqrt(stable * unstable)
        stable, unstable = (middle, unstable) if holds(middle) else (stable, middle)
    # Past a true limit growth sets in at once. Growth that is there at every step only rises out
    # of the round-off, like a power of dt.
    faded = unstable < scan.faint and growth_at(1.25 * unstable).margin < AT_ONCE
    return Limit("never" if faded else "conditional", stable, tried)


def _under_ragged_margins(
    tried: dict[float, Growth], unstable: float, allowed: float
) -> float | None:
    """The last step before any margin over `allowed`; None if the margins rise smoothly.

    On stiff contact a run's size depends on where in a step each impact falls. Among the steps that
    were not tried, some are then much worse than any that were.
    """
    steps = sorted(dt for dt in tried if dt < unstable)
    margins = np.array([tried[dt].margin for dt in steps])
    first = int((margins > allowed).argmax())
    if not first or np.count_nonzero(margins[:-1] > RAGGED * margins[1:]) < 2:
        return None
    return steps[first - 1]


def fitted_growth(states: Floats, rounding: float) -> tuple[float, float] | None:
    """What a linear recurrence multiplies its worst mode by from row to row, and the doubt in that.

    Only its states are known, a column each, to within `rounding` of their size. So the recurrence
    is fitted to their changes (Prony's method), twice. None if there are too few.
    """
    changes = np.diff(states)[:, START_UP:-1]  # the last step may be a short one
    sizes = np.abs(changes).max(axis=0)
    above = sizes > SIGNAL * rounding * np.abs(states[:, START_UP + 1 : -1]).max(axis=0)
    count = int(np.argmin(np.append(above, False))) - DEPTH
    if count < 3 * DEPTH:
        return None
    stacked = np.vstack([changes[:, i : i + count + 1] for i in range(DEPTH)])
    sizes = np.abs(stacked[:, :-1]).max(axis=0)
    before, after, factors = stacked[:, :-1] / sizes, stacked[:, 1:] / sizes, []
    for part in np.s_[:, : -count // 3], np.s_[:, count // 3 :]:
        u, weights, v = np.linalg.svd(before[part], full_matrices=False)
        kept = weights > weights[0] * math.sqrt(rounding)
        step = u[:, kept].T @ after[part] @ v[kept].T / weights[kept]
        factors.append(float(np.abs(np.linalg.eigvals(step)).max()))
    return min(factors), min(10 * np.ptp(factors), math.sqrt(rounding)) + 10 * rounding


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
