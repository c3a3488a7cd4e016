"""Every threshold of the judge, each with its reason. A rate is the slope between two runs."""

# Which runs count

MIN_RUNS = 3
"""Two rates are the fewest that can be seen to agree."""
TOO_COARSE = 0.5
"""An error of this much of the solution's size says nothing about order."""
EXACT = 1e-10
"""A floor above this is too high to call the errors below it exact."""
AMPLIFIED = 1e-8
"""Round-off that a case magnifies up to this still leaves finer runs nothing more to show."""
EXACT_WITH_DIFFERENCES = 1e-7
"""The same for a solver that takes its Jacobian by differences, which keep half the digits."""
CLOSEST = 1.45
"""A run that is refined by less than this adds more noise than it tells."""
FLOOR_MARGIN = 10
"""A floor is about this many times what its cause adds to an error, to leave the rates alone."""

# When rates have reached an order

NEAR_ORDER, NEAR_SHARE = 0.15, 0.05
"""A rate is near an order within the first, or the second times that order if that is more. Orders
are a half or more apart, and a high one reaches round-off before its rates come to rest."""
AT_REST = 0.002
"""A rate that moves by less is not going anywhere: sampling the error moves it as much."""
HIGH_ORDER = 4
"""From here up, errors often reach the floor before their rate has come to rest."""
LOGARITHM_RUNS = 5
"""With fewer, a factor of log h looks like any other slow approach to an order."""
SHARP = 0.03
"""A rate this near a whole order, for each unit of that, gains nothing from more runs."""

# When rates prove that an order is out of reach

REACH = 4
"""The next term of the error predicts how far the rates have still to move. Later terms can move
them further, so a failure must survive this many times that prediction."""
STALLED = 0.2
"""Rates within this of zero mean that refining no longer helps."""
ORDER_GAP = 0.5
"""True orders are whole or halves. Rates of a correct method can pause at any value on their way,
but seldom at another such order."""
ON_ORDER, ON_HALF_ORDER = 0.1, 0.03
"""Two rates this near a lower order have settled on it. Halves are rare, so they must be nearer."""
CANCELLING = 1
"""A rate this far above the claim comes from two terms of the error that cancel."""
EVEN_LADDER = 0.05
"""Refinements that differ by less than this fraction can be extrapolated as if they were equal."""
VERY_STEADY = 0.005
"""For each doubling of the resolution. Two rates that differ by less have settled at any value."""

# Errors that scatter, as on unstructured meshes

LIKELY, CERTAIN = 2, 3
"""Standard deviations: how far a fitted order may lie under its claim and pass, and how far it
must lie from an order to rule that out."""
MOST_FITTED = 6
"""Runs in a fit through scatter. Coarser ones would bend it."""

# Adaptive solvers

FOLLOWS = 2 / 3
"""Control of the error in each step gives the power p/(p + 1) or more, for a method of order p."""
NEAR_TOLERANCE = 10
"""An error within this many times the tolerance is what was asked for, whatever its trend."""
ENOUGH_TOLERANCES = 5
"""Step control scatters the errors, so a line through fewer says little."""

# Invariants

MANY_CYCLES = 12
"""Of the motion. With fewer, a drift can't be told from one flank of a slow swing."""


def tolerance_for(order: float) -> float:
    """How far a rate may be from this order and still be near it."""
    return max(NEAR_ORDER, NEAR_SHARE * order)
