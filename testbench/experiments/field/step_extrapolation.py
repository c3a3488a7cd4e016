"""A grid's own error, with the time step's taken out of it.

On each grid the number of steps is doubled until the runs are stable, and then until Richardson
extrapolation to a step of zero leaves little uncertainty. The order of that extrapolation is
measured, not claimed, so a fault in time does not become one in space.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.experiments.field.errors import FieldError, FieldRun

MIN_TIME_STEPS = 4
"""The steps of the first run that is tried."""
MAX_TIME_STEPS = 2**17
"""No run is asked for more steps."""
MAX_STABLE_RUNS = 8
"""If the step's error still hides a grid's after so many runs, the grid has next to none."""
MAX_STEP_ERROR_FRACTION = 0.02
"""The most of a grid's error that may be the step's. It moves a slope by less than 0.03."""
TREND_TOLERANCE = 2
"""The factor within which the step's error on one grid must be what the last grid's foretells."""
MAX_TIMEOUT_FRACTION = 0.25
"""After a run that takes this much of the time limit, none is made with twice the steps."""
MAX_SELF_IMPOSED_STEPS = 8
"""This times n² is more steps than explicit diffusion over a usual span needs."""
MAX_TIME_ORDER = 8
"""A higher apparent order means that the first of three runs was not stable."""


@dataclass(frozen=True)
class _Trend:
    """How one field's error falls with the step, as three runs on some grid showed."""

    order: int
    steps: int
    change: float
    """The L2 change in the field from half of `steps` to `steps`."""
    uncertainty: Mapping[str, float]
    """That of the extrapolation from there, in each norm."""

    def predicts(self, change: float, steps: int) -> bool:
        """Return whether the change on doubling to this many steps follows the trend."""
        ratio = change * (steps / self.steps) ** self.order / self.change
        return 1 / TREND_TOLERANCE < ratio < TREND_TOLERANCE


@dataclass(frozen=True)
class _Extrapolation:
    """The limit that two or three successive runs on one grid point to."""

    limit: FieldRun
    trends: dict[str, _Trend]
    first_steps: int
    """The steps of the coarsest of those runs."""
    excess: float
    """The largest ratio of the step's remaining error to what is allowed. Up to 1 will do."""


class StepExtrapolator:
    """Finds the limit on one grid after another, starting each from what the last one needed."""

    def __init__(self, run: Callable[[int, int], FieldRun]) -> None:
        self._run = run
        self._first_steps = MIN_TIME_STEPS
        self._has_failed = False
        self._trends: dict[str, _Trend] = {}

    def zero_step_limit(self, n: int) -> FieldRun:
        """Return the errors on a grid of n cells a side, as the step goes to zero."""
        steps = self._first_steps
        failures = 0
        stable: list[FieldRun] = []
        candidates: list[_Extrapolation] = []
        while True:
            run = self._run(n, steps)
            if run.errors:
                # A code that never fails may keep to its own limit, whatever it is asked for.
                may_set_own_steps = not self._has_failed and steps <= MAX_SELF_IMPOSED_STEPS * n**2
                if stable and may_set_own_steps and run.has_same_fields(stable[-1]):
                    stable = []
                stable.append(run)
            else:
                self._has_failed = True
                failures += 1
                stable = []
            if len(stable) > 1:
                candidates.append(self._extrapolate(stable[-3:]))
            steps *= 2 if run.errors or failures <= 3 else 4
            too_costly = steps > MAX_TIME_STEPS or run.timeout_fraction > MAX_TIMEOUT_FRACTION
            is_accurate = candidates and candidates[-1].excess <= 1
            if too_costly or is_accurate or len(stable) == MAX_STABLE_RUNS:
                break
        if not candidates:
            if run.refusal:
                raise run.refusal
            # For all that is known, the whole error is the step's.
            errors = {
                name: replace(error, step_error=error.norms) for name, error in run.errors.items()
            }
            return replace(run, errors=errors)
        best = min(candidates, key=lambda candidate: candidate.excess)
        self._first_steps = best.first_steps
        self._trends = best.trends
        return replace(best.limit, timeout_fraction=run.timeout_fraction)

    def _extrapolate(self, runs: Sequence[FieldRun]) -> _Extrapolation:
        """Extrapolate each field at the order that three runs show, or that the last grid did."""
        errors = {}
        trends = dict(self._trends)
        steps = runs[-1].steps
        for name, last in runs[-1].errors.items():
            change = last.minus(runs[-2].errors[name])
            size = change.norms["L2"]
            errors[name] = replace(last, step_error=change.norms)
            trend = self._trends.get(name)
            if len(runs) == 3 and size > last.floor:
                trend = _measure_trend(runs[0].errors[name], last, change, steps)
                if not trend:
                    continue
                trends[name] = trend
            if trend and trend.predicts(size, steps):
                decay = (trend.steps / steps) ** (trend.order + 1)
                remaining = {norm: value * decay for norm, value in trend.uncertainty.items()}
                if remaining["L2"] < size:
                    extrapolated = last.plus(1 / (2**trend.order - 1), change)
                    errors[name] = replace(extrapolated, step_error=remaining)
        limit = replace(runs[-1], errors=errors)
        return _Extrapolation(limit, trends, runs[0].steps, _step_error_excess(limit))


def _measure_trend(
    first: FieldError, last: FieldError, change: FieldError, steps: int
) -> _Trend | None:
    """Return the trend of three runs, given the `change` from the second to the last.

    Return None if the first was not stable.
    """
    earlier_change = last.minus(first).minus(change)
    size = change.norms["L2"]
    order = round(math.log2(max(earlier_change.norms["L2"] / size, 2)))
    if order > MAX_TIME_ORDER:
        return None
    # The extrapolations from the two pairs differ by thrice the error of the later.
    difference = earlier_change.plus(-(2**order), change).norms
    uncertainty = {norm: value / (2**order - 1) / 2 for norm, value in difference.items()}
    return _Trend(order, steps, size, uncertainty)


def _step_error_excess(run: FieldRun) -> float:
    """Return the largest ratio of the step's error to what is allowed, in any field and norm."""
    ratios = [
        value / (MAX_STEP_ERROR_FRACTION * error.norms[norm] + error.floor_in(norm))
        for error in run.errors.values()
        for norm, value in error.step_error.items()
    ]
    return float(np.max(ratios))
