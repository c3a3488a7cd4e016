"""Measuring the overshoot and the width of each jump in one run."""

import math
from typing import NamedTuple

import numpy as np

from testbench.diagnosis.waves import (
    MIN_DEVIATION_FROM_TYPED,
    Profile,
    distance_to_neighbours,
    jump_width,
)

STATE_FRACTION = 0.25
"""A run's state beside a jump is read in this outermost part of the points on that side."""


class JumpShape(NamedTuple):
    """How a scheme renders one jump in one field."""

    overshoot: float
    """How far the field goes beyond its range on both sides, as a fraction of the jump."""
    width: float | None
    """The cells from 10% to 90% of the jump, or None if the field does not pass both nearby."""


def jump_shapes(profile: Profile, name: str) -> dict[str, JumpShape]:
    """Return the shape of each jump that a field has, by the wave's name."""
    shapes = {}
    for wave in profile.pattern.jumps:
        size = abs(wave.right[name] - wave.left[name])
        reach = distance_to_neighbours(profile.pattern, wave) / 2
        near = np.abs(profile.x - wave.start) <= reach
        if size < MIN_DEVIATION_FROM_TYPED * profile.sizes[name] or not near.any():
            continue
        values = profile.fields[name][near]
        # A state at the wrong level is no overshoot, so the run's own states widen the range.
        count = math.ceil(STATE_FRACTION * len(values) / 2)
        own_states = np.median([values[:count], values[-count:]], axis=1)
        levels = np.r_[profile.exact[name][near], wave.left[name], wave.right[name], own_states]
        overshoot = max(0.0, values.max() - levels.max(), levels.min() - values.min()) / size
        cells = jump_width(profile, wave, name) / profile.h
        shapes[wave.name] = JumpShape(float(overshoot), None if math.isnan(cells) else cells)
    return shapes
