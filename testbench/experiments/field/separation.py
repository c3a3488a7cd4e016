"""A grid's own error, with the time step's taken out of it.

On each grid the number of steps is doubled until the runs are stable, and then until they can be
extrapolated to a step of zero with little doubt. The order of that extrapolation is measured, not
claimed, so a fault in time does not become one in space.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from testbench.experiments.field.errors import Error, FieldRun

FEWEST_STEPS, MOST_STEPS = 4, 2**17
MOST_STABLE_RUNS = 8
"""On one grid. If the step's error still hides the grid's, the grid has next to none."""
SHARE = 0.02
"""Of a grid's error, the most that may be the step's. It moves a slope by less than 0.03."""
ALIKE = 2
"""The factor within which the step's error on one grid must be what the last grid's foretells."""
IMPATIENT = 0.25
"""After a run that takes this much of the time limit, none is made with twice the steps."""
OWN_LIMIT = 8
"""Times n², more steps than explicit diffusion over a usual span needs."""
HIGHEST_ORDER = 8


@dataclass(frozen=True)
class _Trend:
    """How one field's error falls with the step, as three runs on some grid showed."""

    order: int
    steps: int
    change: float
    """From half of `steps` to `steps`."""
    doubt: Mapping[str, float]


class Separation:
    def __init__(self, run: Callable[[int, int], FieldRun]) -> None:
        self._run = run
        self._opening, self._fails = FEWEST_STEPS, False
        self._trends: dict[str, _Trend] = {}

    def limit(self, n: int) -> FieldRun:
        """On a grid of n cells a side, as the step goes to zero."""
        steps, failures = self._opening, 0
        stable: list[FieldRun] = []
        found: list[tuple[float, int, FieldRun, dict[str, _Trend]]] = []
        while True:
            run = self._run(n, steps)
            self._fails |= not run.errors
            # A code that never fails may be keeping to its own limit, whatever it is asked for.
            if stable and not self._fails and steps <= OWN_LIMIT * n**2 and run.is_same(stable[-1]):
                stable = []
            stable = [*stable, run] if run.errors else []
            if len(stable) > 1:
                limit, trends = self._extrapolated(stable[-3:])
                found.append((_excess(limit), stable[-3:][0].steps, limit, trends))
            failures += not run.errors
            steps *= 2 if run.errors or failures <= 3 else 4
            spent = (
                steps > MOST_STEPS or run.patience > IMPATIENT or len(stable) == MOST_STABLE_RUNS
            )
            if spent or (found and found[-1][0] <= 1):
                break
        if not found:
            if run.refusal:
                raise run.refusal
            unknown = {x: replace(error, doubt=error.norms) for x, error in run.errors.items()}
            return replace(run, errors=unknown)
        _, self._opening, limit, self._trends = min(found, key=lambda each: each[0])
        return replace(limit, patience=run.patience)

    def _extrapolated(self, runs: Sequence[FieldRun]) -> tuple[FieldRun, dict[str, _Trend]]:
        errors, trends, steps = {}, dict(self._trends), runs[-1].steps
        for name, last in runs[-1].errors.items():
            change = last.minus(runs[-2].errors[name])
            size, known = change.norms["L2"], self._trends.get(name)
            errors[name] = replace(last, doubt=change.norms)
            if len(runs) == 3 and size > last.floor:
                before = replace(
                    last, values=last.minus(runs[0].errors[name]).values - change.values
                )
                order = round(math.log2(max(before.norms["L2"] / size, 2)))
                if order > HIGHEST_ORDER:  # the first was not stable
                    continue
                # The extrapolations from the two pairs differ by thrice the error of the later.
                apart = (2**order * change.values - before.values) / (2**order - 1)
                known = trends[name] = _Trend(order, steps, size, last.mesh.norms(apart / 2))
            if (
                known
                and 1 / ALIKE < size * (steps / known.steps) ** known.order / known.change < ALIKE
            ):
                fall = (known.steps / steps) ** (known.order + 1)
                doubt = {norm: x * fall for norm, x in known.doubt.items()}
                values = last.values + change.values / (2**known.order - 1)
                if doubt["L2"] < size:
                    errors[name] = replace(last, values=values, doubt=doubt)
        return replace(runs[-1], errors=errors), trends


def _excess(run: FieldRun) -> float:
    """The most that any doubt is, over what is allowed."""

    def of(error: Error) -> list[float]:
        return [x / (SHARE * error.norms[norm] + error.floor) for norm, x in error.doubt.items()]

    return float(np.max([of(error) for error in run.errors.values()]))
