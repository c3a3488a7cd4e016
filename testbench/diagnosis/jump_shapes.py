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


class JumpShape(NamedTuple):
    """How a scheme renders one jump in one field."""

    overshoot: float
    """How far the field goes beyond its exact range near the jump, as a fraction of the jump."""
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
        values, exact = profile.fields[name][near], profile.exact[name][near]
        exact = np.append(exact, [wave.left[name], wave.right[name]])
        overshoot = max(0.0, values.max() - exact.max(), exact.min() - values.min()) / size
        cells = jump_width(profile, wave, name) / profile.h
        shapes[wave.name] = JumpShape(float(overshoot), None if math.isnan(cells) else cells)
    return shapes
