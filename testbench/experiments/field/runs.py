"""A code's runs, each made once, and what they show of how its errors in space and time interact.

A *tied* run refines the grid and the step together: each grid has twice the steps of the last.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

from testbench.analysis.judge.thresholds import MAX_USABLE_ERROR
from testbench.experiments.field.errors import FieldRun
from testbench.experiments.field.step_extrapolation import (
    MAX_TIME_STEPS,
    MIN_TIME_STEPS,
    StepExtrapolator,
)

MAX_FALLING_RATIO = 0.7
"""An error that a halving of the spacing or the step multiplies by less than this is falling."""
MAX_NOISE_FRACTION = 1e-3
"""A change that stops falling under this much of the grid's error is an iteration's noise."""


class RunCache:
    """The runs of one code, on which the ladders of every field and norm draw."""

    def __init__(self, run: Callable[[int, int], FieldRun], tied_cells: Sequence[int]) -> None:
        self.run = cache(run)
        """Returns the run with so many cells a side, and so many steps."""
        self.tied_cells = tied_cells
        """The grids that are used if the step has to be refined with them."""
        self._extrapolator = StepExtrapolator(self.run)
        self._limits: dict[int, FieldRun] = {}

    def zero_step_limit(self, n: int) -> FieldRun:
        """Return the errors on a grid of n cells a side, as the step goes to zero."""
        if n not in self._limits:
            self._limits[n] = self._extrapolator.zero_step_limit(n)
        return self._limits[n]

    def fewest_stable_steps(self, n: int) -> int:
        """Return the fewest steps that are stable on this grid, and that the code keeps to."""
        limit = self.zero_step_limit(n)
        steps = MIN_TIME_STEPS
        while limit.errors and 2 * steps < limit.steps:
            run = self.run(n, steps)
            if _roughly_agree(run, limit) and not run.has_same_fields(self.run(n, 2 * steps)):
                break
            steps *= 2
        return steps

    def tied_steps(self, n: int) -> int:
        return self._first_tied_steps * 2 ** self.tied_cells.index(n)

    def tied_run(self, n: int) -> FieldRun:
        return self.run(n, self.tied_steps(n))

    def halving_change(self, steps: int) -> FieldRun:
        """Return what halving the step does, on the grid that is tied to this many steps."""
        n = next(n for n in self.tied_cells if self.tied_steps(n) == steps)
        run, finer = self.run(n, steps), self.run(n, 2 * steps)
        if not run.errors:
            return run
        if not finer.errors:
            return finer
        changes = {name: error.minus(finer.errors[name]) for name, error in run.errors.items()}
        return replace(run, errors=changes)

    def needs_large_steps(self, name: str) -> bool:
        """Return whether the limits at small steps stall, while the tied runs converge.

        Lax–Friedrichs is such a scheme, with its error of h²/dt.
        """
        limits = [run for _, run in sorted(self._limits.items()) if run.errors][-2:]
        sizes = [run.errors[name].norms["L2"] for run in limits]
        if len(sizes) < 2 or sizes[1] < MAX_FALLING_RATIO * sizes[0]:
            return False
        tied = [self.tied_run(n) for n in self.tied_cells[-2:]]
        if not all(run.errors for run in tied):
            return False
        coarse, fine = (run.errors[name].norms["L2"] for run in tied)
        return fine < MAX_FALLING_RATIO * coarse and coarse < MAX_FALLING_RATIO * sizes[1]

    def hides_time_order(self, name: str, n: int, ladder: Sequence[FieldRun]) -> bool:
        """Return whether a ladder of steps on one grid ends on something other than their order.

        A term such as dt·h², which many correct codes have, looks like first order there, and is
        smaller on a finer grid. An iteration's tolerance leaves changes that are tiny and stay.
        """
        last = ladder[-3:]
        if len(last) < 3 or not all(run.errors for run in last):
            return False
        before, change = (field_distance(name, "L2", *pair) for pair in pairwise(last))
        grid_error = last[-1].errors[name].norms["L2"]
        is_noise = MAX_FALLING_RATIO * before < change < MAX_NOISE_FRACTION * grid_error
        if is_noise or self.needs_large_steps(name):
            return True
        on_finer_grid = [self.run(2 * n, run.steps) for run in last[1:]]
        if not all(run.errors for run in on_finer_grid):
            return False
        return field_distance(name, "L2", *on_finer_grid) < MAX_FALLING_RATIO * change

    @cached_property
    def _first_tied_steps(self) -> int:
        """The steps on the first tied grid, which are enough to make the last grid stable."""
        n = self.tied_cells[-1]
        steps = 2 * MIN_TIME_STEPS
        refinement = 2 ** (len(self.tied_cells) - 1)
        while 4 * steps * refinement <= MAX_TIME_STEPS:
            run, finer = self.run(n, steps * refinement), self.run(n, 2 * steps * refinement)
            if finer.errors and _roughly_agree(run, finer) and not run.has_same_fields(finer):
                break
            steps *= 2
        return steps


def field_distance(name: str, norm: str, coarse: FieldRun, fine: FieldRun) -> float:
    """Return the difference in one field between two runs on one grid, whose own error cancels."""
    return coarse.errors[name].minus(fine.errors[name]).norms[norm]


def _roughly_agree(run: FieldRun, other: FieldRun) -> bool:
    return bool(run.errors) and all(
        field_distance(name, "Linf", run, other) < MAX_USABLE_ERROR for name in run.errors
    )
