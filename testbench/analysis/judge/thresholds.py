"""Every threshold of the judge, each with its reason.

A rate is the slope log(e₁/e₂)/log(h₁/h₂) between two runs. An error is a fraction of the solution's
size.
"""

# Which runs count

MIN_RUNS = 3
"""Three runs give two rates, which are the fewest that can be seen to agree."""
MAX_USABLE_ERROR = 0.5
"""An error above this is comparable to the solution, and says nothing about order."""
MAX_EXACT_ERROR = 1e-10
"""Errors at a floor that is higher than this are too large to be called exact."""
MAX_EXACT_ERROR_WITH_DIFFERENCES = 1e-7
"""This replaces `MAX_EXACT_ERROR` for a finite-difference Jacobian, which keeps half the digits."""
MAX_AMPLIFIED_ROUND_OFF = 1e-8
"""Round-off that a case amplifies up to this still leaves finer runs nothing more to show."""
MIN_REFINEMENT_RATIO = 1.45
"""A run that is refined by a smaller ratio adds more noise than information."""
FLOOR_MARGIN = 10
"""A floor is about this many times what its cause adds to an error, so rates above it are clean."""

# When rates have reached an order

ORDER_TOLERANCE = 0.15
"""A rate within this of an order is near it. True orders are a half or more apart."""
RELATIVE_ORDER_TOLERANCE = 0.05
"""This fraction of a high order is allowed instead, as round-off comes before its rates settle."""
MAX_RESTING_CHANGE = 0.002
"""A rate that changes by no more than this is at rest: sampling the error moves it as much."""
HIGH_ORDER = 4
"""From this order up, errors often reach the floor before their rate has come to rest."""
MIN_LOGARITHM_RUNS = 5
"""With fewer runs, a factor of log h looks like any other slow approach to an order."""
SETTLED_ORDER_TOLERANCE = 0.03
"""A rate this near a whole order, for each unit of that order, gains nothing from more runs."""

# When rates prove that an order is out of reach

REMAINING_CHANGE_SAFETY = 4
"""The next term of the error predicts how far the rates have still to move. Later terms can move
them further, so a failure must survive this many times that prediction."""
MAX_STALLED_RATE = 0.2
"""Rates within this of zero mean that refining no longer reduces the error."""
ORDER_GAP = 0.5
"""True orders are multiples of this. The rates of a correct method can pause at any value on their
way, but seldom at another such multiple."""
WHOLE_ORDER_TOLERANCE = 0.1
"""Two rates this near a lower whole order have settled on it."""
HALF_ORDER_TOLERANCE = 0.03
"""Orders such as 1.5 are rare, so two rates must be nearer to have settled on one."""
MIN_CANCELLATION_EXCESS = 1
"""A rate this far above the claim comes from two terms of the error that cancel."""
EVEN_LADDER_TOLERANCE = 0.05
"""Refinements that differ by less than this fraction can be extrapolated as if they were equal."""
MAX_STEADY_CHANGE = 0.005
"""Two rates that differ by no more than this for each halving of h have settled, at any value."""

# Errors that scatter, as on unstructured meshes

LIKELY_SIGMAS = 2
"""A fitted order may lie this many standard deviations under its claim and still pass."""
CERTAIN_SIGMAS = 3
"""A fitted order must lie this many standard deviations from another order to rule that out."""
MAX_FITTED_RUNS = 6
"""A fit through scatter takes at most this many of the finest runs, as coarser ones bend it."""

# Errors that are estimated by sampling

SAMPLED_ORDER_TOLERANCE = 0.1
"""An order may lie this far under its claim however narrow its interval, as rates settle late."""
SAMPLED_FAILURE_SIGMAS = 4
"""A failure needs this many standard deviations, since a battery takes many looks at many fits."""
TYPICAL_NEXT_TERM = 0.4
"""Where noise hides it, the next term is taken to be about this fraction of the coarsest error."""
UNFITTED_FRACTION = 0.5
"""The terms that a fit leaves out may move the order by this fraction of what the last one did."""
UNFITTED_AT_HALF = 0.04
"""At an order such as ½ the next term may be in √h. One of typical size moves the fit so far."""
MAX_SAMPLED_RUNS = 8
"""A fit takes at most this many runs. The finest may be so noisy that they add little."""
GAIN_PER_RUN = 1.3
"""A coarse run is left out of a fit only if that narrows the interval by this factor."""
LEAST_INDEPENDENT_VARIANCE = 0.05
"""A fit's weights take this much of each variance to be independent, as correlations are noisy."""

# Errors that fall faster than any power

MIN_SPECTRAL_RATIO = 1.3
"""A slope is taken over at least this ratio of sizes, as odd and even sizes may differ."""
MIN_SPECTRAL_SLOPE = 5
"""Slopes that are still under this may be on their way to an ordinary order."""
MIN_SPECTRAL_FALL = 1e3
"""The error must fall by this factor before the shape of its curve says anything."""
MIN_SPECTRAL_GROWTH = 0.35
"""Spectral slopes grow at least as 1/h to this power. The slowest that is common is ½."""
MIN_EXPONENTIAL_GROWTH = 0.75
"""Slopes that grow as 1/h to this power are nearer to those of exp(−c/h) than of exp(−c/√h)."""
MIN_EVEN_RISE = 0.9
"""Slopes whose last rise is at least this fraction of their largest are not levelling off."""
MIN_COLLAPSE_SLOPE = 20
"""A drop to the floor at this slope is steeper than the order of any method in use."""

# Adaptive solvers

MIN_FRACTION_OF_POWER = 0.95
"""A sound method's fitted power of the tolerance may fall this far short of theory's."""
MAX_TOLERANCE_RATIO = 10
"""An error within this many times the tolerance is what was asked for, whatever its trend."""
MIN_TOLERANCE_RUNS = 5
"""Step control scatters the errors, so a line through fewer runs says little."""

# Invariants

MIN_DRIFT_CYCLES = 12
"""With fewer cycles of the motion, a drift can't be told from one flank of a slow oscillation."""


def order_tolerance(order: float) -> float:
    """Return how far a rate may be from this order and still be near it."""
    return max(ORDER_TOLERANCE, RELATIVE_ORDER_TOLERANCE * order)


def min_tolerance_power(step_order: float | None) -> float:
    """Return the least power of the tolerance with which a solver's error must fall.

    Control of the error in each step gives the power p/(p + 1) at order p. No more is asked than at
    order 2, since an estimate's order may be well under the step's.
    """
    order = min(step_order or 2, 2)
    return MIN_FRACTION_OF_POWER * order / (order + 1)
