"""Where an invariant is itself discontinuous, as an energy is at a potential's cut-off."""

from collections.abc import Callable

import numpy as np

from testbench.base.arrays import Floats, Ints

BATCH = 256
"""The largest changes are looked into first, so many at a time, until some batch has no jump."""
HALVINGS = 10, 30
"""Of a step. After the first few, what is smooth has shrunk and is dropped."""
REMAINS = 0.25
"""Of a step's change. A smooth change shrinks with the step, and a jump does not."""
Function = Callable[[Floats, Floats], Floats]


def jumps_in(invariant: Function, t: Floats, y: Floats, changes: Floats, noise: float) -> Floats:
    """For each step, the part of its change that is a jump. `y` has a column for each time."""
    jumps, sizes = np.zeros(len(changes)), np.nan_to_num(np.abs(changes), posinf=0)
    largest_first = np.argsort(-sizes)[: np.count_nonzero(sizes > 10 * noise)]
    for start in range(0, len(largest_first), BATCH):
        steps, found = _jumps_among(invariant, t, y, largest_first[start : start + BATCH], sizes)
        if not len(steps):
            break
        jumps[steps] = found
    return jumps


def _jumps_among(
    invariant: Function, t: Floats, y: Floats, steps: Ints, sizes: Floats
) -> tuple[Ints, Floats]:
    """By bisection along the chord of each step, towards the half that changes more."""
    points = np.vstack([t, y])
    low, high = points[:, steps], points[:, steps + 1]
    before, after = (invariant(x[0], x[1:]) for x in (low, high))
    for halvings in HALVINGS:
        for _ in range(halvings if len(steps) else 0):
            middle = (low + high) / 2
            value = invariant(middle[0], middle[1:])
            first = np.abs(value - before) > np.abs(after - value)
            low, before = np.where(first, low, middle), np.where(first, before, value)
            high, after = np.where(first, middle, high), np.where(first, value, after)
        # Across a pole, the change grows without bound.
        kept = np.abs(np.log(np.abs(after - before) / sizes[steps])) < -np.log(REMAINS)
        steps, low, high = steps[kept], low[:, kept], high[:, kept]
        before, after = before[kept], after[kept]
    return steps, after - before
