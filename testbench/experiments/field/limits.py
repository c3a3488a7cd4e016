"""What is left of a field's error when it is extrapolated to a spacing of zero.

A small constant error hardly moves the slopes, least of all if it has another shape than the
grid's error. But Richardson extrapolation at each point takes the grid's error off, and leaves it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from testbench.analysis.judge.thresholds import FLOOR_MARGIN, MIN_RUNS
from testbench.analysis.surface import surface_of
from testbench.contracts import Evidence, Judgement, Note, Obstacle
from testbench.diagnosis.places import Remainder
from testbench.experiments.field.errors import Error, FieldRun

VISIBLE = 0.02
"""Of the finest error, besides what the time step may have left in it."""
STEADY = 0.25
"""Two extrapolations that differ by less than this fraction point to the same limit."""


@dataclass(frozen=True)
class ExtrapolatedError:
    """Mean sizes over the box, from the three finest grids."""

    limit: float
    """What is left once the error's first term is taken off, or its first two if that is less."""
    change: float
    """In that, from the coarser pair of grids to the finer."""
    least_visible: float

    @property
    def is_suspect(self) -> bool:
        return self.limit > self.least_visible

    @property
    def is_steady(self) -> bool:
        return self.is_suspect and self.change < STEADY * self.limit


def remainder(coarse: Error, fine: Error, order: float, size: float = 1) -> Remainder:
    first, second = (surface_of(x.mesh, size * x.values) for x in (coarse, fine))
    return Remainder(first, second, (coarse.mesh.h / fine.mesh.h) ** order)


def extrapolated(
    name: str, runs: Mapping[float, FieldRun], seen: Judgement
) -> ExtrapolatedError | None:
    """None unless three regular grids have shown an order."""
    errors = [runs[level.h].errors[name] for level in seen.levels if level.used][-MIN_RUNS:]
    if len(errors) < MIN_RUNS or not seen.order or not all(x.mesh.regular for x in errors):
        return None
    whole = round(2 * seen.order) / 2
    order = whole if abs(seen.order - whole) < 0.2 else seen.order
    if order <= 0 or not seen.levels[-1].used:
        return None
    earlier, last = (remainder(*pair, order) for pair in pairwise(errors))
    lines, finest = last.coarse.lines, errors[-1]
    before, after = earlier.at(lines), last.at(lines)
    twice = after + (after - before) / (last.ratio ** (1 + 1 / order) - 1)
    parts = after, twice, after - before, last.fine.at(lines)
    once, again, change, size = (float(np.abs(x).mean()) for x in parts)
    least_visible = VISIBLE * size + 2 * finest.doubt.get("L1", 0) + FLOOR_MARGIN * finest.floor
    return ExtrapolatedError(min(once, again), change, least_visible)


def points_to_a_limit(name: str, runs: Mapping[float, FieldRun], seen: Judgement) -> bool:
    found = extrapolated(name, runs, seen)
    return bool(found and found.is_suspect)


def of_constant_error(name: str, runs: Mapping[float, FieldRun], seen: Judgement) -> list[Evidence]:
    """For errors that seem to have the order: a constant that they hold, or could."""
    if not (seen.passed and seen.levels and (finest := seen.levels[-1].error)):
        return []
    found = extrapolated(name, runs, seen)
    if found and found.is_steady:
        said = (
            f"Extrapolated to a spacing of zero, the error tends to {found.limit:.2g} and not to "
            "0. Either the code converges to something else, or a time step or a tolerance that "
            "was not refined leaves that much."
        )
        return [Obstacle("nonzero-limit", said, "pass", seen.levels[-1].h / 2)]
    hidden = min(max(found.least_visible, found.limit + found.change), finest) if found else finest
    hidden = max(hidden, seen.levels[-1].floor or 0)
    said = f"A constant error under {hidden:.1e} could not have been seen."
    return [Note(said, {"least_visible": hidden})]
