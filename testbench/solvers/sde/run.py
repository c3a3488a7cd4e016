"""One solve of a stochastic case, on one path or on many."""

import math
import numbers
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from testbench.base.arrays import Floats
from testbench.base.errors import InputError, require_positive
from testbench.expressions.evaluate import evaluate
from testbench.problems.sde.case import SdeCase
from testbench.results.exhibits import finite
from testbench.results.records import Status
from testbench.solvers.sde.paths import Paths, draw_paths
from testbench.solvers.sde.solver import StochasticSolver

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_STEPS = 1000
"""A case that gives no step is solved in this many."""
MAX_STEPS = 10**6
"""A run may have this many steps, since one block holds the increments of a whole path."""
MAX_PATHS = 10**7
"""A run may have this many paths, whose final states are all kept."""
MAX_PATH_STEPS = 10**10
"""The paths may have this many steps in all, which takes minutes."""


@dataclass(frozen=True, repr=False)
class SdeRun:
    """One solve of a stochastic case, as `solve` returns it.

    Attributes
    ----------
    t : ndarray, shape (n_times,)
        The times of the steps.
    y : ndarray, shape (n_states, n_times)
        The solution on the first path. `to_frame()` gives it as a table.
    ends : ndarray, shape (n_states, n_paths)
        The final states on every path.
    final : dict
        The mean of each state's final value, by name.
    status : {"finished", "diverged"}
        Whether every path stayed finite. `message` says it in words.
    error : float or None
        The strong error at the end, if the case has an exact solution.
    method : str
        The solver's name.
    steps, evaluations : int
        The counts of steps and of evaluations of the drift, for each path.
    seconds : float
        The time that the steps took, without drawing the increments.

    Examples
    --------
    >>> import testbench as tb
    >>> run = tb.solve("geometric-brownian", "milstein", dt=0.01, paths=100, seed=1)
    >>> run.status, run.y.shape, run.ends.shape, run.error < 0.02
    ('finished', (1, 101), (1, 100), True)
    """

    t: Floats
    y: Floats
    ends: Floats
    final: dict[str, float]
    status: Status
    message: str
    error: float | None
    method: str
    steps: int
    evaluations: int
    seconds: float

    def to_frame(self) -> "pd.DataFrame":
        """Return the first path as a table, with a column for t and for each state."""
        import pandas as pd  # slow to import

        return pd.DataFrame({"t": self.t, **dict(zip(self.final, self.y, strict=True))})

    def __repr__(self) -> str:
        return f"<{self.method}: {self.message}>"


def exact_ends(case: SdeCase, paths: Paths) -> Floats:
    """Return the exact final states on each path."""
    area = paths.total_area() if case.needs_area else 0
    w = paths.increments.sum(axis=0)
    return evaluate(case.exact, case.exact_variables(case.span[1], w, area))


def sizes_of(case: SdeCase, reference: Floats) -> Floats:
    """Return a column with each state's size: its start, or its root mean square at the end."""
    sizes = np.maximum(np.sqrt(np.mean(reference**2, axis=1)), np.abs(case.deterministic.initial))
    return np.where(sizes > 0, sizes, 1)[:, None]


def path_errors(case: SdeCase, ends: Floats, reference: Floats) -> Floats:
    """Return the distance from the reference on each path, with each state scaled by its size."""
    return np.linalg.norm((ends - reference) / sizes_of(case, reference), axis=0)


def solve(
    case: SdeCase, solver: StochasticSolver, dt: float | None, count: int, seed: int
) -> SdeRun:
    """Solve on `count` paths, in equal steps of at most `dt`."""
    require_positive("dt", dt)
    if not isinstance(count, numbers.Integral) or count < 1:
        raise InputError(f"paths is {count!r:.60}; give a whole number, 1 or more.")
    dt = dt or case.deterministic.dt or case.duration / DEFAULT_STEPS
    wanted = case.duration / dt
    if wanted > MAX_STEPS or count > MAX_PATHS or wanted * count > MAX_PATH_STEPS:
        raise InputError(
            f"dt and paths ask for {wanted:.3g} steps on each of {count:,} paths. The limits are "
            f"{MAX_STEPS:,} steps, {MAX_PATHS:,} paths and {MAX_PATH_STEPS:.0e} steps in all."
        )
    steps = math.ceil(wanted * (1 - 1e-12))
    has_error = bool(case.exact) and not solver.draws_own_noise
    with_integrals = solver.takes_integrals or case.needs_area
    solved, exact, seconds = [], [], 0.0
    for paths in draw_paths(seed, case.duration, steps, len(case.noises), count, with_integrals):
        started = time.perf_counter()
        solved.append(solver.solve(case, paths))
        seconds += time.perf_counter() - started
        if has_error:
            exact.append(exact_ends(case, paths))
    ends, first = np.hstack([block.ends for block in solved]), solved[0].first_path
    with np.errstate(all="ignore"):
        error = finite(path_errors(case, ends, np.hstack(exact)).mean()) if has_error else None
        final = dict(zip(case.states, ends.mean(axis=1).tolist(), strict=True))
    lost = int((~np.isfinite(ends).all(axis=0)).sum())
    if lost:
        message = f"{lost:,} of {count:,} paths did not stay finite. Try a smaller dt."
    else:
        message = f"Reached t = {case.span[1]:g} with seed {seed}."
        if count > 1:
            message += f" The final values are means over {count:,} paths."
    return SdeRun(
        np.linspace(*case.span, first.shape[1]), first, ends, final,
        "diverged" if lost else "finished", message, error, solver.name, steps,
        solved[0].evaluations, seconds,
    )  # fmt: skip
