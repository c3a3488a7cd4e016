"""What is left of a field's error when it is extrapolated to a spacing of zero.

A small constant error hardly moves the slopes, least of all if it has another shape than the
grid's error. But Richardson extrapolation at each point takes the grid's error off, and leaves it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from testbench.analysis.judge.thresholds import FLOOR_MARGIN, MIN_RUNS
from testbench.analysis.surface import Surface, fit_surface
from testbench.base.arrays import Floats
from testbench.contracts import Evidence, Judgement, Note, Obstacle
from testbench.diagnosis.places import Remainder
from testbench.experiments.field.errors import FieldError, FieldRun
from testbench.sentences import fields as field_sentences

MIN_VISIBLE_FRACTION = 0.02
"""A limit shows if it is this much of the finest error, besides what the time step may add."""
MAX_STEADY_CHANGE = 0.25
"""Two extrapolations that differ by less than this fraction point to the same limit."""


@dataclass(frozen=True)
class ExtrapolatedError:
    """The error at a spacing of zero, from the three finest grids. Sizes are means over the box."""

    limit: float
    """What is left once the error's first term is taken off, or its first two if that is less."""
    change: float
    """The change in the limit from the coarser pair of grids to the finer."""
    smallest_visible: float
    """A limit under this can't be told from zero."""

    @property
    def is_visible(self) -> bool:
        return self.limit > self.smallest_visible

    @property
    def is_steady(self) -> bool:
        """Whether the limit is visible, and both pairs of grids agree on it."""
        return self.is_visible and self.change < MAX_STEADY_CHANGE * self.limit


def richardson_remainder(
    coarse: FieldError, fine: FieldError, order: float, scale: float = 1
) -> Remainder[Surface]:
    """Return what two errors, times `scale`, leave once their term in h^order is taken off."""
    first, second = (fit_surface(error.mesh, scale * error.values) for error in (coarse, fine))
    return Remainder(first, second, (coarse.mesh.h / fine.mesh.h) ** order)


def _extrapolate(
    name: str, runs: Mapping[float, FieldRun], judgement: Judgement
) -> ExtrapolatedError | None:
    """Extrapolate a field's error, or return None unless three regular grids show an order."""
    errors = [runs[level.h].errors[name] for level in judgement.levels if level.used][-MIN_RUNS:]
    if len(errors) < MIN_RUNS or not judgement.order:
        return None
    if not all(error.mesh.regular for error in errors):
        return None
    nearest_half = round(2 * judgement.order) / 2
    order = nearest_half if abs(judgement.order - nearest_half) < 0.2 else judgement.order
    if order <= 0 or not judgement.levels[-1].used:
        return None
    coarser, finer = (richardson_remainder(*pair, order) for pair in pairwise(errors))
    lines, finest = finer.coarse.lines, errors[-1]
    before, after = coarser.at(lines), finer.at(lines)
    # A second extrapolation takes off the term in h^(order + 1).
    twice = after + (after - before) / (finer.ratio ** (1 + 1 / order) - 1)
    finest_size = finest.norms["L1"] if finest.mesh.elements else _mean_size(finer.fine.at(lines))
    smallest_visible = (
        MIN_VISIBLE_FRACTION * finest_size
        + 2 * finest.step_error.get("L1", 0)
        + FLOOR_MARGIN * finest.floor
    )
    limit = min(_mean_size(after), _mean_size(twice))
    return ExtrapolatedError(limit, _mean_size(after - before), smallest_visible)


def _mean_size(values: Floats) -> float:
    return float(np.abs(values).mean())


def may_have_nonzero_limit(name: str, runs: Mapping[float, FieldRun], judgement: Judgement) -> bool:
    """Return whether a field's error seems to tend to something other than zero."""
    extrapolated = _extrapolate(name, runs, judgement)
    return bool(extrapolated and extrapolated.is_visible)


def constant_error_evidence(
    name: str, runs: Mapping[float, FieldRun], judgement: Judgement
) -> list[Evidence]:
    """Block a pass if the errors hold a constant, or else say how large a one they could hide."""
    if not (judgement.passed and judgement.levels):
        return []
    finest = judgement.levels[-1]
    if not finest.error:
        return []
    extrapolated = _extrapolate(name, runs, judgement)
    if extrapolated and extrapolated.is_steady:
        message = field_sentences.nonzero_limit(extrapolated.limit)
        return [Obstacle("nonzero-limit", message, "pass", finest.h / 2)]
    hidden = finest.error
    if extrapolated:
        possible = extrapolated.limit + extrapolated.change
        hidden = min(max(extrapolated.smallest_visible, possible), finest.error)
    hidden = max(hidden, finest.floor or 0)
    return [Note(field_sentences.least_visible(hidden), {"least_visible": hidden})]
