"""Where an invariant is itself discontinuous, as an energy is at a potential's cut-off."""

from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats, Ints

BATCH_SIZE = 256
"""The largest changes are examined first, so many at a time, until some batch has no jump."""
BISECTION_ROUNDS = 10, 30
"""The bisections of a step in each round. After the first, smooth changes can be dropped."""
MIN_REMAINING_FRACTION = 0.25
"""A jump keeps this much of the step's change, while a smooth change shrinks with the interval."""

InvariantFunction = Callable[[Floats, Floats], Floats]


def find_jumps(
    invariant: InvariantFunction, t: Floats, y: Floats, changes: Floats, noise: float
) -> Floats:
    """Return the part of each step's change that is a jump. `y` has a column for each time."""
    jumps = np.zeros(len(changes))
    sizes = np.nan_to_num(np.abs(changes), posinf=0)
    largest_first = np.argsort(-sizes)[: np.count_nonzero(sizes > 10 * noise)]
    for start in range(0, len(largest_first), BATCH_SIZE):
        batch = largest_first[start : start + BATCH_SIZE]
        steps, heights = _bisect_steps(invariant, t, y, batch, sizes)
        if not len(steps):
            break
        jumps[steps] = heights
    return jumps


def _bisect_steps(
    invariant: InvariantFunction, t: Floats, y: Floats, steps: Ints, sizes: Floats
) -> tuple[Ints, Floats]:
    """Return those of the steps that have a jump, and the height of each.

    The chord of each step is bisected, always towards the half that changes more.
    """
    points = np.vstack([t, y])
    low, high = points[:, steps], points[:, steps + 1]
    before, after = invariant(low[0], low[1:]), invariant(high[0], high[1:])
    for bisections in BISECTION_ROUNDS:
        if not len(steps):
            break
        for _ in range(bisections):
            middle = (low + high) / 2
            value = invariant(middle[0], middle[1:])
            in_first = np.abs(value - before) > np.abs(after - value)
            low, before = np.where(in_first, low, middle), np.where(in_first, before, value)
            high, after = np.where(in_first, middle, high), np.where(in_first, value, after)
        # The test is two-sided because the change across a pole grows without bound.
        remaining = np.abs(after - before) / sizes[steps]
        kept = np.abs(np.log(remaining)) < -np.log(MIN_REMAINING_FRACTION)
        steps, low, high = steps[kept], low[:, kept], high[:, kept]
        before, after = before[kept], after[kept]
    return steps, after - before
