"""A code's runs, each made once, and what they show of how its two errors hang together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise

from testbench.analysis.judge.thresholds import TOO_COARSE
from testbench.experiments.field.errors import FieldRun
from testbench.experiments.field.separation import FEWEST_STEPS, MOST_STEPS, Separation

MIXED = 0.7
"""What falls by this factor on a grid twice as fine depends on the grid."""
NOISE = 1e-3
"""Of the grid's error."""


class Runs:
    """Every field and norm has a ladder, and they all draw on these."""

    def __init__(self, run: Callable[[int, int], FieldRun], tied_cells: Sequence[int]) -> None:
        self.once = cache(run)
        """With so many cells a side, and so many steps."""
        self.tied_cells = tied_cells
        """The grids that are used if the step has to be refined with them."""
        self._separation = Separation(self.once)
        self._limits: dict[int, FieldRun] = {}

    def limit(self, n: int) -> FieldRun:
        """As the step goes to zero."""
        if n not in self._limits:
            self._limits[n] = self._separation.limit(n)
        return self._limits[n]

    def fewest_steps(self, n: int) -> int:
        """That are stable on this grid, and that the code does not raise to a number of its own."""
        steps, limit = FEWEST_STEPS, self.limit(n)
        while limit.errors and 2 * steps < limit.steps:
            run = self.once(n, steps)
            if _near(run, limit) and not run.is_same(self.once(n, 2 * steps)):
                break
            steps *= 2
        return steps

    def tied_steps(self, n: int) -> int:
        return self._first_tied * 2 ** self.tied_cells.index(n)

    def tied(self, n: int) -> FieldRun:
        return self.once(n, self.tied_steps(n))

    def change(self, steps: int) -> FieldRun:
        """What halving the step does, on the grid that is tied to it."""
        n = next(n for n in self.tied_cells if self.tied_steps(n) == steps)
        run, finer = self.once(n, steps), self.once(n, 2 * steps)
        if not (run.errors and finer.errors):
            return finer if run.errors else run
        return replace(run, errors={x: run.errors[x].minus(finer.errors[x]) for x in run.errors})

    def needs_large_steps(self, name: str) -> bool:
        """As Lax–Friedrichs does, with its error of h²/dt: its limits stall, and its runs don't."""
        limits = [run for _, run in sorted(self._limits.items()) if run.errors][-2:]
        sizes = [run.errors[name].norms["L2"] for run in limits]
        if len(sizes) < 2 or sizes[1] < MIXED * sizes[0]:
            return False
        tied = [self.tied(n) for n in self.tied_cells[-2:]]
        if not all(run.errors for run in tied):
            return False
        coarse, fine = (run.errors[name].norms["L2"] for run in tied)
        return fine < MIXED * coarse and coarse < MIXED * sizes[1]

    def is_mixed(self, name: str, n: int, ladder: Sequence[FieldRun]) -> bool:
        """Whether the end of a ladder of steps on one grid shows something else than their order.

        A term such as dt·h², which many correct codes have, looks like first order there, and is
        smaller on a finer grid. An iteration's tolerance leaves changes that are tiny and stay.
        """
        last = ladder[-3:]
        if len(last) < 3 or not all(run.errors for run in last):
            return False
        before, change = (distance(name, "L2", *pair) for pair in pairwise(last))
        noise = MIXED * before < change < NOISE * last[-1].errors[name].norms["L2"]
        if noise or self.needs_large_steps(name):
            return True
        finer = [self.once(2 * n, run.steps) for run in last[1:]]
        return all(run.errors for run in finer) and distance(name, "L2", *finer) < MIXED * change

    @cached_property
    def _first_tied(self) -> int:
        """Steps on the first grid, so that with twice as many on each the last is stable."""
        steps, more = 2 * FEWEST_STEPS, 2 ** (len(self.tied_cells) - 1)
        while 4 * steps * more <= MOST_STEPS:
            run, finer = (self.once(self.tied_cells[-1], k * steps * more) for k in (1, 2))
            if finer.errors and _near(run, finer) and not run.is_same(finer):
                break
            steps *= 2
        return steps


def distance(name: str, norm: str, coarse: FieldRun, fine: FieldRun) -> float:
    """On one grid, so that its error cancels."""
    return coarse.errors[name].minus(fine.errors[name]).norms[norm]


def _near(run: FieldRun, other: FieldRun) -> bool:
    return bool(run.errors) and all(
        distance(x, "Linf", run, other) < TOO_COARSE for x in run.errors
    )
