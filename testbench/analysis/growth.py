"""Finds the largest stable step from the growth of small disturbances in one step.

Nothing here depends on how long a run is, or on how large a number counts as having blown up. A
margin is growth in units of what round-off could explain, so a step is unstable if its margin is
over 1.
"""

import math
import sys
from collections.abc import Callable
from itertools import product

import numpy as np
import scipy  # which loads scipy.linalg on first use

from testbench.base.arrays import Bools, Complexes, Floats
from testbench.contracts import Growth, Limit, Scan

MIN_RESOLVED_GROWTH = 1e-12
"""Growth in one step below this can't be told from round-off."""
ZERO_EIGENVALUE_FRACTION = 1e-6
"""An eigenvalue, or its real part, below this fraction of the largest is taken as zero."""
SLOW_GROWTH_FRACTION = 0.2
"""A mode whose real part is below this fraction of its size oscillates more than it grows."""
SCALED_SCAN_STEPS = np.concatenate(
    [np.geomspace(1e-7, 0.03, 12)[:-1], np.geomspace(0.03, 30, 50), np.geomspace(30, 1e3, 5)[1:]]
)
"""These values of |λ|·dt are tried, before the first unstable one is narrowed down."""
MIN_ONSET_MARGIN = 100
"""At 1.25 times a true limit, growth is at least this many times what can be resolved."""
MIN_STABLE_RANGE = 1.5
"""Steps must be stable over this factor under the lowest failure, or the search goes on below."""
RAGGED_MARGIN_RATIO = 1.3
"""A margin that falls by this factor as the step rises owes something to chance."""
MAX_START_UP_STEPS = 5
"""A multistep method starts with another formula for up to this many steps."""
MAX_HISTORY_STEPS = 5
"""A multistep method looks back for up to this many steps."""
MIN_SIGNAL_TO_ROUNDING = 1e3
"""A change must be this many times the rounding to take part in a fit."""


def linear_scan(fastest: float, partitioned: bool) -> Scan:
    """Return the steps to try on a linear problem whose largest |λ| is `fastest`.

    A partitioned method is a composition of steps, which has the narrowest unstable bands.
    """
    log_spacing = 0.005 if partitioned else 0.04
    close_steps = 0.3 * np.exp(np.arange(0, math.log(100), log_spacing)) / fastest
    return Scan(
        SCALED_SCAN_STEPS / fastest,
        closer_steps=lambda top: close_steps.tolist(),
        hidden_growth_below=1 / fastest,
    )


def find_limit(growth_at: Callable[[float], Growth], scan: Scan) -> Limit:
    """Return the largest step below which every step that was tried is stable.

    The search brackets the limit on the scan's steps, looks for narrow unstable bands below it, and
    then bisects.
    """
    tried: dict[float, Growth] = {}

    def is_stable(dt: float) -> bool:
        if dt not in tried:
            tried[dt] = growth_at(dt)
        return tried[dt].margin <= 1

    steps = scan.steps.tolist()
    first_stable = next((i for i in range(scan.start, -1, -1) if is_stable(steps[i])), None)
    if first_stable is None:
        return Limit("never", steps[0], tried)
    unstable = next((dt for dt in steps[first_stable:] if not is_stable(dt)), math.inf)

    while lower := [dt for dt in scan.closer_steps(min(unstable, steps[-1])) if dt < unstable]:
        band = next((dt for dt in lower if not is_stable(dt)), None)
        if band is None:
            break
        unstable = band
        # Bands come in families, so one that lies well below the last starts a new search.
        if unstable > max(MIN_STABLE_RANGE * lower[0], lower[-1] / MIN_STABLE_RANGE):
            break
        if unstable <= MIN_STABLE_RANGE * steps[0]:
            return Limit("never", unstable, tried)
    if unstable == math.inf:
        return Limit("always", math.inf, tried)

    stable = max(dt for dt in tried if dt < unstable)
    if safe_step := _step_below_ragged_margins(tried, unstable, scan.ragged_margin):
        return Limit("conditional", safe_step, tried)
    while unstable > (1 + scan.precision) * stable:
        middle = math.sqrt(stable * unstable)
        if is_stable(middle):
            stable = middle
        else:
            unstable = middle
    # Past a true limit growth sets in at once. Growth that is there at every step only rises out
    # of the round-off, like a power of dt.
    is_gradual = (
        unstable < scan.hidden_growth_below and growth_at(1.25 * unstable).margin < MIN_ONSET_MARGIN
    )
    return Limit("never" if is_gradual else "conditional", stable, tried)


def _step_below_ragged_margins(
    tried: dict[float, Growth], unstable: float, allowed: float
) -> float | None:
    """Return the last step before any margin over `allowed`, or None if margins rise smoothly.

    On stiff contact a run's size depends on where in a step each impact falls. Among the steps that
    were not tried, some are then much worse than any that were.
    """
    steps = sorted(dt for dt in tried if dt < unstable)
    margins = np.array([tried[dt].margin for dt in steps])
    first_over = int((margins > allowed).argmax())
    if not first_over or np.count_nonzero(margins[:-1] > RAGGED_MARGIN_RATIO * margins[1:]) < 2:
        return None
    return steps[first_over - 1]


def fitted_growth(states: Floats, rounding: float) -> tuple[float, float] | None:
    """Return the growth factor per step of a linear recurrence's worst mode, and its uncertainty.

    Only the states are known, a column each, to within `rounding` of their size. So the recurrence
    is fitted to their changes by Prony's method, on the first two thirds and on the last two
    thirds. Returns None if too few changes stand out from the rounding.
    """
    changes = np.diff(states)[:, MAX_START_UP_STEPS:-1]  # the last step may be a short one
    state_sizes = np.abs(states[:, MAX_START_UP_STEPS + 1 : -1]).max(axis=0)
    stands_out = np.abs(changes).max(axis=0) > MIN_SIGNAL_TO_ROUNDING * rounding * state_sizes
    count = int(np.argmin(np.append(stands_out, False))) - MAX_HISTORY_STEPS
    if count < 3 * MAX_HISTORY_STEPS:
        return None
    histories = np.vstack([changes[:, i : i + count + 1] for i in range(MAX_HISTORY_STEPS)])
    sizes = np.abs(histories[:, :-1]).max(axis=0)
    before, after = histories[:, :-1] / sizes, histories[:, 1:] / sizes
    factors = []
    for part in np.s_[:, : -count // 3], np.s_[:, count // 3 :]:
        u, singular_values, vt = np.linalg.svd(before[part], full_matrices=False)
        kept = singular_values > singular_values[0] * math.sqrt(rounding)
        step_matrix = u[:, kept].T @ after[part] @ vt[kept].T / singular_values[kept]
        factors.append(float(np.abs(np.linalg.eigvals(step_matrix)).max()))
    uncertainty = min(10 * np.ptp(factors), math.sqrt(rounding)) + 10 * rounding
    return min(factors), uncertainty


def limiting_modes(eigenvalues: Complexes, fastest: float) -> Bools:
    """Return which modes a stable method must not let grow: those that truly decay or oscillate.

    An oscillation that grows slowly counts too, but only growth well beyond its own is unstable.
    """
    size = np.abs(eigenvalues)
    return (eigenvalues.real <= SLOW_GROWTH_FRACTION * size) & (
        size > ZERO_EIGENVALUE_FRACTION * fastest
    )


def modal_growth(
    factors: Floats, eigenvalues: Complexes, dt: float, leeway: float, noise: Floats | float = 0
) -> tuple[Growth, int]:
    """Return the growth of the worst mode, and its index. A step multiplies each by its factor.

    An oscillation that decays here but grows elsewhere on the path passes through neutral, where a
    frozen Jacobian says nothing. It may grow at the rate `leeway`, as the true solution does.
    """
    if not len(factors):
        return Growth(0, np.nan), 0
    negligible = ZERO_EIGENVALUE_FRACTION * np.abs(eigenvalues)
    spiralling = (np.abs(eigenvalues.real) > negligible) & (np.abs(eigenvalues.imag) > negligible)
    true_rate = np.maximum(np.where(spiralling, leeway, 0.0), 2 * eigenvalues.real)
    with np.errstate(over="ignore"):
        true_factors = np.exp(np.minimum(dt * true_rate, 700))
        margins = (factors - true_factors) / (MIN_RESOLVED_GROWTH + noise)
    worst = int(margins.argmax())  # NaN counts as the largest
    return Growth(float(margins[worst]), float(factors.max())), worst


class LinearSystem:
    """The equations y' = jacobian·y, against whose own growth the growth of a step is measured.

    A search tries hundreds of steps, so what depends on the equations alone is worked out once.
    `fastest` is the largest |λ| that can limit the step, and `leeway` is that of `modal_growth`.
    """

    def __init__(self, jacobian: Floats, fastest: float, leeway: float, partitioned: bool) -> None:
        self.fastest, self.leeway, self.partitioned = fastest, leeway, partitioned
        self.jacobian, (self.scale, _) = scipy.linalg.matrix_balance(
            jacobian, permute=False, separate=True
        )
        eigenvalues = scipy.linalg.eigvals(self.jacobian)
        limiting = limiting_modes(eigenvalues, fastest)
        constant = np.abs(eigenvalues) <= ZERO_EIGENVALUE_FRACTION * fastest
        self.largest_rate = complex(eigenvalues[limiting].real.max(initial=0))
        self.constant_modes = int(constant.sum())
        self.growing_modes = int((~constant & ~limiting).sum())

    def growth(self, step: Floats, dt: float) -> Growth:
        """Return the growth of the linear map `step`, beyond what the equations have themselves.

        The map of a multistep method acts on several states, the newest first.
        """
        if not np.isfinite(step).all():
            # An implicit step that is too ill-conditioned to solve is no evidence of growth.
            return Growth(0, np.nan) if dt * self.fastest > 30 else Growth(np.inf, np.inf)
        n = len(self.jacobian)
        scale = np.concatenate([self.scale] * (len(step) // n))
        step = step * scale / scale[:, None]
        roots, left, right = _eigensystem(step)
        with np.errstate(all="ignore"):
            condition_numbers = np.minimum(1 / np.abs((left.conj() * right).sum(axis=0)), 1e9)
            noise = 30 * sys.float_info.epsilon * max(1, np.abs(step).max()) * condition_numbers
            noise *= 1 + (dt * self.fastest) ** 2  # an implicit step grows ill-conditioned
            if self.partitioned:
                kept = self._roots_beyond_true_growth(roots)
                rates = np.full(len(roots), self.largest_rate)
            else:
                modes = right[:n]
                # The Rayleigh quotient gives the Jacobian's eigenvalue that each root stands for.
                squared_norms = (abs(modes) ** 2).sum(axis=0)
                rates = (modes.conj() * (self.jacobian @ modes)).sum(axis=0) / squared_norms
                kept = limiting_modes(rates, self.fastest).nonzero()[0]
        return modal_growth(np.abs(roots[kept]), rates[kept], dt, self.leeway, noise[kept])[0]

    def _roots_beyond_true_growth(self, roots: Complexes) -> np.ndarray:
        """Return the indices of the roots that stand for neither a constant mode nor a growing one.

        A partitioned method mixes the modes, so they can only be discounted by counting: one of the
        roots nearest to 1 for each constant mode, and one of the largest for each growing mode.
        """
        others = np.abs(roots - 1).argsort()[self.constant_modes :]
        return others[(-np.abs(roots[others])).argsort()][self.growing_modes :]


def _eigensystem(matrix: Floats) -> tuple[Complexes, np.ndarray, np.ndarray]:
    """Return the eigenvalues, and the left and right eigenvectors, as `scipy.linalg.eig` does.

    On a small matrix that function spends most of its time on checking its arguments.
    """
    real, imaginary, left, right, status = scipy.linalg.lapack.dgeev(matrix)
    if status:
        raise np.linalg.LinAlgError("the eigenvalues of a step's matrix did not converge")
    if pairs := (imaginary > 0).nonzero()[0].tolist():
        # LAPACK gives a conjugate pair's vectors as their real part and their imaginary part.
        left, right = left.astype(complex), right.astype(complex)
        for vectors, i in product((left, right), pairs):
            vectors.imag[:, i] = vectors.real[:, i + 1]
            vectors[:, i + 1] = vectors[:, i].conj()
    return real + 1j * imaginary, left, right
